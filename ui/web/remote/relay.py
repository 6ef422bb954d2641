"""The relay: it joins a page's WebSocket to a computer's, and forwards frames that it cannot read.

A computer waits at `/computer/CHANNEL`, and a page that comes to `/page/CHANNEL` is joined to it.
The computer then opens another WebSocket for the next page. A frame is read only when the one
before it has been passed on, so there is no queue. Nothing is stored or logged.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, field

import trio
from trio_websocket import ConnectionClosed, WebSocketConnection, wrap_server_stream

from reprise.ui.web import site

MAX_FRAME_BYTES = 64 * 1024
MAX_CHANNELS = 256
MAX_PAGES = 8  # in each channel
MAX_CONNECTIONS = 900  # which fit in the usual limit of 1,024 open files
NOBODY_THERE, FULL = 4004, 4029  # close codes
PAGE_SOCKETS = "wss: ws://127.0.0.1:* ws://localhost:*"  # where the page may look for a relay

_PATH = re.compile(r"/(computer|page)/([0-9a-f]{32})")
_BYTES_PER_S = 4 * 1024 * 1024  # from each connection
_LEAST_FRAME_BYTES = 4096  # a smaller frame counts as this much
_CONNECTIONS_PER_S = 200
_REQUEST_WITHIN_S = 10.0
_WAIT_S = {"page": 3.0, "computer": 300.0}  # for the other end to come
_SILENCE_S = 60.0
_CLOSE_WITHIN_S = 1.0


class _Rate:
    """Delays its caller so as to keep to a rate, after a burst of one second's worth."""

    def __init__(self, per_s: float) -> None:
        self._per_s = per_s
        self._paid_until = 0.0

    async def spend(self, amount: int) -> None:
        now = trio.current_time()
        self._paid_until = max(self._paid_until, now) + amount / self._per_s
        if self._paid_until > now + 1:
            await trio.sleep_until(self._paid_until - 1)


@dataclass(eq=False)
class _End:
    """One WebSocket of a channel. It is closed when `life` ends."""

    role: str
    socket: WebSocketConnection
    life: trio.CancelScope
    peer: "_End | None" = None
    joined: trio.Event = field(default_factory=trio.Event)

    def join(self, peer: "_End") -> None:
        self.peer, self.life.relative_deadline = peer, _SILENCE_S
        self.joined.set()

    async def forward(self) -> None:
        rate = _Rate(_BYTES_PER_S)
        while isinstance(frame := await self.socket.get_message(), bytes):
            await self.joined.wait()
            assert self.peer is not None
            await rate.spend(max(len(frame), _LEAST_FRAME_BYTES))
            await self.peer.socket.send_message(frame)
            self.life.relative_deadline = _SILENCE_S


class Relay:
    """Serves the page's code and the channels. Its memory is bounded whatever its clients do, and
    the failure of one connection ends only the one that is joined to it."""

    def __init__(self) -> None:
        self._files = site.static_files()
        self._channels: dict[str, list[_End]] = {}
        self._connections = 0
        self._arrivals = _Rate(_CONNECTIONS_PER_S)

    async def attend(self, stream: trio.abc.Stream) -> None:
        self._connections += 1
        try:
            if self._connections <= MAX_CONNECTIONS:
                with trio.move_on_after(_REQUEST_WITHIN_S) as scope:
                    await self._arrivals.spend(1)
                    await self._answer(stream, scope)
        except* Exception:
            pass  # even its kind would be a record of who came
        finally:
            self._connections -= 1
            await trio.aclose_forcefully(stream)

    async def _answer(self, stream: trio.abc.Stream, scope: trio.CancelScope) -> None:
        request, rewound = await site.read_request(stream)
        if not (path := _PATH.fullmatch(request.target.decode())):
            await stream.send_all(site.response(request, self._files, PAGE_SOCKETS))
            return
        async with trio.open_nursery() as nursery:
            handshake = await wrap_server_stream(
                nursery, rewound, message_queue_size=0, max_message_size=MAX_FRAME_BYTES
            )
            socket = await handshake.accept()
            scope.deadline = float("inf")
            life = trio.move_on_after(_WAIT_S[path[1]])
            code = await self._serve(path[2], _End(path[1], socket, life))
            scope.relative_deadline = _CLOSE_WITHIN_S
            await socket.aclose(code)

    async def _serve(self, channel: str, end: _End) -> int:
        """Returns the code with which to close it."""
        ends = self._channels.get(channel, [])
        is_full = sum(one.role == end.role for one in ends) >= MAX_PAGES + (end.role == "computer")
        if is_full or (not ends and len(self._channels) >= MAX_CHANNELS):
            return FULL
        waiting = [one for one in ends if one.peer is None and not one.life.cancel_called]
        self._channels[channel] = ends
        ends.append(end)
        try:
            with end.life, suppress(ConnectionClosed):
                if waiting and waiting[-1].role != end.role:
                    end.join(waiting[-1])
                    waiting[-1].join(end)
                elif waiting and end.role == "computer":  # it has lost the one that waits here
                    waiting[-1].life.cancel()
                await end.forward()
        finally:
            ends.remove(end)
            if not ends:
                del self._channels[channel]
            if end.peer is not None:
                end.peer.life.cancel()
        return 1000 if end.peer else NOBODY_THERE
