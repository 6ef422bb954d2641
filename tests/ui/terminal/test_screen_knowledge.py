"""A conversation's own commands, notes on leaving, and messages in doubt, on a real terminal."""

import fcntl
import os
import re
import shlex
import signal
import threading
from pathlib import Path

import pytest

from tests.support.knowledge import put
from tests.support.product import wait_for
from tests.support.screen import Screen
from tests.support.script import Reply, call, calls

MEMORY = "auto_title = false\n[memory]\nenabled = true\n"
PAGE = Path(__file__).parents[3] / "docs" / "instructions.md"


def test_commands_from_files_and_notes_on_leaving(reprise, model):
    reprise.configure(MEMORY)
    model.pages["/v1/models"] = {"data": [{"id": "scripted"}, {"id": "bigger"}]}
    folder = reprise.folder / ".reprise/commands"
    put(folder / "review.md", "---\ndescription: Look it over\nargument-hint: FILE\n---\nCheck $1!")
    put(folder / "exit.md", "Never run")
    model.say("reviewed")
    with Screen(reprise, columns=160, rows=90) as screen:
        screen.wait("does not define /exit")
        screen.type("/revi")
        screen.wait("/review  Look it over")
        screen.submit("ew a.py")
        screen.wait("› /review a.py", "reviewed")
        assert model.requests[-1].last == "Check a.py!"
        screen.submit("/reveiw")
        screen.wait("did you mean /review?")
        screen.submit("/notes add __init__.py is [generated](x)")
        screen.wait("Saved: __init__.py is [generated](x)")
        screen.submit("/model biger")
        screen.wait("the server does not list biger; did you mean bigger?")
        screen.submit("/help")
        screen.wait("/deep-plan goal", "/review FILE")
        screen.press("esc")
        screen.wait_gone("/review FILE")
        notes = ("Reviews are short", "Tabs", "Tabs")
        model.say(calls(*(("remember", {"note": note}) for note in notes)))
        screen.submit("/exit")
        assert screen.exit_status() == 0
        screen.wait("Noted: Reviews are short", "To resume this session")
        assert [screen.text.count(word) for word in ("Noted:", "Tabs")] == [1, 1]
    assert len(model.requests) == 2


@pytest.mark.thorough
@pytest.mark.parametrize(("keys", "asked"), [(("ctrl c", "ctrl c"), 1), (("ctrl d", "esc"), 2)])
def test_leaving_without_notes(reprise, model, keys, asked):
    reprise.configure(MEMORY)
    model.say(
        "answered", Reply("slow", call("remember", note="late").calls, hold=threading.Event())
    )
    with Screen(reprise, "hello") as screen:
        screen.wait("answered")
        screen.idle()
        screen.press(keys[0])
        if asked == 2:
            screen.wait("Saving notes")
            wait_for(lambda: len(model.requests) == 2)
        screen.press(keys[1])
        assert screen.exit_status() == 0
        screen.wait("To resume this session")
        assert "No notes were saved" not in screen.text
    assert len(model.requests) == asked and not [*reprise.home.glob("projects/*/memory.md")]


@pytest.mark.parametrize("saved", [True, pytest.param(False, marks=pytest.mark.thorough)])
def test_a_message_whose_reply_was_lost_is_in_the_history_or_the_draft(reprise, model, saved):
    reprise.configure("auto_title = false\n")
    model.say("first answer")
    with Screen(reprise, "hello") as screen:
        screen.wait("first answer")
        screen.idle()
        (conversation,) = reprise.processes("conversation")
        with (reprise.home / "reprise.sqlite.lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not saved:
                conversation.send_signal(signal.SIGSTOP)
            screen.type("in doubt")
            screen.wait("in doubt")
            screen.submit("")
            screen.wait_gone("in doubt")
            if saved:  # the store commits it, but the conversation never gets to say so
                waiter = rf"->.*:{os.fstat(lock.fileno()).st_ino} "
                wait_for(lambda: re.search(waiter, Path("/proc/locks").read_text()), "the commit")
                conversation.send_signal(signal.SIGSTOP)
        wait_for(lambda: len(reprise.entries("user")) == 1 + saved)
        conversation.kill()
        screen.wait("in doubt", *["goes on from its last saved step"] * saved)
        screen.submit(" and more")
        wait_for(lambda: "and more" in reprise.entries("user")[-1]["text"])
    # If the kill beat it to the conversation, it reached the next one instead of coming back.
    sent = " ".join(entry["text"] for entry in reprise.entries("user"))
    assert sent.split() == ["hello", "in", "doubt", "and", "more"]


@pytest.mark.thorough
@pytest.mark.long
def test_the_examples_of_the_manual(reprise, model):
    page = PAGE.read_text()
    for name, text in re.findall(r"`([^`\n]+)`:\n\n```markdown\n(.*?)```", page, re.DOTALL):
        put(reprise.folder / name, text)
    reprise.configure(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    model.say("released", "reviewed", call("remember", note="Be brief"))
    with Screen(reprise, "--line", ready=False, rows=80, columns=200) as screen:
        screen.type("".join(re.findall(r"```text\n(.*?)```", page, re.DOTALL)) + "/help\n/exit\n")
        assert screen.exit_status() == 0
        screen.wait(
            f"Added to {reprise.folder}/AGENTS.md",
            f"{reprise.folder}/AGENTS.md: 1 line",
            *(f"{start} The staging" for start in ("Saved:", "1.", "Removed:")),
            "- release: Cut a release.",
            "/audit FILE [focus]",
            "noted: Be brief",
        )
    release, review, _ = model.requests
    assert "Go through checklist.md" in release.last and release.last.endswith("2.1")
    assert "- Run the tests with tox" in release.system
    assert review.last == "Review src/cache.py. Look hardest at: error handling"

    words = shlex.split(re.search(r"\| reprise (-p .*)", page)[1])
    done = reprise.run(*words, input="/remember piped")
    (plan,) = reprise.folder.glob(".reprise/plans/*-move-the-cache-to-sqlite.md")
    assert (
        plan.name in done.stderr and "/remember piped\n\nPlan the work" in model.requests[-1].text
    )


def test_piped_lines_run_no_command(reprise, model):
    put(reprise.home / "commands/greet.md", "Greet $ARGUMENTS")
    reprise.run("--line", input=" /greet pipe\n/remember this\n", status=2)
    assert [seen.last for seen in model.requests] == [" /greet pipe"]
    assert not (reprise.folder / "AGENTS.md").exists()
