"""Taking turns with the recall actors of other terminals."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import trio

from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.files import try_lock

_LOOK_AGAIN_S = 0.25


@asynccontextmanager
async def exclusively(path: Path) -> AsyncIterator[None]:
    try:
        lock = path.open("a")
    except OSError as error:
        raise Refused("unwritable", f"cannot write {path}: {error.strerror}") from None
    with lock:
        while not try_lock(lock):  # noqa: ASYNC110
            await trio.sleep(_LOOK_AGAIN_S)
        yield
