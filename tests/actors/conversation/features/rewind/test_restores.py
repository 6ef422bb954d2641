import itertools
import multiprocessing
import os
import signal
from functools import partial

import pytest
import trio

from reprise.actors.conversation.features.review.changes import in_journal
from reprise.actors.conversation.features.rewind import disk
from reprise.actors.conversation.features.rewind.preview_text import with_diffs
from reprise.actors.protocol.entries import Note
from reprise.actors.protocol.files import MAX_JOURNALED_BYTES
from reprise.actors.protocol.store import EraseSession, ForkSession
from reprise.actors.runtime.errors import Refused
from tests.support.rewind_harness import LEASE, RewindHarness, picture, run_opened


async def refused(chat, match, **move):
    before, tip = chat.site.files(), chat.journal.tip
    with pytest.raises(Refused, match=match):
        await chat.move(**move)
    assert (chat.site.files(), chat.journal.tip) == (before, tip)


async def test_undo_spares_other_sessions_and_the_user_and_can_be_taken_back(site):
    site.sh("echo 0 | tee x y z w")
    async with site.open("a") as a, site.open("b") as b:
        await a.turn("echo a | tee x w")
        await b.turn("echo b > y")
        site.sh("echo user | tee x z")
        edited = site.files()
        await refused(a, "^x changed since that turn · nothing rewound$")
        await a.move(force=True)
        assert [site.files()[name][1] for name in "wxyz"] == [b"0\n", b"0\n", b"b\n", b"user\n"]
        await a.move("redo")
        assert site.files() == edited


async def test_what_was_overwritten_can_be_had_back_after_later_turns(site):
    async with site.open() as chat:
        await chat.turn("echo agent > x")
        site.sh("echo user > x")
        await chat.move(force=True)
        await chat.turn("echo later > y")
        await refused(chat, "nothing to redo", to="redo")
        [restore] = [one for one in (await chat.tree()).points if one.kind == "restore"]
        await chat.move("overwritten", entry=restore.id)
    assert {name: one[1] for name, one in site.files().items()} == {"x": b"user\n", "y": b"later\n"}


async def test_an_edit_between_two_turns_is_a_conflict_only_when_going_past_it(site):
    async with site.open() as chat:
        await chat.turn("echo 1 > x")
        site.sh("echo user >> x")
        await chat.turn("echo 2 >> x")
        await refused(chat, "x changed between", to="tip", entry="")
        await chat.move()
    assert site.files()["x"][1] == b"1\nuser\n"


async def test_a_change_that_was_journaled_and_never_made_is_no_conflict(site):
    site.sh("echo 0 > x")
    start = site.files()
    async with site.open() as chat:
        chat.prompt()
        await chat.write("x", b"lost", made=False)
        await chat.write("x", b"made")
        await chat.write("x", b"lost too", made=False)
        await chat.move()
    assert site.files() == start


@pytest.mark.parametrize("damage", ["DELETE FROM blobs", "UPDATE blobs SET data = x'00'"])
async def test_a_missing_copy_is_not_taken_for_a_file_that_did_not_exist(site, damage):
    site.sh("echo 0 > x")
    async with site.open() as chat:
        await chat.turn("echo 1 | tee x new")
        site.database.sql.execute(damage)
        await refused(chat, "x has a saved copy that is damaged, or was left out of a bundle")
        await chat.move(force=True)
    assert {name: one[1] for name, one in site.files().items()} == {"x": b"1\n"}


@pytest.mark.parametrize(
    ("meddling", "why", "is_restored"),
    [
        ("chmod 444 d/x", "d/x changed since that turn: its mode is now 444", True),
        ("rm d/x", "d/x changed since that turn: it is gone", True),
        ("rm -r d", "d/x changed since that turn: it is gone", True),
        ("rm d/x; mkdir d/x", "d/x changed since that turn: it is now a folder", True),
        (
            "rm d/x; ln -s ../../outside/x d/x",
            "d/x changed since that turn: it is now a link",
            True,
        ),
        ("rm d/x; mkdir d/x; touch d/x/mine", "d/x is now a folder with files in it", False),
        ("rm -r d; ln -s ../outside d", "d/x is below d, which is now a link", False),
        ("rm -r d; touch d", "d/x is below d, which is now a file", False),
    ],
)
async def test_a_path_that_has_become_something_else(site, meddling, why, is_restored):
    site.sh("mkdir -m 755 d ../outside; echo 0 > d/x; echo 1 > ../outside/x")
    start, outside = site.files(), picture(site.root / "outside")
    async with site.open() as chat:
        await chat.turn("echo 1 > d/x")
        site.sh(meddling)
        meddled = site.files()
        await refused(chat, why)
        await chat.move(force=True)
        assert site.files() == (start if is_restored else meddled)
        await chat.move("redo")
    assert (site.files(), picture(site.root / "outside")) == (meddled, outside)


async def test_read_only_files_and_folders_that_a_command_made_go_and_come_back(site):
    async with site.open() as chat:
        await chat.turn("mkdir -p d/e; echo 1 > d/e/x; chmod -R a-w d")
        made = site.files()
        await chat.move()
        assert site.files() == {}
        await chat.move("redo")
    assert site.files() == made


async def test_a_new_folder_that_holds_the_users_files_stays(site):
    async with site.open() as chat:
        await chat.turn("mkdir -p d/e; touch d/e/x")
        site.sh("touch d/e/mine")
        await chat.move()
    assert sorted(site.files()) == ["d", "d/e", "d/e/mine"]


async def test_a_file_too_large_to_keep_is_named_and_never_removed(site):
    async with site.open() as chat:
        await chat.turn(f"truncate -s {MAX_JOURNALED_BYTES + 1} big; touch small")
        with pytest.raises(Refused, match="big is over 20 MB"):
            await chat.move()
        await chat.move(force=True)
    assert os.listdir(site.folder) == ["big"]


async def test_nothing_outside_the_workspace_or_under_git_is_restored(site):
    site.sh("mkdir .git")
    async with site.open() as chat:
        chat.prompt()
        await chat.write(".git/config", b"1")
        await chat.write(site.root / "elsewhere", b"1")
        assert len((await chat.move()).caveats) == 2
    assert (site.root / "elsewhere").exists()
    assert (site.folder / ".git/config").exists()


async def test_a_fork_in_another_folder_touches_neither_but_a_moved_folder_is_followed(site):
    site.sh("touch x; mkdir ../other")
    async with site.open("a") as chat:
        await chat.turn("rm x")
    other, moved = site.root / "other", site.root / "moved"
    fork = ForkSession(source="a", tip=None, session="b", folder=str(other), lease=LEASE)
    await site.call("store", fork)
    async with site.open("b", other) as chat:
        assert (await chat.move()).caveats
    assert picture(other) == site.files() == {}
    site.folder.rename(moved)
    async with site.open("a") as chat:
        chat.journal.relink(str(moved))
        await chat.move()
    assert os.listdir(moved) == ["x"]


async def test_files_only_tells_the_model_and_read_only_mode_refuses_it(site):
    async with site.open() as chat:
        await chat.turn("touch x")
        chat.services.publisher.update(mode="read-only")
        await refused(chat, "read-only", scope="files")
        chat.services.publisher.update(mode="manual")
        await chat.move(scope="files")
        bodies = [entry.body for entry in chat.journal.entries]
    assert site.files() == {}
    assert bodies[0].text == "go"
    assert bodies[-1] == Note(text="The user rewound these files to an earlier state: x")


async def test_force_covers_only_what_the_preview_showed(site):
    async with site.open() as chat:
        await chat.turn("touch x y")
        site.sh("echo user > x")
        preview = await chat.preview()
        site.sh("echo user > y")
        await refused(chat, "after the preview", force=True, agreed=preview.digest)


async def test_diffs_of_text_modes_links_and_binaries(site):
    site.sh(r"printf 'caf\351\r\n' > text; touch script")
    async with site.open() as chat:
        tip = await chat.turn(
            r"printf 'tea\r\n' > text; chmod 700 script; ln -s text link; printf '\0\1\2' > bin"
        )
        found = await in_journal(chat.services, "", tip)
        shown = {one.name: one.diff for one in with_diffs(found.effects, found.blobs)}
        back = {one.name: one.diff for one in (await chat.preview(diffs=True)).files}
    assert "-café\r\n+tea\r\n" in shown["text"]
    assert "-tea\r\n+café\r\n" in back["text"]
    assert "to 700" in shown["script"]
    assert "+(a link to text)" in shown["link"]
    assert "binary" in shown["bin"]


async def test_deleting_the_session_collects_what_its_restores_saved(site):
    async with site.open() as chat:
        await chat.turn("echo agent > x")
        site.sh("echo user > x")
        await chat.move(force=True)
    assert site.database.sql.execute("SELECT count(*) FROM blobs").fetchone()[0] == 2
    await site.call("store", EraseSession(session="a", lease=LEASE))
    assert site.database.sql.execute("SELECT count(*) FROM blobs").fetchone()[0] == 0


async def test_no_file_is_touched_on_the_way_to_a_branch_that_cannot_be_read(site):
    async with site.open() as chat:
        first = await chat.turn("echo 1 > x")
        await chat.turn("echo 2 > x")
        await chat.journal.saved()
        site.database.sql.execute("UPDATE entries SET body = '{}' WHERE id = ?", (first,))
        await refused(chat, "cannot be read", to="tip", entry=first)


START = "mkdir d; echo 0 | tee a b f d/x; chmod 755 a; ln -s a l"
UPHEAVAL = "echo 1 > a; rm -r b d f; echo 1 > d; mkdir f n; echo 1 | tee f/y n/z; ln -sf b l"


async def test_a_write_that_fails_rolls_the_others_back(site, monkeypatch):
    site.sh(START)
    put_state = disk.put_state

    def full_disk(path, state, data, *more):
        if path.name == "f" and state.kind == "file":
            raise OSError(28, "No space left on device", str(path))
        put_state(path, state, data)

    async with site.open() as chat:
        await chat.turn(UPHEAVAL)
        changed = site.files()
        monkeypatch.setattr(disk, "put_state", full_disk)
        with pytest.raises(Refused, match="f: No space left on device · nothing rewound"):
            await chat.move()
    async with site.open():
        assert site.files() == changed


def _undo_until_killed(root, calls_allowed):
    """Dies just before one of the calls that alter the workspace."""
    count = itertools.count()

    def fatal(call):
        def counted(*arguments, **more):
            if "/work/" in str(arguments[0]) and next(count) == calls_allowed:
                os.kill(os.getpid(), signal.SIGKILL)
            return call(*arguments, **more)

        return counted

    async def undo():
        async with RewindHarness(root).open() as chat:
            for name in ("replace", "unlink", "rmdir", "mkdir", "chmod"):
                setattr(os, name, fatal(getattr(os, name)))
            await chat.move()

    trio.run(undo)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_restore_killed_at_any_step_is_finished_by_the_next_open(tmp_path):
    opened = partial(run_opened, tmp_path)

    async def begin(chat):
        chat.site.sh(START)
        start = chat.site.files()
        await chat.turn(UPHEAVAL)
        return start, chat.site.files()

    async def check_and_redo(chat):
        assert (chat.site.files(), chat.journal.tip) == (start, None)
        await chat.move("redo")
        assert chat.site.files() == changed

    start, changed = opened(begin)
    for allowed in itertools.count():
        fork = multiprocessing.get_context("fork")
        victim = fork.Process(target=_undo_until_killed, args=(tmp_path, allowed))
        victim.start()
        victim.join()
        opened(check_and_redo)
        if victim.exitcode != -signal.SIGKILL:
            break
    assert (victim.exitcode, allowed > 12) == (0, True)
