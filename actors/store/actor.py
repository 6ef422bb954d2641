"""The store actor: a supervisor's only door to SQLite.

Writes that arrive while one transaction is under way share the next. Reads use a connection and a
thread of their own, so a long one holds up no write.
"""

import signal
import sqlite3
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import trio

from reprise.actors.protocol.retention import Scrub, Scrubbed
from reprise.actors.protocol.store import (
    BootStore,
    CatchUpIndex,
    Commit,
    Query,
    Write,
)
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Handler, Mailbox
from reprise.actors.runtime.message import Message
from reprise.actors.runtime.stillness import Stillness
from reprise.actors.store import importing, indexing, queries, writes
from reprise.actors.store.database import Database, explained

QUERIES = queries.QUERIES | importing.QUERIES
WRITES = writes.WRITES | importing.WRITES
FROZEN_WRITER_S = 10.0
_WATCH_EVERY_S = 0.5
_QUICK_S = 0.02
_INDEXING_PAUSE_S = 0.02


@dataclass(eq=False)
class _Waiting:
    write: Write
    done: trio.Event = field(default_factory=trio.Event)
    outcome: Message | Refused | None = None


class Store:
    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._writer: Database | None = None
        self._reader: Database | None = None
        self._opening = trio.Lock()
        self._opened = trio.Event()
        self._write_turn = trio.CapacityLimiter(1)
        # A database in memory has one connection, so reads queue with writes.
        self._read_turn = trio.CapacityLimiter(1) if path else self._write_turn
        self._waiting: list[_Waiting] = []
        self._has_work = trio.Event()

    async def read(self, query: Query) -> Message:
        _, reader = await self._connections()

        def answer() -> Message:
            with reader.reading() as sql:
                return QUERIES[type(query)](sql, query)

        return await trio.to_thread.run_sync(answer, limiter=self._read_turn)

    async def write(self, write: Write) -> Message:
        waiting = _Waiting(write)
        self._waiting.append(waiting)
        self._has_work.set()
        try:
            await waiting.done.wait()
        finally:
            if waiting in self._waiting:
                self._waiting.remove(waiting)
        if isinstance(waiting.outcome, Refused):
            raise waiting.outcome
        assert waiting.outcome is not None
        return waiting.outcome

    async def write_batches(self) -> None:
        was_quick = False
        while True:
            await self._has_work.wait()
            self._has_work = trio.Event()
            batch, self._waiting = self._waiting, []
            try:
                writer, _ = await self._connections()
                began = trio.current_time()
                if was_quick and self._may_write_here(writer, batch):
                    _apply(writer, batch)
                else:
                    await trio.to_thread.run_sync(
                        _apply, writer, batch, limiter=self._write_turn, abandon_on_cancel=True
                    )
                was_quick = trio.current_time() - began < _QUICK_S
            except Refused as refusal:
                was_quick = False
                for waiting in batch:
                    waiting.outcome = refusal
            for waiting in batch:
                waiting.done.set()

    def _may_write_here(self, writer: Database, batch: list[_Waiting]) -> bool:
        """A step's commit takes less time than handing it to a thread and back. It must have
        nothing to wait for, neither the disk nor another writer."""
        write = batch[0].write if len(batch) == 1 else None
        is_light = isinstance(write, Commit) and not (write.sync or write.blobs or write.folder)
        return is_light and writer.lock is not None and writer.lock.take_if_free()

    async def catch_up_index(self) -> None:
        """After an upgrade, in steps so small that no other write waits long. If it is refused,
        the next start goes on with it."""
        await self._opened.wait()
        _, reader = await self._connections()

        def is_behind() -> bool:
            with reader.reading() as sql:
                return indexing.backlog(sql) > 0

        with suppress(Refused):
            while await trio.to_thread.run_sync(is_behind, limiter=self._read_turn):
                await self.write(CatchUpIndex())
                await trio.sleep(_INDEXING_PAUSE_S)

    async def end_frozen_writers(self) -> None:
        """A store actor frozen inside a transaction would block every terminal. Its supervisor
        starts another, which sends the writes again."""
        stillness = Stillness()
        while True:
            await trio.sleep(_WATCH_EVERY_S)
            lock = self._writer.lock if self._writer else None
            holder = lock.holder() if lock and lock.waiting else None
            if stillness.observe(holder, trio.current_time()) >= FROZEN_WRITER_S and holder:
                holder[0].signal(signal.SIGKILL)

    def close(self) -> None:
        """The last connection to close folds the log back into the one file."""
        if not self._write_turn.borrowed_tokens and not self._read_turn.borrowed_tokens:
            for database in {self._reader, self._writer}:
                if database is not None:
                    database.close()

    async def _connections(self) -> tuple[Database, Database]:
        if self._writer and self._reader:
            return self._writer, self._reader
        async with self._opening:
            self._writer = writer = self._writer or Database(self._path)
            if self._reader is None:
                await trio.to_thread.run_sync(
                    writer.prepare, limiter=self._write_turn, abandon_on_cancel=True
                )
                self._reader = Database(self._path) if self._path else writer
                self._opened.set()
            return writer, self._reader


def _apply(database: Database, batch: list[_Waiting]) -> None:
    writes = [waiting.write for waiting in batch]
    sync = any(write.sync if isinstance(write, Commit) else False for write in writes)
    scrubs = [waiting for waiting in batch if isinstance(waiting.write, Scrub)]
    with database.writing(sync=sync or bool(scrubs)) as sql:
        for waiting in batch:
            sql.execute("SAVEPOINT one")
            try:
                waiting.outcome = WRITES[type(waiting.write)](sql, waiting.write)
            except Refused as refusal:
                sql.execute("ROLLBACK TO one")
                waiting.outcome = refusal
            except sqlite3.IntegrityError as error:  # sent again, it would only fail again
                sql.execute("ROLLBACK TO one")
                waiting.outcome = Refused("invalid", f"the database refused the change: {error}")
            sql.execute("RELEASE one")
    if scrubs:  # what was deleted lingers in the log until then
        with suppress(Refused), explained(database.path), database.queued():
            busy = database.sql.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            for waiting in scrubs:
                waiting.outcome = Scrubbed(complete=not busy)


async def main(mailbox: Mailbox, boot: BootStore) -> None:
    store = Store(Path(boot.database) if boot.database else None)
    handlers: dict[type[Message], Handler] = {}
    handlers.update(dict.fromkeys(QUERIES, store.read))
    handlers.update(dict.fromkeys(WRITES, store.write))
    async with trio.open_nursery() as nursery:
        nursery.start_soon(store.write_batches)
        nursery.start_soon(store.end_frozen_writers)
        nursery.start_soon(store.catch_up_index)
        try:
            await mailbox.serve(handlers)
        finally:
            store.close()
