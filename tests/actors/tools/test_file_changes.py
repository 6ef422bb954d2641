import errno
import os
from pathlib import Path

import pytest
import trio

from reprise.actors.protocol.files import MAX_JOURNALED_BYTES
from reprise.actors.text.unified import count_changes
from reprise.actors.tools import commits, delete
from reprise.actors.tools.base import ToolError
from reprise.actors.tools.states import put_state


def undo(bench):
    for change in reversed(bench.changes):
        put_state(Path(change.path), change.before, bench.blobs.get(change.before.blob))


async def test_a_new_file_and_its_folders_are_journaled(bench):
    plan = await bench.plan("write_file", path="a/b/c.txt", content="hi\r\n\ud83d")
    assert (bench.tree(), plan.action.paths) == ({}, (str(bench.folder / "a/b/c.txt"),))
    output = await plan.run()
    assert (bench.folder / "a/b/c.txt").read_bytes() == "hi\r\n\ufffd".encode()
    assert (output.text, output.diff) == ("Wrote a/b/c.txt.", plan.action.diff)
    assert output.diff.startswith("--- /dev/null\n+++ b/a/b/c.txt\n@@ -0,0 +1,2 @@\n+hi\n")
    assert [change.after for change in bench.changes] == [
        bench.tree()[bench.folder / name].state for name in ("a", "a/b", "a/b/c.txt")
    ]
    undo(bench)
    assert bench.tree() == {}


@pytest.mark.parametrize("mode", [0o755, 0o600])
async def test_an_edit_through_a_link_keeps_the_link_and_the_mode(bench, mode):
    target = bench.put("real/f", "old\n")
    target.chmod(mode)
    (bench.folder / "link").symlink_to("real/f")
    before = bench.tree()
    plan = await bench.plan("edit_file", path="link", old_string="old", new_string="new")
    await plan.run()
    assert plan.action.paths == (bench.changes[0].path,) == (str(target),)
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new\n", mode)
    undo(bench)
    assert bench.tree() == before


async def test_hard_links_and_the_owner_are_kept(bench):
    os.link(bench.put("a", "a long text"), bench.folder / "b")
    owned = bench.put("c", "old")
    owner = (1234, 1234) if os.getuid() == 0 else (os.getuid(), owned.stat().st_gid)
    os.chown(owned, *owner)
    for name in "ac":
        await bench.run("read_file", path=name)
        await bench.run("write_file", path=name, content="new")
    assert (bench.folder / "b").read_text() == "new"
    assert (owned.stat().st_uid, owned.stat().st_gid) == owner


async def test_a_file_that_changed_while_the_card_waited_is_left(bench):
    path = bench.put("f", "one")
    await bench.run("read_file", path="f")
    plan = await bench.plan("write_file", path="f", content="two")
    path.write_text("own")
    with pytest.raises(ToolError, match="f changed while this call waited"):
        await plan.run()
    assert (path.read_text(), bench.changes) == ("own", [])


async def test_a_folder_that_became_a_link_is_not_written_through(bench):
    (folder := bench.folder / "d").mkdir()
    plan = await bench.plan("write_file", path="d/f", content="x")
    folder.rmdir()
    folder.symlink_to(bench.root)
    with pytest.raises(ToolError, match="changed while"):
        await plan.run()
    assert not (bench.root / "f").exists()


async def test_a_write_that_was_journaled_outlasts_an_interrupt(bench):
    with trio.CancelScope() as scope:
        bench.while_journaling = scope.cancel
        output = await bench.run("write_file", path="f", content="x")
    assert (output.text, (bench.folder / "f").read_text()) == ("Wrote f.", "x")


async def test_a_full_disk_takes_back_the_files_already_written(bench, monkeypatch):
    def put(path, *arguments):
        if path.name == "last":
            raise OSError(errno.ENOSPC, "No space left on device")
        put_state(path, *arguments)

    monkeypatch.setattr(commits, "put_state", put)
    bench.put("a", "1\n")
    before = bench.tree()
    patch = "*** Update File: a\n-1\n+2\n*** Add File: d/last\n+x"
    error = await bench.error("apply_patch", patch=patch)
    assert error == "d/last: No space left on device. Nothing was changed."
    assert bench.tree() == before


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("locked", "locked is read-only (mode 444)"),
        ("d", "d is a folder"),
        ("new/", "names a folder"),
        ("locked/f", "locked is a file, so nothing can be put inside it"),
        ("pipe", "pipe, socket or device"),
        ("loop", "Too many levels"),
        ("/background_jobs/j1.log", "can only be read"),
        ("", "empty"),
        ("a\0", "NUL"),
        ("x" * 300, "too long"),
    ],
    ids=range(10),
)
async def test_what_cannot_be_written_says_why(bench, path, message):
    bench.put("locked").chmod(0o444)
    bench.put("d/f")
    os.mkfifo(bench.folder / "pipe")
    (bench.folder / "loop").symlink_to("loop")
    assert message in await bench.error("write_file", path=path, content="x")
    assert bench.changes == []


@pytest.mark.parametrize(
    ("old", "message"),
    [
        ("total", "in f 2 times (lines 2, 3). Add lines around it, or set replace_all."),
        ("    total = a + b", "Only the white space differs; it has:\n2\t\ttotal = a + b"),
        ("2\t\ttotal = a + b", "Leave out the line numbers"),
        ("total = a - b", "The closest text is:\n2\t\ttotal = a + b"),
        ("zzzz", "Nothing in it is close"),
        ("", "old_string is empty"),
        ("new", "are the same"),
    ],
)
async def test_a_failed_edit_helps_the_next_try(bench, old, message):
    bench.put("f", "def add(a, b):\n\ttotal = a + b\n\treturn total\n")
    assert message in await bench.error("edit_file", path="f", old_string=old, new_string="new")


async def test_a_hint_is_judged_as_reading_the_file(bench):
    secret = bench.put(".env", "KEY=abcdef\n")
    plan = await bench.plan("edit_file", path=".env", old_string="KEY=abcdeg", new_string="")
    assert (plan.action.kind, plan.action.paths) == ("read", (str(secret),))


async def test_replace_all(bench):
    path = bench.put("f", "aaa\r\naa\r\n")
    said = await bench.text(
        "edit_file", path="f", old_string="aa", new_string="b", replace_all=True
    )
    assert (said, path.read_bytes()) == ("Edited f in 2 places.", b"ba\r\nb\r\n")


async def test_a_deleted_folder_can_be_put_back_whole(bench):
    bench.put("keep/f", "kept")
    bench.put("d/sub/binary", bytes(range(256))).chmod(0o700)
    bench.put("d/.git/HEAD")
    (bench.folder / "d/link").symlink_to("../keep")
    before = bench.tree()
    plan = await bench.plan("delete", path="d")
    assert plan.action.paths == (str(bench.folder / "d"), str(bench.folder / "d/.git"))
    assert (await plan.run()).text == "Deleted d and the 3 files in it."
    assert sorted(bench.tree()) == [bench.folder / "keep", bench.folder / "keep/f"]
    undo(bench)
    assert bench.tree() == before


async def test_the_diff_of_a_deletion_counts_the_lines_that_are_too_many_to_show(bench):
    for name, lines in {"a": 70_000, "b": 70_000, "c": 500_000}.items():
        bench.put(f"d/{name}", "1\n" * lines)
    bench.put("e", "1\n" * 500_000 + "2")
    assert count_changes((await bench.plan("delete", path="d")).action.diff) == (0, 640_000)
    alone = (await bench.plan("delete", path="e")).action.diff
    assert count_changes(alone) == (0, 500_001) and len(alone) < 100


async def test_delete_takes_the_link_and_spares_the_rest(bench, monkeypatch):
    bench.put("d/f")
    (bench.folder / "link").symlink_to("d")
    assert await bench.text("delete", path="link/") == "Deleted link."
    assert "cannot be deleted" in await bench.error("delete", path="d/..")
    plan = await bench.plan("delete", path="d")
    bench.put("d/new")
    with pytest.raises(ToolError, match="d changed while"):
        await plan.run()
    monkeypatch.setattr(delete, "MAX_ENTRIES", 1)
    assert "too much to save" in await bench.error("delete", path="d")
    assert sorted(os.listdir(bench.folder / "d")) == ["f", "new"]


async def test_a_huge_file_is_journaled_without_its_bytes(bench):
    os.truncate(bench.put("big"), MAX_JOURNALED_BYTES + 1)
    plan = await bench.plan("delete", path="big")
    assert plan.action.irreversible == "undo cannot restore big: over 20.0 MB"
    await plan.run()
    (change,) = bench.changes
    assert (change.before.kind, change.before.blob, bench.blobs) == ("file", None, {})
