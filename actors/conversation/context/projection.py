"""Derives the messages for the model from the entries since the last compaction."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import is_

from reprise.actors.conversation.context.budget import message_tokens
from reprise.actors.conversation.context.messages import (
    cleared,
    shortened,
    summary_messages,
    without_media,
)
from reprise.actors.conversation.prompt.history import message_of, well_formed
from reprise.actors.protocol.content import (
    AssistantMessage,
    Media,
    ModelMessage,
    ToolCall,
    ToolResult,
    UserMessage,
)
from reprise.actors.protocol.context import (
    Clearing,
    Compaction,
    CompactionUndo,
    ContextBody,
    Pin,
    Unpin,
)
from reprise.actors.protocol.entries import Entry

MAX_MEDIA = 8
MAX_MEDIA_BYTES = 16 * 1024 * 1024
MEDIA_KEPT = 3

_WORD = re.compile(r"\w[\w./-]{4,}\w")
_NOT_PROSE = re.compile(r"[_/.]|[a-z][A-Z]")


@dataclass(frozen=True)
class ContextItem:
    """One entry, in the form in which it is sent."""

    entry: Entry
    message: ModelMessage | None
    tokens: int
    kept_chars: int | None = None  # set once it has been cleared or shortened
    call: ToolCall | None = None  # of a result

    @cached_property
    def names(self) -> frozenset[str]:
        """The paths and identifiers that an answer mentions, or that a result brought up."""
        body = self.entry.body
        if isinstance(body, AssistantMessage):
            return _names(body.text, *(one.arguments for one in body.calls))
        assert isinstance(body, ToolResult)
        return _names(body.text) - _names(self.call.arguments if self.call else "")

    @cached_property
    def is_json(self) -> bool:
        assert isinstance(self.entry.body, ToolResult)
        try:
            return isinstance(json.loads(self.entry.body.text), dict | list)
        except (ValueError, RecursionError):
            return False


@dataclass(frozen=True)
class Projection:
    """What the model is sent for one list of entries, and the entry behind each message."""

    base: str | None  # the entry of the compaction in force
    compaction: Compaction | None
    undone: bool  # the user took the newest compaction back
    pins: tuple[Pin, ...]
    head: Sequence[ContextItem]  # the summary, in place of all that the compaction covers
    items: Sequence[ContextItem]  # one for each entry that the compaction does not cover
    messages: Sequence[ModelMessage]
    tokens: int
    media: Sequence[Media]

    @cached_property
    def unseen(self) -> ContextItem | None:
        """The user's latest message, if the model has yet to see it."""
        for item in reversed(self.items):
            if isinstance(item.entry.body, UserMessage):
                return item
            if isinstance(item.message, AssistantMessage):
                break
        return None

    def after(self, entry: str | None) -> int | None:
        """The index in `items` that follows `entry`, or None if it is not among them."""
        return next((at + 1 for at, one in enumerate(self.items) if one.entry.id == entry), None)


class Projector:
    """Builds projections. The same entries always give the same result.

    Entries are immutable, so their items are cached, and a step pays only for what is new.
    """

    def __init__(self) -> None:
        self._items: dict[str, ContextItem] = {}
        self._head: tuple[tuple[Compaction, list[Pin]], list[ContextItem]] | None = None
        self._entries: Sequence[Entry] = ()
        self._extendable: Projection | None = None  # of those entries, if they needed no repair

    def project(self, entries: Sequence[Entry]) -> Projection:
        return self._extended(entries) or self._rebuilt(entries)

    def _extended(self, entries: Sequence[Entry]) -> Projection | None:
        """Most steps add an answer and its results, which change nothing before them."""
        view, known = self._extendable, len(self._entries)
        if view is None or len(entries) < known or not all(map(is_, self._entries, entries)):
            return None
        if any(isinstance(entry.body, ContextBody) for entry in entries[known:]):
            return None
        items = [self._item(entries, at, None) for at in range(known, len(entries))]
        raw = [view.messages[0], *(item.message for item in items if item.message)]
        if any(map(_media_of, raw[1:])) or not _are_same(raw, well_formed(raw)):
            return None
        self._items |= {item.entry.id: item for item in items}
        self._entries = tuple(entries)
        self._extendable = replace(
            view,
            items=[*view.items, *items],
            messages=[*view.messages, *raw[1:]],
            tokens=view.tokens + sum(item.tokens for item in items),
        )
        return self._extendable

    def _rebuilt(self, entries: Sequence[Entry]) -> Projection:
        kept_chars: dict[str, int] = {}
        base, undone = None, False
        pinning: list[Pin | Unpin] = []
        for entry in entries:
            body = entry.body
            if body.type == "clearing":
                kept_chars |= body.kept_chars
            elif body.type == "compaction":
                base, undone = entry.id, False
            elif body.type == "compaction_undo":
                base, undone = body.restores, True
            elif body.type == "pin" or body.type == "unpin":
                pinning.append(body)
        self._items = {
            entry.id: self._item(entries, at, kept_chars.get(entry.id))
            for at, entry in enumerate(entries)
        }
        in_force = self._items[base].entry if base in self._items else None
        compaction = in_force.body if in_force and isinstance(in_force.body, Compaction) else None
        pins = pins_after(compaction.carried.pins if compaction else (), pinning)
        head = self._summary_items(in_force, compaction, pins) if in_force and compaction else []
        sent = _within_media_limits([*head, *self._items.values()])
        raw = [item.message for item in sent if item.message]
        messages = well_formed(raw)
        known = {id(item.message): item.tokens for item in sent}
        tokens = sum(known.get(id(message)) or message_tokens(message) for message in messages)
        head, items = sent[: len(head)], sent[len(head) :]
        media = [one for message in messages for one in _media_of(message)]
        view = Projection(base, compaction, undone, pins, head, items, messages, tokens, media)
        self._entries = tuple(entries)
        self._extendable = view if _are_same(raw, messages) else None
        return view

    def _item(self, entries: Sequence[Entry], at: int, kept_chars: int | None) -> ContextItem:
        item = self._items.get(entries[at].id)
        if item is None or item.entry is not entries[at] or item.kept_chars != kept_chars:
            return item_for(entries[at], kept_chars, _call_of(entries, at))
        return item

    def _summary_items(
        self, entry: Entry, compaction: Compaction, pins: Sequence[Pin]
    ) -> list[ContextItem]:
        key = (compaction, [pin for pin in pins if pin.entry not in self._items])
        if self._head is None or self._head[0] != key:
            self._head = (
                key,
                [ContextItem(entry, one, message_tokens(one)) for one in summary_messages(*key)],
            )
        return self._head[1]


def item_for(entry: Entry, kept_chars: int | None, call: ToolCall | None = None) -> ContextItem:
    message = message_of(entry.body)
    if kept_chars is not None and isinstance(message, ToolResult):
        message = cleared(message, call, entry.id, kept_chars)
    elif kept_chars is not None and isinstance(message, UserMessage):
        message = shortened(message, entry.id, kept_chars)
    return ContextItem(entry, message, message_tokens(message) if message else 0, kept_chars, call)


def pins_after(pins: Iterable[Pin], changes: Iterable[Pin | Unpin]) -> tuple[Pin, ...]:
    held = {pin.entry: pin for pin in pins}
    for change in changes:
        if isinstance(change, Pin):
            held[change.entry] = change
        else:
            held.pop(change.entry, None)
    return tuple(held.values())


def changes_context(entry: Entry) -> bool:
    return isinstance(entry.body, Clearing | Compaction | CompactionUndo)


def _are_same(some: Sequence[ModelMessage], others: Sequence[ModelMessage]) -> bool:
    return len(some) == len(others) and all(map(is_, some, others))


def _call_of(entries: Sequence[Entry], at: int) -> ToolCall | None:
    result = entries[at].body
    if isinstance(result, ToolResult):
        for earlier in range(at - 1, -1, -1):
            if isinstance(answer := entries[earlier].body, AssistantMessage):
                return next((call for call in answer.calls if call.id == result.call), None)
    return None


def _within_media_limits(items: list[ContextItem]) -> list[ContextItem]:
    sizes = [one.size for item in items for one in _media_of(item.message)]
    if len(sizes) <= MAX_MEDIA and sum(sizes) <= MAX_MEDIA_BYTES:
        return items
    kept = sizes[-MEDIA_KEPT:]
    while len(kept) > 1 and sum(kept) > MAX_MEDIA_BYTES:
        del kept[0]
    surplus = len(sizes) - len(kept)
    for at, item in enumerate(items):
        if count := min(surplus, len(_media_of(item.message))):
            assert isinstance(item.message, UserMessage | ToolResult)
            message = without_media(item.message, count)
            items[at] = replace(item, message=message, tokens=message_tokens(message))
            surplus -= count
    return items


def _media_of(message: ModelMessage | None) -> Sequence[Media]:
    return () if message is None or message.type == "assistant" else message.media


def _names(*texts: object) -> frozenset[str]:
    plain = " ".join(map(str, texts)).replace("\\n", " ")
    return frozenset(word for word in set(_WORD.findall(plain)) if _NOT_PROSE.search(word))


def balanced_cuts(items: Sequence[ContextItem]) -> list[int]:
    """The indexes at which history can be cut without parting a call from its result."""
    cuts = []
    called = {call.id for item in items for call in _calls(item)}
    owed: set[str] = set()
    for at in range(len(items) - 1, -1, -1):
        body = items[at].entry.body
        if isinstance(body, ToolResult) and body.call in called:
            owed.add(body.call)
        elif isinstance(body, UserMessage | AssistantMessage):
            owed -= {call.id for call in _calls(items[at])}
            if not owed:
                cuts.append(at)
    return cuts[::-1]


def _calls(item: ContextItem) -> list[ToolCall]:
    return item.entry.body.calls if isinstance(item.entry.body, AssistantMessage) else []
