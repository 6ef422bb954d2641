"""An answer that leaves work undone is never reported as plain success."""

import json

import pytest

from reprise.actors.conversation.prompt.history import well_formed
from reprise.actors.protocol.content import AssistantMessage, Text, UserMessage
from reprise.ui.client import Client
from tests.support.script import Raw, Reply, call
from tests.support.stdio_clients import Editor

WRITE = call("write_file", path="a.txt", content="x")
CUT = {"kind": "cut_off", "tool": None, "about": None}


def unapproved(tool, about):
    return {"kind": "unapproved", "tool": tool, "about": str(about)}


def endings(done):
    events = map(json.loads, done.stdout.splitlines())
    return [(one["outcome"], one["undone"]) for one in events if one["type"] == "turn_ended"]


def test_the_model_is_told_once_that_its_earlier_answer_was_cut():
    cut = AssistantMessage(blocks=(Text(text="Step 1"),), stop="length")
    messages = well_formed([UserMessage(text="a"), cut, UserMessage(text="b")])
    assert ["cut off" in one.text for one in messages] == [False, False, True, False]
    assert well_formed(messages) == messages


@pytest.mark.thorough
@pytest.mark.long
def test_print_mode_exits_3_and_the_next_run_starts_clean(reprise, model):
    model.say(WRITE, WRITE, "Could not.", Reply("Step 1, st", finish="length"), "Fine.")
    done = reprise.run("--mode", "json", "write", status=3)
    assert endings(done) == [("done", [unapproved("write_file", reprise.folder / "a.txt")])]
    assert reprise.run("-p", "-c", "list", status=3).stdout == "Step 1, st\n"
    assert endings(reprise.run("--mode", "json", "-c", "thanks")) == [("done", [])]
    assert "cut off at the output limit" in str(model.requests[-1].messages)


@pytest.mark.thorough
def test_an_answer_to_a_message_that_had_to_be_shortened_is_not_whole(reprise, model):
    (reprise.folder / "a.txt").write_text("A line of the file.\n" * 400)
    message = " ".join(f"Step {number} comes next." for number in range(1200))
    model.say(call("read_file", path="a.txt"), "Done.")
    model.usage = lambda true: min(true, 4096) if len(model.requests) > 1 else true
    model.otherwise = lambda _: "Done."
    done = reprise.run("--mode", "json", message, status=3)
    assert endings(done) == [("done", [CUT | {"kind": "shortened"}])]


@pytest.mark.thorough
def test_read_only_mode_asked_for_its_refusals_but_not_for_a_cut_answer(reprise, model):
    (reprise.folder / ".env").write_text("A=1")
    model.say(WRITE, call("read_file", path=".env"), "Only an answer.")
    reprise.run("-p", "--permissions", "read-only", "go")
    assert [one["status"] for one in reprise.entries("tool_result")] == ["denied", "denied"]
    model.say(Reply("Half", finish="length"))
    reprise.run("-p", "--permissions", "read-only", "go", status=3)


@pytest.mark.thorough
def test_a_subagents_call_counts_and_its_cut_report_is_marked(reprise, model):
    model.say(call("task", description="do it"), call("execute", command="touch b"))
    model.say(Reply("I found thr", finish="length"), "All done.")
    done = reprise.run("--mode", "json", "go", status=3)
    assert endings(done) == [("done", [unapproved("execute", "touch b")])]
    assert model.requests[-1].last.startswith("[This report is incomplete")
    assert "I found thr" in model.requests[-1].last


@pytest.mark.thorough
@pytest.mark.long
def test_line_mode_remembers_an_earlier_turn_and_a_failure_outranks_it(reprise, model):
    model.say(WRITE, "Could not.", "Fine.")
    reprise.run("--line", input="one\ntwo\n", status=3)
    model.say(WRITE, "Could not.", Raw(401, "bad key"))
    reprise.run("--line", input="one\ntwo\n", status=1)


@pytest.mark.thorough
def test_the_python_client_tells_nobody_to_ask_from_a_rejection(reprise, model):
    model.say(WRITE, "Could not.", WRITE, "As you wish.", Reply("Half", finish="length"))
    with Client(cwd=reprise.folder, env=reprise.environment) as client:
        ended = [client.ask("a"), client.ask("b", on_card=lambda _: False), client.ask("c")]
    assert [[one.model_dump() for one in turn.undone] for turn in ended] == [
        [unapproved("write_file", reprise.folder / "a.txt")],
        [],
        [CUT],
    ]
    assert {turn.outcome for turn in ended} == {"done"}


@pytest.mark.thorough
def test_an_editor_is_told_what_was_left_undone(reprise, model):
    model.say(call("execute", command="touch b"), Reply("Half", finish="length"))
    editor = Editor(reprise, official=False)
    session = editor.new()
    request = editor.begin(session, "go")
    error = {"code": -32601, "message": "this editor cannot ask"}
    editor.write({"jsonrpc": "2.0", "id": editor.asked()["id"], "error": error})
    assert editor.result(request) == {
        "stopReason": "max_tokens",
        "_meta": {"reprise": {"undone": [unapproved("execute", "touch b"), CUT]}},
    }
    editor.load(session)
    assert editor.said().endswith("[Reprise] This answer was cut off.")
    editor.end()
