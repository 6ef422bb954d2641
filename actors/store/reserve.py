"""A file that holds a little of the disk back, because deleting a session has to write first."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

_LEAST_BYTES = 512 * 1024
_MOST_BYTES = 16 * 1024 * 1024
_DATABASE_SHARE = 32
_SHORT_BYTES = 64 * 1024 * 1024


def free_bytes(database: Path) -> int:
    try:
        return shutil.disk_usage(database.parent).free
    except OSError:
        return 0


def is_short(database: Path) -> bool:
    """Whether the disk is so full that a deletion has to be sparing with it."""
    return free_bytes(database) < _SHORT_BYTES


def keep(database: Path) -> None:
    """Make the reserve, or let it grow with the database, unless the disk needs the space."""
    with suppress(OSError):
        wanted = min(max(database.stat().st_size // _DATABASE_SHARE, _LEAST_BYTES), _MOST_BYTES)
        descriptor = os.open(_path(database), os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            held = os.fstat(descriptor).st_size
            if held < wanted and free_bytes(database) > 4 * wanted:
                # Zeros would take no space on a file system that compresses.
                os.pwrite(descriptor, os.urandom(wanted - held), held)
        finally:
            os.close(descriptor)


def release(database: Path) -> None:
    """Give the reserve to a disk that is short of space."""
    if is_short(database):
        with suppress(OSError):
            _path(database).unlink()


def _path(database: Path) -> Path:
    return database.with_name("reserve")
