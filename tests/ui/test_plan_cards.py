"""The card that a plan ends in, in each front end."""

import json

import pytest

from tests.support.screen import Screen
from tests.support.script import Reply, call
from tests.support.stdio_clients import Editor, Rpc

pytestmark = pytest.mark.thorough

SESSION = "reprise-0000aaaa"
PLANNING = ("--session-id", SESSION, "--permissions", "read-only")
WORK = (call("write_file", path="a.txt", content="a"), Reply("Carried out."))


def plans(reprise, text, session=SESSION):
    path = reprise.home / f"plans/{session}.md"
    return call("write_file", path=str(path), content=text), Reply("That is my plan.")


def last_sent(model):
    return json.dumps(model.requests[-1].body)


def test_a_plan_is_revised_reopened_edited_and_carried_out(reprise, model):
    editor = {"EDITOR": "sed -i s/carefully/gently/"}
    model.say(Reply("It is a parser."), *plans(reprise, "1. Do it"))
    with Screen(reprise, *PLANNING) as screen:
        screen.submit("what is this?")
        screen.wait("It is a parser.")
        screen.idle()
        assert "The plan is ready" not in screen.text
        screen.submit("plan it")
        screen.wait("The plan is ready", "1. Do it", "Keep planning")
        assert "auto" not in screen.text
        model.say(call("read_file", path=str(reprise.home / f"plans/{SESSION}.md")))
        model.say(*plans(reprise, "1. Do it carefully"))
        screen.answer("up", "enter")
        screen.submit("take care")
        screen.wait("1. Do it carefully", "Keep planning")
        screen.process.terminate()
        screen.exit_status()
    assert "take care" in last_sent(model)
    model.say(*WORK)
    with Screen(reprise, "-c", env=editor) as screen:
        screen.wait("The plan is ready", "restored")
        screen.answer("up", "up", "enter")
        screen.wait("1. Do it gently")
        screen.answer("2")
        screen.wait("Carried out.")
        assert screen.lines[-1].startswith("  accept-edits")
    assert "1. Do it gently" in last_sent(model)
    assert (reprise.folder / "a.txt").exists()


@pytest.mark.long
def test_a_program_leaves_plan_mode_only_by_naming_a_mode(reprise, model):
    model.say(*plans(reprise, "First"), Reply("# Deep"), *WORK)
    rpc = Rpc(reprise, *PLANNING)
    assert rpc.ask("plan it")["outcome"] == "done"
    rpc.call("approve", card=rpc.event("plan_shown")["card"]["id"])
    state = rpc.call("look")["state"]
    assert (state["mode"], state["cards"], state["running"]) == ("read-only", [], False)
    rpc.call("run_command", line="/deep-plan a cache")
    card = rpc.event("plan_shown", 2)["card"]
    assert card["plan"]["text"] == "# Deep"
    assert '"about": "# Deep"' in json.dumps(json.loads(reprise.run("ps", "--json").stdout))
    assert "some text" in rpc.refused("approve", card=card["id"], mode="manual", plan=" ")
    rpc.call("approve", card=card["id"], mode="accept-edits", plan="# Mine")
    assert rpc.turn(3)["text"] == "Carried out."
    assert "# Mine" in last_sent(model)
    assert not rpc.events("card_shown")
    rpc.end()


def test_an_editor_follows_the_work_within_its_prompt(reprise, model):
    editor = Editor(reprise, "--permissions", "read-only", official=False)
    session = editor.new()
    model.say(*plans(reprise, "First", session), *WORK)
    prompt = editor.begin(session, "plan it")
    asked = editor.asked()
    kinds = {one["optionId"]: one["kind"] for one in asked["params"]["options"]}
    assert [name for name, kind in kinds.items() if kind == "allow_once"] == ["keep"]
    (reprise.home / f"plans/{session}.md").write_text("Edited in the editor")
    editor.choose(asked, "accept-edits")
    assert editor.result(prompt)["stopReason"] == "end_turn"
    assert "Carried out." in editor.said()
    assert "Edited in the editor" in last_sent(model)
    editor.end()


def test_line_mode_asks_and_a_script_does_not(reprise, model):
    model.say(*plans(reprise, "First", "reprise-0000bbbb"), *plans(reprise, "Second"), *WORK)
    script = ("-p", "--session-id", "reprise-0000bbbb", "--permissions", "read-only", "plan it")
    assert reprise.run(*script).stdout == "That is my plan.\n"
    with Screen(reprise, "--line", *PLANNING, "plan it", ready=False) as line:
        line.wait("That is my plan.", "Second", "A number, or what to change")
        line.type("2\n")
        line.wait("Carried out.")
    assert (reprise.folder / "a.txt").exists()
