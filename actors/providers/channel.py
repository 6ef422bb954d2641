"""A series of requests to one model, and how they have been adapted to its server."""

from dataclasses import dataclass

from reprise.actors.protocol.content import Origin
from reprise.actors.providers.dialects.base import Dialect
from reprise.actors.providers.dialects.catalog import DIALECTS
from reprise.actors.providers.encoding import Encoder
from reprise.actors.providers.lenient_json import Json
from reprise.actors.providers.outgoing import Outgoing, Preparer
from reprise.actors.providers.quirks import Quirks
from reprise.actors.providers.request import ModelRequest
from reprise.actors.providers.traits import Traits
from reprise.actors.providers.truncation import TruncationCheck
from reprise.actors.settings.schema import Api


@dataclass(frozen=True)
class Encoded:
    """One request at each stage of its way to the wire."""

    dialect: Dialect
    outgoing: Outgoing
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
