"""HTTP to one server: keys, proxies and certificates, and network faults as `AttemptError`s."""

import base64
import socket
import ssl
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager
from importlib.util import find_spec
from typing import Any

import httpcore
import trio

from reprise.actors.providers import connections, keys
from reprise.actors.providers.address import Address
from reprise.actors.providers.connections import CONNECT_S, InvalidAddress, Response
from reprise.actors.providers.dialects.base import bearer
from reprise.actors.providers.dialects.catalog import DIALECTS
from reprise.actors.providers.failures import AttemptError, classify
from reprise.actors.providers.lenient_json import parse
from reprise.actors.runtime.proxies import proxy_for_url
from reprise.actors.settings.endpoint import Endpoint

MAX_BODY_BYTES = 32 << 20
MAX_ERROR_BYTES = 64 << 10

_PLAIN_HEADERS = {
    "accept": "*/*",
    "content-type": "application/json",
    "accept-encoding": "identity",  # a compressing proxy would hold the stream back
    "user-agent": "reprise",
}


def dialect_headers(endpoint: Endpoint, key: str | None) -> dict[str, str]:
    """`key` is the endpoint's own, or what its command printed."""
    dialect = DIALECTS[endpoint.api]
    headers = dict(dialect.headers)
    if key:
        is_entra_token = endpoint.azure and keys.JWT.fullmatch(key)
        headers |= bearer(key) if is_entra_token else dialect.key_headers(endpoint, key)
    return headers | bearer(endpoint.bearer_token) if endpoint.bearer_token else headers


class Transport:
    """The only way to a model's server. Every request gets the endpoint's key and headers, and no
    redirect is followed, so they reach that server alone."""

    def __init__(self, endpoint: Endpoint, environment: Mapping[str, str]) -> None:
        self.address = Address(endpoint.base_url)
        self.reached = False  # the server has answered at least once
        self.dialect = DIALECTS[endpoint.api]
        self._endpoint = endpoint
        command = endpoint.api_key_command
        self._command = keys.key_command(command, environment) if command else None
        self._environment = environment
        self._proxy = proxy_for(self.address, environment)
        self._pool: httpcore.AsyncConnectionPool | None = None

    @property
    def secrets(self) -> list[str]:
        """What must be blanked out of the server's messages, the longest first."""
        found = {*self._endpoint.secrets, *self.address.secrets, *keys.issued()}
        return sorted(found, key=len, reverse=True)

    async def sign_in(self) -> None:
        """Run the key's command if it is due, so that its time is not charged to the server.
        Raises `AttemptError`."""
        if self._command is not None:
            await self._command.key()

    @asynccontextmanager
    async def open(
        self, url: str, body: bytes | None = None, headers: Mapping[str, str] | None = None
    ) -> AsyncIterator[Response]:
        """A successful response to a GET, or with `body` to a POST. A key from a command that is
        refused is renewed, once. Raises `AttemptError`."""
        pool = self._pool = self._pool or self._connect()
        key = await self._command.key() if self._command else None
        renewed = False
        while True:
            sent = self._headers(key.text if key else self._endpoint.api_key, headers or {})
            try:
                async with connections.request(pool, url, body, sent) as response:
                    self.reached = True
                    if 200 <= response.status < 300:
                        yield response
                        return
                    failure = await _complaint(response)
            except (*connections.FAULTS, InvalidAddress, OSError, UnicodeError) as error:
                raise self._fault(error) from None
            if failure.cause != "auth" or self._command is None or renewed:
                raise failure
            key, renewed = await self._command.key(refused=key), True

    async def fetch(self, url: str, body: bytes | None = None) -> Any:
        """The reply's JSON, or None if it is something else. Raises `AttemptError`."""
        async with self.open(url, body) as response:
            return parse(await _read(response, MAX_BODY_BYTES))

    async def aclose(self) -> None:
        pool, self._pool = self._pool, None
        if pool is not None:
            await pool.aclose()

    def _headers(self, key: str | None, extra: Mapping[str, str]) -> dict[str, str]:
        """The user's own headers outrank ours, except that `extra` is added to them."""
        own = self._endpoint.headers
        headers = {**_PLAIN_HEADERS, **dialect_headers(self._endpoint, key), **extra}
        if login := self.address.login:
            headers["authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
        lists = {name: f"{own[name]},{extra[name]}" for name in own.keys() & extra.keys()}
        return headers | own | lists

    def _connect(self) -> httpcore.AsyncConnectionPool:
        address = self.address
        return httpcore.AsyncConnectionPool(
            ssl_context=authorities(self._environment) if address.scheme == "https" else None,
            proxy=_usable_proxy(self._proxy, self._environment) if self._proxy else None,
            max_connections=None,
            # A new connection to this machine costs nothing, and llama-server drops reused ones.
            max_keepalive_connections=0 if address.is_loopback else 4,
            keepalive_expiry=30,
        )

    def _fault(self, error: BaseException) -> AttemptError:
        chain = list(_causes(error))
        by_proxy = " (through the proxy)" if self._proxy else ""
        detail = next((str(one) for one in reversed(chain) if str(one)), type(error).__name__)
        for cause in chain:
            if isinstance(cause, ssl.SSLCertVerificationError):
                why = f"its certificate is not trusted ({cause.verify_message})"
                return AttemptError("other", f"{why}; SSL_CERT_FILE names the authorities to trust")
            if isinstance(cause, ssl.SSLError) and "WRONG_VERSION" in str(cause):
                return AttemptError("other", "it does not speak TLS; try http:// in its address")
            if isinstance(cause, ConnectionRefusedError):
                return AttemptError("unreachable", f"connection refused{by_proxy}", refused=True)
            if isinstance(cause, socket.gaierror):
                return AttemptError("unreachable", f"the name could not be looked up{by_proxy}")
        if isinstance(error, InvalidAddress | UnicodeError):
            return AttemptError("other", f"its address is not valid ({detail})")
        if isinstance(error, httpcore.ConnectTimeout):
            return AttemptError("unreachable", f"no connection in {CONNECT_S:g} s{by_proxy}")
        if isinstance(error, httpcore.ConnectError | httpcore.ProxyError):
            return AttemptError("unreachable", detail + by_proxy)
        return AttemptError("unavailable", f"the connection broke ({detail})")


def proxy_for(address: Address, environment: Mapping[str, str]) -> str | None:
    return None if address.is_loopback else proxy_for_url(address.plain, environment)


def _usable_proxy(url: str, environment: Mapping[str, str]) -> httpcore.Proxy:
    scheme = url.partition("://")[0].lower()
    try:
        proxy = connections.proxy_at(url, authorities(environment) if scheme == "https" else None)
    except InvalidAddress:  # its text could hold the proxy's password
        raise AttemptError("other", "the proxy variable does not hold a usable address") from None
    if scheme.startswith("socks") and find_spec("socksio") is None:
        raise AttemptError("other", "a SOCKS proxy needs the socksio package")
    return proxy


def authorities(environment: Mapping[str, str]) -> ssl.SSLContext:
    names = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
    name = next((name for name in names if environment.get(name)), "")
    file, folder = environment.get(name), environment.get("SSL_CERT_DIR") or None
    try:
        context = ssl.create_default_context(cafile=file, capath=folder)
    except OSError as error:
        raise AttemptError("other", f"{name} ({file}) cannot be used: {error.strerror}") from None
    if not (file or folder):  # beside the system's, which some Pythons cannot find
        import certifi

        context.load_verify_locations(certifi.where())
    return context


async def _complaint(response: Response) -> AttemptError:
    status = response.status
    if 300 <= status < 400:  # to follow it could hand the key and the conversation to a stranger
        place = response.headers.get("location", "").partition("?")[0]
        why = f"it redirects to {place}; if that is the server, use it as the address"
        return AttemptError("other", why, status, misrouted=True)
    data = await _read(response, MAX_ERROR_BYTES)
    body = parse(data) or data.decode(errors="replace").strip() or response.reason
    return classify(status, body, response.headers)


async def _read(response: Response, limit: int) -> bytes:
    data = bytearray()
    with trio.CancelScope() as scope:
        async for chunk in response.body():
            data += chunk
            if len(data) >= limit:
                scope.cancel()  # `break` would leave the body's generators to the garbage collector
    return bytes(data)


def _causes(error: BaseException | None, depth: int = 0) -> Iterator[BaseException]:
    if error is not None and depth < 12:
        yield error
        inner = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
        for cause in inner or (error.__cause__ or error.__context__,):
            yield from _causes(cause, depth + 1)
