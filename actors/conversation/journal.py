"""The current branch in memory, and the one task that saves it."""

import json
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar, cast

import trio
from pydantic import BaseModel

from reprise.actors.conversation.publisher import Publisher
from reprise.actors.protocol.content import AssistantMessage, ToolResult, new_key, totals_of
from reprise.actors.protocol.entries import Body, Entry, Halt, JobNotice, Note, Reminder, ShellRun
from reprise.actors.protocol.events import EntryAdded, SessionChanged, TipMoved
from reprise.actors.protocol.files import FileChanges
from reprise.actors.protocol.sessions import Lease, SessionInfo, Totals
from reprise.actors.protocol.store import (
    SPENDING,
    Amendment,
    Branch,
    Commit,
    LoadBranch,
    ReadBlob,
    amended,
    commit_id,
    spending_in,
)
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Mailbox
from reprise.actors.runtime.store_calls import call_store, call_store_within
from reprise.actors.secrets.mask import Mask

B = TypeVar("B", bound=Body)
M = TypeVar("M", bound=BaseModel)
_LINGER_S = 0.03  # for results that nobody waits for, so that the next request goes first


@dataclass
class _Batch:
    entries: list[Entry] = field(default_factory=list)
    events: list[EntryAdded | TipMoved] = field(default_factory=list)
    blobs: dict[str, bytes] = field(default_factory=dict)
    slots: dict[str, str | None] = field(default_factory=dict)
    amendments: list[Amendment] = field(default_factory=list)
    spent: Totals = Totals()
    folder: str | None = None
    sync: bool = False
    due: trio.Event = field(default_factory=trio.Event)
    committed: trio.Event = field(default_factory=trio.Event)


class Journal:
    """A session's entries and slots. Changes take effect here at once and are written behind. Those
    made with no `await` between them are committed together. Entries are published only when they
    have been saved, and whatever must not happen unrecorded waits for `saved`."""

    def __init__(
        self, mailbox: Mailbox, publisher: Publisher, info: SessionInfo, lease: Lease, mask: Mask
    ) -> None:
        self.info = info
        self.entries: list[Entry] = []  # from the last compaction on
        self.tip: str | None = None
        self.slots: dict[str, str] = {}
        self.spent = Totals()  # by this process
        self.exists = False  # a session is written with its first entry
        self._mailbox = mailbox
        self._publisher = publisher
        self.socket = lease.socket  # of its supervisor, and of any that replaces that one
        self._lease = lease
        self._mask = mask
        self._saved_tip: str | None = None
        self._next: _Batch | None = None
        self._in_flight: _Batch | None = None
        self._on_disk = True
        self._has_work = trio.Event()
        self._searched: list[Entry] = []
        self._reminders: list[Entry] = []

    @property
    def reminders(self) -> list[Entry]:
        """Those of `entries`. Each step asks for them, so only new entries are searched."""
        if self.entries[: len(self._searched)] != self._searched:
            self._searched, self._reminders = [], []
        new = self.entries[len(self._searched) :]
        self._searched += new
        self._reminders += (entry for entry in new if entry.body.type == "reminder")
        return self._reminders

    async def load(self, wait_s: float = math.inf) -> None:
        """Raises `Refused` if the database cannot be opened, or stays locked for `wait_s`."""
        query, warn = LoadBranch(session=self.info.id), self._publisher.warn
        try:
            branch = await call_store_within(
                wait_s, self._mailbox, query, warn, waits_for_disk=False
            )
        except Refused as refusal:
            if refusal.code != "missing":
                raise
            return
        self.info, self.entries, self.slots = branch.info, list(branch.entries), branch.slots
        self.tip = self._saved_tip = branch.info.tip
        self.exists = True
        self._publisher.emit(SessionChanged(info=self.info))
        self._publisher.emit(TipMoved(tip=self.tip, reloaded=True))

    def append(
        self, body: Body, blobs: Mapping[str, bytes] | None = None, *, due: bool = True
    ) -> Entry:
        """What is not `due`, as a tool's result never is, waits a moment to share a commit."""
        if blobs and isinstance(body, FileChanges):  # whoever exports them may not know the secrets
            body = body.model_copy(update={"secret_blobs": self._mask.holders(blobs)})
        entry = Entry(id=new_key(), parent=self.tip, at=time.time(), body=self.masked(body))
        self.entries.append(entry)
        self.tip = entry.id
        batch = self._batch(due=due and body.type != "tool_result")
        batch.entries.append(entry)
        batch.events.append(EntryAdded(entry=entry))
        batch.blobs.update(blobs or {})
        return entry

    def masked(self, body: B) -> B:
        """With the secrets masked in what a command, a hook or a server may have written. A
        finished call's result is masked by its maker, since its read may have been approved."""
        fields: tuple[str, ...] = ()
        match body:
            case Reminder() | Note() | JobNotice(shared=True) | ToolResult(status="interrupted"):
                fields = ("text",)
            case ShellRun(shared=True):
                fields = ("output",)
            case Halt():
                fields = ("reason",)
        update = {name: self._mask.text(getattr(body, name)) for name in fields}
        return cast(B, body.model_copy(update=update)) if update else body

    async def branch_at(self, tip: str) -> Branch:
        await self.saved()
        return await call_store(self._mailbox, LoadBranch(session=self.info.id, tip=tip))

    def move_to(self, branch: Branch | None) -> None:
        """Make another branch the current one; None is the point before the first entry."""
        self.entries = list(branch.entries) if branch else []
        self.tip = self.entries[-1].id if self.entries else None
        self._batch().events.append(TipMoved(tip=self.tip))

    def get(self, key: str, kind: type[M]) -> M | None:
        return kind.model_validate_json(self.slots[key]) if key in self.slots else None

    def put(self, key: str, value: BaseModel | None, *, due: bool = True) -> None:
        """What is not `due` waits a moment, to share a commit with what follows."""
        text = None if value is None else value.model_dump_json()
        if text == self.slots.get(key):
            return
        if text is None:
            del self.slots[key]
        else:
            self.slots[key] = text
        self._batch(due=due).slots[key] = text

    def keep_blobs(self, blobs: Mapping[str, bytes]) -> None:
        self._batch().blobs.update(blobs)

    async def blob(self, key: str) -> bytes:
        await self.saved()
        return (await call_store(self._mailbox, ReadBlob(key=key))).data

    def amend(self, amendment: Amendment) -> None:
        self._batch().amendments.append(amendment)
        self.info = amended(self.info, [amendment])
        if not self.exists:
            self._publisher.emit(SessionChanged(info=self.info))

    def spend(self, totals: Totals, model: str) -> None:
        batch = self._batch()
        batch.spent += totals
        self.spent += totals
        if model and totals.requests:
            spending = spending_in(self.slots)
            spending[model] = spending.get(model, Totals()) + totals
            self.slots[SPENDING] = batch.slots[SPENDING] = json.dumps(spending, default=vars)

    def pay_for(self, answer: AssistantMessage | None) -> None:
        if answer is not None:
            self.spend(totals_of(answer.usage), answer.origin.model if answer.origin else "")

    def relink(self, folder: str) -> None:
        self.info = replace(self.info, folder=folder)
        self._batch().folder = folder

    async def saved(self, *, sync: bool = False) -> None:
        """Wait until all so far is committed, and with `sync` until it is on the disk."""
        if sync and (self._next or not self._on_disk):
            self._batch().sync = True
        if batch := self._last_batch():
            batch.due.set()
            await batch.committed.wait()

    async def saved_unhurried(self) -> None:
        """Like `saved`, but it does not bring the commit forward."""
        if batch := self._last_batch():
            await batch.committed.wait()

    async def run(self) -> None:
        """Raises `Refused` when the session can never be written again."""
        while True:
            await self._has_work.wait()
            self._has_work = trio.Event()
            if self._next and self._may_write(self._next):
                if not self._next.due.is_set():
                    with trio.move_on_after(_LINGER_S):
                        await self._next.due.wait()
                self._in_flight, self._next = self._next, None
                await self._commit(self._in_flight)
                self._in_flight = None

    def _last_batch(self) -> _Batch | None:
        return self._next if self._next and self._may_write(self._next) else self._in_flight

    def _may_write(self, batch: _Batch) -> bool:
        return self.exists or bool(batch.entries) or self._in_flight is not None

    def _batch(self, *, due: bool = True) -> _Batch:
        self._next = self._next or _Batch()
        if due:
            self._next.due.set()
        self._has_work.set()
        return self._next

    async def _commit(self, batch: _Batch) -> None:
        commit = Commit(
            id=commit_id(self._lease),
            session=self.info.id,
            lease=self._lease,
            create=None if self.exists else self.info,
            expected_tip=self._saved_tip,
            tip=self.tip,
            entries=tuple(batch.entries),
            blobs=batch.blobs,
            slots=batch.slots,
            amendments=tuple(batch.amendments),
            spent=batch.spent,
            folder=batch.folder,
            sync=batch.sync,
        )
        self._on_disk = batch.sync
        found = await call_store(
            self._mailbox, commit, lambda why: self._publisher.update(not_saved=why)
        )
        self.exists, self._saved_tip = True, commit.tip
        self._publisher.update(not_saved=None)
        for event in batch.events:
            self._publisher.emit(event)
        if batch.events or batch.amendments or batch.folder or batch.spent != Totals():
            self._publisher.emit(SessionChanged(info=found.info))
        self.info = amended(found.info, self._next.amendments if self._next else ())
        batch.committed.set()
