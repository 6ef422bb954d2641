"""What a front end that a program drives has to work with."""

from typing import TypeVar

import trio

from reprise.actors.protocol.gateway import Detach
from reprise.actors.runtime.message import Message, Returns
from reprise.supervisor.gateway.client import Client
from reprise.ui.headless.serving.relay import Listener, Relay
from reprise.ui.headless.serving.wire import Output

R = TypeVar("R", bound=Message)


class Bridge:
    """A front end's two sides: the supervisor, and the program that drives it."""

    def __init__(self, client: Client, nursery: trio.Nursery) -> None:
        self.client = client
        self.nursery = nursery
        self.output = Output()
        self.listener: Listener = lambda _session, _event, _before: None
        self.relay = Relay(client, lambda *heard: self.listener(*heard), self.output.room)
        self.detached = False

    async def call(self, request: Returns[R], session: str | None = None) -> R:
        """When this returns or raises, the events that the request caused are in the relay."""
        try:
            return await self.client.call(request, session)
        finally:
            await trio.lowlevel.cancel_shielded_checkpoint()

    async def detach(self) -> None:
        await self.call(Detach())
        self.detached = True
