"""A series of requests to one model, and how they have been adapted to its server."""

import json
from dataclasses import dataclass
from typing import Any

from pydantic_core import PydanticSerializationError, to_json

from reprise.actors.protocol.content import Origin
from reprise.actors.providers.dialects.base import Dialect
from reprise.actors.providers.dialects.catalog import DIALECTS
from reprise.actors.providers.lenient_json import Json
from reprise.actors.providers.prepared_request import PreparedRequest, Preparer
from reprise.actors.providers.quirks import Quirks
from reprise.actors.providers.request import ModelRequest
from reprise.actors.providers.thinking import Traits
from reprise.actors.providers.truncation import TruncationCheck
from reprise.actors.settings.schema import Api
from reprise.actors.text.safe_text import clean


class Encoder:
    """Writes request bodies as JSON, reusing the bytes of list items that the last body had too. It
    keeps what it is given, so nothing in a body may be changed afterwards."""

    def __init__(self) -> None:
        self._lists: dict[str, tuple[list[Any], list[bytes]]] = {}

    def encode(self, body: Json) -> bytes:
        pieces: list[bytes] = []  # joined once, since each join copies the whole conversation
        for key, value in body.items():
            pieces += (b"," if pieces else b"", _json(key), b":")
            pieces += (
                (b"[", *self._items(key, value), b"]")
                if isinstance(value, list)
                else (_json(value),)
            )
        return b"".join((b"{", *pieces, b"}"))

    def _items(self, key: str, value: list[Any]) -> list[bytes]:
        before, written = self._lists.get(key, ([], []))
        same = len(before)
        if before != value[:same]:
            pairs = enumerate(zip(before, value, strict=False))
            same = next((at for at, (old, new) in pairs if old != new), len(value))
        written = written[:same]
        written += ((b"," if at > 0 else b"") + _json(value[at]) for at in range(same, len(value)))
        self._lists[key] = (value, written)
        return written


def _json(value: Any) -> bytes:
    try:
        return to_json(value)  # several times faster than the json module
    except PydanticSerializationError:  # a lone surrogate, or arguments nested very deep
        return clean(json.dumps(value, ensure_ascii=False, separators=(",", ":"))).encode()


@dataclass(frozen=True)
class Encoded:
    """One request at each stage of its way to the wire."""

    dialect: Dialect
    outgoing: PreparedRequest
    body: Json
    data: bytes


class Channel:
    """All that a series of requests learns about a server. A conversation's steps have one
    channel, and its side requests another, so that neither can spoil the other's."""

    def __init__(self, api: Api) -> None:
        self.api = api
        self.may_move = api == "chat"  # to Responses, if the model needs it
        self.quirks = Quirks()
        self.truncation = TruncationCheck()
        self._preparer = Preparer()
        self._encoder = Encoder()

    def follow(self, other: "Channel") -> None:
        """Take up what `other` has learnt."""
        self.quirks |= other.quirks
        if other.api == "responses":
            self.api = other.api

    def encode(
        self,
        request: ModelRequest,
        origin: Origin,
        traits: Traits,
        quirks: Quirks,
        allowance: int | None,
    ) -> Encoded:
        dialect = DIALECTS[origin.api]
        thinking = dialect.choose_thinking(request.thinking, origin.model, traits, quirks)
        outgoing = self._preparer.prepare(request, origin, thinking, quirks, allowance)
        body = dialect.encode(outgoing)
        return Encoded(dialect, outgoing, body, self._encoder.encode(body))
