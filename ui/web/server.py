"""The HTTP side: a few static files, and one WebSocket for all the rest.

The token is offered as a WebSocket subprotocol. A cookie would go to every port of the host, and
a query string into logs.
"""

import hmac
import logging
import os
import re
import secrets
import socket
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import resources

import h11
import trio
from trio_websocket import wrap_server_stream

from reprise.actors.runtime import ports
from reprise.actors.runtime.errors import Refused, first_cause
from reprise.actors.transcripts.html.page import stylesheet
from reprise.ui.web.requests import MAX_MESSAGE_BYTES
from reprise.ui.web.services import WebServices
from reprise.ui.web.tabs import Tabs

_TYPES = {"html": b"text/html", "css": b"text/css", "js": b"text/javascript"}
_SOCKET_PATH = re.compile(r"/socket/([0-9a-f]{16,32})")
_CLOSE_WITHIN_S = 1.0
_STALLED_MS = 15_000
_REFUSED = 4000  # a close code, whose reason the page shows

log = logging.getLogger(__name__)
Headers = Sequence[tuple[bytes, bytes]]

PROTOCOL = "reprise"
_TOKEN_PREFIX = "token."
# Any port, since a tunnel may listen on another. No other name, since its owner could point it
# at this machine.
_LOOPBACK = re.compile(rb"(?:127\.0\.0\.1|localhost|\[::1\])(?::\d{1,5})?")


class WebServer:
    def __init__(self, services: WebServices, port: int = 0) -> None:
        """Make it after the supervisor is forked: no process that runs commands may ever have
        held the token or the socket. Raises `Refused` if the port cannot be had."""
        self._services = services
        self._token = secrets.token_urlsafe(16)
        self._files = _static_files()
        try:
            self._listener = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            why = os.strerror(error.errno or 0)
            raise Refused("invalid", f"cannot listen on port {port}: {why}") from None
        with suppress(AttributeError):  # to be rid of a browser that has stopped reading
            self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _STALLED_MS)
        self.port: int = self._listener.getsockname()[1]

    @property
    def address(self) -> str:
        """The token is in the fragment, which a browser sends to nobody."""
        return f"http://127.0.0.1:{self.port}/#token={self._token}"

    async def run(self) -> None:
        with self._listener, ports.mark_as_own(self.port):
            listener = trio.SocketListener(trio.socket.from_stdlib_socket(self._listener))
            async with trio.open_nursery() as nursery:
                self._tabs = Tabs(self._services, nursery)
                await trio.serve_listeners(self._attend, [listener])

    async def _attend(self, stream: trio.SocketStream) -> None:
        """A connection carries one request, or one WebSocket. Its failure ends no other."""
        http, received = h11.Connection(h11.SERVER), b""
        try:
            async with stream:
                while (request := http.next_event()) is h11.NEED_DATA:
                    http.receive_data(data := await stream.receive_some())
                    received += data
                if not isinstance(request, h11.Request):
                    return
                tab = _SOCKET_PATH.fullmatch(request.target.decode())
                if tab and admits(request.headers, self._token):
                    rewound = trio.StapledStream(stream, _Rewound(received, stream))
                    await self._serve_tab(tab[1], rewound)
                else:
                    response, body = self._respond(request)
                    await stream.send_all(http.send(response) + body)
        except Exception as error:  # not its text, which may quote the request
            log.warning("a browser's connection failed: %s", type(first_cause(error)).__name__)

    def _respond(self, request: h11.Request) -> tuple[h11.Response, bytes]:
        """The files hold nothing but the page's own code, so they need no token. All else gets an
        empty 403, whichever check it failed."""
        host, path = trusted_host(request.headers), request.target.decode().partition("?")[0]
        status, headers, body = 403, [], b""
        is_plain = request.method in (b"GET", b"HEAD") and b"upgrade" not in dict(request.headers)
        if host and is_plain and path in self._files:
            kind, body = self._files[path]
            status, headers = 200, protections(host)
            headers.append((b"content-type", kind + b"; charset=utf-8"))
        headers += [(b"content-length", b"%d" % len(body)), (b"connection", b"close")]
        return h11.Response(status_code=status, headers=headers), body * (request.method == b"GET")

    async def _serve_tab(self, name: str, stream: trio.abc.Stream) -> None:
        async with trio.open_nursery() as nursery:
            request = await wrap_server_stream(nursery, stream, max_message_size=MAX_MESSAGE_BYTES)
            connection, code, reason = await request.accept(subprotocol=PROTOCOL), 1000, ""
            try:
                await self._tabs.serve(name, connection)
            except Refused as refusal:
                code, reason = _REFUSED, refusal.text[:100]
            nursery.cancel_scope.relative_deadline = _CLOSE_WITHIN_S
            await connection.aclose(code, reason)


@dataclass
class _Rewound(trio.abc.ReceiveStream):
    """A stream that first gives again what was already `received` from it."""

    received: bytes
    stream: trio.SocketStream

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        received, self.received = self.received, b""
        return received or await self.stream.receive_some(max_bytes)

    async def aclose(self) -> None:
        await self.stream.aclose()


def _static_files() -> dict[str, tuple[bytes, bytes]]:
    """By path. A request can only pick one of these, and never names a file."""
    files = {"/transcript.css": (_TYPES["css"], stylesheet().encode())}
    for file in resources.files(__package__).joinpath("static").iterdir():
        if kind := _TYPES.get(file.name.rpartition(".")[2]):
            files["/" + file.name.removesuffix("index.html")] = (kind, file.read_bytes())
    return files


def trusted_host(headers: Headers) -> str | None:
    """The host that a request names, if that is loopback and no other site has sent it."""
    hosts = _values(headers, b"host")
    if len(hosts) != 1 or not _LOOPBACK.fullmatch(hosts[0]):
        return None
    if _values(headers, b"origin") not in ([], [b"http://" + hosts[0]]):
        return None
    return hosts[0].decode()


def admits(headers: Headers, token: str) -> bool:
    """Whether a WebSocket comes from the page itself, and has this run's token."""
    if trusted_host(headers) is None or not _values(headers, b"origin"):
        return False
    offered = b",".join(_values(headers, b"sec-websocket-protocol")).replace(b" ", b"")
    return hmac.compare_digest(offered, f"{PROTOCOL},{_TOKEN_PREFIX}{token}".encode())


def protections(host: str) -> list[tuple[bytes, bytes]]:
    policy = (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; "
        f"connect-src 'self'{'' if host.startswith('[') else f' ws://{host}'}; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types server"
    )
    return [
        (b"content-security-policy", policy.encode()),
        (b"cross-origin-opener-policy", b"same-origin"),
        (b"cross-origin-resource-policy", b"same-origin"),
        (b"referrer-policy", b"no-referrer"),
        (b"x-content-type-options", b"nosniff"),
        (b"x-dns-prefetch-control", b"off"),
        (b"cache-control", b"no-store"),
    ]


def _values(headers: Headers, name: bytes) -> list[bytes]:
    return [value for key, value in headers if key == name]
