"""Another agent's conversation, built up as a tree of our entries.

An entry's id is a digest of its content and of its parent's id. So reading the same history again
gives the same entries, which the store shares, and one that has grown gives only more of them.
"""

import re
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Protocol

from reprise.actors.protocol.content import (
    AssistantMessage,
    Block,
    Origin,
    Status,
    ToolCall,
    ToolResult,
    Usage,
    UserMessage,
    totals_of,
)
from reprise.actors.protocol.context import Carried, Compaction
from reprise.actors.protocol.entries import Body, Halt, Reminder, blobs_of
from reprise.actors.protocol.imports import MAIN, EntryRow, Seal, SessionMetadata
from reprise.actors.protocol.rewind import LABELS, MAX_LABEL_CHARS, Labels
from reprise.actors.protocol.sessions import ID_PREFIX, SessionInfo, Totals
from reprise.actors.settings.schema import Api
from reprise.actors.text.safe_text import one_line
from reprise.actors.text.tokens import estimate
from reprise.actors.transcripts.importers import fields
from reprise.actors.transcripts.importers.content import Content
from reprise.actors.transcripts.importers.positions import ROOT, TreePosition
from reprise.actors.transcripts.importers.source import Record, digest, parse

MAX_SUBAGENT_DEPTH = 8
_TITLE_CHARS = 60
# A bare command, or one that only sets something up, is a title only until a request comes.
_IS_NO_REQUEST = re.compile(r"/[\w:-]+|/(clear|model|effort|add-dir|resume|mcp|config|plugin) .*")
_HANDOVER = (
    "The conversation above was held in {agent} and imported. Its tools are not available: use "
    "those that you are offered now. Files may have changed since, so read them again."
)


class EntrySink(Protocol):
    """Takes the entries and blobs of an import as they are read."""

    skipped: Counter[str]  # records, by why or by their type

    def entry(self, record: str, row: EntryRow) -> None: ...

    def blob(self, key: str, data: bytes) -> None: ...


class Transcript:
    """One session, or one subagent's record."""

    def __init__(self, sink: EntrySink, api: Api, record: str = MAIN, depth: int = 0) -> None:
        self.sink = sink
        self.record = record
        self.depth = depth
        self.tip = ROOT  # follows the last entry, unless a reader moves it
        self.folder = ""
        self.title = ""
        self.named = False
        self.labels: dict[str, str] = {}
        self.children: dict[str, Transcript] = {}
        self.messages = 0
        self._api: Api = api
        self._at = 0.0
        self._created = self._updated = 0.0
        self._opening = ""
        self._origin: Origin | None = None
        self._spent: Counter[str] = Counter()
        self._cost_usd = 0.0
        self._has_calls = False
        self._first = ""  # the first entry, which stands for a session that has no id

    def clock(self, stamp: object) -> None:
        """The time of what is added next. Without one, it stays."""
        self._at = fields.moment(stamp) or self._at

    def child(self, *key: str) -> "Transcript":
        record = ID_PREFIX + digest(self._api, *key)
        if record not in self.children:
            self.children[record] = Transcript(self.sink, self._api, record, self.depth + 1)
        return self.children[record]

    def add(
        self, place: TreePosition, body: Body, blobs: Iterable[tuple[str, bytes]] = ()
    ) -> TreePosition:
        text = body.model_dump_json()
        # The time comes first because the store's index takes neighbouring ids much faster.
        entry = f"{int(self._at):08x}{digest(place.entry, self._at, text)}"
        row = EntryRow(entry, place.entry or None, self._at, text, body.type, blobs_of(body))
        self.sink.entry(self.record, row)
        for key, data in blobs:
            self.sink.blob(key, data)
        self._first = self._first or entry
        self._created = min(self._created or self._at, self._at or self._created)
        self._updated = max(self._updated, self._at)
        self.tip = TreePosition(entry, entry if isinstance(body, Compaction) else place.compaction)
        return self.tip

    def prompt(
        self, place: TreePosition, content: Content, *, steering: bool = False
    ) -> TreePosition:
        if not content:
            return place
        self.messages += 1
        if not self._opening or _IS_NO_REQUEST.fullmatch(self._opening):
            self._opening = one_line(content.text, _TITLE_CHARS)
        message = UserMessage(
            text=content.text,
            attachments=tuple(content.files),
            media=tuple(content.media),
            steering=steering,
        )
        return self.add(place, message, content.blobs.items())

    def call(
        self, place: TreePosition, number: int, id: object, name: object, given: object
    ) -> ToolCall:
        """The call that is block `number` of the answer that will follow `place`."""
        arguments: Record | None = given if isinstance(given, dict) else None
        if isinstance(given, str) and given.lstrip().startswith("{"):
            arguments = parse(given, "a call's input")
        if arguments is None:
            arguments = {"input": given} if given else {}
        return ToolCall(
            id=digest(place.entry, number, id),
            provider_id=fields.text(id) or None,
            name=fields.text(name) or "unnamed",
            arguments=arguments,
        )

    def answer(
        self,
        place: TreePosition,
        blocks: Sequence[Block],
        model: object,
        usage: Usage | None,
        halt: Halt | None = None,
    ) -> TreePosition:
        """Signatures and encrypted reasoning are left behind: only their author could use them."""
        blocks = [one for one in blocks if isinstance(one, ToolCall) or one.text]
        has_calls = any(isinstance(one, ToolCall) for one in blocks)
        if blocks:
            name = one_line(fields.text(model), 200)
            if name and (self._origin is None or self._origin.model != name):
                self._origin = Origin(api=self._api, base_url="", model=name)
            message = AssistantMessage(
                blocks=tuple(blocks),
                origin=self._origin,
                usage=usage,
                stop="interrupted" if halt else "done",
            )
            place = self.add(place, message)
            self.messages += 1
            self._has_calls |= has_calls
            self._spend(usage)
        return self.add(place, halt) if halt and not has_calls else place

    def result(
        self,
        place: TreePosition,
        call: ToolCall,
        content: Content,
        status: Status,
        record: str | None = None,
    ) -> TreePosition:
        body = ToolResult(
            call=call.id,
            name=call.name,
            status=status,
            text=content.text,
            media=tuple(content.media),
            record=record,
        )
        return self.add(place, body, content.blobs.items())

    def compact(
        self,
        place: TreePosition,
        summary: str,
        covers: str,
        tokens_before: object = 0,
        *,
        manual: bool = False,
        words: Sequence[str] = (),
        usage: Usage | None = None,
    ) -> TreePosition:
        if not summary.strip():  # the messages that it stood for are sent instead
            self.sink.skipped["compaction without a summary"] += 1
            return place
        body = Compaction(
            summary=summary,
            covers=covers,
            previous=place.compaction or None,
            carried=Carried(words=tuple(words)),
            trigger="manual" if manual else "auto",
            tokens_before=fields.count(tokens_before),
            tokens_after=estimate(summary),
            spent=totals_of(usage) if usage else Totals(),
        )
        if usage:
            self._spend(usage)
        return self.add(place, body)

    def _spend(self, usage: Usage | None) -> None:
        # Adding up `Totals` would take as long as all the rest of an answer.
        spent = self._spent
        spent["requests"] += 1
        if usage is None:
            spent["unreported"] += 1
            return
        spent["input_tokens"] += usage.input_tokens
        spent["cached_tokens"] += usage.cached_tokens
        spent["output_tokens"] += usage.output_tokens
        spent["unpriced"] += usage.cost_usd is None
        self._cost_usd += usage.cost_usd or 0.0

    def seal(self, agent: str, key: str) -> Seal | None:
        """None if nothing was said."""
        if not self.messages:
            return None
        if self._has_calls:
            self.add(self.tip, Reminder(topic="imported", text=_HANDOVER.format(agent=agent)))
        sessions = tuple(self._sessions({MAIN}))
        return Seal(sessions=sessions, source=f"{agent} {key or self._first}")

    def _sessions(self, listed: set[str]) -> list[SessionMetadata]:
        now = time.time()
        info = SessionInfo(
            self.record,
            self.folder,
            self._created or now,
            self._updated or now,
            title=one_line(self.title, 200) or self._opening,
            named=self.named and bool(self.title.strip()),
            model=self._origin.model if self._origin else "",
            totals=Totals(**self._spent, cost_usd=self._cost_usd),
            tip=self.tip.entry or None,
        )
        labels = {entry: one_line(text, MAX_LABEL_CHARS) for entry, text in self.labels.items()}
        labels = {entry: text for entry, text in labels.items() if entry and text}
        slots = {LABELS: Labels(by_entry=labels).model_dump_json()} if labels else {}
        mine = [one for one in self.children.values() if one.messages and one.record not in listed]
        listed.update(one.record for one in mine)
        metadata = SessionMetadata(
            info=info, slots=slots, records=tuple(one.record for one in mine)
        )
        return [metadata, *(below for one in mine for below in one._sessions(listed))]
