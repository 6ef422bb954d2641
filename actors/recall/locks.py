"""Taking turns with the recall actors of other terminals."""

import fcntl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import trio

from reprise.actors.runtime.errors import Refused

_LOOK_AGAIN_S = 0.25


@asynccontextmanager
async def exclusively(path: Path) -> AsyncIterator[None]:
    """The kernel frees the lock when its holder dies."""
    try:
        lock = path.open("a")
    except OSError as error:
        raise Refused("unwritable", f"cannot write {path}: {error.strerror}") from None
    with lock:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            await trio.sleep(_LOOK_AGAIN_S)
        yield
