"""A session's numbered events."""

from collections import deque
from collections.abc import Callable
from itertools import islice

from reprise.actors.protocol.events import merged
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime.message import Message

HELD_EVENTS = 1024


class EventFeed:
    """The newest events, and the snapshot that all events add up to. Each reader keeps its own
    position, so none slows the writer."""

    def __init__(self, view: Snapshot) -> None:
        self.view = view
        self.number = 0
        self.readers: set[Callable[[], None]] = set()  # called after each event; none may wait
        self._held: deque[Message] = deque(maxlen=HELD_EVENTS)

    def publish(self, event: Message) -> None:
        self.view = self.view.after(event)
        self.number += 1
        self._held.append(event)
        for wake in self.readers:
            wake()

    def since(self, after: int | None) -> list[tuple[int, Message]]:
        """What a reader that has seen event `after` lacks: adjacent events merged, or a snapshot
        if it has fallen too far behind."""
        if after is None or not 0 <= self.number - after <= len(self._held):
            return [(self.number, self.view)]
        missed = list(islice(reversed(self._held), self.number - after))[::-1]
        events: list[tuple[int, Message]] = []
        for number, event in enumerate(missed, after + 1):
            if events and (both := merged(events[-1][1], event)):
                events[-1] = (number, both)
            else:
                events.append((number, event))
        return events
