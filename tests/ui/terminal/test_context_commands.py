import threading
import time

import pytest

from tests.support.branches import prose
from tests.support.screen import Screen
from tests.support.script import Raw, Reply

SETTINGS = "auto_title = false\ncontext_window = 16384\n[context]\nahead = false\n"


def test_compacting_and_all_that_can_be_done_with_a_summary(reprise, model):
    reprise.configure(SETTINGS)
    (skill := reprise.home / "skills/tidy").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\ndescription: Tidy up.\n---\nDo so.")
    editor = reprise.root / "editor"
    editor.write_text('#!/bin/sh\necho "In my own words." > "$1"\n')
    editor.chmod(0o755)
    hold = threading.Event()
    with Screen(reprise, rows=40, columns=100, env={"EDITOR": str(editor)}) as screen:
        screen.submit("/compact")
        screen.wait("Nothing to compact yet")
        for number in range(4):
            model.say(Reply(f"{prose(900)} end of answer {number}", piece_chars=9999))
            screen.submit(f"question {number}")
            screen.wait(f"answer {number}")
            screen.idle()
        screen.submit("/pin question 0")
        screen.wait("pin or unpin")
        screen.press("enter")
        screen.wait("Pinned: question 0")

        model.aside = Raw(503, "too busy", {"retry-after": "50"})
        screen.submit("/compact")
        screen.wait("recovery · waiting ", "too busy")
        screen.press("esc")
        screen.wait_gone("esc cancels")
        screen.submit("/redo")
        screen.wait("✖ There is nothing to redo")

        model.aside = Reply("The \x1b[31msummary.", hold=hold)
        screen.submit("/compact")
        screen.wait("compacting")
        screen.press("esc")
        screen.until(lambda: screen.text.count("Compaction interrupted") == 2)
        hold.set()
        screen.submit("/condense the API")
        screen.wait("Compacted · ~", "ctx ~")
        screen.submit("/window")
        screen.wait(
            "of 16.4k", "tool definitions", "notes and skills", "summary  ", "1 message pinned"
        )

        screen.submit("/compaction")
        screen.wait("The summary.", "the user pinned")
        screen.press("e")
        screen.wait("Summary edited")
        model.aside = lambda seen: f"Heard: {'In my own words.' in seen.last}"
        screen.submit("/aside what now?")
        screen.wait("Aside: what now?", "Heard: True")
        screen.submit("/compaction history")
        screen.wait("as a new session")
        screen.press("esc")
        screen.wait_gone("as a new session")
        screen.submit("/compaction undo")
        screen.wait("Compaction taken back")
        asked = len(model.asides)
        screen.submit("/compaction write")
        screen.until(lambda: len(reprise.entries("compaction")) == 3)
        record = reprise.entries("compaction")[-1]
        assert (record["summary"], len(model.asides)) == ("In my own words.", asked)


@pytest.mark.thorough
@pytest.mark.long
def test_from_the_shell_after_a_break_and_summarized(reprise, model):
    reprise.configure(SETTINGS)
    model.otherwise, model.aside = (
        Reply(prose(900), piece_chars=9999),
        Reply("half", finish="length"),
    )
    reprise.run("--line", "--session-id", "long", input="one\ntwo\nthree\nfour\n")
    failed = reprise.run("sessions", "compact", "long", status=1)
    assert (failed.stdout, "cut off" in failed.stderr) == ("", True)

    model.aside = "The tests come next."
    reprise.configure(SETTINGS + "recap_after_minutes = 0.0001\n")
    with Screen(reprise, "--fork", "long", "--summarized") as screen:
        screen.wait("Compacted · ~", "Recap", "The tests come next.")
        assert sum("after a break" in seen.last for seen in model.asides) == 1
        model.aside = "Back at the keys."
        screen.type("s")
        screen.wait("› s")
        time.sleep(0.02)  # the break, which two keys in one read would not have
        screen.type("o")
        screen.wait("Back at the keys.")

    assert reprise.run("sessions", "compact", "long", "a hint").stdout.startswith("Compacted · ~")
    assert model.asides[-1].last.endswith("a hint")
    assert reprise.run("sessions", "compact", "long").stdout == "Nothing to compact yet\n"


@pytest.mark.thorough
def test_the_window_names_the_size_from_which_it_compacts_early(reprise):
    reprise.configure("context_window = 200000")
    assert ", or from 75.0k if that saves money" in reprise.run("-p", "/window").stdout
