"""The events of several sessions, in order and without gaps, for a reader that may be slow.

The gateway's events are taken at once, so no actor ever waits. Past `BACKLOG` of them, a session's
further ones collapse into a snapshot, and what the snapshot skips is read back from the store when
its turn comes. So a stalled reader costs little memory, and still misses no entry.
"""

from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import trio

from reprise.actors.protocol.entries import Entry
from reprise.actors.protocol.events import (
    EntryAdded,
    OutputGrew,
    Retrying,
    SessionChanged,
    State,
    StateChanged,
    Streamed,
    TipMoved,
    TurnEnded,
    Warned,
)
from reprise.actors.protocol.gateway import Closed
from reprise.actors.protocol.store import ReadHistory
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Message
from reprise.supervisor.gateway.client import Client

BACKLOG = 256
_MAX_MISSED_ENTRIES = 20_000  # past this, the reader is told to read the history itself
_RECENT_TURNS = 16

# Hears a session (None for a warning that is about none), an event, and the view before it. A
# `Snapshot` means only that the holder has changed.
Listener = Callable[[str | None, Message, Snapshot | None], None]


@dataclass
class _Heard:
    session: str | None
    event: Message


class Relay:
    def __init__(
        self, client: Client, listener: Listener, room: Callable[[], Awaitable[None]]
    ) -> None:
        self.told: dict[str, Snapshot] = {}  # what the listener has heard adds up to this
        self._client = client
        self._listener = listener
        self._room = room
        self._views: dict[str, Snapshot] = {}  # and this, with all that is queued
        self._followed: set[str] = set()
        self._queue: deque[_Heard | Callable[[], None]] = deque()
        self._collapsed: dict[str, _Heard] = {}  # a session's last in the queue, if a snapshot
        self._ended: dict[str, deque[str]] = {}
        self._queued = trio.Event()
        self._delivered = trio.Event()

    def view(self, session: str) -> Snapshot | None:
        """The newest that is known of a session that is followed."""
        return self._views.get(session) if session in self._followed else None

    def follow(self, session: str, since: Snapshot | None = None) -> Snapshot:
        """Pass on the events that come after the view which this returns. With `since`, what has
        happened from that view on comes first."""
        if (view := self._views.get(session)) is None:
            raise Refused("gone", f"{session} was closed while it was being opened")
        if session not in self._followed:
            self._followed.add(session)
            self.then(partial(self._begin, since or view, view))
            if since is not None:
                self._push(_Heard(session, view))
        return view

    def unfollow(self, session: str) -> None:
        self._followed.discard(session)
        self._views.pop(session, None)
        self.then(partial(self._forget, session))

    def then(self, action: Callable[[], None]) -> None:
        """Call it once all that has arrived so far is delivered."""
        self._collapsed.clear()
        self._push(action)

    async def caught_up(self) -> None:
        done = trio.Event()
        self.then(done.set)
        await done.wait()

    async def until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            await self._delivered.wait()

    async def gather(self) -> None:
        """Returns when the supervisor has gone."""
        await self._client.pass_events(self._take)

    async def deliver(self) -> None:
        while True:
            while not self._queue:
                self._queued = trio.Event()
                await self._queued.wait()
            await self._room()
            item = self._queue.popleft()
            if not isinstance(item, _Heard):
                item()
            elif item.session is not None and isinstance(item.event, Snapshot):
                if self._collapsed.get(item.session) is item:
                    del self._collapsed[item.session]
                await self._catch_up(item.session, item.event)
            else:
                self._tell(item.session, item.event)
            self._delivered.set()
            self._delivered = trio.Event()

    def _take(self, session: str | None, event: Message) -> None:
        if session is not None and isinstance(event, Snapshot):
            self._views[session] = event
        elif session is not None and session in self._views:
            self._views[session] = self._views[session].after(event)
        if session is not None and session in self._followed:
            self._hold(session, event)
        elif isinstance(event, Warned):
            self._push(_Heard(session, event))
        if session is not None and isinstance(event, Closed):
            self.unfollow(session)

    def _hold(self, session: str, event: Message) -> None:
        is_behind = len(self._queue) >= BACKLOG
        if is_behind and isinstance(event, OutputGrew | Retrying):
            return
        if is_behind and isinstance(event, Streamed | EntryAdded | StateChanged | SessionChanged):
            if session not in self._collapsed:
                self._collapsed[session] = _Heard(session, event)
                self._push(self._collapsed[session])
            self._collapsed[session].event = self._views[session]
        else:
            self._collapsed.pop(session, None)
            self._push(_Heard(session, event))

    def _push(self, item: _Heard | Callable[[], None]) -> None:
        self._queue.append(item)
        self._queued.set()

    def _begin(self, told: Snapshot, now: Snapshot) -> None:
        self.told[now.info.id] = told
        last = now.state.last_turn
        self._ended[now.info.id] = deque([last.id] if last else [], _RECENT_TURNS)

    def _forget(self, session: str) -> None:
        self.told.pop(session, None)
        self._ended.pop(session, None)

    def _tell(self, session: str | None, event: Message) -> None:
        if session is None or session not in self.told:
            self._listener(session, event, None)
            return
        if isinstance(event, TurnEnded):
            if event.id in self._ended[session]:
                return
            self._ended[session].append(event.id)
        elif isinstance(event, StateChanged) and event.state.last_turn:
            self._tell(session, event.state.last_turn)  # in case a snapshot skipped it
        before = self.told[session]
        self.told[session] = before.after(event)
        self._listener(session, event, before)

    async def _catch_up(self, session: str, now: Snapshot) -> None:
        told = self.told[session]
        if now.holder is not None and now.holder != told.holder:
            self._tell(session, told.model_copy(update={"holder": now.holder}))
        if (missed := await self._between(told.tip, now.tip)) is None:
            self._tell(session, TipMoved(tip=now.tip))
        for entry in missed or ():
            await self._room()
            self._tell(session, EntryAdded(entry=entry))
        if now.info != told.info:
            self._tell(session, SessionChanged(info=now.info))
        # A session that is changing hands has a blank state for a moment.
        is_blank = now.state == State()
        state = State(model=told.state.model, mode=told.state.mode) if is_blank else now.state
        if state != told.state:
            self._tell(session, StateChanged(state=state))
        for piece in _rest(self.told[session].draft, now.draft):
            self._tell(session, piece)
        if now.holder is None and told.holder is not None:
            self._tell(session, self.told[session].model_copy(update={"holder": None}))

    async def _between(self, old: str | None, tip: str | None) -> list[Entry] | None:
        """The entries after `old`, or None if `tip` does not come from it."""
        missed: list[Entry] = []
        with suppress(Refused):
            while tip is not None and tip != old and len(missed) < _MAX_MISSED_ENTRIES:
                if not (page := (await self._client.call(ReadHistory(tip=tip))).entries):
                    break
                for entry in reversed(page):
                    if tip != old:
                        missed.append(entry)
                        tip = entry.parent
        return missed[::-1] if tip == old else None


def _rest(sent: Sequence[Streamed], draft: Sequence[Streamed]) -> Iterator[Streamed]:
    skip = sum(len(piece.text) for piece in sent)
    for piece in draft:
        if text := piece.text[skip:]:
            yield Streamed(kind=piece.kind, text=text)
        skip = max(0, skip - len(piece.text))
