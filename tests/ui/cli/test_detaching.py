import json
import signal
import threading

import psutil
import pytest

from reprise.actors.protocol.conversation import AnswerCard, Prompt
from reprise.actors.protocol.gateway import Attach
from reprise.supervisor.gateway.client import connect
from tests.support.gateway import Terminal, terminal, until
from tests.support.product import is_running, wait_for
from tests.support.screen import Screen
from tests.support.script import Reply, call

pytestmark = pytest.mark.thorough


def ps(reprise):
    return json.loads(reprise.run("ps", "--json").stdout)


@pytest.mark.long
def test_detached_work_goes_on_through_its_jobs_and_then_the_supervisor_exits(reprise, model):
    job = "while [ ! -e go ]; do sleep 0.05; done; echo built"
    model.say(call("execute", command=job, background=True), "started", "all done")
    session = reprise.run("--detach", "--yolo", "build").stdout.strip()
    wait_for(lambda: len(reprise.entries("assistant")) == 2)
    (supervisor,) = ps(reprise)
    assert supervisor["state"] == "detached"
    assert [(one["id"], one["jobs"][0]["label"]) for one in supervisor["sessions"]] == [
        (session, job)
    ]
    assert "--fork" in reprise.run("-p", "-c", "x", status=1).stderr

    (reprise.folder / "go").touch()
    wait_for(lambda: not reprise.processes(), "the supervisor exits")
    assert reprise.run("sessions", "show", session).stdout.endswith("all done\n")
    assert "nothing is detached" in reprise.run("attach", status=1).stderr


STOP_BEFORE_THE_SCREEN = """
import os, signal, sys

def stop(event, arguments):
    if event == "import" and arguments[0] == "reprise.ui.terminal.start" and "attach" in sys.argv:
        os.kill(os.getpid(), signal.SIGSTOP)

sys.addaudithook(stop)
"""


def test_attach_opens_a_session_whose_work_ends_while_the_screen_loads(reprise, model):
    model.say(Reply("All done.", hold=(answered := threading.Event())))
    session = reprise.run("--detach", "go").stdout.strip()
    (supervisor,) = reprise.processes("super")
    reprise.own_installation(STOP_BEFORE_THE_SCREEN)
    with Screen(reprise, "attach", session, ready=False) as screen:
        attaching = psutil.Process(screen.process.pid)
        wait_for(lambda: attaching.status() == psutil.STATUS_STOPPED, "attach finds the work")
        answered.set()
        wait_for(lambda: not is_running(supervisor.pid), "the supervisor exits")
        attaching.resume()
        screen.wait("All done.")
        assert screen.leave() == 0


@pytest.mark.long
def test_ps_shows_a_waiting_card_and_stop_ends_the_work(reprise, model):
    model.say(call("execute", command="touch marker"))
    session = reprise.run("--detach", "-n", "asks", "go").stdout.strip()
    wait_for(lambda: "card  execute  touch marker" in reprise.run("ps").stdout)
    reprise.run("stop", "asks")
    wait_for(lambda: not reprise.processes())
    assert "is not running" in reprise.run("stop", session, status=1).stderr

    reprise.run("-p", "-c", "--yolo", "never mind")
    assert model.requests[-1].results == ["Not run: the turn ended first."]
    assert not (reprise.folder / "marker").exists()


def test_a_hangup_detaches_when_the_setting_says_so(reprise, model):
    reprise.configure('on_hangup = "detach"')
    hold = threading.Event()
    model.say(Reply("kept going", hold=hold))
    process = reprise.start("-p", "go")
    wait_for(lambda: model.requests)
    process.send_signal(signal.SIGHUP)
    reprise.finish(process)
    hold.set()
    wait_for(lambda: not reprise.processes())
    assert [body["stop"] for body in reprise.entries("assistant")] == ["done"]


async def test_a_terminal_returns_to_a_card_that_was_left_waiting(reprise, model):
    model.say(call("execute", command="touch marker"), "made")
    async with terminal(reprise, on_hangup="detach") as first:
        talk = await first.open()
        await talk.call(Prompt(text="go"))
        card = await talk.card()
    joined = Terminal(reprise, None)
    async with connect(
        first.launched.socket, first.launched.token, on_event=joined.receive
    ) as client:
        joined.client = client
        await client.call(Attach())
        elsewhere = {"REPRISE_BASE_URL": "", "REPRISE_MODEL": "other"}
        again = await joined.open("existing", talk.id, env=elsewhere)
        assert again.state.cards == (card,)
        await again.call(AnswerCard(card=card.id))
        await until(lambda: again.state.last_turn)
    assert (reprise.folder / "marker").exists() and model.requests[1].body["model"] == "scripted"
    await until(lambda: not reprise.processes())


@pytest.mark.long
async def test_serve_stays_and_gives_up_what_is_idle(reprise, model):
    name = reprise.run("serve").stdout.strip()
    pulse = json.loads((reprise.home / "run" / name / "pulse").read_text())
    token = (reprise.home / "token").read_bytes().hex()
    joined = Terminal(reprise, None)
    async with connect(pulse["socket"], token, on_event=joined.receive) as client:
        joined.client = client
        await client.call(Attach())
        await (await joined.open()).ask("hello")
        await client.quit()
    reprise.run("-p", "-c", "from a script")
    assert [(one["id"], one["sessions"]) for one in ps(reprise)] == [(name, [])]

    reprise.processes("super")[0].suspend()
    assert [one["state"] for one in ps(reprise)] == ["not answering"]
    reprise.run("stop", name)
    await until(lambda: not is_running(pulse["pid"]) and not reprise.processes())
