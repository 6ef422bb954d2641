"""A pseudo-terminal, and the screen that a person would see on it."""

import fcntl
import os
import re
import struct
import sys
import termios
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pyte

COLUMNS, ROWS = 100, 30
_MAX_SCROLLED_ROWS = 300
_EMULATED_BYTES = 64 * 1024
_MODE = re.compile(rb"\x1b\[\?[\d;]+[hl]")
_QUERY = re.compile(rb"\x1b\[\d?[cn]")
_ALTERNATE_SCREEN = {47, 1047, 1049}
_APPLICATION_CURSOR = 1 << 5  # pyte keeps a private mode's number shifted
_PASSWORD_PROMPT = re.compile(
    r"\b(pass(word|phrase|code)|pin|token|secret|api key)\b.*[:\u203a]\s*$", re.IGNORECASE
)
# Queries and strings that a terminal swallows, and that pyte would print or take for others.
_IGNORED = re.compile(rb"\x1b(?:[P_^][^\x1b]*|\[[>=<][\d;]*[a-z]|\[\??[\d;]*\$p)")
# It runs inside any sandbox, so that ctrl+c reaches the command and not what confines it.
_TAKE_TERMINAL = """
import fcntl, os, signal, sys, termios
if os.getsid(0) != os.getpid(): os.setsid()
fcntl.ioctl(0, termios.TIOCSCTTY, 0)
for number in signal.SIGINT, signal.SIGQUIT, signal.SIGPIPE, signal.SIGXFSZ:
    signal.signal(number, signal.SIG_DFL)
os.execv(sys.argv[1], sys.argv[1:])
"""


class _Screen(pyte.Screen):
    """Adds the alternate screen of full-screen programs, and keeps rows that scroll away."""

    def __init__(self, answer: Callable[[str], None]) -> None:
        self.scrolled: deque[str] = deque(maxlen=_MAX_SCROLLED_ROWS)
        self._main: tuple[dict[int, Any], int, int] | None = None
        self._answer = answer
        super().__init__(COLUMNS, ROWS)

    def row(self, number: int) -> str:
        """It ends in a newline unless it is full, so that rows join into the lines they wrapped."""
        cells = self.buffer[number]
        text = "".join(cells[x].data for x in range(max(cells, default=-1) + 1))
        return text if cells[COLUMNS - 1].data != " " else f"{text.rstrip()}\n"

    def index(self) -> None:
        if self.cursor.y == ROWS - 1 and self._main is None:
            self.scrolled.append(self.row(0))
        super().index()

    def set_mode(self, *modes: int, **options: Any) -> None:
        if options.get("private") and _ALTERNATE_SCREEN & {*modes} and self._main is None:
            self._main = (dict(self.buffer), self.cursor.x, self.cursor.y)
            self.buffer.clear()
        super().set_mode(*modes, **options)

    def reset_mode(self, *modes: int, **options: Any) -> None:
        if options.get("private") and _ALTERNATE_SCREEN & {*modes} and self._main is not None:
            rows, self.cursor.x, self.cursor.y = self._main
            self.buffer.clear()
            self.buffer.update(rows)
            self._main = None
        super().reset_mode(*modes, **options)

    def write_process_input(self, data: str) -> None:
        self._answer(data)


class Terminal:
    """A pseudo-terminal with an emulator behind it. No output can make it raise."""

    def __init__(self) -> None:
        self.master, self.slave = os.openpty()
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, COLUMNS, 0, 0))
        self.size = {"COLUMNS": str(COLUMNS), "LINES": str(ROWS)}  # in place of the user's
        self._screen = _Screen(self._answer)
        self._pending = bytearray()
        self._stream = pyte.ByteStream(self._screen)

    @staticmethod
    def launcher() -> list[str]:
        """The words before a command that make this its controlling terminal."""
        return [os.path.realpath(sys.executable), "-I", "-S", "-c", _TAKE_TERMINAL]

    def feed(self, data: bytes) -> None:
        """Emulating is slow, so it waits for a look or a query, and skips most of a flood."""
        self._pending += data
        if len(self._pending) > 2 * _EMULATED_BYTES:
            cut = self._pending.find(b"\n", -_EMULATED_BYTES) + 1 or -_EMULATED_BYTES
            self._pending[:cut] = b"".join(_MODE.findall(self._pending[:cut])[-100:])
        if _QUERY.search(data):
            self._current()

    def _current(self) -> _Screen:
        data, self._pending = bytes(self._pending), bytearray()
        # pyte raises on a sequence with parameters that it does not expect, and drops what follows.
        for piece in re.split(rb"(\x1b\[[0-?]*[ -/]*[@-~])", _IGNORED.sub(b"", data)):
            with suppress(Exception):
                self._stream.feed(piece)
        return self._screen

    @property
    def has_application_cursor(self) -> bool:
        return _APPLICATION_CURSOR in self._current().mode

    @property
    def hides_input(self) -> bool:
        """A line editor also turns the echo off, but it takes each key by itself."""
        flags = termios.tcgetattr(self.master)[3]
        return bool(flags & termios.ICANON and not flags & termios.ECHO)

    @property
    def names_password(self) -> bool:
        screen = self._current()
        return _PASSWORD_PROMPT.search(screen.row(screen.cursor.y)) is not None

    def text(self) -> tuple[str, str, str]:
        """What has scrolled away, the screen up to the cursor, and the whole screen."""
        screen = self._current()
        rows = [screen.row(number) for number in range(ROWS)]
        cells = screen.buffer[screen.cursor.y]
        start = "".join(cells[x].data for x in range(screen.cursor.x))
        return "".join(screen.scrolled), "".join(rows[: screen.cursor.y]) + start, "".join(rows)

    def forget_scrolled(self) -> None:
        self._screen.scrolled.clear()

    def _answer(self, text: str) -> None:
        with suppress(OSError):
            os.write(self.master, text.encode())
