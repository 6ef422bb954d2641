"""The client's end of the gateway, for front ends and for other supervisors."""

import itertools
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from typing import NamedTuple, cast

import trio
import trio_websocket as ws

from reprise.actors.protocol import gateway
from reprise.actors.protocol.gateway import PacketHeader
from reprise.actors.runtime.errors import Refused, first_cause
from reprise.actors.runtime.message import Failure, Message, R, Returns

RECEIVE_BYTES = 1 << 17
_QUIT_WITHIN_S = 40.0
_GONE = "the supervisor has ended"


class Received(NamedTuple):
    session: str | None
    number: int | None
    event: Message


# Called with each event in order, by the task that reads the socket. It must not block, and an
# exception from it ends the connection.
EventHandler = Callable[[Received], None]


class GatewayClient:
    """One connection to a supervisor. A single task reads events and replies in the order that they
    were sent, so the events that a request causes are handled before its reply is returned."""

    def __init__(self, websocket: "ws.WebSocketConnection", on_event: EventHandler) -> None:
        self._on_event = on_event
        self.closed = trio.Event()
        self._websocket = websocket
        self._ids = itertools.count(1)
        self._replies: dict[int, trio.MemorySendChannel[Message]] = {}
        self._sending = trio.StrictFIFOLock()

    async def call(self, request: Returns[R], session: str | None = None) -> R:
        """Raises `Refused`, with the code "gone" if the connection is lost."""
        assert isinstance(request, Message)
        if self.closed.is_set():
            raise Refused("gone", _GONE)
        call_id = next(self._ids)
        self._replies[call_id], replies = trio.open_memory_channel[Message](1)
        try:
            packet = gateway.pack(PacketHeader(call_id, session), request)
            if len(packet) > gateway.MAX_MESSAGE_BYTES:
                raise Refused("invalid", "a message may be at most 128 MiB")
            async with self._sending:
                with trio.CancelScope(shield=True, relative_deadline=30):  # never half a message
                    await self._websocket.send_message(packet)
            reply = await replies.receive()
        except (ws.ConnectionClosed, trio.EndOfChannel):
            raise Refused("gone", _GONE) from None
        finally:
            del self._replies[call_id]
        if isinstance(reply, Failure):
            raise Refused(reply.code, reply.text)
        return cast(R, reply)

    async def quit(self, *, everyone: bool = False, why: str | None = None) -> None:
        """Returns when the supervisor has ended, or has said that it stays."""
        with suppress(Refused), trio.move_on_after(_QUIT_WITHIN_S):
            await self.call(gateway.Quit(everyone=everyone, why=why))

    async def listen(self) -> None:
        with suppress(ws.ConnectionClosed):
            while True:
                header, message = gateway.unpack(await self._websocket.get_message())
                if header.id is None:
                    self._on_event(Received(header.session, header.number, message))
                elif header.id in self._replies:
                    self._replies[header.id].send_nowait(message)
        self.closed.set()
        for channel in self._replies.values():
            channel.close()


@asynccontextmanager
async def connect(
    socket_path: str, token: str, within_s: float = 30.0, *, on_event: EventHandler = lambda _: None
) -> AsyncIterator[GatewayClient]:
    """A `Refused` raised in the block comes out as itself, not in an exception group."""
    try:
        stream = await trio.open_unix_socket(socket_path)
    except OSError:
        raise Refused("gone", _GONE) from None
    try:
        async with stream, trio.open_nursery() as nursery:
            client = GatewayClient(await _handshake(nursery, stream, token, within_s), on_event)
            nursery.start_soon(client.listen)
            yield client
            nursery.cancel_scope.cancel()
    except ExceptionGroup as group:
        cause = first_cause(group)
        if isinstance(cause, ws.ConnectionRejected):
            reason = (cause.body or b"").decode(errors="replace")
            if cause.status_code == HTTPStatus.BAD_REQUEST:
                text = f"the supervisor belongs to another version of Reprise: {reason}"
                raise Refused("incompatible", f"{text}; `reprise stop` ends it") from None
            raise Refused("invalid", f"the supervisor refused the connection: {reason}") from None
        if isinstance(cause, Refused):
            raise cause from None
        raise


async def _handshake(
    nursery: trio.Nursery, stream: trio.SocketStream, token: str, within_s: float
) -> "ws.WebSocketConnection":
    headers = [
        (gateway.VERSION_HEADER, str(gateway.VERSION).encode()),
        (gateway.TOKEN_HEADER, token.encode()),
    ]
    with trio.move_on_after(within_s):
        return await ws.wrap_client_stream(
            nursery,
            stream,
            "reprise",
            "/",
            extra_headers=headers,
            max_message_size=4 * gateway.MAX_MESSAGE_BYTES,
            receive_buffer_size=RECEIVE_BYTES,
        )
    raise Refused("busy", "the supervisor does not answer")
