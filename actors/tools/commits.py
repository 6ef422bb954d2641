"""Putting approved changes on the disk: all of them or none, and never over another's write."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from reprise.actors.runtime.files import lock_blocking
from reprise.actors.tools.base import ToolError
from reprise.actors.tools.paths import ResolvedPath
from reprise.actors.tools.states import PathContents, put_state, read_state

MAX_EDITED_BYTES = 64 * 1024 * 1024
WAIT_S = 10.0


@contextmanager
def write_lock(path: Path) -> Iterator[None]:
    """Locks the folder, since a rename replaces the file, and leaves nothing on the disk. A file
    with hard links has names in other folders, so it is locked too. Blocks. Raises `OSError` if
    another holder does not let go."""
    has_links = path.is_file() and not path.is_symlink() and path.stat().st_nlink > 1
    with ExitStack() as held:
        for target in (path.parent, path) if has_links else (path.parent,):
            try:
                descriptor = os.open(target, os.O_RDONLY | os.O_NONBLOCK)
                held.callback(os.close, descriptor)
                lock_blocking(descriptor, WAIT_S)
            except BlockingIOError as error:
                raise OSError(error.errno, error.strerror, str(path)) from None
            except OSError:
                pass  # a file system that cannot lock still has the check before the write
        yield


@dataclass(frozen=True)
class Change:
    place: ResolvedPath
    before: PathContents
    after: PathContents


def verify(changes: Sequence[Change]) -> None:
    """Raises `ToolError` if a path is no longer as it was when the changes were drafted."""
    paths = {change.place.path for change in changes}
    for change in changes:
        path = change.place.path
        is_filled = (
            change.before.state.kind == "folder"
            and path.is_dir()
            and not paths.issuperset(path.iterdir())
        )
        if is_filled or not _is_as(path, change.before):
            raise ToolError(
                f"{change.place.name} changed while this call waited, so nothing was written. "
                "Read it again."
            )


def commit(changes: Sequence[Change]) -> None:
    """Blocks. Raises `ToolError` after taking back what it had written."""
    verify(changes)  # again, since the journal may have waited for the database
    begun: list[Change] = []
    for change in changes:
        try:
            _put(change, begun)
        except OSError as error:
            stuck = [
                one.place.name for one in reversed(begun) if not _take_back(one, one is change)
            ]
            left = f"Not put back: {', '.join(stuck[:20])}." if stuck else "Nothing was changed."
            raise ToolError(f"{change.place.name}: {error.strerror}. {left}") from None


def _is_as(path: Path, snapshot: PathContents) -> bool:
    is_moved = os.path.realpath(path.parent) != str(path.parent)
    return not is_moved and read_state(path, MAX_EDITED_BYTES) == snapshot


def _put(change: Change, begun: list[Change]) -> None:
    """Adds the change to `begun` once it may have touched the disk."""
    path = change.place.path

    def check() -> None:
        if not _is_as(path, change.before):
            raise OSError(0, "it changed while this call waited; read it again")
        if not begun or begun[-1] is not change:
            begun.append(change)

    with write_lock(path), _pinned(path) as pinned:
        put_state(pinned, change.after.state, change.after.data, check)


@contextmanager
def _pinned(path: Path) -> Iterator[Path]:
    """A name for `path` that stays in the approved folder, even if a confined command puts a link
    in that folder's place meanwhile."""
    if sys.platform != "linux" or not os.path.isdir("/proc/self/fd"):
        yield path
        return
    handle = os.open(path.parent, os.O_PATH)
    try:
        folder = Path(f"/proc/self/fd/{handle}")
        if folder.readlink() != path.parent:
            raise OSError(0, "it changed while this call waited; read it again")
        yield folder / path.name
    finally:
        os.close(handle)


def _take_back(change: Change, has_failed: bool) -> bool:
    """A write that failed may have left anything. One that succeeded is left alone if someone has
    written to the file since."""
    path = change.place.path
    with suppress(OSError), write_lock(path):
        if _is_as(path, change.before):
            return True
        if has_failed or _is_as(path, change.after):
            with _pinned(path) as pinned:
                put_state(pinned, change.before.state, change.before.data)
            return True
    return False
