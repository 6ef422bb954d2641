"""Showing the sandbox's servers on this machine's loopback."""

import errno
import socket
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial

import trio

from reprise.actors.network.streams import BROKEN, connect_inside, splice
from reprise.actors.protocol.network import PortForwarded
from reprise.actors.runtime import ports
from reprise.actors.sandbox.namespaces import Holder

_MAX_FORWARDS = 64
_UPDATE_EVERY_S = 2.0
_FIRST_UNPRIVILEGED = 1024
_FIRST_EPHEMERAL = 32768
_NO_IPV6 = (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL)


@dataclass(frozen=True)
class _Forward:
    outside: int
    listening: trio.CancelScope = field(default_factory=trio.CancelScope)


class Forwarder:
    """Listens outside, on loopback only, for each port that a confined command listens on.

    It never takes a port that is reserved, or that it has seen one of the user's programs use, and
    `announce` is told of a port before anything passes through it.
    """

    def __init__(
        self,
        holder: Holder,
        nursery: trio.Nursery,
        announce: Callable[[PortForwarded], Awaitable[None]],
    ) -> None:
        self.proxy_ports: set[int] = set()  # they listen inside, but are no command's
        self._holder = holder
        self._counts: list[str] = []
        self._update_at = 0.0
        self._nursery = nursery
        self._announce = announce
        self._forwards: dict[int, _Forward] = {}
        self._announced: set[PortForwarded] = set()
        self._moved: dict[int, int] = {}  # so that a server that restarts keeps its address
        self.reserved = set(ports.listeners())

    def servers_inside(self) -> dict[int, list[str]]:
        found = ports.listeners(self._holder.process.pid)
        return {port: found[port] for port in found.keys() - self.proxy_ports}

    def servers_outside(self) -> dict[int, list[str]]:
        found, ours = ports.listeners(), {one.outside for one in self._forwards.values()}
        return {port: found[port] for port in found.keys() - ours}

    def leads_inside(self, outside: int) -> bool:
        self.update()
        live = (one for one in self._forwards.values() if not one.listening.cancel_called)
        return any(one.outside == outside for one in live)

    def reserve(self, reserved: frozenset[int]) -> None:
        self.reserved |= reserved
        self.update()

    def poll(self) -> None:
        """Update if the number of sockets has changed, and now and then if it has not."""
        counts, now = ports.socket_counts(self._holder.process.pid), trio.current_time()
        if counts != self._counts or now >= self._update_at:
            self._counts, self._update_at = counts, now + _UPDATE_EVERY_S
            self.update()

    def update(self) -> None:
        inside = self.servers_inside()
        for port, forward in list(self._forwards.items()):
            if port not in inside or forward.outside in self.reserved:
                forward.listening.cancel()
        new = sorted(inside.keys() - self._forwards.keys())[: _MAX_FORWARDS - len(self._forwards)]
        if new:
            self.reserved |= self.servers_outside().keys()
        for port in new:
            for outside in (port, self._moved.get(port, 0), 0):
                if not outside or (outside >= _FIRST_UNPRIVILEGED and outside not in self.reserved):
                    with suppress(OSError):
                        self._start(port, inside[port], _listen(outside))
                        break

    def _start(self, port: int, addresses: list[str], listeners: list[trio.SocketListener]) -> None:
        outside = self._moved[port] = listeners[0].socket.getsockname()[1]
        self._forwards[port] = _Forward(outside)
        self._nursery.start_soon(self._serve, port, addresses, listeners)

    async def _serve(
        self, port: int, addresses: list[str], listeners: list[trio.SocketListener]
    ) -> None:
        forward = self._forwards[port]
        news = PortForwarded(inside=port, outside=forward.outside)
        # Test suites listen on many ports that the kernel picks. Those are named when first used.
        if port < _FIRST_EPHEMERAL or forward.outside != port:
            await self._tell(news)
        with forward.listening:
            relay = partial(self._relay, news, addresses)
            await trio.serve_listeners(relay, listeners, handler_nursery=self._nursery)
        del self._forwards[port]

    async def _relay(
        self, news: PortForwarded, addresses: list[str], client: trio.SocketStream
    ) -> None:
        await self._tell(news)
        with suppress(*BROKEN):
            server = await connect_inside(self._holder.new_socket, addresses, news.inside)
            async with server:
                await splice(client, server)

    async def _tell(self, news: PortForwarded) -> None:
        if news not in self._announced:
            self._announced.add(news)
            await self._announce(news)


def _listen(port: int) -> list[trio.SocketListener]:
    """Take the port on both loopback addresses or on neither, since `localhost` may mean either."""
    with ExitStack() as stack:
        bound = [stack.enter_context(socket.create_server(("127.0.0.1", port)))]
        try:
            address = ("::1", bound[0].getsockname()[1])
            bound.append(stack.enter_context(socket.create_server(address, family=socket.AF_INET6)))
        except OSError as error:
            if error.errno not in _NO_IPV6:
                raise
        stack.pop_all()
    return [trio.SocketListener(trio.socket.from_stdlib_socket(one)) for one in bound]
