"""What every dialect provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from reprise.actors.providers.draft import AnswerDraft
from reprise.actors.providers.failures import classify
from reprise.actors.providers.lenient_json import Json
from reprise.actors.providers.outgoing import Outgoing
from reprise.actors.providers.sse import DONE


class Reader(ABC):
    """Builds `draft` from one response. Its methods raise `Failure`."""

    def __init__(self) -> None:
        self.draft = AnswerDraft()

    def take(self, event: Json) -> None:
        if event is DONE:
            self.close()
        elif event.get("error") or "error" in (event.get("type"), event.get("object")):
            raise classify(200, event.get("body", event))
        elif event.get("type") in ("ping", "keepalive"):
            self.draft.pings += self.draft.writing == "call"  # long arguments may be held back
        else:
            self.event(event)

    def close(self) -> None:
        self.draft.ending = self.draft.ending or "done"
        self.draft.closed = True

    @abstractmethod
    def event(self, event: Json) -> None: ...

    @abstractmethod
    def whole(self, body: Json) -> bool:
        """Read the reply of a server that does not stream. False if `body` is no reply."""

    def flush(self) -> None:  # noqa: B027
        """The response has ended, so whatever was held back goes into the draft."""


@dataclass(frozen=True)
class Dialect:
    path: str
    encode: Callable[[Outgoing], Json]
    reader: Callable[[], Reader]
    headers: Callable[[Json], dict[str, str]] = lambda _: {}  # those that a body needs
