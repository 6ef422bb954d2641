"""Masking what a process writes to its log."""

import io
import sys
from typing import TextIO

from reprise.actors.secrets.mask import Mask


class _MaskedLog(io.TextIOBase):
    """Writes whole lines to another stream, with their secrets masked."""

    def __init__(self, stream: TextIO, mask: Mask) -> None:
        self._stream = stream
        self._mask = mask
        self._unfinished = ""

    def write(self, text: str) -> int:
        self._unfinished += text
        if text.endswith("\n"):
            self.flush()
        return len(text)

    def flush(self) -> None:
        text, self._unfinished = self._unfinished, ""
        self._stream.write(self._mask.text(text))
        self._stream.flush()

    def fileno(self) -> int:
        return self._stream.fileno()


def mask_log(mask: Mask) -> None:
    """Masks the log of this process and its forks from now on, since a traceback can quote any
    value."""
    sys.stderr = _MaskedLog(sys.stderr, mask)
