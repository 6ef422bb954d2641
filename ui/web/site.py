"""The page's own files, and as much HTTP as a server needs to hand them out."""

import hashlib
import os
import socket
from dataclasses import dataclass
from functools import cache
from importlib import resources

import h11
import trio

from reprise.actors.runtime.errors import Refused

Files = dict[str, bytes]

FORBIDDEN = b"HTTP/1.1 403 \r\ncontent-length: 0\r\nconnection: close\r\n\r\n"
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_PROTECTIONS = {
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "x-dns-prefetch-control": "off",
    "cache-control": "no-store",
}


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        number = error.errno or 0
        why = os.strerror(number) if number > 0 else "that is not an address"
        raise Refused("invalid", f"cannot listen on port {port} of {host}: {why}") from None


def static_files() -> Files:
    """By name. A request can only pick one of these, and never names a file."""
    return _packaged_files() | {"version.js": f'export const VERSION = "{version()}";'.encode()}


@cache
def version() -> str:
    """A digest of the page's code. By it, a page that another host served can tell whether it is
    the one that this Reprise expects."""
    return hashlib.sha256(repr(sorted(_packaged_files().items())).encode()).hexdigest()[:16]


def _packaged_files() -> Files:
    styles = resources.files("reprise.actors.transcripts.html") / "transcript.css"
    files = [styles, *(resources.files(__package__) / "static").iterdir()]
    return {one.name: one.read_bytes() for one in files if one.name.rpartition(".")[2] in _TYPES}


def security_policy(sockets: str) -> str:
    """The page's content security policy. `sockets` lists where it may connect."""
    return (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; "
        f"connect-src {sockets}; base-uri 'none'; form-action 'none'; "
        "require-trusted-types-for 'script'; trusted-types server"
    )


async def read_request(stream: trio.abc.Stream) -> tuple[h11.Request, trio.abc.Stream]:
    """Also returns the stream as it was before, for a WebSocket's handshake to read. Raises
    `EOFError` if no request comes."""
    http, received = h11.Connection(h11.SERVER), b""
    while (request := http.next_event()) is h11.NEED_DATA:
        http.receive_data(data := bytes(await stream.receive_some()))
        received += data
    if not isinstance(request, h11.Request):
        raise EOFError
    return request, trio.StapledStream(stream, _Rewound(received, stream))


def response(request: h11.Request, files: Files, sockets: str) -> bytes:
    """The files hold nothing but the page's own code, so they need no secret. All else gets an
    empty 403, whichever check it failed."""
    name = request.target.decode().partition("?")[0].removeprefix("/") or "index.html"
    is_plain = request.method in (b"GET", b"HEAD") and b"upgrade" not in dict(request.headers)
    if not is_plain or name not in files:
        return FORBIDDEN
    headers = _PROTECTIONS | {
        "content-security-policy": f"{security_policy(sockets)}; frame-ancestors 'none'",
        "content-type": f"{_TYPES[name.rpartition('.')[2]]}; charset=utf-8",
        "content-length": str(len(files[name])),
        "connection": "close",
    }
    head = "".join(f"{key}: {value}\r\n" for key, value in headers.items())
    body = files[name] if request.method == b"GET" else b""
    return f"HTTP/1.1 200 \r\n{head}\r\n".encode() + body


@dataclass
class _Rewound(trio.abc.ReceiveStream):
    """A stream that first gives again what was already `received` from it."""

    received: bytes
    stream: trio.abc.Stream

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        received, self.received = self.received, b""
        return received or bytes(await self.stream.receive_some(max_bytes))

    async def aclose(self) -> None:
        await self.stream.aclose()
