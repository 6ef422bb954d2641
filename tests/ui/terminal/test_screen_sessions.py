"""Several conversations in one terminal, and one conversation in several."""

import threading

from tests.support.screen import Screen
from tests.support.script import Reply, call


def test_a_conversation_works_on_out_of_view_and_comes_back_as_it_was(reprise, model):
    hold = threading.Event()
    asks = call("execute", command="touch made")
    asks.text, asks.hold = "".join(f"line {number}.\n\n" for number in range(60)), hold
    model.say(asks, "Reply in the second", "First is done")
    with Screen(reprise, "-n", "First", "go", rows=30) as screen:
        screen.wait("line 59.")
        screen.press("shift tab", "page up")
        screen.wait("more below", "accept-edits")
        top = screen.lines[:5]
        screen.type("half a thought")
        screen.wait("› half a thought")
        screen.press("meta s")
        screen.wait("● working")
        screen.press("esc", "ctrl u")
        screen.submit("/new")
        screen.wait("1 working", "Ask anything")
        screen.submit("hello")
        screen.wait("Reply in the second", "manual")

        hold.set()
        screen.wait("First is waiting for you")
        screen.until(lambda: b"First is waiting for you\x1b\\\a" in screen.raw)
        screen.type("second draft")
        screen.wait("› second draft", "1 waiting")
        screen.press("meta s")
        screen.wait("waiting", "esc")
        screen.type("First")
        screen.wait("> First")
        screen.press("enter")
        screen.wait("$ touch made", "accept-edits")
        assert screen.lines[:5] == top
        assert "second draft" not in screen.text
        screen.answer("1")
        screen.until(lambda: len(model.requests) == 3)
        screen.wait_gone("$ touch made")
        screen.idle()

        screen.submit("/continue")
        screen.wait("Reply in the second", "› second draft")
        screen.press("ctrl u")
        screen.submit("/continue")
        screen.wait("accept-edits", "more below")
        screen.press("esc")
        screen.wait("First is done")


def test_an_empty_session_keeps_its_name_and_a_deleted_one_is_not_announced(reprise, model):
    model.say(Reply("Under way", hold=threading.Event()), "Saved now")
    with Screen(reprise, "-n", "Doomed", "go") as screen:
        screen.wait("Under way")
        screen.submit("/new")
        screen.wait("1 working")
        screen.submit("/name Blank")
        screen.submit("/tag later")
        screen.wait("Tags: #later")
        screen.submit("/continue")
        screen.wait("Under way")
        screen.until(lambda: len(reprise.processes("conversation")) == 1)
        screen.submit("/continue")
        screen.wait("Tags: #later")
        assert "Resumed" not in screen.text

        screen.press("meta s")
        screen.wait("> Doomed", "● working")
        screen.press("ctrl k")
        screen.wait("It is running")
        screen.press("y")
        screen.wait("Deleted “Doomed”")
        screen.press("esc")
        screen.wait_gone("Deleted")
        assert b"has finished" not in screen.raw
        screen.submit("hello")
        screen.wait("Saved now")
    assert [(one["title"], one["tags"]) for one in reprise.sessions()] == [("Blank", ["later"])]


def test_a_second_terminal_watches_takes_over_and_gives_back(reprise, model):
    hold = threading.Event()
    model.say(Reply("Live words", hold=hold), "From the second")
    with Screen(reprise, "go") as first:
        first.wait("Live words")
        first.press("shift tab")
        with Screen(reprise, "--session", reprise.sql("SELECT id FROM sessions")[0][0]) as second:
            second.wait("View only: another Reprise", "Live words", "reprise --fork")
            second.submit("mine")
            second.wait("still held by", "› mine")
            hold.set()
            second.idle()
            second.press("ctrl u")
            second.submit("/takeover")
            second.wait("writable again", "manual")
            first.wait("View only")
            second.submit("mine")
            first.wait("From the second")
            assert second.leave() == 0
        first.wait("writable again")
        assert "View only" not in first.text


def test_a_dead_supervisor_is_replaced_and_the_card_comes_back(reprise, model):
    model.say(call("execute", command="touch made"), "All done")
    with Screen(reprise, "go") as screen:
        screen.wait("needs your permission")
        screen.until(
            lambda: any('"asking":"' in v for (v,) in reprise.sql("SELECT value FROM slots"))
        )
        screen.type("kept")
        reprise.processes("super")[0].kill()
        screen.wait("The supervisor died", "restored · not yet run", "› kept")
        screen.answer("1", "enter")
        screen.wait("All done", "› kept")
        assert (reprise.folder / "made").exists()


def test_detached_work_goes_on_and_can_be_attached_and_stopped(reprise, model):
    hold = threading.Event()
    model.say(Reply("Under way", hold=hold))
    with Screen(reprise, "go") as screen:
        screen.wait("Under way")
        screen.submit("/detach")
        assert screen.exit_status() == 0
        session = reprise.sql("SELECT id FROM sessions")[0][0]
        screen.wait(f"reprise attach {session}")
    with Screen(reprise, "attach") as screen:
        screen.wait("Under way", "esc interrupts")
        hold.set()
        screen.idle()
        assert "Interrupted" not in screen.text
        reprise.run("stop", session)
        screen.wait("This session was closed")
        screen.press("enter")
        screen.wait_gone("This session was closed")
        assert screen.leave() == 0


def test_the_footer_counts_work_that_runs_elsewhere(reprise, model):
    model.say(call("execute", command="touch made"))
    reprise.run("--detach", "go")
    with Screen(reprise) as screen:
        screen.wait("1 waiting for you")
