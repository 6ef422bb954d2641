"""The store actor: a supervisor's only connection to SQLite.

Writes that arrive while one transaction is under way share the next. Reads use a connection and a
thread of their own, so a long one holds up no write.
"""

import signal
import sqlite3
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

import trio

from reprise.actors.protocol.retention import EraseUnowned, Scrub, Scrubbed
from reprise.actors.protocol.store import (
    BootStore,
    CatchUpIndex,
    Commit,
    EraseSession,
    StoreMoved,
    StoreQuery,
    StoreWrite,
)
from reprise.actors.runtime import addresses
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Handler, Mailbox
from reprise.actors.runtime.message import Message
from reprise.actors.runtime.stall_timer import StallTimer
from reprise.actors.store import imports, reserve, scrubber, text_index, writes
from reprise.actors.store.connections import Connections
from reprise.actors.store.database import Database
from reprise.actors.store.queries import QUERIES

T = TypeVar("T")

WRITES = writes.WRITES | imports.WRITES
FROZEN_WRITER_S = 10.0
_WATCH_EVERY_S = 0.5
_QUICK_S = 0.02
_INDEXING_PAUSE_S = 0.02
_SCRUBBING_PAUSE_S = 0.002  # for a writer that the kernel has woken to take the lock
_SETTLE_S = 0.25  # for whatever is removing or replacing the files to finish
_LOG_HELD = "another program is reading the database, so deleted words stay in its log for now"


@dataclass(eq=False)
class _PendingWrite:
    write: StoreWrite
    done: trio.Event = field(default_factory=trio.Event)
    outcome: Message | Refused | None = None


class Store:
    """Answers queries and writes from the database that is at its path at that moment.

    A write is answered only once it is committed, and one that is refused changes nothing.
    `on_moved` is awaited, for at most a second, after sessions were saved into a new file.
    """

    def __init__(self, boot: BootStore, on_moved: Callable[[StoreMoved], Awaitable[None]]) -> None:
        path = Path(boot.database) if boot.database else None
        self._connections = Connections(path, boot.run)
        self._on_moved = on_moved
        self._opened = trio.Event()
        self._write_lock = trio.Lock()
        # A database in memory has one connection, so reads queue with writes.
        self._read_lock = trio.Lock() if path else self._write_lock
        self._is_abandoned = False  # a thread may still be using a connection
        self._has_written = False
        self._waiting: list[_PendingWrite] = []
        self._has_work = trio.Event()

    async def read(self, query: StoreQuery) -> Message:
        return await self._reading(lambda sql: QUERIES[type(query)](sql, query))

    async def write(self, write: StoreWrite) -> Message:
        waiting = _PendingWrite(write)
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
                await self._open()
                async with self._write_lock:
                    writer, began = _opened(self._connections.writer), trio.current_time()
                    if was_quick and self._may_write_inline(writer, batch):
                        _apply(writer, batch)
                    else:
                        await self._in_thread(_apply, writer, batch)
                was_quick, self._has_written = trio.current_time() - began < _QUICK_S, True
            except Refused as refusal:
                was_quick = False
                for waiting in batch:
                    waiting.outcome = refusal
            for waiting in batch:
                waiting.done.set()

    async def scrub(self, _: Scrub) -> Scrubbed:
        await self._open()
        writer = _opened(self._connections.writer)
        steps, is_done = scrubber.steps(writer), False
        while True:
            async with self._write_lock:
                if writer is not self._connections.writer:
                    raise Refused("busy", "the database was opened again")
                if is_done:
                    is_emptied = await trio.to_thread.run_sync(writer.empty_log)
                    return Scrubbed(obstacle=None if is_emptied else _LOG_HELD)
                try:
                    is_done = bool(await trio.to_thread.run_sync(next, steps, True))
                except Refused as refusal:
                    if refusal.code != "unwritable":
                        raise
                    return Scrubbed(obstacle=f"some of what was deleted stays: {refusal.text}")
            await trio.sleep(_SCRUBBING_PAUSE_S)

    def _may_write_inline(self, writer: Database, batch: list[_PendingWrite]) -> bool:
        """Whether to write without a thread, which is quicker for a small commit. The commit must
        have nothing to wait for, neither the disk nor another writer."""
        write = batch[0].write if len(batch) == 1 else None
        is_light = isinstance(write, Commit) and not (write.sync or write.blobs or write.folder)
        return is_light and writer.lock is not None and writer.lock.take_if_free()

    async def catch_up_index(self) -> None:
        """Index old entries again after an upgrade, in steps so small that no other write waits
        long. If a step is refused, the next start goes on."""
        await self._opened.wait()
        with suppress(Refused):
            while await self._reading(text_index.backlog):
                await self.write(CatchUpIndex())
                await trio.sleep(_INDEXING_PAUSE_S)

    async def end_frozen_writers(self) -> None:
        """A store actor frozen inside a transaction would block every terminal. Its supervisor
        starts another, which sends the writes again."""
        stall_timer = StallTimer()
        while True:
            await trio.sleep(_WATCH_EVERY_S)
            lock = writer.lock if (writer := self._connections.writer) else None
            holder = lock.holder() if lock and lock.waiting else None
            if stall_timer.observe(holder, trio.current_time()) >= FROZEN_WRITER_S and holder:
                holder[0].signal(signal.SIGKILL)

    async def watch_files(self) -> None:
        """Notice a database that was taken away, so that idle sessions too are saved again."""
        await self._opened.wait()
        while self._connections.path is not None:
            await trio.sleep(_WATCH_EVERY_S)
            if not self._connections.is_current():
                await trio.sleep(_SETTLE_S)
                with suppress(Refused):  # the next write reports it
                    await self._open()
            elif self._has_written:
                await trio.to_thread.run_sync(self._keep_reserve)

    def close(self) -> None:
        if not self._is_abandoned:
            self._connections.close()
        if self._has_written:
            self._keep_reserve()

    def _keep_reserve(self) -> None:
        self._has_written = False
        if self._connections.path is not None:
            reserve.keep(self._connections.path)

    async def _reading(self, work: Callable[[sqlite3.Connection], T]) -> T:
        def answer() -> T:
            with _opened(self._connections.reader).reading() as sql:
                return work(sql)

        try:
            await self._open()
        except Refused:  # a file that was taken away can be read until it has a successor
            if self._connections.reader is None:
                raise
        async with self._read_lock:
            return await trio.to_thread.run_sync(answer)

    async def _open(self) -> None:
        if self._connections.is_current():
            return
        async with AsyncExitStack() as locks:
            for lock in dict.fromkeys((self._write_lock, self._read_lock)):
                await locks.enter_async_context(lock)
            saved_again = await trio.to_thread.run_sync(self._connections.open)
        self._opened.set()
        if saved_again is not None:
            with trio.move_on_after(1, shield=True):
                await self._on_moved(StoreMoved(sessions=tuple(saved_again)))

    async def _in_thread(self, work: Callable[..., None], *arguments: object) -> None:
        """It is cancelled only when the actor ends, which must not wait for another's lock."""
        try:
            await trio.to_thread.run_sync(work, *arguments, abandon_on_cancel=True)
        except trio.Cancelled:
            self._is_abandoned = True
            raise


def _opened(database: Database | None) -> Database:
    if database is None:
        raise Refused("busy", "the database is being opened again")
    return database


def _apply(database: Database, batch: list[_PendingWrite]) -> None:
    writes = [waiting.write for waiting in batch]
    sync = any(isinstance(write, Commit) and write.sync for write in writes)
    erases = not sync and any(isinstance(write, EraseSession | EraseUnowned) for write in writes)
    with database.erasing() if erases else database.writing(sync=sync) as sql:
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


async def main(mailbox: Mailbox, boot: BootStore) -> None:
    store = Store(boot, partial(mailbox.cast, addresses.SUPERVISOR))
    handlers: dict[type[Message], Handler] = {Scrub: store.scrub}
    handlers.update(dict.fromkeys(QUERIES, store.read))
    handlers.update(dict.fromkeys(WRITES, store.write))
    try:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(store.write_batches)
            nursery.start_soon(store.end_frozen_writers)
            nursery.start_soon(store.watch_files)
            nursery.start_soon(store.catch_up_index)
            await mailbox.serve(handlers)
    finally:
        store.close()
