"""Sending a conversation's events to the supervisor."""

from collections.abc import Callable
from typing import Any

import trio

from reprise.actors.protocol.events import (
    Event,
    SessionChanged,
    State,
    StateChanged,
    TurnEnded,
    Undone,
    Warned,
    merged,
)
from reprise.actors.protocol.supervisor import Publish
from reprise.actors.runtime import addresses
from reprise.actors.runtime.mailbox import Mailbox
from reprise.actors.secrets.mask import Mask
from reprise.actors.text.safe_text import clean

_MAX_UNDONE = 100
_PAUSE_S = 0.03  # between batches: about a frame, so that small changes travel together


class Publisher:
    """Owns the live `State`, and sends events in order. Emitting never waits: events that come
    while a batch is on its way are merged where they can be, and go with the next."""

    def __init__(self, mailbox: Mailbox, session: str, mask: Mask) -> None:
        self.state = State()
        self._on_change: Callable[[], None] | None = None
        self._is_held = False
        self._mask = mask
        self._mailbox = mailbox
        self._session = session
        self._unsent: list[Event] = []
        self._has_unsent = trio.Event()
        self._pause = trio.CancelScope()
        self._sending = trio.StrictFIFOLock()

    def hold_state(self) -> None:
        """Send no state until `release_state`. A restarted conversation must not look idle."""
        self._is_held = True

    def release_state(self, on_change: Callable[[], None]) -> None:
        """Send the state. `on_change` is called now and after each change, and must not wait."""
        self._is_held, self._on_change = False, on_change
        self.emit(StateChanged(state=self.state))
        on_change()

    def emit(self, event: Event) -> None:
        if isinstance(event, SessionChanged):  # it says all that an earlier one did
            self._unsent = [one for one in self._unsent if not isinstance(one, SessionChanged)]
        if self._unsent and (both := merged(self._unsent[-1], event)):
            self._unsent[-1] = both
        else:
            self._unsent.append(event)
        self._has_unsent.set()
        if isinstance(event, TurnEnded):
            self._pause.cancel()

    def update(self, **changes: Any) -> None:
        if any(getattr(self.state, name) != value for name, value in changes.items()):
            self.state = self.state.model_copy(update=changes)
            if not self._is_held:
                self.emit(StateChanged(state=self.state))
            if self._on_change is not None:
                self._on_change()

    def leave_undone(self, undone: Undone) -> None:
        """The end of the turn reports it."""
        if undone not in self.state.undone and len(self.state.undone) < _MAX_UNDONE:
            self.update(undone=(*self.state.undone, undone))

    def warn(self, text: str) -> None:
        self.emit(Warned(text=self._mask.text(clean(text))))

    async def flush(self) -> None:
        async with self._sending:
            if self._unsent:
                batch = Publish(session=self._session, events=tuple(self._unsent))
                self._unsent = []
                await self._mailbox.call(addresses.SUPERVISOR, batch)

    async def run(self) -> None:
        while True:
            await self._has_unsent.wait()
            self._has_unsent = trio.Event()
            await self.flush()
            with trio.CancelScope() as self._pause:
                await trio.sleep(_PAUSE_S)
