"""Questions about a model server. A client sends one to its supervisor, which starts a probe actor
for it. They need no session, and nothing of them is saved."""

from typing import Literal

from pydantic import Field

from reprise.actors.protocol.sessions import Totals
from reprise.actors.runtime.message import Message, Returns, Value
from reprise.actors.settings.endpoint import Endpoint


class Probe(Message):
    endpoint: Endpoint
    environment: bytes = Field(repr=False)  # for proxies, certificates and the key's command


class ServerModels(Message):
    """The models of a server that answered. A server need not list any."""

    base_url: str  # with the path under which the list was found
    models: tuple[str, ...] = ()  # those that are not retired, in order of name
    preferred: str = ""  # the one that is used when none is named
    is_gone: bool = False  # the endpoint's own model is certain to be refused
    advice: str = ""  # what to use instead, if it is unlisted, retired or soon to be
    wants_key: bool = False
    problem: str = ""  # why the list was refused


class ReadServerModels(Probe, Returns[ServerModels]):
    """Costs nothing. Refused if nothing answers, or the key's command fails."""


class Check(Value):
    name: str
    # lacking: the model or server does without this feature, and Reprise works all the same.
    outcome: Literal["works", "lacking", "fails"]
    text: str


class ModelChecks(Message):
    checks: tuple[Check, ...]
    spent: Totals


class TryModel(Probe, Returns[ModelChecks]):
    """Sends a few small real requests, which hold nothing of the user's."""
