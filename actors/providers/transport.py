"""HTTP to one server: keys, proxies and certificates, and network faults as `AttemptError`s."""

import base64
import socket
import ssl
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager
from functools import lru_cache
from typing import Any

import httpx
import trio

from reprise.actors.providers import keys
from reprise.actors.providers.address import Address
from reprise.actors.providers.dialects.base import bearer
from reprise.actors.providers.dialects.catalog import DIALECTS
from reprise.actors.providers.failures import AttemptError, classify
from reprise.actors.providers.lenient_json import parse
from reprise.actors.runtime.proxies import proxy_for_url
from reprise.actors.settings.endpoint import Endpoint

CONNECT_S = 6.0
MAX_BODY_BYTES = 32 << 20
MAX_ERROR_BYTES = 64 << 10

_PLAIN_HEADERS = {
    "accept": "*/*",
    "content-type": "application/json",
    "accept-encoding": "identity",  # a compressing proxy would hold the stream back
    "user-agent": "reprise",
}

_parsed = lru_cache(8)(httpx.URL)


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
        self._pool: httpx.AsyncHTTPTransport | None = None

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
    ) -> AsyncIterator[httpx.Response]:
        """A successful response to a GET, or with `body` to a POST. Raises `AttemptError`."""
        try:
            async with aclosing(await self._send(url, body, headers or {})) as response:
                yield response
        except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
            raise self._fault(error) from None

    async def fetch(self, url: str, body: bytes | None = None) -> Any:
        """The reply's JSON, or None if it is something else. Raises `AttemptError`."""
        async with self.open(url, body) as response:
            return parse(await _read(response, MAX_BODY_BYTES))

    async def aclose(self) -> None:
        pool, self._pool = self._pool, None
        if pool is not None:
            await pool.aclose()

    async def _send(
        self, url: str, body: bytes | None, headers: Mapping[str, str]
    ) -> httpx.Response:
        """A key from a command that is refused is renewed, once."""
        pool = self._pool = self._pool or self._connect()
        key = await self._command.key() if self._command else None
        renewed = False
        while True:
            request = httpx.Request(
                "POST" if body else "GET",
                _parsed(url),
                headers=self._headers(key.text if key else self._endpoint.api_key, headers),
                content=body,
                extensions={"timeout": {"connect": CONNECT_S}},
            )
            response = await pool.handle_async_request(request)
            self.reached = True
            if response.is_success:
                return response
            async with aclosing(response):
                failure = await _complaint(response)
            if failure.cause != "auth" or self._command is None or renewed:
                raise failure
            key, renewed = await self._command.key(refused=key), True

    def _headers(self, key: str | None, extra: Mapping[str, str]) -> dict[str, str]:
        """The user's own headers outrank ours, except that `extra` is added to them."""
        own = self._endpoint.headers
        headers = {**_PLAIN_HEADERS, **dialect_headers(self._endpoint, key), **extra}
        if login := self.address.login:
            headers["authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
        lists = {name: f"{own[name]},{extra[name]}" for name in own.keys() & extra.keys()}
        return headers | own | lists

    def _connect(self) -> httpx.AsyncHTTPTransport:
        """A bare transport, since a client's cookies, redirects and defaults are unwanted and
        slow."""
        address = self.address
        # A new connection to this machine costs nothing, and llama-server drops reused ones.
        limits = httpx.Limits(
            max_keepalive_connections=0 if address.is_loopback else 4, keepalive_expiry=30
        )
        try:
            secure = address.scheme == "https"
            proxy = httpx.Proxy(self._proxy) if self._proxy else None
            if proxy and proxy.url.scheme == "https":
                proxy.ssl_context = authorities(self._environment)
            return httpx.AsyncHTTPTransport(
                verify=authorities(self._environment) if secure else False,
                proxy=proxy,
                limits=limits,
                trust_env=False,
            )
        except ImportError:
            raise AttemptError("other", "a SOCKS proxy needs the socksio package") from None
        except (ValueError, httpx.InvalidURL):
            raise AttemptError(
                "other", "the proxy variable does not hold a usable address"
            ) from None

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
        if isinstance(error, httpx.InvalidURL | UnicodeError):
            return AttemptError("other", f"its address is not valid ({detail})")
        if isinstance(error, httpx.ConnectTimeout):
            return AttemptError("unreachable", f"no connection in {CONNECT_S:g} s{by_proxy}")
        if isinstance(error, httpx.ConnectError | httpx.ProxyError):
            return AttemptError("unreachable", detail + by_proxy)
        return AttemptError("unavailable", f"the connection broke ({detail})")


def proxy_for(address: Address, environment: Mapping[str, str]) -> str | None:
    return None if address.is_loopback else proxy_for_url(address.plain, environment)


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


async def _complaint(response: httpx.Response) -> AttemptError:
    status = response.status_code
    if 300 <= status < 400:  # to follow it could hand the key and the conversation to a stranger
        place = response.headers.get("location", "").partition("?")[0]
        why = f"it redirects to {place}; if that is the server, use it as the address"
        return AttemptError("other", why, status, misrouted=True)
    data = await _read(response, MAX_ERROR_BYTES)
    body = parse(data) or data.decode(errors="replace").strip() or response.reason_phrase
    return classify(status, body, response.headers)


async def _read(response: httpx.Response, limit: int) -> bytes:
    data = bytearray()
    with trio.CancelScope() as scope:
        async for chunk in response.aiter_bytes():
            data += chunk
            if len(data) >= limit:
                scope.cancel()  # `break` would leave httpx's generators to the garbage collector
    return bytes(data)


def _causes(error: BaseException | None, depth: int = 0) -> Iterator[BaseException]:
    if error is not None and depth < 12:
        yield error
        inner = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
        for cause in inner or (error.__cause__ or error.__context__,):
            yield from _causes(cause, depth + 1)
