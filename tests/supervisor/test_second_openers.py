"""What a fork, a script or a viewer must leave alone."""

import os
import signal

import pytest
import trio

from reprise.actors.protocol.conversation import UNATTENDED, Prompt
from reprise.actors.protocol.gateway import CloseSession, ReadOverview
from reprise.actors.protocol.rewind import Move, PreviewMove
from reprise.actors.settings.paths import Home
from reprise.supervisor.leases.succession import Succession
from reprise.supervisor.sessions import claim
from tests.support.gateway import terminal, until
from tests.support.product import wait_for
from tests.support.script import Raw, call


async def test_a_fork_of_a_running_session_is_told_that_the_call_goes_on_there(reprise, model):
    model.say(call("execute", command="echo begun; touch begun; sleep 600"), "copy")
    async with terminal(reprise) as screen:
        source = await screen.open(permissions="auto", auto_title=False)
        await source.call(Prompt(text="go"))
        await until((reprise.folder / "begun").exists)
        await (await screen.open("fork", source.id, auto_title=False)).ask("and you?")
        seen = model.requests[-1]
        assert f"a copy of {source.id}" in seen.results[0] and "nterrupted" not in seen.text
        assert source.state.running


async def test_a_fork_leaves_a_waiting_card_to_its_source(reprise, model):
    model.say(call("execute", command="touch marker"), "copy")
    async with terminal(reprise) as screen:
        source = await screen.open(auto_title=False)
        await source.call(Prompt(text="go"))
        await source.card()
        fork = await screen.open("fork", source.id, auto_title=False)
        (result,) = await until(lambda: reprise.entries("tool_result"))
        assert result["status"] == "not_run" and f"a copy of {source.id}" in result["text"]
        assert source.state.cards and not fork.state.cards


async def test_a_card_outlasts_an_open_that_changes_nothing(reprise, model):
    model.say(call("execute", command="touch marker"))
    async with terminal(reprise) as screen:
        talk = await screen.open(auto_title=False)
        await talk.call(Prompt(text="go"))
        await talk.card()
        await screen.client.call(CloseSession(session=talk.id))
        before = reprise.entries()
        for joined in (False, True):
            script = await screen.open("existing", talk.id, capabilities=UNATTENDED)
            await script.call(PreviewMove(move=Move(to="undo")))
            assert not script.state.cards
            if not joined:
                await screen.client.call(CloseSession(session=talk.id))
            assert (await (await screen.open("existing", talk.id)).card()).restored
            await screen.client.call(CloseSession(session=talk.id))
        assert reprise.entries() == before


@pytest.mark.thorough
def test_detached_work_that_the_endpoint_refuses_is_listed(reprise, model):
    model.say(Raw(400, {"error": {"message": "no such model"}}))
    session = reprise.run("--detach", "go").stdout.strip()
    wait_for(lambda: not reprise.processes())
    assert [one["id"] for one in reprise.sessions()] == [session]


@pytest.mark.thorough
async def test_others_leave_a_screen_time_to_replace_its_supervisor(reprise, model):
    async with terminal(reprise) as viewer:
        async with terminal(reprise, on_hangup="detach") as first:
            assert Succession(first.launched.socket).claim()
            talk = await first.open(auto_title=False)
            await talk.ask("go")
            watching = await viewer.open("existing", talk.id)
            os.kill((await first.client.call(ReadOverview())).pid, signal.SIGKILL)
        await trio.sleep(3 * claim.POLL_EVERY_S)  # for the viewer to see the death
        async with terminal(reprise) as second:
            assert (
                "starting again" in (await second.open("chosen", talk.id)).view.holder.description
            )
        assert watching.view.holder is not None
        Succession(first.launched.socket).note_end()
        await until(lambda: watching.view.holder is None, "the viewer's turn")


async def test_a_fork_whose_plan_cannot_be_copied_says_so_and_goes_on(reprise, model):
    async with terminal(reprise) as screen:
        source = await screen.open(auto_title=False)
        await source.ask("go")
        Home(reprise.home).plan(source.id).mkdir(parents=True)
        fork = await screen.open("fork", source.id, auto_title=False)
        assert (await fork.ask("and you?")).outcome == "done"
        assert any("was not copied" in getattr(one.event, "text", "") for one in screen.seen)
