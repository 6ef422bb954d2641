"""Renames and hard links. The steps are journaled by hand, so that each shape of record is met."""

import itertools
import multiprocessing
import os
import shutil
import signal
from functools import partial

import pytest
import trio

from reprise.actors.conversation.features.rewind import transfer
from reprise.actors.conversation.features.rewind.steps import steps_of
from reprise.actors.protocol.files import (
    ABSENT,
    MAX_JOURNALED_BYTES,
    FileChange,
    FileChanges,
    FileState,
    Omission,
    Rename,
)
from reprise.actors.runtime.errors import Refused
from reprise.actors.tools.states import read_state
from reprise.ui.session.commands.preview_lines import file_lines
from tests.support.file_systems import other_file_system
from tests.support.rewind_harness import RewindHarness, picture, run_opened


@pytest.fixture(params=["near", "far"])
def out(request, site):
    """A folder outside the workspace, on the same file system or on another."""
    with other_file_system() as far:
        (site.root / "near").mkdir()
        yield site.root / "near" if request.param == "near" else site.root / far


def journal(chat, *steps, blobs=None, **more):
    folder = str(chat.site.folder)
    body = FileChanges(workspace=folder, call="", changes=steps, by="command", **more)
    chat.journal.append(body, blobs)


def move(chat, source, path):
    source, path = (str(chat.site.folder / one) for one in (source, path))
    shutil.move(source, path)
    journal(chat, Rename(source=source, path=path))


def change(chat, name, script, **links):
    path = chat.site.folder / name
    old = read_state(path)
    chat.site.sh(script)
    new = read_state(path)
    blobs = {one.state.blob: one.data for one in (old, new) if one.state.blob}
    journal(
        chat, FileChange(path=str(path), before=old.state, after=new.state, **links), blobs=blobs
    )


async def test_moves_across_the_edge_go_back_and_forth_at_any_size(site, out):
    site.sh(f"mkdir -p docs/e {out}/in; echo 1 | tee docs/e/x old {out}/in/y; ln -s y {out}/in/l")
    site.sh(f"truncate -s {MAX_JOURNALED_BYTES + 1} {out}/thesis")
    start = site.files(), picture(out)
    async with site.open() as chat:
        chat.prompt()
        change(chat, "old", "rm old")
        move(chat, out / "thesis", "old")
        move(chat, out / "in", "in")
        change(chat, "in/y", "echo 2 >> in/y")
        change(chat, "docs/e/x", "echo 2 >> docs/e/x")
        move(chat, "docs", out / "docs")
        changed = site.files(), picture(out)
        done = await chat.move()
        assert (site.files(), picture(out), done.partial) == (*start, False)
        assert f"move    old → {out}/thesis" in file_lines(done)
        await chat.move("redo")
        assert (site.files(), picture(out)) == changed


async def test_a_moved_file_goes_back_with_the_users_edits_and_a_folder_with_their_files(site):
    site.sh("mkdir d; echo 1 | tee a d/x")
    async with site.open() as chat:
        chat.prompt()
        move(chat, "a", "b")
        move(chat, "d", "e")
        change(chat, "e/x", "echo 2 >> e/x")
        site.sh("echo mine | tee -a b e/new")
        await chat.move()
    found = {name: data for name, (_, data) in site.files().items()}
    assert found == {"a": b"1\nmine\n", "d": None, "d/x": b"1\n", "d/new": b"mine\n"}


async def test_a_taken_place_outside_is_never_forced_and_the_only_copy_stays(site, out):
    site.sh(f"echo thesis > {out}/t; echo old > t")
    async with site.open() as chat:
        chat.prompt()
        change(chat, "t", "rm t")
        move(chat, out / "t", "t")
        change(chat, "other", "touch other")
        site.sh(f"echo mine > {out}/t")
        with pytest.raises(Refused, match=r"^t cannot be moved to .*something else is there"):
            await chat.move()
        assert (await chat.move(force=True)).partial
    assert {name: data for name, (_, data) in site.files().items()} == {"t": b"thesis\n"}
    assert (out / "t").read_text() == "mine\n"


async def test_a_taken_place_in_the_workspace_is_saved_by_force_and_comes_back(site):
    site.sh("echo 1 > a")
    start = site.files()
    async with site.open() as chat:
        chat.prompt()
        move(chat, "a", "b")
        site.sh("echo mine > a")
        meddled = site.files()
        with pytest.raises(Refused, match=r"^a is in the way of b"):
            await chat.move()
        await chat.move(force=True)
        assert site.files() == start
        await chat.move("redo")
    assert site.files() == meddled


async def test_what_was_moved_in_and_removed_or_moved_out_and_lost_comes_from_its_copy(site, out):
    site.sh(f"mkdir -m 755 {out}/d; echo 1 > {out}/d/t; echo 2 > a")
    start = site.files(), picture(out)
    async with site.open() as chat:
        chat.prompt()
        move(chat, out / "d/t", "t")
        change(chat, "t", f"rm t; rmdir {out}/d")
        change(chat, "a", "true")
        move(chat, "a", out / "a")
        (out / "a").unlink()
        with pytest.raises(Refused, match=r"^a changed since that turn: it is gone"):
            await chat.move()
        await chat.move(force=True)
    assert (site.files(), picture(out)) == start


async def test_a_copy_whose_original_was_removed_is_not_removed_without_force(site):
    async with site.open() as chat:
        chat.prompt()
        change(chat, "thesis", "echo 1 > thesis")
        journal(chat, omissions=(Omission(path="/else/thesis", reason="removed_outside"),))
        with pytest.raises(Refused, match="thesis may be the only copy of /else/thesis"):
            await chat.move()


async def test_no_write_goes_through_a_hard_link_and_redo_links_again(site):
    site.sh("echo master > ../master; echo own | tee config a")
    start = site.files()
    async with site.open() as chat:
        chat.prompt()
        change(chat, "config", "ln -f ../master config")
        change(chat, "b", "ln a b", after_link=str(site.folder / "a"))
        await chat.move()
        assert (site.files(), (site.root / "master").read_text()) == (start, "master\n")
        await chat.move("redo")
    assert os.path.samefile(site.folder / "a", site.folder / "b")


def test_a_path_may_be_deeper_than_the_stack():
    deep, file = "/x" * 1500, FileState(kind="file", blob="0")
    steps = (FileChange(path=f"/w/a{deep}", before=ABSENT, after=file),)
    steps += (Rename(source="/w/a", path="/w/b"),)
    entry = FileChanges(workspace="/w", call="", changes=steps)
    [history] = steps_of([], [entry], lambda _, step: step, uncertain=False).paths
    assert (history.start, history.path) == (f"/w/a{deep}", f"/w/b{deep}")


START = "mkdir -p d/e {0}/in; echo 1 | tee a b d/e/x {0}/in/y {0}/in/z; chmod 555 d/e"


def upheaval(chat, out):
    chat.prompt()
    for source, path in (("a", "c"), ("b", "a"), ("c", "b"), ("d", "f"), (out / "in", "d")):
        move(chat, source, path)
    change(chat, "f/e/x", "echo 2 > f/e/x")
    change(chat, "d/y", "echo 3 > d/y")
    change(chat, "a", "echo 4 > a")
    move(chat, "b", out / "b")


async def test_a_rename_that_fails_at_any_point_takes_the_others_back(site, out, monkeypatch):
    site.sh(START.format(out))
    start, real = (site.files(), picture(out)), transfer.move
    async with site.open() as chat:
        upheaval(chat, out)
        changed = site.files(), picture(out)
        for failing in range(8):
            count = itertools.count()

            def flaky(source, target, name, count=count, failing=failing):
                if next(count) == failing:
                    raise OSError(28, "No space left on device", target)
                real(source, target, name)

            monkeypatch.setattr(transfer, "move", flaky)
            with pytest.raises(Refused, match="No space left on device · nothing rewound"):
                await chat.move()
            assert (site.files(), picture(out)) == changed
        monkeypatch.undo()
        await chat.move()
    assert (site.files(), picture(out)) == start


def _undo_until_killed(root, out, calls_allowed):
    count = itertools.count()

    def fatal(call):
        def counted(*arguments, **more):
            path = str(arguments[0])
            alters = ("/work/" in path or path.startswith(str(out))) and os.path.lexists(path)
            if alters and next(count) == calls_allowed:
                os.kill(os.getpid(), signal.SIGKILL)
            return call(*arguments, **more)

        return counted

    async def undo():
        async with RewindHarness(root).open() as chat:
            for name in ("rename", "replace", "unlink", "rmdir", "chmod"):
                setattr(os, name, fatal(getattr(os, name)))
            await chat.move()

    trio.run(undo)


@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_renames_that_are_killed_at_any_step_are_finished_by_the_next_open(tmp_path):
    opened = partial(run_opened, tmp_path)

    async def begin(chat):
        chat.site.sh(START.format(out))
        start = chat.site.files(), picture(out)
        upheaval(chat, tmp_path / out)
        return start, (chat.site.files(), picture(out))

    async def check_and_redo(chat):
        assert (chat.site.files(), picture(out), chat.journal.tip) == (*start, None)
        await chat.move("redo")
        assert (chat.site.files(), picture(out)) == changed

    with other_file_system() as out:
        start, changed = opened(begin)
        for allowed in itertools.count():
            fork = multiprocessing.get_context("fork")
            victim = fork.Process(target=_undo_until_killed, args=(tmp_path, out, allowed))
            victim.start()
            victim.join()
            opened(check_and_redo)
            if victim.exitcode != -signal.SIGKILL:
                break
    assert (victim.exitcode, allowed > 12) == (0, True)
