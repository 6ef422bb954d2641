"""The HTTP side: a few static files, and one WebSocket for all the rest.

The token is offered as a WebSocket subprotocol. A cookie would go to every port of the host, and
a query string into logs.
"""

import hmac
import logging
import re
import secrets
import socket
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import trio
from trio_websocket import wrap_server_stream

from reprise.actors.runtime import ports
from reprise.actors.runtime.errors import Refused, first_cause
from reprise.ui.web import site
from reprise.ui.web.requests import MAX_MESSAGE_BYTES
from reprise.ui.web.services import WebServices
from reprise.ui.web.tabs import Tabs

_SOCKET_PATH = re.compile(r"/socket/([0-9a-f]{16,32})")
_HOST = "127.0.0.1"
_CLOSE_WITHIN_S = 1.0
_STALLED_MS = 15_000
_REFUSED = 4000  # a close code, whose reason the page shows
_STOPPED = 4002  # a close code: the page is not to try again
_TELL_WITHIN_S = 0.1

log = logging.getLogger(__name__)
Headers = Sequence[tuple[bytes, bytes]]

PROTOCOL = "reprise"
_TOKEN_PREFIX = "token."
# Any port, since a tunnel may listen on another. No other name, since its owner could point it
# at this machine.
_LOOPBACK = re.compile(rb"(?:127\.0\.0\.1|localhost|\[::1\])(?::\d{1,5})?")


class WebServer:
    def __init__(self, services: WebServices, port: int = 0, last_port: Path | None = None) -> None:
        """Make it after the supervisor is forked: no process that runs commands may ever have
        held the token or the socket. Raises `Refused` if the port cannot be had. The file
        `last_port` keeps a port that was not named, for the next server to take if it is free."""
        self._services = services
        self._token = secrets.token_urlsafe(16)
        self._files = site.static_files()
        self._listener = (
            _listen_again(last_port) if last_port and not port else site.listen(_HOST, port)
        )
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
        try:
            async with stream:
                request, rewound = await site.read_request(stream)
                tab = _SOCKET_PATH.fullmatch(request.target.decode())
                if tab and admits(request.headers, self._token):
                    await self._serve_tab(tab[1], rewound)
                elif host := trusted_host(request.headers):
                    sockets = "'self'" if host.startswith("[") else f"'self' ws://{host}"
                    await stream.send_all(site.response(request, self._files, sockets))
                else:
                    await stream.send_all(site.FORBIDDEN)
        except* EOFError:
            pass
        except* Exception as error:  # not its text, which may quote the request
            log.warning("a browser's connection failed: %s", type(first_cause(error)).__name__)

    async def _serve_tab(self, name: str, stream: trio.abc.Stream) -> None:
        async with trio.open_nursery() as nursery:
            request = await wrap_server_stream(nursery, stream, max_message_size=MAX_MESSAGE_BYTES)
            connection, code, reason = await request.accept(subprotocol=PROTOCOL), 1000, ""
            try:
                await self._tabs.serve(name, connection)
            except Refused as refusal:
                code, reason = _REFUSED, refusal.text[:100]
            finally:
                if trio.current_effective_deadline() < trio.current_time():  # the server is ending
                    with trio.move_on_after(_TELL_WITHIN_S, shield=True):
                        await connection.aclose(_STOPPED)
            nursery.cancel_scope.relative_deadline = _CLOSE_WITHIN_S
            await connection.aclose(code, reason)


def _listen_again(last_port: Path) -> socket.socket:
    """What was typed while no server ran is in the browser's storage, which belongs to the port."""
    with suppress(OSError, ValueError, OverflowError, Refused):
        return site.listen(_HOST, int(last_port.read_text()))
    listener = site.listen(_HOST, 0)
    with suppress(OSError):
        last_port.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        last_port.write_text(str(listener.getsockname()[1]))
    return listener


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


def _values(headers: Headers, name: bytes) -> list[bytes]:
    return [value for key, value in headers if key == name]
