"""A blocking client. It needs no event loop, and any thread may call it."""

import itertools
import json
import math
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self, TypeVar, cast, get_args

from reprise.ui.client import commands
from reprise.ui.client.commands import Command, Returns
from reprise.ui.client.events import (
    Closed,
    Event,
    OwnerChanged,
    Ready,
    StateChanged,
    TurnEnded,
)
from reprise.ui.client.values import Card, Value, View

R = TypeVar("R", bound=Value)

# The same installation as this module, so that the two ends always agree.
_PROGRAM = "import sys; from reprise.ui.cli.main import main; sys.exit(main())"
_EVENTS = {kind.model_fields["type"].default: kind for kind in get_args(Event)}
_MAX_LINE_BYTES = 64 << 20
_EXIT_WITHIN_S = 60.0
_NOBODY = "Nobody is there to ask. Go on without it, and say what is left to do."

CardAnswer = bool | Sequence[str] | commands.Approve | commands.Reject


class RpcError(Exception):
    """A command was refused, or with the code `gone`, Reprise has exited."""

    def __init__(self, code: str, text: str) -> None:
        super().__init__(code, text)
        self.code = code
        self.text = text

    def __str__(self) -> str:
        return self.text


class Client:
    """Starts Reprise with the given flags, and opens a session. Use it in a `with` block."""

    session: str
    """The id of the current session."""

    def __init__(
        self,
        *flags: str,
        cwd: str | os.PathLike[str] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self._ids = itertools.count(1)
        self._events: deque[Event] = deque()
        self._taken = 0  # how many events have left the queue
        self._replies: dict[int, tuple[dict[str, Any], int] | None] = {}
        self._ended: RpcError | None = None
        self._changed = threading.Condition()
        self._writing = threading.Lock()
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115  # a pipe would need a reader
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM, "--mode", "rpc", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            cwd=cwd,
            env=env,
        )
        self._reader = threading.Thread(target=self._read, name="reprise-rpc", daemon=True)
        self._reader.start()
        try:
            self.session = cast(Ready, self._next(math.inf)).view.info.id
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def call(self, command: Returns[R], *, timeout_s: float | None = None) -> R:
        """Raises `RpcError`, or `TimeoutError`, after which the command may still take effect."""
        return self._call(command, _deadline(timeout_s))[0]

    def events(self, *, timeout_s: float | None = None) -> Iterator[Event]:
        """Each event once, from the start; they are kept until read. It ends when Reprise has
        exited, and raises `TimeoutError` if there is none for `timeout_s`."""
        with suppress(RpcError):
            while True:
                yield self._next(_deadline(timeout_s))

    def ask(
        self,
        text: str,
        *,
        files: Sequence[str] = (),
        verbatim: bool = False,
        on_event: Callable[[Event], object] | None = None,
        on_card: Callable[[Card], CardAnswer] | None = None,
        timeout_s: float | None = None,
    ) -> TurnEnded:
        """Send a message to the current session, and wait until that is idle.

        It uses up the events until then, and passes each to `on_event`. `on_card` returns whether
        to approve, the answers to a card's questions, or the command to send; without it every card
        is rejected. A plan's card is left waiting. After a `TimeoutError` the turn goes on, until
        `Interrupt`.
        """
        session, deadline = self.session, _deadline(timeout_s)
        _, earlier = self._call(commands.Look(session=session), deadline)
        prompt = commands.Prompt(
            session=session, text=text, files=list(files), steer=False, verbatim=verbatim
        )
        self._call(prompt, deadline)
        view, known = self._call(commands.Look(session=session), deadline)
        state, ended = view.state, None
        asked: set[str] = set()
        while self._taken < known or state.running or state.queue:
            if self._taken >= known and (card := _unasked(state.cards, asked)):
                self._settle(session, card, on_card, deadline)
                continue
            event = self._next(deadline)
            if on_event is not None:
                on_event(event)
            if isinstance(event, Ready) or event.session != session or self._taken <= earlier:
                continue
            if isinstance(event, TurnEnded):
                ended = event
            elif isinstance(event, StateChanged) and self._taken > known:
                state = event.state
            elif isinstance(event, Closed) and ended is None:
                raise RpcError("gone", event.reason)
            elif isinstance(event, OwnerChanged) and event.held_by and ended is None:
                raise RpcError("locked", f"the session was taken over by {event.held_by}")
            elif isinstance(event, Closed | OwnerChanged):
                break
        if ended is None:
            raise RpcError("gone", "the message was withdrawn, or its turn's process died")
        return ended

    def close(self) -> int:
        """Stop all work, wait until it is saved, and return the exit status."""
        assert self._process.stdin is not None
        with suppress(OSError, ValueError), self._writing, self._process.stdin as pipe:
            pipe.write(b'{"type":"quit"}\n')
        try:
            self._process.wait(_EXIT_WITHIN_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
        self._reader.join()
        self._errors.close()
        return self._process.wait()

    def _settle(
        self,
        session: str,
        card: Card,
        on_card: Callable[[Card], CardAnswer] | None,
        deadline: float,
    ) -> None:
        choice = on_card(card) if on_card else False
        answer: Returns[Value]
        if not choice:
            reason = "" if on_card else _NOBODY
            answer = commands.Reject(
                session=session, card=card.id, reason=reason, unattended=on_card is None
            )
        elif isinstance(choice, commands.Approve | commands.Reject):
            answer = choice.model_copy(update={"session": session})
        elif choice is True:
            answer = commands.Approve(session=session, card=card.id)
        else:
            answers = [choice] if isinstance(choice, str) else list(choice)
            answer = commands.Answer(session=session, card=card.id, answers=answers)
        try:
            self._call(answer, deadline)
        except RpcError as error:
            if error.code != "missing":  # which means that it was withdrawn meanwhile
                raise

    def _call(self, command: Returns[R], deadline: float) -> tuple[R, int]:
        """The result, and how many events came before it."""
        assert isinstance(command, Command) and self._process.stdin is not None
        request = next(self._ids)
        line = json.dumps({"type": command.type, "id": request, **command.model_dump()}).encode()
        if len(line) > _MAX_LINE_BYTES:  # its error would have no id to come back by
            raise RpcError("invalid", f"a command may be at most {_MAX_LINE_BYTES:,} bytes")
        self._replies[request] = None
        try:
            with suppress(OSError, ValueError), self._writing:  # the reader will say why it ended
                self._process.stdin.write(line + b"\n")
                self._process.stdin.flush()
            with self._changed:
                self._wait(lambda: self._replies[request] is not None, deadline)
        finally:
            with self._changed:
                answer = self._replies.pop(request)
        assert answer is not None
        reply, place = answer
        if reply["type"] == "error":
            raise RpcError(reply["code"], reply["text"])
        result = command.result.model_validate(reply["result"])
        if isinstance(command, commands.New | commands.Resume | commands.Fork):
            self.session = cast(View, result).info.id
        return result, place

    def _next(self, deadline: float) -> Event:
        with self._changed:
            self._wait(lambda: bool(self._events), deadline)
            self._taken += 1
            return self._events.popleft()

    def _wait(self, condition: Callable[[], bool], deadline: float) -> None:
        while not condition():
            if self._ended is not None:
                raise RpcError(self._ended.code, self._ended.text)
            if (left_s := deadline - time.monotonic()) <= 0:
                raise TimeoutError("Reprise did not answer in time")
            self._changed.wait(min(left_s, threading.TIMEOUT_MAX))

    def _read(self) -> None:
        assert self._process.stdout is not None
        try:
            with self._process.stdout as lines:
                for line in lines:
                    if line.endswith(b"\n"):  # the last may be cut off
                        self._take(json.loads(line))
        finally:
            status = self._process.wait()
            self._errors.seek(0)
            said = self._errors.read().decode(errors="replace").strip()[-2000:]
            with self._changed:
                self._ended = RpcError("gone", said or f"Reprise has exited with status {status}")
                self._changed.notify_all()

    def _take(self, record: dict[str, Any]) -> None:
        with self._changed:
            if record["type"] in _EVENTS:
                self._events.append(_EVENTS[record["type"]].model_validate(record))
            elif record.get("id") in self._replies:
                self._replies[record["id"]] = (record, self._taken + len(self._events))
            self._changed.notify_all()


def _unasked(cards: Sequence[Card], asked: set[str]) -> Card | None:
    card = next((one for one in cards if one.id not in asked and one.plan is None), None)
    if card is not None:
        asked.add(card.id)
    return card


def _deadline(timeout_s: float | None) -> float:
    return math.inf if timeout_s is None else time.monotonic() + timeout_s
