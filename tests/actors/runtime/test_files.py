from pathlib import Path

import pytest

from reprise.actors.runtime import files


def contents(folder):
    return {one.name: one.read_bytes() for one in folder.iterdir()}


def test_a_file_is_replaced_only_by_a_write_that_finishes(tmp_path):
    (path := tmp_path / "f").write_bytes(b"old")
    with pytest.raises(KeyError), files.atomic_file(path, sync=True) as draft:
        draft.write(b"half")
        raise KeyError
    assert contents(tmp_path) == {"f": b"old"}
    with files.atomic_file(path, private=True) as draft:
        draft.write(b"new")
        assert path.read_bytes() == b"old"
        assert files.DRAFT_NAME.fullmatch(min(contents(tmp_path)))
    assert (contents(tmp_path), path.stat().st_mode & 0o777) == ({"f": b"new"}, 0o600)


def test_without_overwrite_the_writer_who_finishes_first_wins(tmp_path):
    with pytest.raises(FileExistsError), files.atomic_file(tmp_path / "f", overwrite=False) as late:
        late.write(b"late")
        with files.atomic_file(tmp_path / "f", overwrite=False) as first:
            first.write(b"first")
    assert contents(tmp_path) == {"f": b"first"}


def test_the_draft_of_a_killed_writer_is_cleared_away_with_its_mode(tmp_path):
    (tmp_path / "f.new").write_bytes(b"left behind")
    files.write_atomically(path := tmp_path / "f", b"key", private=True)
    assert (contents(tmp_path), path.stat().st_mode & 0o777) == ({"f": b"key"}, 0o600)


async def test_a_lock_is_waited_for_until_it_is_free_or_the_time_is_up(tmp_path):
    with (tmp_path / "lock").open("a") as holder, (tmp_path / "lock").open("a") as waiter:
        files.lock_blocking(holder, 0)
        with pytest.raises(BlockingIOError, match="keeps it locked"):
            files.lock_blocking(waiter, 0.01)
        with pytest.raises(BlockingIOError):
            await files.lock(waiter, 0.01)
        await files.lock(waiter, on_wait=holder.close)
        with (tmp_path / "lock").open("a") as third:
            assert not files.try_lock(third)


def test_a_finished_write_leaves_the_next_writers_draft_alone(tmp_path, monkeypatch):
    """A lock on the old file ends with the rename, so the next writer can begin at once."""
    replace = Path.replace

    def replace_and_let_another_begin(draft, target):
        replace(draft, target)
        draft.write_bytes(b"next")

    monkeypatch.setattr(Path, "replace", replace_and_let_another_begin)
    files.write_atomically(tmp_path / "f", b"first")
    assert contents(tmp_path) == {"f": b"first", "f.new": b"next"}
