"""Running an import for a front end.

A thread reads, and hands over batches that each make one short transaction, so other terminals
write in between. It is at most a batch ahead of the store, whatever the size of the files.
"""

import os
import sys
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import trio

from reprise.actors.protocol.content import new_key
from reprise.actors.protocol.imports import (
    EndImport,
    EntryRow,
    Import,
    ImportChunk,
    ImportResult,
    ReadStamps,
    Seal,
)
from reprise.actors.protocol.retention import FindExpired
from reprise.actors.runtime.errors import Refused, first_cause
from reprise.actors.runtime.message import Returns
from reprise.actors.settings.paths import Home
from reprise.actors.text.figures import counted
from reprise.actors.text.safe_text import clean, one_line
from reprise.actors.transcripts.importers.catalog import Catalog, Importable

BATCH_ROWS = 1000
BATCH_BYTES = 2 * 1024 * 1024
_SEAL_ROWS = 20  # what sealing a session costs the store, in rows
_CLEAN_UP_S = 5.0  # past that, the next start finishes it
_TURNS_S = 0.0005  # by default, each step of the event loop would wait 5 ms for the reader
_KINDS_SHOWN = 6

Call = Callable[[Returns[Any]], Awaitable[Any]]


class Watcher(Protocol):
    def finished(self, outcome: "Outcome") -> None: ...

    def progressed(self, tally: "Tally") -> None: ...


@dataclass(frozen=True)
class Outcome:
    name: str
    receipt: ImportResult
    asked_for: bool = True
    folder: str = ""


@dataclass
class Tally:
    total: int = 0
    entries: int = 0
    texts: int = 0
    sessions: set[str] = field(default_factory=set)  # that were made
    outcomes: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)

    def progress(self) -> str:
        return f"{self.outcomes.total():,} of {self.total:,} sessions, {self.entries:,} entries"

    def summary(self) -> str:
        new = self.outcomes["new"]
        words = {"grown": "updated", "known": "already imported", "refused": "refused"}
        parts = [f"imported {counted(new, 'session')}"]
        parts += (
            f"{self.outcomes[key]:,} {word}" for key, word in words.items() if self.outcomes[key]
        )
        if self.texts:  # it may have been meant as something else
            parts.append(f"{self.texts:,} read as plain text")
        if count := self.skipped.total():
            kinds = self.skipped.most_common(_KINDS_SHOWN)
            listed = ", ".join(f"{one_line(kind, 40) or 'untyped'}: {n:,}" for kind, n in kinds)
            more = ", …" if len(self.skipped) > len(kinds) else ""
            parts.append(f"skipped {counted(count, 'record')} ({listed}{more})")
        return "; ".join(parts)


@dataclass(frozen=True)
class Wanted:
    here: str  # for a session whose own folder is not on this machine
    files: Mapping[str, Path] = field(default_factory=dict)  # by the name that the user gave
    tool: str | None = None


@dataclass
class _ChunkBatch:
    chunks: list[ImportChunk] = field(default_factory=list)
    # The items that end in it, by draft. Those that the store has no say in come with a receipt.
    ended: dict[str, tuple[Importable, str, ImportResult | None]] = field(default_factory=dict)


async def run(call: Call, wanted: Wanted, watcher: Watcher) -> Tally:
    """A file that is refused stops no other."""
    job, tally = new_key(), Tally()
    stamps = (await call(ReadStamps())).sessions
    send, batches = trio.open_memory_channel[_ChunkBatch](0)
    packer = _Packer(lambda batch: trio.from_thread.run(send.send, batch), wanted, tally)

    async def read() -> None:
        with send:
            await trio.to_thread.run_sync(packer.read_all, stamps, abandon_on_cancel=True)

    interval_s = sys.getswitchinterval()
    sys.setswitchinterval(_TURNS_S)
    try:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(read)
            refused: dict[str, ImportResult] = {}
            async for batch in batches:
                for outcome in await _deliver(call, job, batch, refused, tally):
                    watcher.finished(outcome)
                watcher.progressed(tally)
    except ExceptionGroup as group:
        raise first_cause(group) from None
    finally:
        sys.setswitchinterval(interval_s)
        batches.close()  # which ends the thread at its next batch
        with trio.move_on_after(_CLEAN_UP_S, shield=True), suppress(Refused):
            await call(EndImport(job=job))
    return tally


async def retention_warning(call: Call, home: Home, tally: Tally) -> str | None:
    """Imported sessions keep their dates, so a retention may take them as soon as they are here."""
    if not tally.sessions:
        return None
    expired = await call(FindExpired(home=str(home.root)))
    count = len(tally.sessions.intersection(due.session for due in expired.sessions))
    if not count:
        return None
    return (
        f"your retention setting will delete {counted(count, 'imported session')} soon after a "
        "session opens; name or tag what you mean to keep"
    )


async def _deliver(
    call: Call, job: str, batch: _ChunkBatch, refused: dict[str, ImportResult], tally: Tally
) -> list[Outcome]:
    chunks = tuple(one for one in batch.chunks if one.draft not in refused)
    receipts = (await call(Import(job=job, chunks=chunks))).by_draft if chunks else {}
    refused.update((draft, one) for draft, one in receipts.items() if one.outcome == "refused")
    tally.entries += sum(len(rows) for one in chunks for rows in one.rows.values())
    outcomes = []
    for draft, (item, folder, own) in batch.ended.items():
        receipt = refused.pop(draft, None) or receipts.get(draft) or own
        tally.outcomes[receipt.outcome if receipt else "empty"] += 1
        if receipt is not None:
            if receipt.outcome == "new":
                tally.sessions.add(receipt.session)
            outcomes.append(Outcome(item.name, receipt, item.asked_for, folder))
    return outcomes


class _Packer:
    """The readers' sink. All of it runs in the thread."""

    def __init__(self, send: Callable[[_ChunkBatch], None], wanted: Wanted, tally: Tally) -> None:
        self.skipped = tally.skipped
        self._send = send
        self._wanted = wanted
        self._tally = tally
        self._batch = _ChunkBatch()
        self._draft = ""
        self._rows: dict[str, list[EntryRow]] = {}
        self._blobs: dict[str, bytes] = {}
        self._count = self._bytes = 0

    def read_all(self, stamps: Mapping[str, str]) -> None:
        items = list(self._items())
        self._tally.total = len(items)
        for item in items:
            self._draft = new_key()
            if known := stamps.get(item.stamp):
                self._end(item, receipt=ImportResult(outcome="known", session=known))
            else:
                self._read(item)
            self._make_room(_SEAL_ROWS, 0)
        self._flush()

    def entry(self, record: str, row: EntryRow) -> None:
        self._make_room(1, len(row.body))
        self._rows.setdefault(record, []).append(row)

    def blob(self, key: str, data: bytes) -> None:
        self._make_room(1, len(data))
        self._blobs[key] = data

    def _items(self) -> Iterable[Importable]:
        catalog = Catalog(self.skipped)
        if self._wanted.tool:
            try:
                yield from catalog.history(self._wanted.tool, os.environ)
            except OSError as error:
                raise Refused("invalid", f"cannot read {error.filename}: {_why(error)}") from None
        for name, path in self._wanted.files.items():
            try:
                yield from catalog.file(path, name)
            except (Refused, OSError) as error:
                yield Importable(name, "", partial(_fail, error), asked_for=True)

    def _read(self, item: Importable) -> None:
        try:
            seal = item.read(self)
            if seal is None and item.asked_for:
                raise Refused("invalid", "it holds no messages")
        except (Refused, OSError) as error:
            self._end(item, receipt=ImportResult(outcome="refused", why=_why(error)))
            return
        if seal is None:
            self._end(item)
            return
        seal = _placed(seal, self._wanted.here, item.stamp)
        self._tally.texts += seal.is_text
        self._pack(seal)
        self._end(item, seal.sessions[0].info.folder)

    def _end(self, item: Importable, folder: str = "", receipt: ImportResult | None = None) -> None:
        self._rows, self._blobs = {}, {}
        self._batch.ended[self._draft] = (item, folder, receipt)

    def _make_room(self, rows: int, size: int) -> None:
        if self._count + rows > BATCH_ROWS or (self._count and self._bytes + size > BATCH_BYTES):
            self._flush()
        self._count += rows
        self._bytes += size

    def _pack(self, seal: Seal | None) -> None:
        part = ImportChunk.model_construct(
            draft=self._draft, rows=self._rows, blobs=self._blobs, seal=seal
        )
        self._batch.chunks.append(part)
        self._rows, self._blobs = {}, {}

    def _flush(self) -> None:
        if self._rows or self._blobs:
            self._pack(None)
        batch, self._batch, self._count, self._bytes = self._batch, _ChunkBatch(), 0, 0
        self._send(batch)


def _placed(seal: Seal, here: str, stamp: str) -> Seal:
    recorded = seal.sessions[0].info.folder
    folder = (
        os.path.realpath(recorded) if os.path.isabs(recorded) and os.path.isdir(recorded) else here
    )
    folder = folder if clean(folder) == folder else here
    sessions = [
        one.model_copy(update={"info": replace(one.info, folder=folder)}) for one in seal.sessions
    ]
    facts = {"sessions": tuple(sessions), "recorded_folders": (recorded, *seal.recorded_folders)}
    return seal.model_copy(update={**facts, "stamp": stamp if seal.source else ""})


def _fail(error: Exception, _sink: object) -> None:
    raise error


def _why(error: Refused | OSError) -> str:
    return error.text if isinstance(error, Refused) else error.strerror or str(error)
