"""Frames on a socket pair."""

import enum
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import trio

_HEADER = struct.Struct("!BQHHI")
_READ_BYTES = 1 << 17


class FrameKind(enum.IntEnum):
    BOOT = 0  # the first frame that an actor receives: its address and its arguments
    CALL = 1
    REPLY = 2
    CANCEL = 3
    PING = 4  # echoed by the mailbox's reader, to show that the process is not frozen
    CRASH = 5  # an actor's last frame, which says what it died of


class Frame(NamedTuple):
    kind: FrameKind
    id: int = 0
    address: str = ""
    tag: str = ""
    body: bytes = b""


class FrameLink:
    """One end of a mailbox's socket.

    `send` never waits, which is what keeps the router free of deadlock. The backlog is bounded
    all the same, by the credit that senders must hold (see `mailbox`).
    """

    def __init__(self, sock: socket.socket) -> None:
        sock.setblocking(False)
        self._socket = sock
        self._backlog = bytearray()
        self._has_backlog = trio.Event()

    def send(self, frame: Frame) -> None:
        address, tag = frame.address.encode(), frame.tag.encode()
        header = _HEADER.pack(frame.kind, frame.id, len(address), len(tag), len(frame.body))
        was_empty = not self._backlog
        self._backlog += b"".join((header, address, tag, frame.body))
        if was_empty:
            self._flush()
        if self._backlog:
            self._has_backlog.set()

    def hang_up(self) -> None:
        """Close the other side's mailbox, while still hearing from it."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    async def run(self, deliver: Callable[[Frame], None]) -> None:
        """Move frames both ways until the other side hangs up."""
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._write_backlog)
            await self._read(deliver)
            nursery.cancel_scope.cancel()

    def _flush(self) -> None:
        try:
            del self._backlog[: self._socket.send(self._backlog)]
        except BlockingIOError:
            pass
        except OSError:
            self._backlog.clear()  # the reader reports the death

    async def _write_backlog(self) -> None:
        while True:
            await self._has_backlog.wait()
            self._has_backlog = trio.Event()
            while self._backlog:
                await trio.lowlevel.wait_writable(self._socket)
                self._flush()

    async def _read(self, deliver: Callable[[Frame], None]) -> None:
        buffer = bytearray()
        while True:
            await trio.lowlevel.wait_readable(self._socket)
            try:
                data = self._socket.recv(_READ_BYTES)
            except BlockingIOError:
                continue
            except OSError:
                return
            if not data:
                return
            buffer += data
            while frame := _take_frame(buffer):
                deliver(frame)


def _take_frame(buffer: bytearray) -> Frame | None:
    if len(buffer) < _HEADER.size:
        return None
    kind, frame_id, address_size, tag_size, body_size = _HEADER.unpack_from(buffer)
    tag_at = _HEADER.size + address_size
    body_at = tag_at + tag_size
    end = body_at + body_size
    if len(buffer) < end:
        return None
    address, tag = buffer[_HEADER.size : tag_at].decode(), buffer[tag_at:body_at].decode()
    frame = Frame(FrameKind(kind), frame_id, address, tag, bytes(buffer[body_at:end]))
    del buffer[:end]
    return frame
