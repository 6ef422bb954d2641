"""What every command shares: exit statuses, its two streams, and its folder.

Every command imports this module, so it imports nothing slow.
"""

import os
import shutil
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import clean, inert, one_line

DONE, FAILED, USAGE, INCOMPLETE, INTERRUPTED = 0, 1, 2, 3, 130
LOG_EVERY_S = 2.0


def say(text: str) -> None:
    with suppress(OSError):  # the terminal may be gone
        print(f"reprise: {one_line(text, 2000)}", file=sys.stderr, flush=True)


def show(text: str) -> None:
    print(inert(text), flush=True)


def agrees(question: str) -> bool:
    """Ask on the terminal, and block until the answer. The caller checks that there is one."""
    say(f"{question} [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def workspace(path: str = ".") -> str:
    """A folder as sessions know it: absolute, with links resolved."""
    try:
        folder = os.path.realpath(os.path.expanduser(path))
    except FileNotFoundError:
        raise Refused("usage", "the current folder no longer exists") from None
    if clean(folder) != folder:
        raise Refused("usage", f"the name of the folder {folder} is not valid UTF-8; rename it")
    return folder


def table(rows: Sequence[Sequence[str]]) -> str:
    columns = map(_padded, zip(*rows, strict=True))
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _padded(column: Sequence[str]) -> list[str]:
    """Each distinct cell is measured once, since most columns repeat a few values."""
    texts = {cell: one_line(cell, 200) for cell in set(column)}
    width = max(map(_width, texts.values()))
    padded = {cell: text + " " * (width - _width(text)) for cell, text in texts.items()}
    return [padded[cell] for cell in column]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from wcwidth import wcswidth

    return max(0, wcswidth(text))


class ProgressLine:
    """How far long work has got, on standard error. A terminal gets one line that is redrawn in
    place, and a log gets a line now and then. Nothing is shown for the first `delay_s`."""

    def __init__(self, delay_s: float = 0) -> None:
        self._start = time.monotonic() + delay_s
        self._is_drawn = False
        self._logged_step: object = None

    def show(self, text: str, step: object = None) -> None:
        """A log gets a line whenever `step` changes, or every few seconds if there is none."""
        if (elapsed_s := time.monotonic() - self._start) < 0:
            return
        if sys.stderr.isatty():
            self._draw(f"reprise: {text}"[1 - shutil.get_terminal_size().columns :])
        elif (step := step or elapsed_s // LOG_EVERY_S) != self._logged_step:
            self._logged_step = step
            say(text)

    def clear(self) -> None:
        if self._is_drawn:
            self._draw("")

    def _draw(self, line: str) -> None:
        self._is_drawn = bool(line)
        with suppress(OSError):
            print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)
