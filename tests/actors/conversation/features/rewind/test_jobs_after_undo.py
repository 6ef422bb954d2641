"""What becomes of background work when the turn that started it is undone."""

import threading

import pytest

from reprise.actors.protocol.rewind import MakeMove, Move, ReadTree
from tests.support.gateway import terminal, until
from tests.support.product import wait_for
from tests.support.repositories import repository
from tests.support.script import Reply, call, calls
from tests.support.stdio_clients import Rpc

pytestmark = pytest.mark.thorough


def test_a_subagent_is_stopped_with_its_own_turn_and_does_not_land(reprise, model):
    folder, hold, held = repository(reprise.folder), threading.Event(), []

    def reply(seen):
        if "task" in seen.tools:
            task = call("task", description="Log", isolated=True, background=True)
            return task if seen.last == "start" else "Fine."
        if not seen.results:
            return call("execute", command="echo more >> a.txt")
        held.append(seen)
        return Reply("Logged.", hold=hold)

    model.otherwise = reply
    rpc = Rpc(reprise, "--yolo")
    rpc.ask("start")
    wait_for(lambda: held)
    rpc.ask("later")
    assert rpc.call("undo")["caveats"] == ["still running, and free to change files: j1 (Log)"]
    preview = rpc.call("undo", preview=True)
    assert preview["caveats"] == ["stopped along with the turn that started it: j1 (Log)"]
    assert rpc.call("undo", agreed=preview["digest"])["caveats"] == preview["caveats"]
    hold.set()
    rpc.ask("next")
    assert "j1 (Log) was stopped" in str(model.requests[-1].messages)
    assert (folder / "a.txt").read_text() == "new\n"


async def test_a_revert_stops_the_subagents_of_its_turn_alone(reprise, model):
    folder, hold, held = repository(reprise.folder), threading.Event(), []

    def reply(seen):
        if seen.last in ("first", "second"):
            return calls(
                ("write_file", {"path": seen.last, "content": "x"}),
                ("task", {"description": f"Log {seen.last}", "background": True}),
            )
        if "task" in seen.tools:
            return "Fine."
        held.append(seen)
        return Reply("Logged.", hold=hold)

    model.otherwise = reply
    async with terminal(reprise) as one:
        talk = await one.open(permissions="auto")
        await talk.ask("first")
        await talk.ask("second")
        await until(lambda: len(held) == 2)
        first = (await one.client.call(ReadTree(session=talk.id))).turns()[0]
        made = await talk.call(MakeMove(move=Move(to="revert", entry=first.id)))
        assert made.caveats == (
            "stopped along with the turn that started it: j1 (Log first)",
            "still running, and free to change files: j2 (Log second)",
        )
        assert [job.id for job in talk.state.running_jobs] == ["j2"]
    assert not (folder / "first").exists() and (folder / "second").exists()


def test_what_a_command_writes_after_its_turn_was_undone_can_be_undone(reprise, model):
    notes, gate = reprise.folder / "notes", reprise.root / "gate"
    notes.write_text("mine")
    late = f"until [ -e {gate} ]; do sleep .02; done; printf late > notes; sleep 600"
    model.say(call("execute", command=late, background=True), "Started.")
    rpc = Rpc(reprise, "--yolo")
    rpc.ask("go")
    rpc.call("undo")
    gate.touch()
    wait_for(lambda: notes.read_text() == "late")
    rpc.call("undo")
    assert notes.read_text() == "mine"
    rpc.call("redo")
    rpc.call("redo")
    assert notes.read_text() == "late"
    assert rpc.call("undo")["prompt"] == "go"
    assert notes.read_text() == "mine"
