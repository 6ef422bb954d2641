"""A subagent in its parent's folder learns from the parent what its own calls changed."""

import pytest

from tests.support.product import wait_for
from tests.support.script import call

pytestmark = pytest.mark.thorough


def test_only_the_changes_of_others_are_told(reprise, model):
    for name in ("own.txt", "theirs.txt"):
        (reprise.folder / name).write_text("1\n")

    def change_both(_):
        (reprise.folder / "theirs.txt").write_text("by hand\n")
        return call("execute", command="echo 2 >> own.txt")

    reads = (call("read_file", path=name) for name in ("own.txt", "theirs.txt"))
    model.say(call("task", description="Work"), *reads, change_both, "Worked.", "Done.")
    reprise.run("-p", "--yolo", "go")
    told = model.requests[-2].text.partition("has changed these files")[2]
    assert "- theirs.txt" in told and "- own.txt" not in told


def test_a_call_that_was_cut_off_names_what_it_had_changed(reprise, model):
    work = call("execute", command="echo 1 > made.txt; echo 1 > ready; sleep 60")
    model.say(call("task", description="Work"), work, "Worked.", "Done.")
    running = reprise.start("-p", "--yolo", "go")
    wait_for((reprise.folder / "ready").exists)
    max(reprise.processes("conversation"), key=lambda one: one.create_time()).kill()
    assert reprise.finish(running).stdout == "Done.\n"
    assert "It had changed: made.txt" in model.requests[-2].results[0]
