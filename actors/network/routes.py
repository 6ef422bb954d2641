"""Where one command's connections may go, and the way there."""

import base64
import socket
import ssl
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

import trio

from reprise.actors.network.forwarder import Forwarder
from reprise.actors.network.streams import NewSocket, connect_inside
from reprise.actors.protocol.network import NetworkReport, Unreached
from reprise.actors.runtime import ports
from reprise.actors.runtime.errors import first_cause
from reprise.actors.runtime.hosts import LOCALHOST, Target, normal_host, scope
from reprise.actors.runtime.proxies import proxy_for_url

_CARD_AFTER_S = 0.5  # an answer that took longer came from the user, and not from a rule
_RESOLVE_BESIDE_PROXY_S = 2.0
_CONNECT_WITHIN_S = 30.0
_MAX_WAITING = 8
_MAX_REPORTED = 10

Question = tuple[Target, str | None]  # a host, and the address to judge in its place


class Blocked(Exception):
    """The user or Reprise does not allow the connection."""


class Unreachable(Exception):
    """The connection is allowed, and could not be made."""


class NoServer(Exception):
    """Nothing listens at this port of localhost, in the sandbox or outside it."""


@dataclass(frozen=True)
class Hop:
    """An open connection. If it leads to the user's proxy, it has the headers to send that."""

    stream: trio.abc.Stream
    proxy_headers: list[tuple[bytes, bytes]] | None = None


class Router:
    """Opens one command's connections, each only to an address that was allowed.

    `ask` returns why a host is refused, or None. It runs in `nursery`, so a card outlasts a client
    that gives up. Connections to one host share one question, and a refusal is final.
    """

    def __init__(
        self,
        ask: Callable[[Question], Awaitable[str | None]],
        nursery: trio.Nursery,
        forwarder: Forwarder,
        new_socket: NewSocket,
        environment: Mapping[str, str],
    ) -> None:
        self.waiting: dict[Question, trio.Event] = {}
        self.refused: dict[Question, str] = {}
        self._ask = ask
        self._nursery = nursery
        self._forwarder = forwarder
        self._new_socket = new_socket
        self._environment = environment
        self._unreached: dict[Target, Unreached] = {}
        self._waited_for: dict[str, None] = {}
        self._waited_s = self._waited_until = 0.0

    async def report(self) -> NetworkReport:
        for answered in list(self.waiting.values()):
            await answered.wait()
        return NetworkReport(
            waited_s=self._waited_s,
            waited_for=tuple(self._waited_for),
            unreached=tuple(self._unreached.values()),
        )

    def note(self, target: Target, error: Exception) -> None:
        if len(self._unreached) < _MAX_REPORTED:
            is_blocked = isinstance(error, Blocked)
            self._unreached[target] = Unreached(
                target=str(target), why=str(error), is_blocked=is_blocked
            )

    async def open(self, target: Target, scheme: str) -> Hop:
        """Raises `Blocked`, `Unreachable` or `NoServer`."""
        upstream = proxy_for_url(f"{scheme}://{target}", self._environment)
        if target.host == LOCALHOST and not proxy_for_url(
            f"{scheme}://127.0.0.1:{target.port}", self._environment
        ):
            upstream = None  # NO_PROXY has another of its spellings
        host = target.host
        try:
            if scope(host) == "loopback":
                if inside := self._forwarder.servers_inside().get(target.port):
                    inside = [host] if host in inside else inside
                    return Hop(await connect_inside(self._new_socket, inside, target.port))
                addresses = self._on_loopback(host, target.port)
                await self._permit(target)
            else:
                await self._permit(target)  # first, since even a look-up sends the name away
                addresses = await self._resolve(target, is_needed=upstream is None)
            with trio.fail_after(_CONNECT_WITHIN_S):
                if upstream is not None:
                    return await _connect_to_proxy(upstream)
                return Hop(await _connect(addresses, target.port))
        except trio.TooSlowError:
            raise Unreachable(f"it did not answer within {_CONNECT_WITHIN_S:g}s") from None
        except (OSError, UnicodeError) as error:
            raise Unreachable(str(first_cause(error.__cause__ or error))) from None

    def _on_loopback(self, host: str, port: int) -> list[str]:
        """A command that waits for its own server to start must not raise a card."""
        listening = self._forwarder.servers_outside().get(port, [])
        if ports.is_own(port):
            raise Blocked("It is one of Reprise's own servers, which no command may reach.")
        if not listening:
            raise NoServer
        self._forwarder.reserved.add(port)
        return ["127.0.0.1", "::1"] if host == LOCALHOST else [host]

    async def _resolve(self, target: Target, *, is_needed: bool) -> list[str]:
        """Return the allowed addresses. They are what is connected to, so a name that resolves
        differently the next time gains nothing. The user's proxy may know names that we do not."""
        found: list[str] = []
        with (
            suppress(*([] if is_needed else [OSError])),
            trio.move_on_after(_CONNECT_WITHIN_S if is_needed else _RESOLVE_BESIDE_PROXY_S),
        ):
            answers = await trio.socket.getaddrinfo(*target, type=socket.SOCK_STREAM)
            found = [normal_host(str(answer[4][0])) for answer in answers]
        public = [address for address in found if scope(address) == "public"]
        if public or not found or found[0] == target.host:
            return public or found
        is_loopback = scope(found[0]) == "loopback"
        addresses = self._on_loopback(found[0], target.port) if is_loopback else found[:1]
        await self._permit(target, found[0])
        return addresses

    async def _permit(self, target: Target, address: str | None = None) -> None:
        question = (target, address)
        while question not in self.waiting and len(self.waiting) >= _MAX_WAITING:
            await next(iter(self.waiting.values())).wait()
        if question not in self.refused:
            if question not in self.waiting:
                self.waiting[question] = trio.Event()
                self._nursery.start_soon(self._settle, question)
            await self.waiting[question].wait()
        if question in self.refused:
            raise Blocked(self.refused[question])

    async def _settle(self, question: Question) -> None:
        asked = trio.current_time()
        try:
            refusal = await self._ask(question)
        finally:
            self.waiting.pop(question).set()
        if refusal is not None:
            self.refused[question] = refusal
            self.note(question[0], Blocked(refusal))
        if (now := trio.current_time()) - asked > _CARD_AFTER_S:
            self._waited_s += now - max(asked, self._waited_until)
            self._waited_until = now
            if refusal is None:
                self._waited_for[str(question[0])] = None


async def _connect(addresses: Sequence[str], port: int) -> trio.SocketStream:
    for address in addresses[:-1]:
        with suppress(OSError), trio.move_on_after(_CONNECT_WITHIN_S / max(6, len(addresses))):
            return await trio.open_tcp_stream(address, port)
    if not addresses:
        raise trio.TooSlowError
    return await trio.open_tcp_stream(addresses[-1], port)


async def _connect_to_proxy(url: str) -> Hop:
    """No message may quote `url`, since it can hold a password."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port or {"http": 80, "https": 443}[parts.scheme]
        if not host or parts.scheme not in ("http", "https"):
            raise ValueError
    except (ValueError, KeyError):
        raise Unreachable("the user's proxy variable is not an http or https address") from None
    headers = []
    if parts.username is not None:
        login = f"{unquote(parts.username)}:{unquote(parts.password or '')}".encode()
        headers.append((b"Proxy-Authorization", b"Basic " + base64.b64encode(login)))
    try:
        stream = await trio.open_tcp_stream(host, port)
    except OSError:
        raise Unreachable("the user's own proxy cannot be reached") from None
    if parts.scheme == "http":
        return Hop(stream, headers)
    context = ssl.create_default_context()
    return Hop(
        trio.SSLStream(stream, context, server_hostname=host, https_compatible=True), headers
    )
