"""The index actor. A supervisor's conversations share it, and the first search starts it."""

import sqlite3
from dataclasses import dataclass, field
from pathlib import Path

import trio

from reprise.actors.index import cache, hits
from reprise.actors.index.database import open_database, remove_database
from reprise.actors.index.update import update
from reprise.actors.protocol.index import CodeHit, CodeHits, SearchIndex
from reprise.actors.protocol.supervisor import BootChild
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Mailbox
from reprise.actors.settings.paths import Home

WAIT_S = 60.0
_FILE = "index.sqlite"
_NOT_DAMAGE = ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR")  # a new file would fare no better


@dataclass
class _Update:
    done: trio.Event = field(default_factory=trio.Event)
    error: Exception | None = None


class IndexActor:
    """Updates a workspace's index before each search of it. An update outlives the search that
    began it, and an index that turns out to be damaged is built again."""

    def __init__(self, home: Home, nursery: trio.Nursery) -> None:
        self._home = home
        self._nursery = nursery

    async def search(self, request: SearchIndex) -> CodeHits:
        try:
            try:
                return await self._search(request, rebuild=False)
            except sqlite3.DatabaseError as error:
                if getattr(error, "sqlite_errorname", "").startswith(_NOT_DAMAGE):
                    raise
                return await self._search(request, rebuild=True)
        except (sqlite3.DatabaseError, OSError) as error:
            raise Refused("unwritable", str(error)) from None

    async def _search(self, request: SearchIndex, *, rebuild: bool) -> CodeHits:
        workspace, folder = Path(request.workspace), self._home.index(request.workspace)
        running = _Update()
        self._nursery.start_soon(self._update, running, folder, workspace, rebuild)
        with trio.move_on_after(WAIT_S) as wait:
            await running.done.wait()
        if running.error is not None:
            raise running.error

        def find() -> list[CodeHit]:
            with open_database(folder / _FILE, to_write=False) as database:
                return hits.find(database, workspace, request.query)

        found = await trio.to_thread.run_sync(find, abandon_on_cancel=True)
        return CodeHits(hits=tuple(found), is_partial=wait.cancelled_caught)

    async def _update(self, running: _Update, folder: Path, workspace: Path, rebuild: bool) -> None:
        def write() -> None:
            if rebuild:
                remove_database(folder / _FILE)
            with open_database(folder / _FILE, to_write=True) as database:
                update(database, workspace, self._home.root, trio.from_thread.check_cancelled)
            cache.prune(folder)

        try:
            async with cache.writing(folder, workspace):
                await trio.to_thread.run_sync(write)
        except (sqlite3.DatabaseError, OSError, Refused) as error:
            running.error = error
        running.done.set()


async def main(mailbox: Mailbox, boot: BootChild) -> None:
    async with trio.open_nursery() as nursery:
        await mailbox.serve({SearchIndex: IndexActor(Home(Path(boot.home)), nursery).search})
