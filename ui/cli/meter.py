"""How far a long command has got, on standard error."""

import sys
import time
from contextlib import suppress

from reprise.ui.output import say

_LOG_EVERY_S = 2.0


class Meter:
    """One line that is redrawn on a terminal, and a line now and then in a log."""

    def __init__(self, *, at_once: bool) -> None:
        self._drawn = False
        self._due = time.monotonic() + (0 if at_once else _LOG_EVERY_S)

    def show(self, text: str) -> None:
        if time.monotonic() < self._due:
            return
        if sys.stderr.isatty():
            self._draw(f"reprise: {text}")
        else:
            say(text)
            self._due = time.monotonic() + _LOG_EVERY_S

    def clear(self) -> None:
        if self._drawn:
            self._draw("")

    def _draw(self, line: str) -> None:
        self._drawn = bool(line)
        with suppress(OSError):
            print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)
