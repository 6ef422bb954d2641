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
        "command git stash pop; git branch -D feat; git tag v1; git commit -am own;"
        f" mv {far}/book moved;"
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


def test_a_revert_takes_back_the_work_that_a_subagent_landed(reprise, model):
    folder = repository(reprise.folder)
    isolated(model, "echo landed >> a.txt")
    reprise.run("-p", "--yolo", "go")
    model.say(call("write_file", path="later", content="stays"), "Done.")
    reprise.run("-p", "-c", "--yolo", "more")
    reprise.run("-p", "-c", "--yolo", "/revert 1")
    assert (folder / "a.txt").read_text() == "new\n" and (folder / "later").exists()


def test_a_kept_attempt_is_reverted_with_the_turn_that_made_it(reprise, model):
    folder = repository(reprise.folder)
    edit = call("execute", command="echo kept >> a.txt")
    model.otherwise = lambda seen: "Edited." if seen.results else edit
    reprise.run("-p", "--yolo", "--attempts", "2", "go")
    model.say("Nothing.")
    reprise.run("-p", "-c", "meanwhile")
    reprise.run("-p", "-c", "/attempts keep 1")
    assert "changed no file" in reprise.run("-p", "-c", "--yolo", "/revert 2", status=1).stderr
    reprise.run("-p", "-c", "--yolo", "/revert 1")
    assert (folder / "a.txt").read_text() == "new\n"


def test_untraced_attempts_do_not_take_each_others_branches_for_changes(reprise, model):
    repository(reprise.folder)
    commit = "echo own > a.txt; git -c user.name=T -c user.email=t@example.com commit -am own"
    both = 'until [ "$(git branch -v | grep -c " own$")" = 2 ]'
    step = call("execute", command=f"REPRISE_UNTRACED=1 true; {commit}; {both}; do sleep .05; done")
    model.otherwise = lambda seen: "Committed." if seen.results else step
    reprise.run("-p", "--yolo", "--attempts", "2", "go")
    assert "in part" not in reprise.run("-p", "-c", "--yolo", "/undo").stdout
