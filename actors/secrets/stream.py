"""Masking output as it is written: a command's, which arrives in chunks, and a process's log."""

import codecs
import io
import re
import sys
from collections.abc import Collection
from typing import TextIO

from reprise.actors.secrets.diffs import DiffReader
from reprise.actors.secrets.mask import Mask
from reprise.actors.secrets.values import NO_WEB_PORT

_CONTEXT_CHARS = 600  # for a secret that is known by what stands before it
_MAX_HELD_CHARS = 16_000
_OPEN_ADDRESS = re.compile(
    r"://(?:[^\s/]{0,700}+|[^\s?]{1,500}+\?\S{0,8000}+"
    rf"|{NO_WEB_PORT}[^\s:/]{{0,200}}+:\S{{0,1100}}+)\Z"
)


class MaskedStream:
    """Passes bytes on with their secrets masked, however the chunks divide them.

    Only an end that may be the start of a secret waits for the next chunk, so a prompt or a
    progress bar shows at once. Bytes that are not text pass unchanged.
    """

    def __init__(self, mask: Mask, shown: Collection[str] = ()) -> None:
        self._shown = shown
        self._mask = mask
        self._decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self._diffs = DiffReader()
        self._passed = ""  # the end of the current line that has been passed on
        self._held = ""

    def feed(self, data: bytes, *, final: bool = False) -> bytes:
        """What can be passed on now. With `final`, nothing is held back."""
        text = self._passed + self._held + self._decoder.decode(data, final)
        line_start = text.rfind("\n") + 1
        self._mask.add(self._diffs.read(text if final else text[:line_start]))
        spans = self._mask.spans(text, self._shown)
        end = len(text) if final else self._certain_until(text, line_start)
        for span in reversed(spans):
            if span.start < end < span.end:
                end = span.start
        start = len(self._passed)
        end = max(start, end)
        masked = self._mask.replace(text[:end], (one for one in spans if one.end <= end), start)
        self._passed, self._held = text[max(line_start, end - _CONTEXT_CHARS) : end], text[end:]
        return masked.encode(errors="surrogateescape")

    def _certain_until(self, text: str, line_start: int) -> int:
        start = max(line_start, len(text) - _MAX_HELD_CHARS)
        if self._diffs.file is not None and start == line_start:
            return start
        line = text[start:]
        address = _OPEN_ADDRESS.search(line)
        return start + min(self._mask.unfinished(line), address.start() if address else len(line))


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
