"""Moving a file or folder, also across file systems, so that a kill at any moment loses nothing."""

import errno
import os
import shutil
import stat
from contextlib import suppress


def move(source: str, target: str, name: str) -> None:
    """`target` must be free. `name` is unique to this move, and `settle` needs it again."""
    try:
        os.rename(source, target)
        return
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
    copy, original = _beside(target, f"{name}.new"), _beside(source, f"{name}.old")
    try:
        _copy(source, copy)
        sync(os.path.dirname(copy))
        os.rename(source, original)  # from here on, the copy is the one that counts
    except OSError as error:
        _remove(copy)
        raise OSError(error.errno, error.strerror, target) from None
    sync(os.path.dirname(original))
    settle(source, target, name)


def settle(source: str, target: str, name: str) -> None:
    """Finish a move that was cut off once its copy was whole, or else clear the copy away."""
    copy, original = _beside(target, f"{name}.new"), _beside(source, f"{name}.old")
    if os.path.lexists(original) and os.path.lexists(copy):
        if os.path.lexists(target):
            raise FileExistsError(errno.EEXIST, f"it is taken; the file is kept as {copy}", target)
        os.rename(copy, target)
        sync(os.path.dirname(target))
    _remove(copy)
    _remove(original)


def sync(path: str) -> None:
    """Without this, a power cut could undo what the journal already calls finished."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _beside(path: str, name: str) -> str:
    return os.path.join(os.path.dirname(path), name)


def _copy(source: str, target: str) -> None:
    status = os.lstat(source)
    if stat.S_ISDIR(status.st_mode):
        os.mkdir(target, 0o700)
        for name in os.listdir(source):
            _copy(os.path.join(source, name), os.path.join(target, name))
    elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
        shutil.copyfile(source, target, follow_symlinks=False)
    else:
        os.mknod(target, status.st_mode, status.st_rdev)
    with suppress(PermissionError):
        os.lchown(target, status.st_uid, status.st_gid)
    with suppress(PermissionError):  # some file systems have no modes
        shutil.copystat(source, target, follow_symlinks=False)
    if stat.S_ISDIR(status.st_mode) or stat.S_ISREG(status.st_mode):
        sync(target)


def _remove(path: str) -> None:
    """As far as it can. It is a spare copy, so what stays behind fails no move."""
    with suppress(OSError):
        if not stat.S_ISDIR(os.lstat(path).st_mode):
            os.unlink(path)
            return
        os.chmod(path, 0o700)
        for name in os.listdir(path):
            _remove(os.path.join(path, name))
        os.rmdir(path)
