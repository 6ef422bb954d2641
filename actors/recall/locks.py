"""Taking turns with the recall actors of other terminals."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.files import lock


@asynccontextmanager
async def exclusively(path: Path) -> AsyncIterator[None]:
    try:
        file = path.open("a")
    except OSError as error:
        raise Refused("unwritable", f"cannot write {path}: {error.strerror}") from None
    with file:
        await lock(file)
        yield
