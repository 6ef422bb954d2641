"""Asking a server which models it has, through the supervisor. It costs nothing."""

import os

from reprise.actors.protocol.job import pack_environment
from reprise.actors.protocol.probe import ModelOffer, ReadOffer
from reprise.actors.settings.endpoint import Endpoint
from reprise.ui.session.history import Caller


async def probe(supervisor: Caller, endpoint: Endpoint) -> ModelOffer:
    """Raises `Refused` if nothing answers."""
    environment = pack_environment(os.environ)
    return await supervisor.call(ReadOffer(endpoint=endpoint, environment=environment))
