"""The index actor. A supervisor's conversations share it, and the first search starts it."""

import sqlite3
from contextlib import suppress
from pathlib import Path

import trio

from reprise.actors.index import cache
from reprise.actors.index.database import open_database, remove_database
from reprise.actors.index.hits import find_hits
from reprise.actors.index.update import update
from reprise.actors.protocol.index import CodeHit, CodeHits, SearchIndex
from reprise.actors.protocol.supervisor import BootChild
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Mailbox
from reprise.actors.settings.paths import Home

WAIT_S = 60.0
_DAMAGE = (sqlite3.DatabaseError, LookupError, TypeError)  # SQLite does not notice every wrong byte
_DISK_TROUBLE = ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR")  # a new file would fare no better


class Search:
    """One search. It updates the index first, and builds it again if it turns out to be damaged."""

    def __init__(self, home: Home, request: SearchIndex) -> None:
        self._home = home
        self._request = request
        self._workspace = Path(request.workspace)
        self._file = home.index(request.workspace) / "index.sqlite"
        self._done = trio.Event()
        self._is_awaited = True
        self._outcome: CodeHits | Refused | None = None

    async def answer(self, nursery: trio.Nursery) -> CodeHits:
        """The update runs in `nursery`, so once it has begun, it goes on after a partial answer or
        a cancellation."""
        nursery.start_soon(self._run)
        try:
            with trio.move_on_after(WAIT_S):
                await self._done.wait()
        finally:
            self._is_awaited = False
        if isinstance(self._outcome, Refused):
            raise self._outcome
        if self._outcome is not None:
            return self._outcome
        return CodeHits(hits=await trio.to_thread.run_sync(self._find_so_far), is_partial=True)

    async def _run(self) -> None:
        try:
            async with cache.writing(self._file.parent, self._workspace):
                if not self._is_awaited:
                    return  # all that gave up during a long build would hold up the next search
                hits = await trio.to_thread.run_sync(self._find_or_rebuild)
            self._outcome = CodeHits(hits=hits, is_partial=False)
        except Refused as refusal:
            self._outcome = refusal
        except (sqlite3.DatabaseError, OSError) as error:
            self._outcome = Refused("unwritable", str(error))
        self._done.set()
        with suppress(OSError):
            await trio.to_thread.run_sync(cache.prune, self._file.parent)

    def _find_or_rebuild(self) -> list[CodeHit]:
        try:
            return self._update_and_find()
        except _DAMAGE as error:
            if getattr(error, "sqlite_errorname", "").startswith(_DISK_TROUBLE):
                raise
        remove_database(self._file)
        return self._update_and_find()

    def _update_and_find(self) -> list[CodeHit]:
        with open_database(self._file, to_write=True) as database:
            update(database, self._request, self._home.root, trio.from_thread.check_cancelled)
            return find_hits(database, self._request)

    def _find_so_far(self) -> list[CodeHit]:
        with suppress(*_DAMAGE), open_database(self._file, to_write=False) as database:
            return find_hits(database, self._request)
        return []


async def main(mailbox: Mailbox, boot: BootChild) -> None:
    home = Home(Path(boot.home))
    async with trio.open_nursery() as nursery:
        await mailbox.serve({SearchIndex: lambda request: Search(home, request).answer(nursery)})
