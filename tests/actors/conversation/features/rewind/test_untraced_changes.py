"""Commands that cannot be traced, whose changes are found by comparing copies."""

import os
import sqlite3
from contextlib import closing

import pytest
import trio

from reprise.actors.protocol.files import FileChanges
from reprise.actors.tools.baseline import index, survey
from reprise.actors.tracing import seccomp
from tests.support.rewind_harness import RewindHarness, picture


@pytest.fixture(autouse=True)
def _untraced(monkeypatch):
    monkeypatch.setattr(seccomp, "obstacle", lambda: "a test forbids it")


def journaled(chat):
    bodies = (entry.body for entry in chat.journal.entries if isinstance(entry.body, FileChanges))
    return [
        os.path.relpath(one.path, chat.services.folder) for body in bodies for one in body.changes
    ]


def copies(site):
    [file] = (site.home.root / "baselines").iterdir()
    with closing(sqlite3.connect(file)) as sql:
        return sorted(data for (data,) in sql.execute("SELECT data FROM contents"))


async def test_only_what_changed_enters_the_store_and_stale_copies_leave_the_baseline(site):
    site.sh("echo same | tee a b; echo old > c")
    async with site.open() as chat:
        await chat.turn("touch a; echo new > c")
        assert journaled(chat) == ["c"]
    stored = sorted(row[0] for row in site.database.sql.execute("SELECT data FROM blobs"))
    assert (stored, copies(site)) == ([b"new\n", b"old\n"], [b"new\n", b"same\n"])


async def test_ignored_files_git_data_and_the_data_folder_are_never_copied(tmp_path):
    site = RewindHarness(tmp_path)
    (site.folder / "data").mkdir()
    site.home = type(site.home)(site.folder / "data")
    site.sh("mkdir -p .git/info sub/.git out; printf 'out/\n*.log' > .gitignore")
    site.sh("echo secret > .git/info/exclude")
    async with site.open() as chat:
        await chat.turn("echo 1 | tee .git/x sub/.git/x out/x a.log secret; echo 2 > sub/x")
        assert journaled(chat) == ["sub/x"]
        git = picture(site.folder / ".git"), picture(site.folder / "sub/.git")
        await chat.move(uncertain=True)
    assert git == (picture(site.folder / ".git"), picture(site.folder / "sub/.git"))
    assert b"1\n" not in copies(site)
    site.database.close()


@pytest.mark.parametrize(
    ("rules", "script"),
    [("d/ x", "rm .gitignore"), ("", "printf 'd/\nx' > .gitignore; echo 1 | tee x d/e/y")],
)
async def test_a_changed_ignore_file_makes_nothing_seem_created_or_deleted(site, rules, script):
    site.sh(f"mkdir -p d/e; echo mine | tee x d/e/y d/z; printf '%s\n' {rules} > .gitignore")
    start = site.files()
    async with site.open() as chat:
        await chat.turn(script)
        await chat.move(uncertain=True)
    assert site.files() == start


async def test_what_could_not_be_recorded_is_said_with_the_reason(site):
    site.sh("echo .env > .gitignore; touch .env")
    async with site.open() as chat:
        await chat.turn("rm .env")
        assert (await chat.preview()).caveats == (
            ".env was removed; it is ignored, so no copy was kept",
        )


async def test_a_change_within_one_tick_of_the_clock_is_seen(site, monkeypatch):
    """On a file system whose timestamps stand still, as coarse ones do for up to two seconds."""
    for module in (survey, index):
        monkeypatch.setattr(module, "stamp_of", lambda status: status.st_size + 2)
    monkeypatch.setattr(survey, "_FINE_TICK_NS", 10**12)
    site.sh("echo 0 > x")
    async with site.open() as chat:
        await chat.turn("echo 1 > x")
        assert journaled(chat) == ["x"]


@pytest.mark.parametrize(
    ("cap", "size", "why"),
    [("MAX_PATHS", 2, "more than 2 files"), ("MAX_BYTES", 5, "holds more than")],
)
async def test_past_a_cap_it_says_once_that_only_file_tools_count(
    site, monkeypatch, cap, size, why
):
    monkeypatch.setattr(survey, cap, size)
    site.sh("echo 0 | tee a b c")
    for _ in range(2):
        async with site.open() as chat:
            await chat.turn("echo 1 > a")
            await chat.write("b", b"1")
            done = await chat.move(uncertain=True)
        assert why in "".join(done.caveats)
        assert [line.name for line in done.files] == ["b"]
    [warning] = site.warnings
    assert "does not cover a command that cannot be traced" in warning


async def test_the_home_folder_is_never_copied(site):
    async with site.open(folder=site.root) as chat:
        await chat.turn("touch x")
        assert "is your home folder" in (await chat.preview()).caveats[0]
    assert not (site.home.root / "baselines").exists()


async def test_a_damaged_baseline_is_made_again(site):
    async with site.open() as chat:
        await chat.turn("touch a")
        next((site.home.root / "baselines").iterdir()).write_bytes(b"rubbish" * 999)
        await chat.turn("touch b")
        await chat.turn("touch c")
        assert journaled(chat) == ["a", "b", "c"]


async def test_nothing_is_left_on_disk_when_the_store_is_in_memory(tmp_path):
    site = RewindHarness(tmp_path, in_memory=True)
    before = picture(site.home.root)
    async with site.open() as chat:
        await chat.turn("touch x")
        await chat.move(uncertain=True)
        await chat.checkpoints.end_recording()
        [link] = site.home.runs.glob("*/*")
        assert not link.exists()
    link.unlink()
    link.parent.rmdir()
    assert (site.files(), picture(site.home.root)) == ({}, before)
    site.database.close()


async def test_what_another_conversation_journaled_meanwhile_is_not_this_turns(site):
    site.sh("echo 0 > both")
    async with site.open("a") as a, site.open("b") as b:
        a.prompt()
        async with a.command():
            site.sh("touch mine")
            b.prompt()
            await b.write("tool", b"1")
            await b.write("both", b"theirs")
            site.sh("echo mine > both")
        assert journaled(a) == ["both", "mine"]
        await a.move(uncertain=True)
    left = {name: one[1] for name, one in site.files().items()}
    assert left == {"both": b"theirs", "tool": b"1"}


async def test_an_interrupted_command_is_recorded(site):
    async with site.open() as chat:
        chat.prompt()
        with trio.CancelScope() as scope:
            async with chat.command():
                site.sh("touch x")
                scope.cancel()
                await trio.sleep_forever()
        assert journaled(chat) == ["x"]


async def test_files_with_secrets_are_not_copied_and_still_come_back(site):
    site.sh("echo TOKEN=q8Zr2Lw9Xk4T > .env; echo 'k = q8Zr2Lw9Xk4T' > a.py; echo key > id_rsa")
    site.sh("echo 0 > x")
    before = picture(site.folder)
    async with site.open("first") as chat:
        await chat.turn("make || true")
    async with site.open("second") as chat:  # which has to read them for itself
        await chat.turn("sed -i s/=/==/ .env a.py; rm id_rsa")
        assert copies(site) == [b"0\n"]
        await chat.move(uncertain=True)
    assert picture(site.folder) == before


def test_a_private_copy_that_a_crash_lost_is_named(site):
    site.sh("echo TOKEN=old > .env")
    site.home.root.mkdir(exist_ok=True)
    places = (site.folder, site.home.root, site.home.baseline(str(site.folder)))
    index.Baseline(*places).mark("m", lambda: None)
    site.sh("echo TOKEN=newer > .env; echo 1 > x")
    found = index.Baseline(*places).since("m", lambda: None)
    assert found.gaps == [".env changed; it holds secrets, so its copy was only in memory"]
    assert list(found.blobs.values()) == [b"1\n"]


async def test_the_changes_are_left_alone_unless_chosen(site):
    async with site.open() as chat:
        chat.prompt()
        async with chat.command():
            site.sh("touch during")
            await chat.checkpoints.before_prompt()
            site.sh("touch later")
        lines = (await chat.move()).files
        assert [(one.name, one.action) for one in lines] == [
            ("during", "leave"),
            ("later", "leave"),
        ]
        assert all("could not be traced (a test forbids it)" in one.why for one in lines)
        assert len(site.files()) == 2
        await chat.move("redo")
        await chat.move(uncertain=True)
    assert site.files() == {}
