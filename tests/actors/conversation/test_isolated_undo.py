"""Undo and revert cover all that isolated subagents and attempts do, and not only what lands."""

import pytest

from tests.support.repositories import git, repository
from tests.support.script import call

pytestmark = pytest.mark.thorough


def isolated(model, command):
    task = call("task", description="Edit", isolated=True)
    model.say(task, call("execute", command=command), "Edited.", "Done.")


def shared(folder):
    return git(folder, "for-each-ref"), git(folder, "stash", "list"), git(folder, "status", "-s")


def test_undo_takes_back_what_a_subagent_did_outside_its_worktree(reprise, model):
    folder, far = repository(reprise.folder), reprise.root / "far"
    git(folder, "config", "user.name", "Test")
    git(folder, "config", "user.email", "test@example.com")
    git(folder, "stash")
    git(folder, "branch", "feat")
    (folder / "notes").write_text("mine")
    (far / "book").mkdir(parents=True)
    (far / "book/one").write_text("the only copy")
    before = shared(folder)
    isolated(
        model,
        f"git stash pop; git branch -D feat; git tag v1; git commit -am own; mv {far}/book moved;"
        f" echo new > {far}/other; cd {folder}; echo theirs > notes; git add notes;"
        " git commit -m there",
    )
    reprise.run("-p", "--yolo", "go")
    assert "Outside its worktree, it changed: " in model.requests[-1].results[0]
    assert (folder / "moved/one").exists() and not (far / "book").exists()
    assert git(folder, "log", "-1", "--format=%s") == "there"
    undone = reprise.run("sessions", "undo", reprise.sessions()[0]["id"], "--yes", status=3)
    left = [line for line in undone.stdout.splitlines() if line.startswith("leave")]
    assert left == [f"leave   {far}/other  (outside the workspace)"]
    assert shared(folder) == before and (folder / "notes").read_text() == "mine"
    assert (far / "book/one").read_text() == "the only copy"


def test_what_a_discarded_attempt_moved_into_its_worktree_comes_back(reprise, model):
    folder, thesis = repository(reprise.folder), reprise.root / "thesis"
    thesis.write_text("the only copy")
    (folder / "data").mkdir()
    (folder / "data/rows").write_text("mine")
    move = call("execute", command=f"mv {thesis} . && mv {folder}/data taken")
    model.otherwise = lambda seen: "Moved." if seen.results else move
    reprise.run("-p", "--yolo", "--attempts", "2", "go")
    reprise.run("-p", "-c", "--yolo", "/attempts discard")
    assert not thesis.exists() and not (folder / "data").exists()
    reprise.run("-p", "-c", "--yolo", "/undo")
    assert (thesis.read_text(), (folder / "data/rows").read_text()) == ("the only copy", "mine")
