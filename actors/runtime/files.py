"""Small files that several processes share. It imports nothing heavy."""

import fcntl
import os
from pathlib import Path
from typing import IO, Any


def try_lock(file: IO[Any] | int) -> bool:
    """The kernel frees the lock when the file is closed, or its holder dies."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def write_atomically(path: Path, data: bytes, *, private: bool = False, sync: bool = False) -> None:
    """A reader finds the old bytes or the new. Writers must take turns, as they share a draft."""
    draft, mode = path.with_name(f"{path.name}.new"), 0o600 if private else 0o666
    with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(data)
        if sync:
            file.flush()
            os.fsync(file.fileno())
    draft.replace(path)
