"""Steering, stopping and answering a turn from the keyboard."""

import sqlite3
import threading
from contextlib import closing

import pytest

from tests.support.screen import Screen
from tests.support.script import Raw, Reply, call


def test_steering_queueing_interrupting_and_shell_commands(reprise, model):
    hold = threading.Event()
    (reprise.folder / "notes.txt").write_text("a note")
    model.say(Reply("Half an answer", hold=threading.Event()), Reply("Second", hold=hold))
    with Screen(reprise, "@notes.txt", "first") as screen:
        screen.wait("+ notes.txt", "Half an answer")
        screen.submit("steer me")
        screen.wait("steering: steer me")
        screen.type("later\x11")
        screen.wait("queued: later")
        screen.press("meta up")
        screen.wait("› later")
        screen.press("esc")
        screen.wait("✖ Interrupted", "Half an answer", "› steer me", "  later")

        screen.press("enter")
        screen.wait("Second")
        screen.type("afterwards\x11")
        screen.wait("queued: afterwards")
        model.say(Raw(429, {"error": {"message": "Slow down"}}, {"retry-after": "50"}))
        hold.set()
        screen.wait("Retrying in ", "Slow down")
        assert [seen.last for seen in model.requests[1:]] == ["steer me\n\nlater", "afterwards"]
        screen.press("ctrl c")
        screen.idle()

        screen.submit("!echo $((6 * 7))")
        screen.wait("│ 42")
        screen.idle()
        screen.submit("!!echo $((6 * 9))")
        screen.wait("│ 54", "not shared with the model")
        screen.idle()

        model.advertise(50_000, "other")
        screen.submit("/model")
        screen.wait("> scripted", "other")
        screen.press("down", "enter")
        screen.wait("manual · other")
        screen.submit("/thinking loud")
        screen.wait("loud is not a level")
        screen.submit("/thinking high")
        screen.wait("thinking high")
        reprise.configure("theme = 3")
        screen.submit("/reload")
        screen.wait("'light'")
        reprise.configure("")
        (reprise.folder / "AGENTS.md").write_text("Always rhyme.")
        screen.submit("/reload")
        screen.wait("were read again")

        lines = [f"row {number}" for number in range(200)]
        screen.paste("\r\n".join(lines))
        screen.wait("200 lines")
        assert len(model.requests) == 3
        screen.press("enter")
        seen = screen.until(lambda: model.requests[3:])[0]
        assert seen.last.endswith("\n".join(lines))
        assert "42" in seen.text
        assert "6 * 9" not in seen.text
        assert (seen.body["model"], seen.body["reasoning_effort"]) == ("other", "high")
        assert "Always rhyme." in seen.system


def test_cards_modes_and_rules(reprise, model):
    hold = threading.Event()
    first = call("execute", command="touch one")
    first.hold = hold
    questions = [{"question": "Which colour?", "options": ["red", "blue"]}, {"question": "Name?"}]
    model.say(first, call("execute", command="mkdir two"), call("question", questions=questions))
    with Screen(reprise, "go", rows=30) as screen:
        screen.type("11")
        screen.wait("› 11")
        hold.set()
        screen.until(lambda: screen.type("1") or "needs your permission" in screen.text)
        screen.submit("1 yes")
        screen.wait("11 yes")
        assert not (reprise.folder / "one").exists()

        screen.press("ctrl u")
        screen.wait("A number or enter answers")
        screen.press("4")
        screen.wait("enter sends")
        screen.submit("not that file")
        screen.wait("$ mkdir two")
        assert "not that file" in model.requests[1].text
        screen.answer("2")
        screen.wait("Which colour?")
        assert (reprise.folder / "two").is_dir()
        screen.answer("down", "enter")
        screen.wait("Name?")
        screen.submit("Ada")
        screen.wait("→ blue", "→ Ada")
        screen.idle()

        screen.submit("/approvals")
        screen.wait("allowed for this session")
        screen.press("ctrl end", "ctrl k")
        screen.wait("Revoked")
        assert "allowed for this session" not in screen.text
        screen.press("esc", "shift tab")
        screen.wait("accept-edits")
        model.say(call("write_file", path="three", content="x"))
        screen.submit("/plan write it")
        screen.wait("Write three · denied")
        screen.idle()
        screen.submit("/plan")
        screen.wait("accept-edits · scripted")


def test_a_message_typed_while_a_command_is_being_stopped_is_answered(reprise, model):
    model.say(call("execute", command="trap '' TERM; echo $((6 * 7))nd; sleep 600"), "Four.")
    with Screen(reprise, "--yolo", "go") as screen:
        screen.wait("42nd")
        screen.press("esc")
        screen.submit("two and two?")
        screen.wait("Four.")
        assert screen.text.count("✖ Interrupted") == 1


def test_a_message_that_cannot_be_saved_says_so_until_it_is(reprise, model):
    with Screen(reprise, "first") as screen:
        screen.wait("  ok")
        screen.idle()
        with closing(sqlite3.connect(reprise.home / "reprise.sqlite", timeout=30)) as database:
            database.execute("BEGIN IMMEDIATE")
            screen.submit("second")
            screen.wait("Not saved")
            screen.submit("third")
            screen.wait("is not saved yet", "› third")
            assert len(model.requests) == 1
        screen.wait_gone("Not saved")
        screen.wait("› second")


@pytest.mark.programs
def test_modes_that_shift_tab_only_passes_decide_nothing(reprise, model):
    model.say(call("execute", command="touch marker"))
    with Screen(reprise, "go") as screen:
        screen.wait("needs your permission")
        screen.press(*["shift tab"] * 6)  # once round, and on to the third mode
        screen.until((reprise.folder / "marker").exists, "sandboxed, not read-only, has decided")
        screen.wait("sandboxed · scripted")
