"""The events of several sessions, in order and without gaps, for a reader that may be slow."""

from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import trio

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
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Message
from reprise.ui.session.history import catch_up
from reprise.ui.session.session import Session

BACKLOG = 256
_MAX_MISSED_ENTRIES = 20_000  # past this, the reader is told to read the history itself
_RECENT_TURNS = 16

# Called with a session's id, an event, and the view before that event. The view is None for a
# warning about no followed session. A `Snapshot` means only that the holder has changed.
Reader = Callable[[str | None, Message, Snapshot | None], None]


@dataclass
class _QueuedEvent:
    session: str | None
    event: Message


async def _always_ready() -> None:
    pass


class EventQueue:
    """For the front ends that pass events on one by one. Its reader misses no entry and no end of
    a turn, gets none twice, and holds up no actor.

    Past `BACKLOG` events, a session's further ones collapse into a snapshot, and what the snapshot
    skips is read back from the store when its turn comes. So a stalled reader costs little memory.
    """

    def __init__(
        self, reader: Reader, ready: Callable[[], Awaitable[None]] = _always_ready
    ) -> None:
        """`ready` returns when the reader can take another event."""
        self.delivered: dict[str, Snapshot] = {}  # what the reader has had adds up to this
        self._reader = reader
        self._ready = ready
        self._followed: dict[str, Session] = {}
        self._delivering: dict[str, Session] = {}  # those that the head of the queue is about
        self._queue: deque[_QueuedEvent | Callable[[], None]] = deque()
        self._collapsed: dict[str, _QueuedEvent] = {}  # a session's last item, if a snapshot
        self._ended_turns: dict[str, deque[str]] = {}
        self._grew = trio.Event()
        self._advanced = trio.Event()

    def following(self, session: str) -> Session | None:
        return self._followed.get(session)

    def follow(self, session: Session, since: Snapshot | None = None) -> None:
        """Deliver what comes after its present view, or all that has happened `since` a view."""
        if not session.is_open:
            raise Refused("gone", f"{session.id} was closed while it was being opened")
        if session.id not in self._followed:
            self._followed[session.id] = session
            self.then(partial(self._begin, session, since or session.view, session.view))
            if since is not None:
                self._push(_QueuedEvent(session.id, session.view))

    def unfollow(self, session: str) -> None:
        self._followed.pop(session, None)
        self.then(partial(self._forget, session))

    def put(self, session: str | None, event: Message) -> None:
        """The listener to give to the `SessionClient`."""
        if session is not None and session in self._followed:
            self._hold(self._followed[session], event)
            if isinstance(event, Closed):
                self.unfollow(session)
        elif isinstance(event, Warned):
            self._push(_QueuedEvent(session, event))

    def then(self, action: Callable[[], None]) -> None:
        """Call it once all that has arrived so far is delivered."""
        self._collapsed.clear()
        self._push(action)

    async def caught_up(self) -> None:
        done = trio.Event()
        self.then(done.set)
        await done.wait()

    async def advance(self) -> None:
        """Returns when something more has been delivered."""
        await self._advanced.wait()

    async def until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            await self.advance()

    async def run(self) -> None:
        while True:
            while not self._queue:
                self._grew = trio.Event()
                await self._grew.wait()
            await self._ready()
            match item := self._queue.popleft():
                case _QueuedEvent(str(session), Snapshot() as view):
                    if self._collapsed.get(session) is item:
                        del self._collapsed[session]
                    await self._deliver_difference(session, view)
                case _QueuedEvent(str(session), TipMoved(reloaded=True) as moved):
                    await self._deliver_entries(session, moved.tip)
                    self._deliver(session, moved)
                case _QueuedEvent():
                    self._deliver(item.session, item.event)
                case _:
                    item()
            self._advanced.set()
            self._advanced = trio.Event()

    def _hold(self, session: Session, event: Message) -> None:
        is_behind = len(self._queue) >= BACKLOG
        if is_behind and isinstance(event, OutputGrew | Retrying):
            return
        if is_behind and isinstance(event, Streamed | EntryAdded | StateChanged | SessionChanged):
            if session.id not in self._collapsed:
                self._collapsed[session.id] = _QueuedEvent(session.id, event)
                self._push(self._collapsed[session.id])
            self._collapsed[session.id].event = session.view
        else:
            self._collapsed.pop(session.id, None)
            self._push(_QueuedEvent(session.id, event))

    def _push(self, item: _QueuedEvent | Callable[[], None]) -> None:
        self._queue.append(item)
        self._grew.set()

    def _begin(self, session: Session, known: Snapshot, now: Snapshot) -> None:
        self._delivering[session.id], self.delivered[session.id] = session, known
        last = now.state.last_turn
        self._ended_turns[session.id] = deque([last.id] if last else [], _RECENT_TURNS)

    def _forget(self, session: str) -> None:
        for table in (self._delivering, self.delivered, self._ended_turns):
            table.pop(session, None)

    def _deliver(self, session: str | None, event: Message) -> None:
        if session is None or session not in self.delivered:
            self._reader(session, event, None)
            return
        if isinstance(event, TurnEnded):
            if event.id in self._ended_turns[session]:
                return
            self._ended_turns[session].append(event.id)
        elif isinstance(event, StateChanged) and event.state.last_turn:
            self._deliver(session, event.state.last_turn)  # in case a snapshot skipped it
        before = self.delivered[session]
        self.delivered[session] = before.after(event)
        self._reader(session, event, before)

    async def _deliver_difference(self, session: str, now: Snapshot) -> None:
        known = self.delivered[session]
        if now.holder is not None and now.holder != known.holder:
            self._deliver(session, known.model_copy(update={"holder": now.holder}))
        if not await self._deliver_entries(session, now.tip):
            self._deliver(session, TipMoved(tip=now.tip))
        if now.info != known.info:
            self._deliver(session, SessionChanged(info=now.info))
        # A session that is changing hands has a blank state for a moment.
        is_blank = now.state == State()
        state = State(model=known.state.model, mode=known.state.mode) if is_blank else now.state
        if state != known.state:
            self._deliver(session, StateChanged(state=state))
        for piece in _rest_of_draft(self.delivered[session].draft, now.draft):
            self._deliver(session, piece)
        if now.holder is None and known.holder is not None:
            self._deliver(session, self.delivered[session].model_copy(update={"holder": None}))

    async def _deliver_entries(self, session: str, tip: str | None) -> bool:
        """Whether the entries up to `tip` followed from those that were delivered."""
        with suppress(Refused):
            store, known = self._delivering[session], self.delivered[session].tip
            missed = await catch_up(store, known, tip, _MAX_MISSED_ENTRIES)
            for entry in missed.entries if missed.follows else ():
                await self._ready()
                self._deliver(session, EntryAdded(entry=entry))
            return missed.follows
        return False


def _rest_of_draft(sent: Sequence[Streamed], draft: Sequence[Streamed]) -> Iterator[Streamed]:
    skip = sum(len(piece.text) for piece in sent)
    for piece in draft:
        if text := piece.text[skip:]:
            yield Streamed(kind=piece.kind, text=text)
        skip = max(0, skip - len(piece.text))
