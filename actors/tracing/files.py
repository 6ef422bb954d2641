"""Looking at files that other processes are changing. Nothing here waits for them."""

import errno
import fcntl
import os
import signal
import stat
from collections.abc import Iterator
from contextlib import suppress

from reprise.actors.protocol.content import blob_key
from reprise.actors.protocol.files import ABSENT, MAX_JOURNALED_BYTES, FileChange, FileState

_COMPARED_BYTES = 1 << 20
_READ_ONLY = os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW | os.O_NOCTTY

# Inode, mode, size and modification time, or empty for a path that is absent. The change time is
# left out, since it also moves when another name of the file comes or goes.
Stamp = tuple[int, ...]


def status_of(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def stamp_of(status: os.stat_result | None) -> Stamp:
    if status is None:
        return ()
    if stat.S_ISDIR(status.st_mode):
        return (status.st_ino, status.st_mode, 0, 0)
    return (status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns)


def stamp_at(path: str) -> Stamp:
    try:
        return stamp_of(os.lstat(path))
    except OSError:
        return ()


def is_file(status: os.stat_result | None) -> bool:
    return status is not None and stat.S_ISREG(status.st_mode)


def is_folder(status: os.stat_result | None) -> bool:
    return status is not None and stat.S_ISDIR(status.st_mode)


def is_special(status: os.stat_result | None) -> bool:
    ordinary = (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)
    return status is not None and stat.S_IFMT(status.st_mode) not in ordinary


def read(path: str, status: os.stat_result | None) -> tuple[FileState, bytes]:
    """The state, and the bytes of its blob if it has one. Raises `OSError`."""
    if status is None or is_special(status):
        return ABSENT, b""
    mode = stat.S_IMODE(status.st_mode)
    if is_folder(status):
        return FileState(kind="folder", mode=mode), b""
    if not is_file(status):
        target = os.fsencode(os.readlink(path))
        return FileState(kind="link", blob=blob_key(target)), target
    if status.st_size > MAX_JOURNALED_BYTES:
        return FileState(kind="file", mode=mode), b""
    data = head(path, status.st_size)
    return FileState(kind="file", blob=blob_key(data), mode=mode), data


def as_steps(change: FileChange) -> tuple[FileChange, ...]:
    """The change, unless it is known to have changed nothing."""
    is_same = (change.before, change.before_link) == (change.after, change.after_link)
    return () if is_same and not change.after.is_uncopied else (change,)


def head(path: str, size: int) -> bytes:
    with open(os.open(path, _READ_ONLY), "rb") as file:
        return file.read(size)


def is_being_written(path: str) -> bool:
    """Whether any process has the file open for writing, in which case the kernel refuses a read
    lease. True also where there are no leases, as on another user's file."""
    try:
        descriptor = os.open(path, _READ_ONLY)
    except OSError as error:
        return error.errno == errno.EWOULDBLOCK
    try:
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)  # SIGIO would end this process
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except OSError:
        return True
    finally:
        os.close(descriptor)
    return False


def entries_of(folder: str) -> Iterator[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as scan:
        yield from scan


def are_copies(one: str, other: str) -> bool:
    """Whether two files or two links are alike, judged by their sizes and first bytes."""
    try:
        first, second = os.lstat(one), os.lstat(other)
        if first.st_size != second.st_size or is_file(first) != is_file(second):
            return False
        if is_file(first):
            return head(one, _COMPARED_BYTES) == head(other, _COMPARED_BYTES)
        return os.readlink(one) == os.readlink(other)
    except OSError:
        return False
