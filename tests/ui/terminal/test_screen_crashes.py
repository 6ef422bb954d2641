"""The full screen's work goes on when its supervisor is killed."""

import threading

import pytest

from tests.support.product import wait_for
from tests.support.screen import Screen
from tests.support.script import Reply, call

pytestmark = pytest.mark.thorough


def held(text):
    return Reply(text, hold=threading.Event())


def test_conversations_on_and_off_screen_go_on_and_a_viewer_only_watches(reprise, model):
    def answer(seen):
        name = seen.messages[0][1].split()[0]
        return f"{name} is done" if seen.results else call("execute", command=f"echo {name} >> ran")

    model.say(held("Working on one"), held("Working on two"))
    model.otherwise = answer
    with Screen(reprise, "--yolo", "--session-id", "first", "one") as screen:
        screen.wait("Working on one")
        (supervisor,) = reprise.processes("super")
        screen.submit("/new")
        screen.wait_gone("Working on one")
        screen.submit("two")
        screen.wait("Working on two")
        with Screen(reprise, "--session", "first") as viewer:
            viewer.wait("View only", "Working on one")
            supervisor.kill()
            screen.wait("goes on from its last saved step")
            wait_for(lambda: "one is done" in str(reprise.entries("assistant")))
            viewer.wait("one is done")
            screen.wait("two is done")  # or closing the screen would interrupt it
            assert "Working on one" not in viewer.text
    assert not reprise.entries("halt")
    assert (reprise.folder / "ran").read_text().split().count("one") == 1


@pytest.mark.long
def test_a_screen_that_attached_follows_the_keeper_to_the_next_supervisor(reprise, model):
    model.key = "only-the-first-command-had-this"
    model.say(held("Under way"), call("execute", command="touch made"), held("Still at it"))
    reprise.run("--detach", "--yolo", "go", env={"REPRISE_API_KEY": model.key})
    with Screen(reprise, "attach") as screen:
        screen.wait("Under way")
        reprise.processes("super")[0].kill()
        screen.wait("Still at it", "esc interrupts")
        assert len(reprise.processes("super")) == 1 and (reprise.folder / "made").exists()
        screen.submit("/exit")
        assert screen.exit_status() == 0
    wait_for(lambda: not reprise.processes())
    assert len(model.requests) == 3
    files = [path for path in reprise.home.rglob("*") if path.is_file()]
    assert not any(model.key.encode() in path.read_bytes() for path in files)
