"""Running one request through a supervisor of its own, so that a write happens under a lease."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import trio

from reprise.actors.protocol.events import Warned
from reprise.actors.protocol.gateway import Attach
from reprise.actors.runtime.message import Message, Returns
from reprise.actors.settings.paths import Home
from reprise.supervisor.gateway.client import Client, connect
from reprise.supervisor.launch import SupervisorOptions, launch
from reprise.ui.output import say

R = TypeVar("R", bound=Message)
T = TypeVar("T")


def call_supervisor(home: Home, request: Returns[R], session: str | None = None) -> R:
    return with_supervisor(home, lambda client: client.call(request, session))


def with_supervisor(home: Home, work: Callable[[Client], Awaitable[T]]) -> T:
    launched = launch(home, SupervisorOptions(), preload=False)

    async def run() -> T:
        async with connect(launched.socket, launched.token) as client:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(_say_warnings, client)
                await client.call(Attach())
                try:
                    result = await work(client)
                finally:
                    await client.quit()
                nursery.cancel_scope.cancel()
            return result

    return trio.run(run)


async def _say_warnings(client: Client) -> None:
    async for received in client.events:
        if isinstance(received.event, Warned):
            say(received.event.text)
