"""Several supervisors on one data folder."""

import threading

import pytest
import trio

from reprise.actors.protocol.content import UserMessage
from reprise.actors.protocol.conversation import Prompt
from reprise.actors.protocol.gateway import Activity, DeleteSession, Leave, ReadOverview, TakeOver
from reprise.actors.runtime.errors import Refused
from tests.support.gateway import terminal, until
from tests.support.product import is_running
from tests.support.script import Reply, call

pytestmark = pytest.mark.thorough


async def test_a_viewer_sees_a_scripts_turn_live_and_then_may_write(reprise, model):
    hold = threading.Event()
    model.say(Reply("as it is written", hold=hold))
    script = reprise.start("-p", "first")
    await until(lambda: model.requests)
    owner = reprise.processes("super")[0].pid
    async with terminal(reprise) as screen:
        viewer = await screen.open("latest")
        assert viewer.view.holder.pid == owner
        await until(lambda: [part.text for part in viewer.view.draft] == ["as it is written"])
        assert viewer.state.running and viewer.view.holder
        with pytest.raises(Refused, match="--fork"):
            await viewer.call(Prompt(text="too early"))

        hold.set()
        await until(lambda: viewer.view.holder is None)
        await viewer.ask("second")
    assert reprise.finish(script).stdout == "as it is written\n"
    assert [text for _, text in model.requests[-1].messages] == [
        "first",
        "as it is written",
        "second",
    ]


async def test_a_takeover_stops_the_step_and_makes_the_owner_the_viewer(reprise, model):
    model.say(call("execute", command="echo $$ > pid; echo begun; sleep 600"))
    async with terminal(reprise) as a, terminal(reprise) as b, terminal(reprise) as c:
        first = await a.open(permissions="auto")
        await first.call(Prompt(text="one"))
        pid = int(await until(lambda: "".join(p.read_text() for p in reprise.folder.glob("pid"))))
        second, onlooker = await b.open("latest"), await c.open("latest")
        pid_of_b = (await b.client.call(ReadOverview())).pid

        assert (await b.client.call(TakeOver(session=first.id))).holder is None
        assert not is_running(pid)
        await second.ask("two")
        assert "begun" in model.requests[-1].results[0]
        for viewer in (first, onlooker):
            await until(lambda: viewer.view.tip == second.view.tip)  # noqa: B023
            assert viewer.view.holder.pid == pid_of_b

        await a.client.call(TakeOver(session=first.id))
        await first.ask("three")
        assert [one.text for one in await first.bodies(UserMessage)] == ["one", "two", "three"]


async def test_switching_away_keeps_the_lock_until_the_turn_and_its_queue_end(reprise, model):
    holds = [threading.Event(), threading.Event()]
    model.say(*(Reply("answer", hold=hold) for hold in holds))
    async with terminal(reprise) as a, terminal(reprise) as b:
        talk = await a.open()
        await talk.call(Prompt(text="now"))
        await talk.call(Prompt(text="next", steer=False))
        await a.client.call(Leave(session=talk.id))
        viewer = await b.open("existing", talk.id)
        holds[0].set()
        await until(lambda: len(model.requests) == 2)
        await trio.sleep(0.6)
        assert viewer.view.holder is not None
        holds[1].set()
        await until(lambda: viewer.view.holder is None)
        assert (await a.client.call(ReadOverview())).sessions == ()
        await until(lambda: len(reprise.processes("conversation")) == 1)
        marks = [event.running for _, _, event in a.seen if isinstance(event, Activity)]
        assert True in marks and marks[-1] is False


async def test_a_frozen_owner_loses_its_session_and_writes_nothing_when_it_wakes(reprise, model):
    model.say(call("execute", command="echo $$ > pid; sleep 600"))
    async with terminal(reprise) as a:
        sleeper = await a.open(permissions="auto")
        await sleeper.call(Prompt(text="one"))
        pid = int(await until(lambda: "".join(p.read_text() for p in reprise.folder.glob("pid"))))
        (supervisor,) = reprise.processes("super")
        supervisor.suspend()
        async with terminal(reprise) as b:
            taker = await b.open("latest")
            assert taker.view.holder is not None
            await until(lambda: taker.view.holder is None)
            assert not is_running(pid)
            await taker.ask("two")
            saved = reprise.entries()

            supervisor.resume()
            await until(lambda: sleeper.view.holder and sleeper.view.tip == taker.view.tip)
            assert reprise.entries() == saved and len(model.requests) == 2


async def test_deleting_a_running_session_stops_its_work_first(reprise, model):
    model.say(call("execute", command="echo $$ > pid; sleep 600", background=True), "started")
    async with terminal(reprise) as screen:
        talk = await screen.open(permissions="auto")
        await talk.ask("go")
        pid = int(await until(lambda: "".join(p.read_text() for p in reprise.folder.glob("pid"))))
        await screen.client.call(DeleteSession(session=talk.id))
        assert not is_running(pid) and talk.id not in screen.views
        assert reprise.entries() == []
        await screen.client.call(DeleteSession(session=(await screen.open()).id))


def test_terminals_that_start_at_once_on_an_empty_folder_all_succeed(reprise):
    started = [reprise.start("-p", f"number {number}") for number in range(8)]
    assert [(done.stdout, done.stderr) for done in map(reprise.finish, started)] == [
        ("ok\n", "")
    ] * 8
    assert len(reprise.sessions()) == 8
