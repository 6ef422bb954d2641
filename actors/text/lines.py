"""The lines of a file of any size and encoding, in bounded memory."""

import errno
import io
import os
import stat
from collections.abc import Callable, Iterator
from typing import BinaryIO

from reprise.actors.text.encodings import HEAD_BYTES, SAMPLE_BYTES, detect

_PIECE_CHARS = 1 << 20


def open_regular(path: str | os.PathLike[str]) -> BinaryIO:
    """Raises `OSError` for a pipe or device, where opening or reading might never return."""
    mode = os.stat(path).st_mode
    if not stat.S_ISREG(mode) and not stat.S_ISDIR(mode):
        raise OSError(errno.EINVAL, "it is a pipe, socket or device, not a file", os.fspath(path))
    return open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))


def as_text(file: BinaryIO) -> io.TextIOWrapper | None:
    """None if it is binary. Lines end in LF, or in CR where the file has no LF at all."""
    sample = file.read(HEAD_BYTES) or b""
    if b"\0" in sample and detect(sample) is None:
        return None
    sample += file.read(SAMPLE_BYTES - len(sample)) or b""
    encoding = detect(sample)
    if encoding is None:
        return None
    file.seek(len(encoding.bom))
    errors = "replace" if encoding.errors == "surrogatepass" else encoding.errors
    return io.TextIOWrapper(file, encoding.name, errors, "\n" if b"\n" in sample else None)


def read_lines(
    text: io.TextIOWrapper, max_chars: int, pulse: Callable[[], None] = lambda: None
) -> Iterator[tuple[str, int]]:
    """The first `max_chars` of each line without its ending, and how many more it has. `pulse` is
    called now and then, and may raise."""
    unchecked = 0
    while line := text.readline(max_chars + 2):
        length, end = len(line), line[-2:]
        while not end.endswith("\n") and (piece := text.readline(_PIECE_CHARS)):
            length, end = length + len(piece), (end + piece[-2:])[-2:]
            pulse()
        length -= 2 if end == "\r\n" else end.endswith("\n")
        yield line[: min(length, max_chars)], max(0, length - max_chars)
        if (unchecked := unchecked + 1) % 4096 == 0:
            pulse()


def plain_lines(text: str) -> list[str]:
    """Without their endings, and counted as `as_text` counts them."""
    lines = text.split("\n" if "\n" in text else "\r")
    return [line.removesuffix("\r") for line in (lines if lines[-1] else lines[:-1])]
