"""Writing and locking files that several processes share. It imports nothing heavy."""

import errno
import fcntl
import math
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, BinaryIO, TextIO

DRAFT_NAME = re.compile(r"\.reprise-[0-9a-f]{12}\.tmp")
_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 0.002, 0.25


def new_draft(path: Path) -> Path:
    """Return an unused name beside `path`, which matches `DRAFT_NAME`."""
    return path.with_name(f".reprise-{os.urandom(6).hex()}.tmp")


@contextmanager
def atomic_file(
    path: Path,
    *,
    private: bool = False,
    sync: bool = False,
    overwrite: bool = True,
    draft: Path | None = None,
) -> Iterator[BinaryIO]:
    """Yield a draft that replaces `path` if the block succeeds, and is removed if it does not.

    A reader finds the old bytes or the new ones. Without `overwrite`, this raises
    `FileExistsError` if `path` exists by then. Writers who take turns may name the `draft`, so
    that one left by a killed process is cleared away by the next write.
    """
    draft, mode = draft or new_draft(path), 0o600 if private else 0o666
    draft.unlink(missing_ok=True)
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            if sync:
                file.flush()
                os.fsync(file.fileno())
        if not overwrite:
            with suppress(OSError):
                os.link(draft, path)  # unlike a rename, this fails if another writer was first
                _discard(draft)
                return
            if os.path.lexists(path):  # otherwise the file system has no hard links
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path))
        draft.replace(path)  # from here on, a draft of this name is the next writer's
    except BaseException:
        _discard(draft)
        raise


def _discard(draft: Path) -> None:
    with suppress(OSError):
        draft.unlink()


def write_atomically(path: Path, data: bytes, *, private: bool = False, sync: bool = False) -> None:
    """Replace a file whose writers take turns."""
    draft = path.with_name(f"{path.name}.new")
    with atomic_file(path, private=private, sync=sync, draft=draft) as file:
        file.write(data)


def open_log(path: Path, max_bytes: int) -> TextIO:
    """Open a private file for appending. One that is too large is first renamed to `NAME.old`."""
    with suppress(FileNotFoundError):
        if path.stat().st_size > max_bytes:
            path.replace(f"{path}.old")
    return open(path, "a", opener=lambda name, flags: os.open(name, flags, 0o600))


def try_lock(file: IO[Any] | int) -> bool:
    """The kernel frees the lock when the file is closed, or its holder dies."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def lock_blocking(file: IO[Any] | int, wait_s: float) -> None:
    """Take the lock, or raise `BlockingIOError` after `wait_s`."""
    for pause_s in _pauses_until_locked(file, wait_s):
        time.sleep(pause_s)


async def lock(
    file: IO[Any] | int, wait_s: float = math.inf, on_wait: Callable[[], None] = lambda: None
) -> None:
    """Like `lock_blocking`, but it can be cancelled. `on_wait` is called before each pause."""
    import trio

    for pause_s in _pauses_until_locked(file, wait_s):
        on_wait()
        await trio.sleep(pause_s)


def _pauses_until_locked(file: IO[Any] | int, wait_s: float) -> Iterator[float]:
    """The pauses grow, because a lock that has been held for long is unlikely to be free soon."""
    began = time.monotonic()
    while not try_lock(file):
        if (waited_s := time.monotonic() - began) >= wait_s:
            raise BlockingIOError(errno.EBUSY, "another program keeps it locked")
        yield min(max(waited_s / 100, _SHORTEST_PAUSE_S), _LONGEST_PAUSE_S)


def git_pointer(file: Path) -> Path | None:
    """Where one of git's files of one line leads: the `.git` of a worktree or submodule, or the
    `gitdir` or `commondir` in the folder that it names. Anyone can write such a file."""
    with suppress(OSError, ValueError):
        if file.is_file():
            with open(file, errors="replace", encoding="utf-8") as lines:
                if line := lines.readline(8192).removeprefix("gitdir:").strip():
                    return Path(os.path.realpath(file.parent / line))
    return None


def is_within(path: str, folder: str) -> bool:
    """Whether the path is the folder or lies below it, going by their text alone."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def with_folders(path: str) -> Iterator[str]:
    """The path, and then each folder above it."""
    yield path
    while path != (path := os.path.dirname(path)):
        yield path
