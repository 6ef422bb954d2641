"""The folder of indexes, which has a folder for each workspace."""

import os
import shutil
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from reprise.actors.runtime.files import lock, try_lock

_KEPT_S = 30 * 24 * 3600
_KEPT_BYTES = 1 << 30
_SOURCE = "workspace"  # the file that names it, and whose time is that of the last use


@asynccontextmanager
async def writing(folder: Path, workspace: Path) -> AsyncIterator[None]:
    """Makes an index's folder, and waits until no other task or terminal writes there."""
    folder.parent.mkdir(0o700, exist_ok=True)
    folder.mkdir(0o700, exist_ok=True)
    handle = os.open(folder, os.O_RDONLY)
    try:
        await lock(handle)
        (folder / _SOURCE).write_bytes(os.fsencode(workspace))
        (folder / _SOURCE).chmod(0o600)
        yield
    finally:
        os.close(handle)


def prune(in_use: Path) -> None:
    """Removes other indexes: those whose workspace is gone, those that have long been unused, and
    the oldest beyond what may be kept. Blocks."""
    room = _KEPT_BYTES
    for used_at, folder in sorted(map(_last_use, in_use.parent.iterdir()), reverse=True):
        with suppress(OSError):
            room -= sum(file.stat().st_size for file in folder.iterdir())
            if folder != in_use and (room < 0 or used_at < time.time() - _KEPT_S):
                _remove_unless_written(folder)


def _last_use(folder: Path) -> tuple[float, Path]:
    with suppress(OSError):
        if os.path.isdir((folder / _SOURCE).read_bytes()):
            return (folder / _SOURCE).stat().st_mtime, folder
    return 0, folder


def _remove_unless_written(folder: Path) -> None:
    handle = os.open(folder, os.O_RDONLY)
    try:
        if try_lock(handle):
            shutil.rmtree(folder)
    finally:
        os.close(handle)
