"""The HTTP side: a few static files, and one WebSocket for all the rest."""

import logging
import os
import re
import secrets
import socket
from contextlib import suppress
from importlib import resources
from typing import Any

import trio
from hypercorn.app_wrappers import ASGIWrapper
from hypercorn.config import Config
from hypercorn.trio.tcp_server import TCPServer
from hypercorn.trio.worker_context import WorkerContext

from reprise.actors.runtime.errors import Refused, first_cause
from reprise.actors.transcripts.html.page import stylesheet
from reprise.ui.web import checks
from reprise.ui.web.requests import MAX_MESSAGE_BYTES
from reprise.ui.web.services import WebServices
from reprise.ui.web.tabs import Tabs

_TYPES = {"html": b"text/html", "css": b"text/css", "js": b"text/javascript"}
_SOCKET_PATH = re.compile(r"/socket/([0-9a-f]{16,32})")
_STALLED_MS = 15_000
_REFUSED = 4000  # a close code, whose reason the page shows

log = logging.getLogger(__name__)


class WebServer:
    def __init__(self, services: WebServices, port: int = 0) -> None:
        """Make it after the supervisor is forked: no process that runs commands may ever have
        held the token or the socket. Raises `Refused` if the port cannot be had."""
        self._services = services
        self._token = secrets.token_urlsafe(16)
        self._files = _static_files()
        self._config = _config()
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
        with self._listener:
            listener = trio.SocketListener(trio.socket.from_stdlib_socket(self._listener))
            async with trio.open_nursery() as nursery:
                self._tabs = Tabs(self._services, nursery)
                await trio.serve_listeners(self._attend, [listener])

    async def _attend(self, stream: trio.SocketStream) -> None:
        """Hypercorn is given one connection at a time. Left to accept them itself, it drops them
        all over one malformed request, and cannot be stopped while a write is held up."""
        plain: Any = stream  # its annotation names only TLS streams, but it serves both kinds
        server = TCPServer(
            ASGIWrapper(self._application), self._config, WorkerContext(None), {}, plain
        )
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(_close_when_cancelled, stream)
                await server.run()
                nursery.cancel_scope.cancel()
        except Exception as error:  # not its text, which may quote the request
            log.warning("a browser's connection failed: %s", type(first_cause(error)).__name__)

    async def _application(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] == "http":
            await self._http(scope, send)
        else:
            await self._websocket(scope, receive, send)

    async def _http(self, scope: Any, send: Any) -> None:
        """The files hold nothing but the page's own code, so they need no token."""
        host = checks.trusted_host(scope["headers"])
        status, headers, body = 403, [], b""
        if host and scope["method"] in ("GET", "HEAD") and scope["path"] in self._files:
            kind, body = self._files[scope["path"]]
            status, headers = 200, checks.protections(host)
            headers.append((b"content-type", kind + b"; charset=utf-8"))
        headers.append((b"content-length", str(len(body)).encode()))
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    async def _websocket(self, scope: Any, receive: Any, send: Any) -> None:
        await receive()
        path = _SOCKET_PATH.fullmatch(scope["path"])
        if not (checks.admits(scope["headers"], scope["subprotocols"], self._token) and path):
            await send({"type": "websocket.close"})  # an empty 403, whichever check it failed
            return
        await send({"type": "websocket.accept", "subprotocol": checks.PROTOCOL})
        try:
            await self._tabs.serve(path[1], _Socket(receive, send))
        except Refused as refusal:
            await send({"type": "websocket.close", "code": _REFUSED, "reason": refusal.text[:100]})
        else:
            await send({"type": "websocket.close"})


class _Socket:
    def __init__(self, receive: Any, send: Any) -> None:
        self._receive = receive
        self._send = send

    async def receive(self) -> str | None:
        text: str | None = (await self._receive()).get("text")
        return text

    async def send(self, text: str) -> None:
        await self._send({"type": "websocket.send", "text": text})


async def _close_when_cancelled(stream: trio.SocketStream) -> None:
    async with stream:
        await trio.sleep_forever()


def _config() -> Config:
    config = Config()
    config.errorlog = logging.getLogger("hypercorn")
    config.include_server_header = False
    config.websocket_max_message_size = MAX_MESSAGE_BYTES
    config.max_app_queue_size = 4
    return config


def _static_files() -> dict[str, tuple[bytes, bytes]]:
    """By path. A request can only pick one of these, and never names a file."""
    files = {"/transcript.css": (_TYPES["css"], stylesheet().encode())}
    for file in resources.files(__package__).joinpath("static").iterdir():
        if kind := _TYPES.get(file.name.rpartition(".")[2]):
            files["/" + file.name.removesuffix("index.html")] = (kind, file.read_bytes())
    return files
