"""JSON lines on standard input and output, for the front ends that programs drive."""

import json
import math
import os
import select
import stat
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

import trio

from reprise.actors.text.safe_text import clean_json, is_deeper

MAX_LINE_BYTES = 64 << 20
MAX_DEPTH = 64

_READ_BYTES = 1 << 20
_MAX_UNSENT_BYTES = 1 << 18


class Unreadable(NamedTuple):
    why: str


class Splitter:
    """Cuts bytes into values. Of an oversized line it keeps nothing."""

    def __init__(self, limit_bytes: int = MAX_LINE_BYTES) -> None:
        self._limit_bytes = limit_bytes
        self._line: bytearray | None = bytearray()  # None: skipping to the end of one

    def feed(self, data: bytes) -> Iterator[Any]:
        """Yields a value or an `Unreadable` for each line that is not blank."""
        for index, piece in enumerate(data.split(b"\n")):
            if index:
                line, self._line = self._line, bytearray()
                if line and not line.isspace():
                    yield _parse(line)
            if self._line is not None:
                self._line += piece
                if len(self._line) > self._limit_bytes:
                    self._line = None
                    yield Unreadable(f"a line may be at most {self._limit_bytes:,} bytes")


def _parse(line: bytearray) -> Any:
    too_deep = Unreadable(f"the line is nested more than {MAX_DEPTH} deep")
    try:
        value = json.loads(line.decode("utf-8-sig"), parse_constant=_refuse, parse_float=_finite)
    except UnicodeDecodeError as error:
        return Unreadable(f"the line is not UTF-8, at byte {error.start}")
    except ValueError as error:
        return Unreadable(f"the line is not JSON: {error}")
    except RecursionError:
        return too_deep
    return too_deep if is_deeper(value, MAX_DEPTH) else clean_json(value)


def _refuse(word: str) -> NoReturn:
    raise ValueError(f"{word[:20]} is not a finite number")


def _finite(word: str) -> float:
    return number if math.isfinite(number := float(word)) else _refuse(word)


def id_of(value: Any) -> int | str | None:
    found = value.get("id") if isinstance(value, dict) else None
    return found if type(found) in (int, str) else None


async def read_values() -> AsyncIterator[Any]:
    splitter = Splitter()
    while data := await trio.to_thread.run_sync(_read, abandon_on_cancel=True):
        for value in splitter.feed(data):
            yield value
    for value in splitter.feed(b"\n"):
        yield value


def _read() -> bytes:
    with suppress(OSError):  # a terminal that has gone, or a socket that was reset
        while True:
            try:
                return os.read(0, _READ_BYTES)
            except BlockingIOError:  # whoever shares the descriptor made it non-blocking
                select.select([0], [], [])
    return b""


class Output:
    """Sending never waits, so lines leave in the order of the calls. Whoever has many to send
    calls `wait_for_space` between them."""

    def __init__(self) -> None:
        self._unsent = bytearray()
        self._writing = False
        self._changed = trio.Event()

    def send(self, record: dict[str, Any]) -> None:
        # ASCII only: no reader can then mistake a Unicode line separator for the end of a record.
        self._unsent += json.dumps(record, separators=(",", ":")).encode() + b"\n"
        self._wake()

    async def wait_for_space(self) -> None:
        await trio.lowlevel.checkpoint()
        while len(self._unsent) > _MAX_UNSENT_BYTES:
            await self._changed.wait()

    async def flushed(self) -> None:
        while self._unsent or self._writing:
            await self._changed.wait()

    async def run(self) -> None:
        """Returns if nobody reads any longer."""
        with suppress(BrokenPipeError, ConnectionResetError):
            while True:
                while not self._unsent:
                    await self._changed.wait()
                data, self._unsent, self._writing = self._unsent, bytearray(), True
                await trio.to_thread.run_sync(_write, data, abandon_on_cancel=True)
                self._writing = False
                self._wake()

    def _wake(self) -> None:
        self._changed.set()
        self._changed = trio.Event()


def _write(data: bytearray) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(1, rest) :]
        except BlockingIOError:
            select.select([], [1], [])


async def reader_gone() -> None:
    """Returns when the other end of standard output is closed, even if nothing is written."""
    mode = os.fstat(1).st_mode
    if not (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)):
        await trio.sleep_forever()
    poller = select.poll()
    poller.register(1, select.POLLERR | select.POLLHUP)
    await trio.to_thread.run_sync(poller.poll, abandon_on_cancel=True)
