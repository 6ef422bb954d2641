"""Git follows an undo, through the installed command."""

import shutil

import pytest

from tests.support.git_turns import SETUP, git_view, shell
from tests.support.repositories import ENVIRONMENT, git, repository
from tests.support.script import Reply, call

pytestmark = pytest.mark.thorough


@pytest.mark.long
def test_checkouts_and_commits_of_a_turn_its_subagent_and_its_job_go_back(reprise, model):
    reprise.environment |= ENVIRONMENT
    shell(reprise.folder, f"{SETUP}\necho mine >> b")
    before = git_view(reprise.folder)
    model.say(
        call("execute", command="git stash -q; git checkout -q feat"),
        call("task", description="commit"),
        call("execute", command="echo more >> c; git commit -qam More"),
        Reply("committed"),
        call("execute", command="git tag v2; touch ../tagged", background=True),
        call("execute", command="until [ -e ../tagged ]; do sleep 0.05; done; rm ../tagged"),
        Reply("finished"),
        Reply("seen"),
    )
    reprise.run("-p", "--yolo", "--session-id", "s", "work on feat")
    after = git_view(reprise.folder)

    shown = reprise.run("sessions", "undo", "s", "--yes", status=3).stdout  # for ../tagged
    for words in ("back on branch main", "feat goes back 1 commit", "tag v2 is removed", "stash"):
        assert words in shown
    assert git_view(reprise.folder) == before
    assert (reprise.folder / "b").read_text() == "1\nmine\n"
    reprise.run("sessions", "redo", "s", "--yes")
    assert git_view(reprise.folder) == after

    shell(reprise.folder, "git commit -q --allow-empty -m Mine")
    mine = git_view(reprise.folder)
    refusal = reprise.run("sessions", "undo", "s", "--yes", status=1).stderr
    assert "feat was moved by someone else" in refusal
    assert git_view(reprise.folder) == mine


def test_an_undo_that_is_killed_between_the_branch_and_the_index_is_finished(reprise, model):
    reprise.environment |= ENVIRONMENT
    shell(reprise.folder, SETUP)
    before = git_view(reprise.folder)
    model.say(call("execute", command="echo more >> a; git commit -qam More"), Reply("finished"))
    reprise.run("-p", "--yolo", "--session-id", "s", "commit")
    wrapper, mark = reprise.root / "bin/git", reprise.root / "killed"
    wrapper.parent.mkdir()
    wrapper.write_text(
        f'#!/bin/sh\n[ "$3" = update-index ] && mkdir {mark} && kill -9 $PPID && exit 1\n'
        f'exec {shutil.which("git")} "$@"\n'
    )
    wrapper.chmod(0o755)
    path = f"{wrapper.parent}:{ENVIRONMENT['PATH']}"
    reprise.finish(reprise.start("sessions", "undo", "s", "--yes", env={"PATH": path}))
    assert mark.exists()
    model.say(Reply("hello"))
    reprise.run("-p", "--session", "s", "hello")
    assert git_view(reprise.folder) == before


@pytest.mark.parametrize(("name", "size"), [("big", 21 << 20), ("node_modules/patch.js", 9)])
def test_a_stash_that_has_the_only_copy_of_a_file_stays(reprise, model, name, size):
    folder = repository(reprise.folder)
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(b"x" * size)
    (folder / "a.txt").write_text("mine\n")
    stash = "git -c user.name=a -c user.email=a@b stash"
    model.say(call("execute", command=f"{stash}; {stash} -u"), "Done.")
    reprise.run("-p", "--yolo", "--session-id", "s", "go")
    undone = reprise.run("sessions", "undo", "s", "--yes", "--force", status=3)
    assert f"a stash stays, since it has the only copy of {name}" in undone.stderr
    assert (folder / "a.txt").read_text() == "mine\n"
    git(folder, "stash", "pop")
    assert (folder / name).stat().st_size == size and not git(folder, "stash", "list")
