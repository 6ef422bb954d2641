"""SIGKILL for each kind of process, at the worst moments."""

import threading

import psutil
import pytest

from reprise.actors.protocol.conversation import AnswerCard, Prompt, SetMode
from reprise.actors.protocol.entries import Note
from tests.support.gateway import terminal, until
from tests.support.product import is_running, wait_for
from tests.support.script import Call, Reply, call

# It hides as well as a process can: a session of its own, no environment, deaf to SIGTERM.
STUBBORN = """
echo ran >> count; echo so far
(setsid env -i sh -c 'trap "" TERM; echo $$ >> pids; exec sleep 600' &)
trap "" TERM; echo $$ >> pids; sleep 600
"""


def pids(reprise, count):
    path = reprise.folder / "pids"
    found = path.read_text().split() if path.exists() else []
    return [int(pid) for pid in found] if len(found) == count else None


def answer_is_saved(reprise):
    return reprise.entries() and reprise.sql("SELECT 1 FROM slots WHERE key = 'answer'")


def kill(reprise, front, victim):
    if victim == "front":
        front.kill()
    elif victim == "all":
        reprise.kill_all()
    else:
        found = reprise.processes(victim)
        if victim == "job":  # the idle spare would be given the next command as it dies
            found = [one for one in found if has_children(one)]
        for process in found:
            process.kill()


def has_children(process):
    try:
        return bool(process.children())
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("victim", ["front", "all"])
def test_a_half_written_answer_survives(reprise, model, victim):
    model.say(Reply("The first half", thinking="Let me see.", hold=threading.Event()), "The rest.")
    front = reprise.start("-p", "explain")
    wait_for(lambda: answer_is_saved(reprise) and "half" in str(reprise.sql("SELECT * FROM slots")))
    kill(reprise, front, victim)
    assert reprise.finish(front).returncode == -9
    wait_for(lambda: not reprise.processes())
    assert "The first half" in reprise.run("sessions", "show", reprise.sessions()[0]["id"]).stdout

    assert reprise.run("-p", "-c", "go on").stdout == "The rest.\n"
    assert model.requests[-1].messages[:2] == [("user", "explain"), ("assistant", "The first half")]


@pytest.mark.parametrize("victim", ["front", "super", "conversation", "job"])
@pytest.mark.thorough
@pytest.mark.long(but=["super"])
def test_a_command_dies_with_its_owner_and_is_never_run_again(reprise, model, victim):
    steps = ["echo first", STUBBORN, "touch third"]
    model.say(Reply(calls=[Call("execute", {"command": one}, id="shell:0") for one in steps]))
    front = reprise.start("-p", "--yolo", "go")
    started = wait_for(lambda: pids(reprise, 2))
    kill(reprise, front, victim)
    assert reprise.finish(front).returncode == (-9 if victim == "front" else 0)
    wait_for(lambda: not any(map(is_running, started)) and not reprise.processes(), patience_s=25)

    for _ in range(2):
        reprise.run("-p", "-c", "--yolo", "and?")
        first, second, third = model.requests[-1].results
        assert first == "first"
        assert "effects" in second and "unknown" in second and "so far" in second
        assert third.startswith("Not run") if victim == "front" else third == "(no output)"
    assert (reprise.folder / "count").read_text() == "ran\n"


@pytest.mark.thorough
@pytest.mark.long
def test_after_every_process_was_killed_the_next_start_ends_what_was_left(reprise, model):
    daemon = "setsid sh -c 'echo $$ >> pids; exec sleep 600' &"
    bare = "exec env -i sh -c 'echo so far; echo $$ >> pids; exec sleep 600'"
    model.say(call("execute", command=daemon), call("execute", command=bare))
    reprise.start("-p", "--yolo", "go")
    started = wait_for(lambda: pids(reprise, 2))
    ours = [one for one in reprise.processes() if one.name().startswith("reprise")]
    for act in (psutil.Process.suspend, psutil.Process.kill):
        for process in ours:
            act(process)
    wait_for(lambda: not any(is_running(one.pid) for one in ours))
    assert all(map(is_running, started))

    reprise.run("-p", "another conversation")
    assert not any(map(is_running, started))
    reprise.run("-p", "--session", reprise.sessions()[1]["id"], "what happened?")
    assert "so far" in model.requests[-1].results[1]
    assert "These jobs were stopped" in model.requests[-1].text


async def test_a_crashed_conversation_is_rebuilt_and_its_neighbour_never_notices(reprise, model):
    hold = threading.Event()
    model.say(Reply("partial", hold=threading.Event()), Reply("whole", hold=hold))
    async with terminal(reprise) as screen:
        crashing = await screen.open()
        (victim,) = reprise.processes("conversation")
        await crashing.call(SetMode(mode="accept-edits"))
        await crashing.call(Prompt(text="first"))
        await until(lambda: answer_is_saved(reprise))
        await crashing.call(Prompt(text="queued", steer=False))
        neighbour = await screen.open()
        await neighbour.call(Prompt(text="second"))
        await until(lambda: neighbour.view.draft)

        for process in (*reprise.processes("fork"), *reprise.processes("store"), victim):
            process.kill()
        hold.set()
        assert [(one.outcome, one.text) for one in await neighbour.turns(1)] == [("done", "whole")]
        assert [one.outcome for one in await crashing.turns(2)] == ["done", "done"]
        assert crashing.state.mode == "accept-edits"
        bodies = await crashing.bodies()
        assert [one.text for one in bodies] == ["first", "ok", "queued", "ok"]


@pytest.mark.parametrize("how", ["quit", "kill"])
async def test_a_waiting_card_comes_back_not_yet_run(reprise, model, how):
    later = Call("execute", {"command": "echo later"})
    job = call("execute", command="sleep 600", background=True)
    model.say(job, Reply(calls=[Call("execute", {"command": "touch marker"}), later]), "made")
    async with terminal(reprise) as screen:
        talk = await screen.open(allow=["execute(sleep)"])
        await talk.call(Prompt(text="go"))
        await talk.card()
        await talk.call(Prompt(text="and then"))
        if how == "kill":
            await until(lambda: '"asking":"' in str(reprise.sql("SELECT * FROM slots")))
            reprise.kill_all()
    async with terminal(reprise) as screen:
        talk = await screen.open("latest", permissions="auto")
        card = await talk.card()
        assert (card.restored, card.action.command) == (True, "touch marker")
        assert not (reprise.folder / "marker").exists() and len(model.requests) == 2
        assert [one.text for one in talk.state.queue] == ["and then"]
        assert "j1 sleep 600" in (await talk.bodies(Note))[0].text
        await talk.call(AnswerCard(card=card.id))
        assert (await talk.turns(1))[0].text == "made"
    assert model.requests[-1].results[1:] == ["(no output)", "later"]
    assert (reprise.folder / "marker").exists()
