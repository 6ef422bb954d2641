"""Connections to a model's server, made with httpcore.

httpx is built on the same library. Its cookies, redirects and defaults are unwanted here, and to
import it would cost every start about a twentieth of its time and 4 MB.
"""

import ssl
import zlib
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import lru_cache
from urllib.parse import quote, unquote, urlsplit

import httpcore
import idna

CONNECT_S = 6.0
FAULTS = (
    httpcore.NetworkError,
    httpcore.ProtocolError,
    httpcore.ProxyError,
    httpcore.TimeoutException,
    httpcore.UnsupportedProtocol,
    zlib.error,
)

_DEFAULT_PORTS = {"http": 80, "https": 443}
_PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")
_LEFT_UNQUOTED = "%/?:@!$&'()*+,;=[]"


class InvalidAddress(ValueError):
    """No request can be made to this URL."""


class Response:
    """A response whose body has not been read. The names of its headers are in lower case."""

    def __init__(self, response: httpcore.Response) -> None:
        self.status = response.status
        self.reason: str = response.extensions.get("reason_phrase", b"").decode(errors="replace")
        self.headers = {
            name.decode().lower(): value.decode(errors="replace")
            for name, value in response.headers
        }
        self._response = response

    async def body(self) -> AsyncIterator[bytes]:
        """The pieces as they arrive. Some gateways compress them though asked not to."""
        is_packed = self.headers.get("content-encoding", "").lower() in ("gzip", "deflate")
        inflater = zlib.decompressobj(zlib.MAX_WBITS | 32) if is_packed else None
        async for piece in self._response.aiter_stream():
            yield inflater.decompress(piece) if inflater else piece


@asynccontextmanager
async def request(
    pool: httpcore.AsyncConnectionPool, url: str, body: bytes | None, headers: Mapping[str, str]
) -> AsyncIterator[Response]:
    """A GET, or with `body` a POST. Raises `InvalidAddress` or one of `FAULTS`."""
    place, host = _parse(url)
    async with pool.stream(
        "POST" if body else "GET",
        place,
        headers=[(name, value.encode()) for name, value in {"host": host, **headers}.items()],
        content=body,
        extensions={"timeout": {"connect": CONNECT_S}},
    ) as response:
        yield Response(response)


def proxy_at(url: str, authorities: ssl.SSLContext | None) -> httpcore.Proxy:
    """`authorities` are for a proxy that itself speaks TLS. Raises `InvalidAddress`."""
    place, _ = _parse(url)
    parts = urlsplit(url)
    if parts.scheme not in _PROXY_SCHEMES:
        raise InvalidAddress(f"{parts.scheme} is not a kind of proxy")
    name, password = (unquote(one or "").encode() for one in (parts.username, parts.password))
    login = (name, password) if name or password else None
    return httpcore.Proxy(place, auth=login, ssl_context=authorities)


@lru_cache(8)
def _parse(url: str) -> tuple[httpcore.URL, str]:
    """Return the URL in ASCII, and its value for the header `host`."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port
        if not host.isascii():
            host = idna.encode(host).decode()
        path = parts.path or "/"
        target = quote(f"{path}?{parts.query}" if parts.query else path, _LEFT_UNQUOTED)
    except ValueError as error:
        raise InvalidAddress(str(error)) from None
    if not host:
        raise InvalidAddress("it names no host")
    name = f"[{host}]" if ":" in host else host
    is_usual_port = port in (None, _DEFAULT_PORTS.get(parts.scheme))
    place = httpcore.URL(scheme=parts.scheme, host=host, port=port, target=target)
    return place, name if is_usual_port else f"{name}:{port}"
