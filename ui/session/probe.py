"""Asking a server which models it has, through the supervisor. It costs nothing."""

import os

from reprise.actors.protocol.job import pack_environment
from reprise.actors.protocol.probe import ReadServerModels, ServerModels
from reprise.actors.settings.endpoint import Endpoint
from reprise.ui.session.history import Caller


async def probe(supervisor: Caller, endpoint: Endpoint) -> ServerModels:
    """Raises `Refused` if nothing answers."""
    environment = pack_environment(os.environ)
    return await supervisor.call(ReadServerModels(endpoint=endpoint, environment=environment))
