"""A pairing: the key that a phone is given, and the connections to the relay that serve it."""

import base64
import logging
import secrets
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated
from urllib.parse import urlencode, urlsplit

import trio
from pydantic import BaseModel, Field
from trio_websocket import (
    ConnectionClosed,
    ConnectionRejected,
    WebSocketConnection,
    wrap_client_stream,
)

from reprise.actors.runtime.errors import Refused, first_cause
from reprise.actors.settings.remote import Remote
from reprise.ui.web.remote import relay
from reprise.ui.web.remote.cipher import EncryptedSocket, Kind, channel_of
from reprise.ui.web.tabs import Transport

ServeTab = Callable[[str, Transport], Awaitable[None]]

_BEAT_S = 10.0
_ANSWER_WITHIN_S = 10.0
_CLOSE_WITHIN_S = 1.0
_FIRST_DELAY_S, _LONGEST_DELAY_S = 0.05, 5.0
# What a user agent holds, and its name. The first that matches counts.
_BROWSERS = {"Edg": "Edge", "Firefox": "Firefox", "FxiOS": "Firefox", "CriOS": "Chrome"}
_BROWSERS |= {"Chrome": "Chrome", "Safari": "Safari"}
_SYSTEMS = ("iPhone", "iPad", "Android", "Windows", "Mac", "Linux")

_tls = cache(ssl.create_default_context)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pairing:
    """A key, and where it is used. Whoever has its address can run commands as the user."""

    settings: Remote
    key: bytes = field(default_factory=lambda: secrets.token_bytes(16), repr=False)

    def __post_init__(self) -> None:
        if not self.settings.relay:
            text = "no relay is set. Run `reprise relay` where your phone can reach it, and put"
            raise Refused("missing", f'{text} remote.relay = "https://HOST" in config.toml')

    @property
    def address(self) -> str:
        """The key is in the fragment, which a browser sends to nobody."""
        fragment = {"key": base64.urlsafe_b64encode(self.key).decode().rstrip("=")}
        if self.settings.page:
            fragment["relay"] = self.settings.relay
        return f"{self.settings.page or self.settings.relay}#{urlencode(fragment, safe=':/')}"


class _Hello(BaseModel):
    tab: Annotated[str, Field(pattern=r"^[0-9a-f]{16,32}$")]
    agent: str

    @property
    def device(self) -> str:
        browser = next((name for mark, name in _BROWSERS.items() if mark in self.agent), None)
        system = next((name for name in _SYSTEMS if name in self.agent), "an unknown system")
        return f"{browser or 'A browser'} on {system}"


class RelayClient:
    """Keeps one WebSocket waiting at the relay, through restarts and outages, and serves each page
    that proves to have the key. `on_change` is called when `devices` or `problem` has changed."""

    def __init__(self, pairing: Pairing, on_change: Callable[[], None]) -> None:
        self.pairing = pairing
        self.problem = ""  # why the relay cannot be reached
        self._on_change = on_change
        self._pages: dict[str, tuple[str, EncryptedSocket]] = {}  # by tab, with its device
        self._places = trio.Semaphore(2 * relay.MAX_PAGES)  # the relay's own limit is not trusted
        self._reached = trio.Event()
        self._delay_s = _FIRST_DELAY_S

    @property
    def devices(self) -> list[str]:
        return [device for device, _ in self._pages.values()]

    @property
    def summary(self) -> str:
        return self.problem or ", ".join(self.devices) or "nobody is connected"

    async def until_tried(self) -> None:
        """Raises `Refused` if the first attempt to reach the relay fails."""
        with trio.move_on_after(2 * _ANSWER_WITHIN_S):  # `run` may have been cancelled
            await self._reached.wait()
        if self.problem or not self._reached.is_set():
            raise Refused("gone", self.problem or "the relay was not reached")

    async def run(self, serve: ServeTab) -> None:
        async with trio.open_nursery() as nursery:
            while True:
                await self._places.acquire()
                nursery.start_soon(self._connect, serve, is_taken := trio.Event())
                await is_taken.wait()
                await trio.sleep(self._delay_s)

    async def say_goodbye(self) -> None:
        """Tell the pages not to come back. It is cancelling `run` that ends the pairing."""
        with trio.move_on_after(_CLOSE_WITHIN_S):
            for _, page in list(self._pages.values()):
                with suppress(ConnectionClosed):
                    await page.signal(Kind.REVOKED)

    async def _connect(self, serve: ServeTab, is_taken: trio.Event) -> None:
        """`is_taken` is set once this connection no longer waits for a page."""
        address = self.pairing.settings.relay
        url = f"{address}computer/{channel_of(self.pairing.key)}"
        try:
            async with _dial(url) as socket, trio.open_nursery() as nursery:
                nursery.start_soon(self._watch, socket, is_taken)
                greeting = await socket.get_message()
                is_taken.set()
                await self._serve(serve, socket, greeting)
                nursery.cancel_scope.cancel()
        except* Exception as error:
            cause = first_cause(error)
            if not is_taken.is_set():
                self._delay_s = min(2 * self._delay_s, _LONGEST_DELAY_S)
                if why := _explained(cause):
                    self._report(f"cannot reach the relay at {address}: {why}")
            elif not isinstance(cause, ConnectionClosed | trio.TooSlowError):
                log.warning("a phone's connection failed: %s", type(cause).__name__)
        finally:
            is_taken.set()
            self._places.release()

    async def _watch(self, socket: WebSocketConnection, is_taken: trio.Event) -> None:
        """Raises `TooSlowError` if the relay falls silent before a page comes. It is left to end by
        itself, since cancelling a ping in mid-write would break the connection."""
        while not is_taken.is_set():
            with trio.move_on_after(_ANSWER_WITHIN_S) as silence:
                await socket.ping()
                self._delay_s = _FIRST_DELAY_S
                self._report("")
            if silence.cancelled_caught and not is_taken.is_set():
                raise trio.TooSlowError
            await trio.sleep(_BEAT_S)

    async def _serve(
        self, serve: ServeTab, socket: WebSocketConnection, greeting: str | bytes
    ) -> None:
        async def beat() -> None:
            while True:
                await trio.sleep(_BEAT_S)
                await page.signal(Kind.BEAT)

        with trio.fail_after(_ANSWER_WITHIN_S):
            page = await EncryptedSocket.accept(socket, self.pairing.key, greeting)
            hello = _Hello.model_validate_json(await page.get_message())
            await page.signal(Kind.BEAT)
        self._pages[hello.tab] = entry = (hello.device, page)
        self._on_change()
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(beat)
                try:
                    await serve(hello.tab, page)
                except Refused as refusal:
                    await page.signal(Kind.REFUSAL, refusal.text[:100])
                nursery.cancel_scope.cancel()
        finally:
            if self._pages.get(hello.tab) is entry:
                del self._pages[hello.tab]
                self._on_change()

    def _report(self, problem: str) -> None:
        self._reached.set()
        if problem != self.problem:
            self.problem = problem
            self._on_change()


@asynccontextmanager
async def _dial(address: str) -> AsyncIterator[WebSocketConnection]:
    """The TLS handshake is made here, since the WebSocket library hides why one failed."""
    url, deadline = urlsplit(address), trio.current_time() + _ANSWER_WITHIN_S
    host, is_secure = url.hostname or "", url.scheme == "https"
    with trio.fail_at(deadline):
        plain = await trio.open_tcp_stream(host, url.port or (443 if is_secure else 80))
    async with plain, trio.open_nursery() as nursery:
        with trio.fail_at(deadline):
            secure = trio.SSLStream(plain, _tls(), server_hostname=host) if is_secure else None
            if secure is not None:
                await secure.do_handshake()
            socket = await wrap_client_stream(
                nursery,
                secure or plain,
                url.netloc,
                url.path,
                max_message_size=relay.MAX_FRAME_BYTES,
            )
        yield socket
        nursery.cancel_scope.relative_deadline = _CLOSE_WITHIN_S
        await socket.aclose()


def _explained(error: BaseException) -> str:
    """Nothing for a relay that has only ended a long wait, as it does every few minutes."""
    if isinstance(error, ConnectionClosed):
        code = error.reason.code if error.reason else None
        return {relay.NOBODY_THERE: "", relay.FULL: "it is full"}.get(code or 0, "it hung up")
    if isinstance(error, ConnectionRejected):
        return f"it answered with status {error.status_code}, and not as a relay"
    while error.__cause__ is not None:
        error = first_cause(error.__cause__)
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"{error.verify_message}; SSL_CERT_FILE names the authorities to trust"
    if isinstance(error, ssl.SSLError):
        return "it does not speak TLS"
    return (isinstance(error, OSError) and error.strerror) or "it does not answer"
