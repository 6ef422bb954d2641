"""An input box for the moment in which the rest of Reprise is still being imported.

It shows what is typed, and keeps the exact bytes for the full screen, which alone acts on them. A
timer's signal does the reading, since the supervisor is forked meanwhile and so no thread may
exist. It imports nothing heavy.
"""

import os
import re
import select
import signal
import sys
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from reprise.ui.output import INTERRUPTED

_POLL_EVERY_S = 0.01
_ENTER, _LEAVE = "\x1b[?1049h\x1b[?2004h\x1b[2J", "\x1b[?2004l\x1b[?1049l"
_MIN_COLUMNS, _MIN_ROWS = 16, 4
_SHOWN_BYTES = 4096

_current: "_EarlyInput | None" = None


@contextmanager
def opened() -> Iterator[None]:
    """Show the box until `hand_over` or the end of the block. Print nothing meanwhile."""
    global _current
    try:
        with suppress(OSError, termios.error):
            _current = _EarlyInput()
            _current.open()
        yield
    finally:
        hand_over()
        with suppress(OSError):
            sys.stdout.flush()


def hand_over() -> bytes:
    """Put the terminal back as it was, and return what was typed. The output is not flushed, so
    that the shell's screen does not flash up before the full screen's."""
    global _current
    box, _current = _current, None
    return box.close() if box else b""


def shown(typed: bytes, columns: int) -> str:
    """The end of what the box will hold, as far as text and the keys that erase it can tell."""
    text = ""
    recent = typed[-_SHOWN_BYTES:].decode(errors="ignore")
    for key in re.sub(r"\x1b(\[[0-?]*[ -/]*[@-~]?|O?.)?", "", recent):
        if key in "\x7f\b":
            text = text[:-1]
        elif key == "\x15":
            text = ""
        elif key.isprintable() or key.isspace():
            text += " " if key.isspace() else key
    return text[-(columns if text.isascii() else columns // 2) :]


class _EarlyInput:
    def __init__(self) -> None:
        self._typed = b""
        self._cooked = termios.tcgetattr(0)
        self._handlers: dict[int, Any] = {}
        self._is_open = False

    def open(self) -> None:
        columns, rows = os.get_terminal_size()
        if columns < _MIN_COLUMNS or rows < _MIN_ROWS:
            return
        mode = termios.tcgetattr(0)
        mode[0] &= ~(termios.IXON | termios.ICRNL)
        mode[3] &= ~(termios.ICANON | termios.ECHO | termios.IEXTEN)
        mode[6][termios.VMIN], mode[6][termios.VTIME] = 1, 0
        # Only ctrl+c still signals, since it has a handler that gives the terminal back.
        mode[6][termios.VSUSP] = mode[6][termios.VQUIT] = os.fpathconf(0, "PC_VDISABLE")
        self._handlers = {
            number: signal.signal(number, self._signalled)
            for number in (signal.SIGALRM, signal.SIGINT, signal.SIGTERM)
        }
        os.register_at_fork(after_in_child=self._restore_signals)
        self._is_open = True
        termios.tcsetattr(0, termios.TCSANOW, mode)
        os.write(1, (_ENTER + self._draw()).encode())
        signal.setitimer(signal.ITIMER_REAL, _POLL_EVERY_S)

    def close(self) -> bytes:
        if self._is_open:
            self._is_open = False
            signal.setitimer(signal.ITIMER_REAL, 0)
            self._restore_signals()
            with suppress(OSError, termios.error):
                termios.tcsetattr(0, termios.TCSANOW, self._cooked)
                sys.stdout.write(_LEAVE)
        return self._typed

    def _signalled(self, number: int, _: object) -> None:
        if number != signal.SIGALRM:
            self._end()
        if self._is_open:
            with suppress(OSError):  # the terminal is gone, which the full screen will find too
                if select.select([0], [], [], 0)[0] and (more := os.read(0, 1 << 16)):
                    self._typed += more
                    os.write(1, self._draw().encode())
                signal.setitimer(signal.ITIMER_REAL, _POLL_EVERY_S)

    def _end(self) -> None:
        """Exit directly, since Python drops an exception that is raised inside a finalizer."""
        with suppress(OSError, termios.error):
            termios.tcsetattr(0, termios.TCSANOW, self._cooked)
            os.write(1, _LEAVE.encode())
        os._exit(INTERRUPTED)

    def _restore_signals(self) -> None:
        for number, handler in self._handlers.items():
            if signal.getsignal(number) == self._signalled:  # else trio has taken it since
                signal.signal(number, handler)

    def _draw(self) -> str:
        columns, rows = os.get_terminal_size()
        rule, text = "─" * columns, shown(self._typed, max(columns - 3, 2))
        frame = f"\x1b[{rows - 3}H\x1b[J\x1b[2m{rule}\x1b[{rows - 1}H{rule}\x1b[{rows}H  starting…"
        return f"{frame}\x1b[m\x1b[{rows - 2}H› {text}"
