import json
import subprocess
from contextlib import closing

import pytest

from reprise.actors.protocol.entries import ShellRun
from tests.support.histories import save
from tests.support.product import wait_for
from tests.support.rewind_harness import picture
from tests.support.script import Reply, call
from tests.support.sessions import store_at
from tests.support.tracing import needs_tracing


def git(folder, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    ran = subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True)
    return ran.stdout.decode()


@needs_tracing
@pytest.mark.thorough
def test_undo_redo_and_rewind_cover_tools_commands_and_subagents(reprise, model):
    script = reprise.folder / "run.sh"
    script.write_bytes(b"caf\xe9\r\none\r\n")
    script.chmod(0o755)
    (reprise.folder / "link").symlink_to("run.sh")
    start = picture(reprise.folder)
    model.say(
        call("edit_file", path="link", old_string="one", new_string="two"),
        call("task", description="make the folder"),
        call("execute", command="mkdir made; echo 1 > made/x"),
        Reply("made"),
        Reply("finished"),
    )
    reprise.run("-p", "--yolo", "--session-id", "s", "change things")
    changed = picture(reprise.folder)
    [turn] = json.loads(reprise.run("sessions", "rewind", "s", "--json").stdout)
    assert (turn["turn"], turn["text"], turn["files"]) == (1, "change things", 2)
    assert "--yes" in reprise.run("sessions", "undo", "s", status=1).stderr

    (reprise.folder / "made/x").write_text("mine")
    edited = picture(reprise.folder)
    assert "made/x changed since" in reprise.run("sessions", "undo", "s", "-y", status=1).stderr
    assert picture(reprise.folder) == edited != changed
    reprise.run("sessions", "rewind", "s", "1", "--yes", "--force")
    assert picture(reprise.folder) == start
    reprise.run("sessions", "redo", "s", "--yes")
    assert picture(reprise.folder) == edited


@pytest.mark.thorough
@pytest.mark.long
def test_a_command_and_then_its_undo_are_each_killed_half_way(reprise, model):
    names = [f"{number:03}" for number in range(150)]
    for name in names:
        (reprise.folder / name).write_text(f"old {name}")
    start = picture(reprise.folder)
    command = "for f in *; do echo new > $f; done; touch ../reached; sleep 600"
    model.say(call("execute", command=command))
    reprise.start("-p", "--yolo", "--session-id", "s", "go")
    wait_for((reprise.root / "reached").exists)
    reprise.kill_all()

    reprise.start("sessions", "undo", "s", "--yes")
    wait_for(lambda: (reprise.folder / "000").read_text() == "old 000")
    reprise.kill_all()
    half_way = picture(reprise.folder)
    reprise.finish(reprise.start("sessions", "redo", "s", "--dry-run"))
    assert picture(reprise.folder) == half_way
    assert "add --yes" in reprise.run("sessions", "redo", "s", status=1).stderr
    assert picture(reprise.folder) == start


def test_a_worktree_keeps_a_conversations_edits_apart(reprise, model):
    git(reprise.folder, "init", "-q")
    git(reprise.folder, "commit", "-q", "--allow-empty", "-m", "first")
    model.say(call("write_file", path="new", content="1"), Reply("written"))
    said = reprise.run("-p", "--yolo", "--worktree", "go").stderr
    [made] = (reprise.root / "work.worktrees").iterdir()
    assert f"working in {made}" in said
    assert (made / "new").exists()
    assert not git(reprise.folder, "status", "--porcelain")


@pytest.mark.thorough
@pytest.mark.long
def test_a_move_does_not_print_the_branch_that_it_lands_on(reprise):
    ran = ShellRun(command="env", output="private", shared=False)
    with closing(store_at(reprise.home / "reprise.sqlite")) as store:
        save(store.sql, "s", ran, "done", "again", ran, folder=reprise.folder)
    assert [reprise.run("sessions", move, "s").stdout for move in ("undo", "redo")] == ["", ""]
