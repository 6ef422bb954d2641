"""Routing frames between actors by their header, and the log that `log_messages` keeps of them."""

import itertools
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from reprise.actors.runtime import addresses
from reprise.actors.runtime.errors import Code
from reprise.actors.runtime.files import open_log
from reprise.actors.runtime.link import Frame, FrameKind
from reprise.actors.runtime.message import Failure

MAX_BYTES = 8 << 20


class MessageLog:
    """Appends one line for each frame. No line holds any of a message's text, so none can hold a
    secret: only the header is read, and the code of a failure."""

    def __init__(self, path: Path, run: str) -> None:
        self._path = path
        self._run = run

    def record(self, call_id: int, sender: str, target: str, frame: Frame) -> None:
        time = datetime.now(UTC).isoformat(timespec="milliseconds")
        header = f"{sender} -> {target} {frame.tag or '-'} {len(frame.body)}B"
        # It is opened each time, because another supervisor may have renamed it.
        with suppress(OSError), open_log(self._path, MAX_BYTES) as log:
            log.write(f"{time} {self._run} #{call_id} {header} {_outcome(frame)}\n")


def _outcome(frame: Frame) -> str:
    if frame.tag == Failure.tag:
        return f"refused:{Failure.model_validate_json(frame.body).code}"
    return {FrameKind.REPLY: "ok", FrameKind.CANCEL: "cancelled", FrameKind.CRASH: "crashed"}.get(
        frame.kind, "sent"
    )


@dataclass(eq=False)
class ActorRoute:
    """The way to one process. A restarted actor has a new route, and gets no stale replies."""

    address: str
    send: Callable[[Frame], None]
    pongs: int = 0
    has_replied: bool = False
    has_failed_calls: bool = False  # it died with unanswered calls
    cause: str | None = None  # the cause that it gave when it crashed
    made: dict[int, int] = field(default_factory=dict)  # its id for a call -> the router's


@dataclass(frozen=True)
class _Call:
    caller: ActorRoute
    caller_id: int
    target: ActorRoute


class Router:
    """Carries all messages between actors. It never waits, and every call gets exactly one reply:
    the target's, or a failure if the target is gone."""

    def __init__(self) -> None:
        self.log: MessageLog | None = None
        self._routes: dict[str, ActorRoute] = {}
        self._calls: dict[int, _Call] = {}
        self._broken: dict[str, str] = {}  # why each address was given up
        self._ids = itertools.count(1)

    def add(self, address: str, send: Callable[[Frame], None]) -> ActorRoute:
        assert address not in self._routes
        self._broken.pop(address, None)
        route = self._routes[address] = ActorRoute(address, send)
        return route

    def remove(self, route: ActorRoute) -> None:
        """Calls to it fail, and the calls that it made are cancelled."""
        del self._routes[route.address]
        for call_id, call in list(self._calls.items()):
            if call.target is route:
                route.has_failed_calls = True
                self._answer(call_id, _failure("gone", ended_text(route.address, route.cause)))
            elif call.caller is route:
                del self._calls[call_id]
                self._cancel(call_id, call)

    def give_up(self, address: str, why: str) -> None:
        """Calls to it fail for good, so that nobody waits for it to come back."""
        self._broken[address] = why

    def route(self, sender: ActorRoute, frame: Frame) -> None:
        match frame.kind:
            case FrameKind.CALL:
                call_id, target = next(self._ids), self._routes.get(frame.address)
                self._record(call_id, sender.address, frame.address, frame)
                if target is None:
                    reply = self._absence(frame.address)
                    self._record(call_id, frame.address, sender.address, reply)
                    sender.send(reply._replace(id=frame.id))
                    return
                sender.made[frame.id] = call_id
                self._calls[call_id] = _Call(sender, frame.id, target)
                target.send(frame._replace(id=call_id, address=sender.address))
            case FrameKind.REPLY:
                sender.has_replied = True
                if frame.id in self._calls:
                    self._answer(frame.id, frame)
            case FrameKind.CANCEL:
                if call_id := sender.made.get(frame.id, 0):
                    self._cancel(call_id, self._calls[call_id])
            case FrameKind.PING:
                sender.pongs += 1
            case FrameKind.CRASH:
                self._record(0, sender.address, addresses.SUPERVISOR, frame)
                sender.cause = frame.body.decode(errors="replace")
            case FrameKind.BOOT:
                raise AssertionError("only the supervisor boots an actor")

    def _absence(self, address: str) -> Frame:
        if address in self._broken:
            return _failure("broken", self._broken[address])
        return _failure("gone", ended_text(address, None))

    def _answer(self, call_id: int, reply: Frame) -> None:
        call = self._calls.pop(call_id)
        del call.caller.made[call.caller_id]
        self._record(call_id, call.target.address, call.caller.address, reply)
        call.caller.send(reply._replace(id=call.caller_id))

    def _cancel(self, call_id: int, call: _Call) -> None:
        frame = Frame(FrameKind.CANCEL, call_id)
        self._record(call_id, call.caller.address, call.target.address, frame)
        call.target.send(frame)

    def _record(self, call_id: int, sender: str, target: str, frame: Frame) -> None:
        if self.log is not None:
            self.log.record(call_id, sender, target, frame)


def ended_text(address: str, cause: str | None) -> str:
    return f"the {address.partition(':')[0]} process has ended" + (f": {cause}" if cause else "")


def _failure(code: Code, text: str) -> Frame:
    failure = Failure(code=code, text=text)
    return Frame(FrameKind.REPLY, 0, "", failure.tag, failure.encode())
