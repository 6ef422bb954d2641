"""The WebSocket gateway: who may connect, and the order in which each client hears things."""

import hmac
import socket
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import islice
from typing import Protocol

import trio
from pydantic import ValidationError
from trio_websocket import ConnectionClosed, WebSocketConnection, wrap_server_stream

from reprise.actors.protocol import gateway
from reprise.actors.protocol.events import merged
from reprise.actors.protocol.gateway import Activity, Closed, PacketHeader
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Failure, Message, decode, first_problem
from reprise.supervisor.gateway.client import RECEIVE_BYTES

HELD_EVENTS = 1024
_HANDSHAKE_S = 10.0
_MAX_UNANSWERED = 256


class EventFeed:
    """The newest events, and the snapshot that all events add up to. Each reader keeps its own
    position, so none slows the writer."""

    def __init__(self, view: Snapshot) -> None:
        self.view = view
        self.number = 0
        self.readers: set[Callable[[], None]] = set()  # called after each event; none may wait
        self._held: deque[Message] = deque(maxlen=HELD_EVENTS)

    def publish(self, event: Message) -> None:
        self.view = self.view.after(event)
        self.number += 1
        self._held.append(event)
        for wake in self.readers:
            wake()

    def since(self, after: int | None) -> list[tuple[int, Message]]:
        """What a reader that has seen event `after` lacks: adjacent events merged, or a snapshot
        if it has fallen too far behind."""
        if after is None or not 0 <= self.number - after <= len(self._held):
            return [(self.number, self.view)]
        missed = list(islice(reversed(self._held), self.number - after))[::-1]
        events: list[tuple[int, Message]] = []
        for number, event in enumerate(missed, after + 1):
            if events and (both := merged(events[-1][1], event)):
                events[-1] = (number, both)
            else:
                events.append((number, event))
        return events


class ClientConnection:
    """One client. A slow one falls behind in the feeds that it follows; nothing queues for it."""

    def __init__(self, websocket: WebSocketConnection) -> None:
        self._websocket = websocket
        self._positions: dict[str, tuple[EventFeed, int | None]] = {}
        self._notices: list[tuple[PacketHeader, Message]] = []
        self._activity: dict[str, Activity] = {}
        self._replies: list[tuple[PacketHeader, Message]] = []
        self._unanswered = trio.Semaphore(_MAX_UNANSWERED)
        self._woken = trio.Event()
        self._flushed = trio.Event()

    def follow(self, session: str, feed: EventFeed, after: int | None = None) -> None:
        self.unfollow(session)
        self._positions[session] = (feed, after)
        feed.readers.add(self._wake)
        self._wake()

    def unfollow(self, session: str, reason: str | None = None) -> None:
        """With a `reason`, the client is sent what it has missed and then `Closed`."""
        if session in self._positions:
            if reason is not None:
                self._notices += self._unread(session)
                self._notices.append((PacketHeader(session=session), Closed(reason=reason)))
                self._wake()
            self._positions.pop(session)[0].readers.discard(self._wake)

    def announce(self, activity: Activity) -> None:
        self._activity[activity.session] = activity
        self._wake()

    def warn(self, warning: Message) -> None:
        if len(self._notices) < _MAX_UNANSWERED:
            self._notices.append((PacketHeader(), warning))
            self._wake()

    async def flushed(self) -> None:
        self._wake()
        await self._flushed.wait()

    async def run(self, handle: "Handle") -> None:
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._write)
                with suppress(ConnectionClosed):
                    while True:
                        await self._unanswered.acquire()
                        packet = await self._websocket.get_message()
                        await nursery.start(self._answer, handle, packet)
                nursery.cancel_scope.cancel()
        finally:
            for session in list(self._positions):
                self.unfollow(session)
            self._flushed.set()

    async def _answer(
        self, handle: "Handle", packet: str | bytes, *, task_status: trio.TaskStatus[None]
    ) -> None:
        task_status.started()
        header = PacketHeader()
        reply: Message
        try:
            header, tag, body = gateway.unpack_header(packet)
            reply = await handle(self, header.session, decode(tag, body))
        except ValidationError as error:
            reply = Failure(code="invalid", text=first_problem(error))
        except Refused as refusal:
            reply = Failure(code=refusal.code, text=refusal.text)
        except OSError as error:  # one request's trouble with the disk must not end every session
            reply = Failure(code="unwritable", text=f"{error.filename}: {error.strerror}")
        self._replies.append((PacketHeader(id=header.id), reply))
        self._wake()

    async def _write(self) -> None:
        with suppress(ConnectionClosed):
            while True:
                await self._woken.wait()
                self._woken = trio.Event()
                flushed, self._flushed = self._flushed, trio.Event()
                events, self._notices = self._notices, []
                for session in self._positions:
                    events += self._unread(session)
                events += [(PacketHeader(), activity) for activity in self._activity.values()]
                replies, self._replies, self._activity = self._replies, [], {}
                for header, message in events + replies:
                    await self._websocket.send_message(gateway.pack(header, message))
                for _ in replies:
                    self._unanswered.release()
                flushed.set()

    def _unread(self, session: str) -> list[tuple[PacketHeader, Message]]:
        feed, after = self._positions[session]
        self._positions[session] = (feed, feed.number)
        return [(PacketHeader(None, session, number), event) for number, event in feed.since(after)]

    def _wake(self) -> None:
        self._woken.set()


Handle = Callable[[ClientConnection, str | None, Message], Awaitable[Message]]


class RequestHandler(Protocol):
    """`handle` returns the reply or raises `Refused`. `disconnected` is called once, last."""

    async def handle(
        self, client: ClientConnection, session: str | None, request: Message
    ) -> Message: ...

    def disconnected(self, client: ClientConnection) -> None: ...


async def serve(listener: socket.socket, token: str, handler: RequestHandler) -> None:
    async def serve_one(stream: trio.SocketStream) -> None:
        async with stream, trio.open_nursery() as nursery:
            if websocket := await _handshake(nursery, stream, token):
                client = ClientConnection(websocket)
                try:
                    await client.run(handler.handle)
                finally:
                    handler.disconnected(client)
            nursery.cancel_scope.cancel()

    await trio.serve_listeners(
        serve_one, [trio.SocketListener(trio.socket.from_stdlib_socket(listener))]
    )


async def _handshake(
    nursery: trio.Nursery, stream: trio.SocketStream, token: str
) -> WebSocketConnection | None:
    with trio.move_on_after(_HANDSHAKE_S), suppress(ConnectionClosed):
        request = await wrap_server_stream(
            nursery,
            stream,
            max_message_size=gateway.MAX_MESSAGE_BYTES,
            receive_buffer_size=RECEIVE_BYTES,
        )
        headers = dict(request.headers)
        version = headers.get(gateway.VERSION_HEADER)
        if not hmac.compare_digest(headers.get(gateway.TOKEN_HEADER, b""), token.encode()):
            await request.reject(403, body=b"wrong token")
        elif version == str(gateway.VERSION).encode():
            return await request.accept()
        elif version == b"1":
            # That version takes a rejection for silence, and would wait for a session for ever.
            await _refuse_requests(await request.accept())
        else:
            await request.reject(400, body=f"it speaks protocol {gateway.VERSION}".encode())
    return None


async def _refuse_requests(websocket: WebSocketConnection) -> None:
    failure = Failure(code="locked", text="this is held by a newer Reprise; restart with that one")
    with suppress(Refused):
        while True:
            header = gateway.unpack_header(await websocket.get_message())[0]
            await websocket.send_message(gateway.pack(PacketHeader(header.id), failure))
