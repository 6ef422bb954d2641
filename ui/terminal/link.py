"""The screen's connection to its supervisor, which it replaces if that dies."""

from collections.abc import Callable
from typing import TypeVar

import trio

from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Message, Returns
from reprise.supervisor import launch
from reprise.supervisor.gateway.client import Client, connect
from reprise.ui.session.startup import Startup

R = TypeVar("R", bound=Message)

_MAX_RESTARTS = 5
_RESTART_WINDOW_S = 60.0


class Link:
    def __init__(self, startup: Startup, launched: launch.Launched) -> None:
        self.on_event: Callable[[str | None, Message], None] = lambda _session, _event: None
        self.on_lost: Callable[[], bool] = lambda: False  # whether to start another supervisor
        self.on_replaced: Callable[[], None] = lambda: None
        self._startup = startup
        self.launched = launched
        self._client: Client | None = None
        self._connected = trio.Event()

    @property
    def client(self) -> Client:
        assert self._client is not None
        return self._client

    async def call(self, request: Returns[R], session: str | None = None) -> R:
        """When this returns, the events that the request caused have been handled."""
        await self._connected.wait()
        reply = await self.client.call(request, session)
        # Those events woke the task in `run`, which handles all that it has in one step.
        await trio.lowlevel.checkpoint()
        return reply

    async def quit(self) -> None:
        if self._client is not None:
            await self._client.quit()

    async def run(self) -> None:
        """Returns when the supervisor is gone for good, or raises `Refused` to say why."""
        restarts: list[float] = []
        while True:
            await self._attend(replaces=bool(restarts))
            if not self.on_lost():
                return
            now = trio.current_time()
            restarts = [at for at in restarts if now - at < _RESTART_WINDOW_S] + [now]
            startup = self._startup
            if len(restarts) > _MAX_RESTARTS:
                raise Refused("gone", f"the supervisor keeps ending; see {startup.home.log}")
            self.launched = await launch.relaunch(startup.home, startup.supervisor_options)

    async def _attend(self, replaces: bool) -> None:
        try:
            async with connect(self.launched.socket, self.launched.token) as client:
                self._client = client
                await client.call(self._startup.attendance())
                self._connected.set()
                if replaces:
                    self.on_replaced()
                await client.pass_events(lambda *heard: self.on_event(*heard))
        except Refused as refusal:
            if refusal.code != "gone" or self._client is None:
                raise
        if self._connected.is_set():
            self._connected = trio.Event()
