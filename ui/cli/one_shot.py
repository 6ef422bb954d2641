"""Running one request through a supervisor of its own, so that a write happens under a lease."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import trio

from reprise.actors.protocol.events import Warned
from reprise.actors.protocol.gateway import Attach
from reprise.actors.runtime.message import R, Returns
from reprise.actors.settings.paths import Home
from reprise.supervisor.gateway.client import GatewayClient, Received, connect
from reprise.supervisor.launch import Launched, SupervisorOptions, launch
from reprise.ui.output import say

T = TypeVar("T")


def call_supervisor(home: Home, request: Returns[R], session: str | None = None) -> R:
    return with_supervisor(home, lambda client: client.call(request, session))


def with_supervisor(home: Home, work: Callable[[GatewayClient], Awaitable[T]]) -> T:
    return trio.run(while_attached, launch(home, SupervisorOptions(), preload=False), work)


async def while_attached(launched: Launched, work: Callable[[GatewayClient], Awaitable[T]]) -> T:
    async with connect(launched.socket, launched.token, on_event=_say_warning) as client:
        await client.call(Attach())
        try:
            return await work(client)
        finally:
            await client.quit()


def _say_warning(received: Received) -> None:
    if isinstance(received.event, Warned):
        say(received.event.text)
