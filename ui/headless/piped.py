"""Standard input as text: all of a pipe, or a line at a time."""

import fcntl
import os
import select
import stat
import sys
import termios
from collections.abc import AsyncIterator

import trio

from reprise.actors.runtime.errors import Refused
from reprise.actors.text.encodings import decode
from reprise.actors.text.safe_text import clean
from reprise.ui.output import say

MAX_BYTES = 8_000_000
_QUIET_S = 3.0
_PASTE_GAP_S = 0.03
_TOO_LONG = f"standard input is longer than {MAX_BYTES:,} bytes; name a file for the model to read"


def read_all(has_message: bool) -> str:
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    if has_message and not select.select([sys.stdin], [], [], _QUIET_S)[0]:
        say("waiting for standard input to end; add </dev/null if there is none")
    return _text(sys.stdin.buffer.read(MAX_BYTES + 1))


async def lines() -> AsyncIterator[str]:
    """Split on CR and LF alone, so that a Unicode line separator stays in its message."""
    if stat.S_ISREG(os.fstat(0).st_mode):  # a file may be in any encoding, so it is read whole
        for line in read_all(has_message=False).split("\n"):
            yield line
        return
    pending = b""
    while data := await trio.to_thread.run_sync(os.read, 0, 1 << 16, abandon_on_cancel=True):
        *complete, pending = (pending + data).split(b"\n")
        for raw in complete:
            yield _text(raw)
        if len(pending) > MAX_BYTES:
            raise Refused("invalid", _TOO_LONG)
    yield _text(pending)


async def more_follows() -> bool:
    """Whether the terminal has another line at once, which is how a paste shows in line mode."""
    await trio.sleep(_PASTE_GAP_S)
    try:
        return any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))
    except OSError:  # the terminal is gone, as the next read will find
        return False


def _text(data: bytes) -> str:
    if len(data) > MAX_BYTES:
        raise Refused("invalid", _TOO_LONG)
    decoded = decode(data)
    if decoded is None:
        raise Refused("invalid", "standard input is not text; attach an image as @file")
    return clean(decoded).replace("\r\n", "\n").rstrip("\r\n")
