import fcntl
import subprocess
import sys

import pytest
import trio

from reprise.actors.conversation.features.notes import feature
from reprise.actors.conversation.features.notes.notebook import Notebook
from reprise.actors.protocol.routes import LOCAL
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home, project_of
from tests.support.knowledge import put


@pytest.fixture
def notebook(tmp_path):
    return Notebook(Home(tmp_path / "data"), tmp_path / "work", 3)


async def test_a_full_notebook_refuses_and_loses_nothing(notebook):
    for note in ("- use tox", "two\nlines \x1b[31mred", "use tox", "1. # odd"):
        await notebook.add(note)
    notes = ["use tox", "two lines red", "1. # odd"]
    assert notebook.read() == notes and notebook.path.stat().st_mode & 0o777 == 0o600
    for wrong, why in [
        (("four",), "max_notes is 3"),
        ((" \n",), "empty"),
        (("x" * 501,), "500 characters"),
        (("new", "absent"), "no note holds"),
        (("new", "o"), "3 notes hold"),
    ]:
        with pytest.raises(Refused, match=why):
            await notebook.add(*wrong)
    with pytest.raises(Refused, match="no note 4"):
        await notebook.remove("4")
    assert notebook.read() == notes
    await notebook.add("use nox", replaces="TOX")
    assert await notebook.remove("1") == "two lines red"
    assert notebook.read() == ["1. # odd", "use nox"]


async def test_a_file_edited_by_hand_is_read_and_kept(notebook):
    put(notebook.path, "# Mine\r\n\r\n* café\r\nbare".encode("utf-16"))
    await notebook.add("new")
    assert notebook.read() == ["café", "bare", "new"]
    assert notebook.path.read_text().startswith("# Mine\n\n* café\n")
    put(notebook.path, b"\0\1\2\3")
    with pytest.raises(Refused, match=r"memory\.md was not changed: it is not a text file"):
        await notebook.add("more")
    assert notebook.path.read_bytes() == b"\0\1\2\3"


async def test_a_writer_that_is_frozen_is_not_waited_for_for_ever(notebook, monkeypatch):
    monkeypatch.setattr(f"{Notebook.__module__}.LOCK_WAIT_S", 0.05)
    with put(notebook.lock, "").open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        with pytest.raises(Refused, match="another Reprise is writing"):
            await notebook.add("note")


async def test_writers_at_once_lose_no_note(notebook):
    notebook.max_notes = 100
    async with trio.open_nursery() as nursery:
        for number in range(20):
            nursery.start_soon(notebook.add, f"note {number}")
    assert len(notebook.read()) == 20


WRITER = """
import sys, pathlib, trio
from reprise.actors.conversation.features.notes.notebook import Notebook
from reprise.actors.settings.paths import Home
root = pathlib.Path(sys.argv[1])
notebook = Notebook(Home(root / "data"), root / "work", 1000)
print(flush=True)
sys.stdin.read()
for number in range(40):
    trio.run(notebook.add, f"{sys.argv[2]} {number}")
"""


@pytest.mark.thorough
def test_nor_do_processes(notebook, tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, tmp_path, n], **pipes) for n in "abc"
    ]
    for writer in writers:
        writer.stdout.readline()
        writer.stdout.close()
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert sorted(notebook.read()) == sorted(f"{name} {n}" for name in "abc" for n in range(40))


def test_subfolders_and_worktrees_are_one_project(tmp_path):
    repo, tree = tmp_path.resolve() / "repo", tmp_path / "tree"
    put(repo / "sub/file", "")
    git = ["git", "-C", repo, "-c", "user.name=t", "-c", "user.email=t@example.test"]
    for words in (["init"], ["add", "."], ["commit", "-m", "m"], ["worktree", "add", tree]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    assert {project_of(folder) for folder in (repo, repo / "sub", tree, tree / "sub")} == {repo}
    stranger = put(tmp_path / "stranger/.git", (tree / ".git").read_text()).parent
    assert project_of(stranger) == stranger


def test_a_small_window_gets_the_newest_notes():
    told = feature.prompt_section([f"note {number} {'x' * 400}" for number in range(9)])
    assert told.full.count("- note") == 9
    assert told.lean.count("- note") == 3 and "note 8" in told.lean


async def test_a_model_has_the_users_notes_and_those_of_its_own_server(tmp_path):
    user, local, hosted = (
        Notebook(Home(tmp_path / "data"), tmp_path / "work", 5, server)
        for server in (None, LOCAL, "https://api.example.com")
    )
    long = "x" * 500
    await user.add("shared")
    await local.add(long)
    await hosted.add(f"forged (only for {LOCAL})")
    with pytest.raises(Refused, match="no note holds"):
        await hosted.add("mine", replaces="xxx")

    assert local.read() == ["shared", long]
    assert hosted.read() == ["shared", f"forged (only for {LOCAL})"]
    assert await user.remove("2") == f"{long} (only for {LOCAL})"
    assert local.read() == ["shared"]
