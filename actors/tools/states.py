"""What is at a path, and putting it there. Everything here blocks, and follows no final link."""

import errno
import os
import shutil
import stat
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from reprise.actors.protocol.content import blob_key
from reprise.actors.protocol.files import MAX_JOURNALED_BYTES, FileState
from reprise.actors.runtime.files import atomic_file, new_draft


@dataclass(frozen=True)
class PathContents:
    """A state with its bytes. Two are equal if the path did not change between them."""

    state: FileState
    data: bytes | None = None  # a file's bytes or a link's target; None if too large to read
    stamp: tuple[int, ...] = ()  # stands in for bytes that were not read


ABSENT = PathContents(FileState(kind="absent"))


def file_snapshot(data: bytes, mode: int) -> PathContents:
    blob = blob_key(data) if len(data) <= MAX_JOURNALED_BYTES else None
    return PathContents(FileState(kind="file", blob=blob, mode=mode), data)


def read_state(path: Path, max_bytes: int = MAX_JOURNALED_BYTES) -> PathContents:
    """Raises `OSError`, also for a pipe, socket or device, which no state can describe."""
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return ABSENT
    mode = stat.S_IMODE(status.st_mode)
    if stat.S_ISDIR(status.st_mode):
        return PathContents(FileState(kind="folder", mode=mode))
    if stat.S_ISLNK(status.st_mode):
        target = os.fsencode(os.readlink(path))
        return PathContents(FileState(kind="link", blob=blob_key(target)), target)
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "it is a pipe, socket or device, not a file", str(path))
    if status.st_size > max_bytes:
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns)
        return PathContents(FileState(kind="file", mode=mode), stamp=stamp)
    return file_snapshot(path.read_bytes(), mode)


def put_state(
    path: Path, state: FileState, data: bytes | None, check: Callable[[], None] = lambda: None
) -> None:
    """Make `path` so. Its parent must exist, and a folder that is in the way must be empty.
    `data` is the blob of a file or link. `check` is called just before anything at `path` is
    touched, after the slow work, and may raise. Raises `OSError`."""
    is_folder = path.is_dir() and not path.is_symlink()
    if is_folder or state.kind != "file":
        check()
    if state.kind == "folder":
        if not is_folder:
            path.unlink(missing_ok=True)
            path.mkdir()
        path.chmod(state.mode)
        return
    if state.kind != "absent" and data is None:
        raise OSError(errno.ENOENT, "no copy of it was kept", str(path))
    if is_folder:
        path.rmdir()
    if state.kind == "absent" or data is None:
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
        return
    try:
        if state.kind == "link":
            _link(path, os.fsdecode(data))
        else:
            _write(path, data, state.mode, (lambda: None) if is_folder else check)
    except OSError as error:  # it would name the draft, or nothing
        raise OSError(error.errno, error.strerror, str(path)) from None


def _link(path: Path, target: str) -> None:
    draft = new_draft(path)
    draft.symlink_to(target)
    try:
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _write(path: Path, data: bytes, mode: int, check: Callable[[], None]) -> None:
    """Replace the file atomically. Where that would separate it from its hard links or its owner,
    or cannot be done, it is written in place."""
    old = path.lstat() if path.is_file() and not path.is_symlink() else None
    if old is None or old.st_nlink == 1:
        try:
            with atomic_file(path, private=True) as draft:
                _fill_draft(path, draft, data, mode, old)
                check()
            return
        except OSError as error:  # EBUSY: the file is mounted into a container
            if old is None or error.errno not in (errno.EPERM, errno.EACCES, errno.EBUSY):
                raise
    check()
    with open(path, "r+b", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW)) as file:
        file.write(data)
        file.truncate()
        file.flush()
        os.fsync(file.fileno())
        if stat.S_IMODE(os.fstat(file.fileno()).st_mode) != mode:
            os.fchmod(file.fileno(), mode)


def _fill_draft(
    path: Path, draft: BinaryIO, data: bytes, mode: int, old: os.stat_result | None
) -> None:
    if old is not None:
        made = os.fstat(draft.fileno())
        if (made.st_uid, made.st_gid) != (old.st_uid, old.st_gid):
            os.fchown(draft.fileno(), old.st_uid, old.st_gid)
        with suppress(OSError):
            shutil.copystat(path, draft.name)  # for extended attributes, and so access lists
    draft.write(data)
    draft.flush()
    os.utime(draft.fileno())
    with suppress(PermissionError):  # some file systems have no modes
        os.fchmod(draft.fileno(), mode)
    os.fsync(draft.fileno())
