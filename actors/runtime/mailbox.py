"""An actor's only connection to the rest of the system.

Flow control is by credit, not by queue length: a sender may have `CREDIT` unanswered messages at
each address, and waits for a reply before it sends more. So a mailbox is bounded, and yet neither
its reader nor the router ever waits on anyone. Replies and cancellations need no credit. A cast
is a call whose reply only returns the credit.
"""

import inspect
import itertools
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, cast

import trio

from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.link import Frame, FrameKind
from reprise.actors.runtime.message import Done, Failure, Message, R, Returns, decode

CREDIT = 64

Handler = Callable[[Any], Message | Awaitable[Message | None] | None]
Handlers = Mapping[type[Message], Handler]


@dataclass
class _PendingCall:
    credit_of: str | None
    answered: trio.Event = field(default_factory=trio.Event)
    reply: Frame | None = None


class Mailbox:
    """Sends an actor's calls and serves those of others. Every call that it serves gets exactly one
    reply. `send` passes a frame to the router, and must neither wait nor raise."""

    def __init__(self, address: str, send: Callable[[Frame], None]) -> None:
        self.address = address
        self._send = send
        self._ids = itertools.count(1)
        self._outstanding: dict[int, _PendingCall] = {}
        self._credit: dict[str, trio.Semaphore] = {}
        self._serving: dict[int, trio.CancelScope] = {}
        self._arrivals: deque[Frame] = deque()
        self._on_arrival: Callable[[], None] = lambda: None

    async def call(self, to: str, message: Returns[R], *, urgent: bool = False) -> R:
        """Send a request and wait for its reply. Cancelling the wait cancels the handler.

        Raises `Refused` if the handler does, and with the code "gone" if the receiver dies.
        An urgent message, one that stops work, is sent without credit.
        """
        assert isinstance(message, Message)
        call_id, outstanding = await self._post(to, message, urgent)
        try:
            await outstanding.answered.wait()
        finally:
            if outstanding.reply is None:
                self._send(Frame(FrameKind.CANCEL, call_id))
        assert outstanding.reply is not None
        reply = decode(outstanding.reply.tag, outstanding.reply.body)
        if isinstance(reply, Failure):
            raise Refused(reply.code, reply.text)
        return cast(R, reply)

    async def cast(self, to: str, message: Message) -> None:
        """Send a message, waiting only for credit. It is dropped if the receiver is gone."""
        await self._post(to, message, urgent=False)

    async def serve(self, handlers: Handlers | Handler) -> None:
        """Handle messages for ever. Handlers begin in order of arrival, and each runs alone
        until its first `await`."""
        async with trio.open_nursery() as nursery:
            self._on_arrival = partial(nursery.start_soon, self._handle_oldest, handlers)
            try:
                for _ in self._arrivals:
                    self._on_arrival()
                await trio.sleep_forever()
            finally:
                self._on_arrival = lambda: None

    def refuse_unanswered(self, refusal: Refused) -> None:
        """Answer the calls whose handlers were cut off when `serve` was cancelled."""
        failure = Failure(code=refusal.code, text=refusal.text)
        for call_id in self._serving:
            self._send(Frame(FrameKind.REPLY, call_id, "", failure.tag, failure.encode()))
        self._serving.clear()
        self._arrivals.clear()

    def deliver(self, frame: Frame) -> None:
        match frame.kind:
            case FrameKind.CALL:
                self._serving[frame.id] = trio.CancelScope()
                self._arrivals.append(frame)
                self._on_arrival()
            case FrameKind.REPLY:
                self._settle(frame)
            case FrameKind.CANCEL:
                if scope := self._serving.get(frame.id):
                    scope.cancel()
            case FrameKind.PING:
                self._send(frame)
            case FrameKind.BOOT | FrameKind.CRASH:
                raise AssertionError(f"a mailbox is never sent {frame.kind.name}")

    async def _post(self, to: str, message: Message, urgent: bool) -> tuple[int, _PendingCall]:
        body = message.encode()
        if not urgent:
            credit = self._credit[to] = self._credit.get(to) or trio.Semaphore(CREDIT)
            try:
                credit.acquire_nowait()  # no checkpoint, so messages leave in the order of sending
            except trio.WouldBlock:
                await credit.acquire()
        call_id = next(self._ids)
        outstanding = self._outstanding[call_id] = _PendingCall(None if urgent else to)
        self._send(Frame(FrameKind.CALL, call_id, to, message.tag, body))
        return call_id, outstanding

    def _settle(self, reply: Frame) -> None:
        outstanding = self._outstanding.pop(reply.id)
        outstanding.reply = reply
        outstanding.answered.set()
        if outstanding.credit_of is not None:
            credit = self._credit[outstanding.credit_of]
            credit.release()
            if credit.value == CREDIT:
                del self._credit[outstanding.credit_of]

    async def _handle_oldest(self, handlers: Handlers | Handler) -> None:
        frame = self._arrivals.popleft()  # only now, since trio begins tasks in any order
        reply: Message = Failure(code="gone", text="the call was cancelled")
        with self._serving[frame.id]:
            try:
                reply = await dispatch(handlers, decode(frame.tag, frame.body))
            except Refused as refusal:
                reply = Failure(code=refusal.code, text=refusal.text)
        del self._serving[frame.id]
        self._send(Frame(FrameKind.REPLY, frame.id, "", reply.tag, reply.encode()))


async def dispatch(handlers: Handlers | Handler, message: Message) -> Message:
    """Call the handler for this type of message. A single handler takes every type."""
    handler = handlers if callable(handlers) else handlers.get(type(message))
    if handler is None:
        raise Refused("invalid", f"{message.tag} cannot be handled here")
    result = handler(message)
    reply = await result if inspect.isawaitable(result) else result
    return Done() if reply is None else reply
