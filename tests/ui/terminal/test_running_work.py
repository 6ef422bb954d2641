"""One overview of the work in every terminal and worktree."""

import json

import pytest

from tests.support.product import wait_for
from tests.support.repositories import git, repository
from tests.support.screen import Screen
from tests.support.script import call

pytestmark = pytest.mark.thorough


@pytest.mark.long
def test_cards_of_another_terminal_and_of_detached_work_are_answered_from_it(reprise, model):
    top = repository(reprise.folder)
    (top / "new.txt").write_text("1\n2\n")
    side, unrelated = top.with_name("side"), top.with_name("unrelated")
    git(top, "worktree", "add", "-q", "-b", "feature", str(side))
    unrelated.mkdir()

    def detach(name, folder, answer):
        model.say(answer)
        asked = len(model.requests)
        reprise.run("--detach", "-n", name, "go", cwd=folder)
        wait_for(lambda: len(model.requests) > asked)

    detach("Elsewhere", unrelated, call("execute", command="touch never"))
    detach("Detached", side, call("write_file", path="made.txt", content="yes\n"))
    model.say(call("question", questions=[{"question": "Which?", "options": ["red", "blue"]}]))
    with Screen(reprise, "-n", "Other", "ask") as other, Screen(reprise, columns=100) as screen:
        other.wait("Which?")
        screen.wait("· main")
        listed = [
            one for by in json.loads(reprise.run("ps", "--json").stdout) for one in by["sessions"]
        ]
        facts = {one["title"]: (one["branch"], one["changes"], one["cost_usd"]) for one in listed}
        assert facts["Other"] == ("main", {"files": 2, "added": 3, "removed": 1}, None)
        assert facts["Elsewhere"] == (None, None, None)

        screen.press("meta s")
        screen.wait("ctrl+o running work")
        screen.press("ctrl o")
        screen.wait("> Other", "main · 2 files +3 -1", "Which?", "feature · no changes", "made.txt")
        assert "Elsewhere" not in screen.text

        screen.press("enter")
        screen.answer("esc")
        screen.wait_gone("A number")  # or the next answer would take this card for the new one
        screen.wait("Running work")
        assert len(model.requests) == 3
        model.say("Blue it is")
        screen.press("enter")
        screen.answer("2")
        other.wait("Blue it is")
        assert "blue" in model.requests[-1].results[0]

        screen.wait("done", "2 of 2")  # the mark stays, and what waits goes first
        model.say("Written")
        screen.press("up", "enter")
        screen.wait("+yes")
        screen.answer("1")
        screen.wait("feature · 1 file +1 -0")
        assert (side / "made.txt").read_text() == "yes\n"
        screen.wait_gone("waiting for you")

        screen.press("tab")
        screen.wait("Elsewhere", "touch never")
        assert not (unrelated / "never").exists()
    shown = reprise.run("-p", "/ps", cwd=unrelated).stdout
    assert "waiting for you · Elsewhere" in shown
    assert "Detached" not in shown


def test_a_detached_plan_waits_for_the_user_after_its_supervisor_has_gone(reprise, model):
    def plan(_):
        (session,) = reprise.sql("SELECT id FROM sessions")[0]
        return call("write_file", path=str(reprise.home / f"plans/{session}.md"), content="1. Go")

    model.say(plan, "Planned", "Carried out")
    reprise.run("--detach", "--permissions", "read-only", "plan it")
    wait_for(lambda: not reprise.processes("super"))
    assert [one["status"] for one in reprise.sessions()] == ["waiting_for_you"]
    with Screen(reprise) as screen:
        screen.submit("/ps")
        screen.wait("Running work", "1 of 1")
        screen.press("enter")
        screen.wait("The plan is ready", "1. Go")
        screen.answer("1")
        screen.wait("Carried out")
        screen.idle()
        assert [one["status"] for one in reprise.sessions()] == ["done"]
