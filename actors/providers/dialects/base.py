"""What every dialect provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from reprise.actors.providers.draft import AnswerDraft
from reprise.actors.providers.failures import classify
from reprise.actors.providers.lenient_json import Json
from reprise.actors.providers.prepared_request import PreparedRequest
from reprise.actors.providers.quirks import Quirks
from reprise.actors.providers.sse import DONE
from reprise.actors.providers.thinking import ThinkingChoice, Traits, by_effort
from reprise.actors.settings.endpoint import Endpoint
from reprise.actors.settings.schema import ThinkingLevel


class ResponseReader(ABC):
    """Builds `draft` from one response. Its methods raise `AttemptError`."""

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


def bearer(key: str) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"}


def _openai_key_headers(endpoint: Endpoint, key: str) -> dict[str, str]:
    return {"api-key": key} if endpoint.azure else bearer(key)


@dataclass(frozen=True)
class Dialect:
    """All that differs between one wire format and another. The defaults are OpenAI's ways. None
    of its functions does I/O or keeps state between requests."""

    path: str  # of the request, under the server's address
    encode: Callable[[PreparedRequest], Json]  # the request's body
    reader: Callable[[], ResponseReader]  # a new one for each response
    headers: Mapping[str, str] = field(default_factory=dict)  # sent with every request
    key_headers: Callable[[Endpoint, str], dict[str, str]] = _openai_key_headers
    # The headers that a body needs. Each is a list, and is added to the user's of that name.
    body_headers: Callable[[Json], dict[str, str]] = lambda _: {}
    # The thinking nearest to a level that the named model is not known to refuse.
    thinking: Callable[[ThinkingLevel | None, str, Traits, Quirks], ThinkingChoice] = by_effort
    default_allowance: int | None = None  # of tokens, if a request must limit its answer
    page_size: int | None = None  # to ask of the list of models, if its default is small
    needs_model_list: bool = False  # the list says how a model thinks, so it is read first
    family: Literal["gpt", "claude"] = "gpt"  # the models to prefer if the user names none

    def choose_thinking(
        self, wanted: ThinkingLevel | None, model: str, traits: Traits, quirks: Quirks
    ) -> ThinkingChoice:
        if "thinking" in quirks.dropped:
            return ThinkingChoice()
        is_off_refused = wanted == "off" and "off" in quirks.dropped
        return self.thinking(None if is_off_refused else wanted, model, traits, quirks)
