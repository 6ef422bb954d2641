"""Asking a server which models it has, through the supervisor. It costs nothing."""

import os
from typing import Protocol, TypeVar

from reprise.actors.protocol.job import pack_environment
from reprise.actors.protocol.probe import ModelOffer, ReadOffer
from reprise.actors.runtime.message import Message, Returns
from reprise.actors.settings.endpoint import Endpoint

R = TypeVar("R", bound=Message)


class Caller(Protocol):
    async def call(self, request: Returns[R], session: str | None = None) -> R: ...


async def probe(supervisor: Caller, endpoint: Endpoint) -> ModelOffer:
    """Raises `Refused` if nothing answers."""
    environment = pack_environment(os.environ)
    return await supervisor.call(ReadOffer(endpoint=endpoint, environment=environment))
