"""The whole branch as files at /conversation_history/, for the model to read and search.

Tools read files, so the entries are copied into the supervisor's scratch folder when they are
first asked for. `part-0001.txt` and on hold them in order; `<entry>.txt` holds one alone.
"""

import re
import shutil
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import trio

from reprise.actors.conversation.context import transcript
from reprise.actors.conversation.context.messages import HISTORY_FOLDER
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.content import ToolResult
from reprise.actors.protocol.entries import Entry
from reprise.actors.protocol.store import ReadHistory
from reprise.actors.runtime.errors import Refused
from reprise.actors.tools.base import ToolError

_PAGE_ENTRIES = 200
_PART_BYTES = 256 * 1024


async def read_entry(services: Services, entry: str) -> Entry:
    await services.journal.saved()
    return (await services.call_store(ReadHistory(tip=entry, limit=1))).entries[0]


async def read_spilled(services: Services, entry: Entry) -> str | None:
    """The whole text of a tool result that was spilled to a blob, if that can still be read."""
    if isinstance(entry.body, ToolResult) and entry.body.spilled:
        with suppress(Refused):
            return (await services.journal.blob(entry.body.spilled)).decode(errors="replace")
    return None


async def pages_back(
    services: Services, tip: str | None, stop: str | None = None
) -> AsyncIterator[list[Entry]]:
    """The branch from `tip` back to just after `stop`: newest page first, each oldest first."""
    await services.journal.saved()
    while tip is not None and tip != stop:
        page = (await services.call_store(ReadHistory(tip=tip, limit=_PAGE_ENTRIES))).entries
        first = next((at for at, entry in enumerate(page) if entry.parent == stop), 0)
        tip = page[first].parent
        yield list(page[first:])


class HistoryFiles:
    """Maps paths under /conversation_history/ to files that match the current branch."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._copied_to: str | None = None
        self._copying = trio.Lock()

    @property
    def _scratch(self) -> Path:
        return self._services.scratch / "history" / self._services.session

    async def locate(self, name: str) -> Path | None:
        path = PurePosixPath(name)
        if not path.is_relative_to(HISTORY_FOLDER) or ".." in path.parts:
            return None
        inside = path.relative_to(HISTORY_FOLDER)
        async with self._copying:
            if re.fullmatch(r"(?!part-)[\w-]+\.txt", str(inside)):
                return await self._copy_one(path)
            await self._catch_up()
        return self._scratch / "parts" / inside

    async def _copy_one(self, path: PurePosixPath) -> Path:
        async for page in pages_back(self._services, self._services.journal.tip):
            if entry := next((one for one in page if one.id == path.stem), None):
                self._scratch.mkdir(parents=True, exist_ok=True)
                (self._scratch / path.name).write_bytes(await self._text(entry))
                return self._scratch / path.name
        raise ToolError(f"{path} does not exist; grep {HISTORY_FOLDER} for what you need")

    async def _catch_up(self) -> None:
        """Pages arrive newest first, so they wait on disk, not in memory, to be put in order."""
        parts, pages = self._scratch / "parts", self._scratch / "pages"
        tip, stop = self._services.journal.tip, self._copied_to
        self._copied_to = None  # if this is cancelled, the next time starts afresh
        shutil.rmtree(pages, ignore_errors=True)
        pages.mkdir(parents=True)
        waiting, follows_on = [], tip == stop
        async for page in pages_back(self._services, tip, stop):
            waiting.append(pages / page[0].id)
            waiting[-1].write_bytes(b"".join([await self._text(entry) for entry in page]))
            follows_on = page[0].parent == stop
        if stop is None or not follows_on:
            shutil.rmtree(parts, ignore_errors=True)
        parts.mkdir(exist_ok=True)
        number = max(1, len(list(parts.iterdir())))
        for file in reversed(waiting):
            with (parts / f"part-{number:04}.txt").open("ab") as part:
                part.write(file.read_bytes())
                number += part.tell() >= _PART_BYTES
            file.unlink()
        self._copied_to = tip

    async def _text(self, entry: Entry) -> bytes:
        return transcript.history_text(entry, await read_spilled(self._services, entry)).encode()
