"""A file as lines of UTF-8, however it was saved, and a line as a record."""

import codecs
import hashlib
import io
import json
import os
import stat
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from pydantic_core import from_json

from reprise.actors.runtime.errors import Refused
from reprise.actors.text import encodings
from reprise.actors.text.safe_text import clean_json, is_deeper
from reprise.actors.transcripts.bundle import MAX_LINE_BYTES

MAX_FILE_BYTES = 16 * 1024**3
MAX_DEPTH = 100
_CHUNK_BYTES = 1 << 20
_BUFFER_BYTES = 1 << 16

Record = dict[str, Any]


class SourceFile:
    """A file that is being imported. `head` is its first bytes. Several reads may be under way at
    once."""

    def __init__(self, path: Path, file: IO[bytes], start: int) -> None:
        self.path = path
        self._file = file
        self._start = start
        self.size = file.seek(0, os.SEEK_END) - start
        self.head = self.read(encodings.HEAD_BYTES)

    def read(self, count: int) -> bytes:
        self._file.seek(self._start)
        return self._file.read(count)

    def lines(self) -> Iterator[tuple[int, bytes]]:
        """The lines that are not blank, with their numbers. Only a line feed ends one: U+2028 does
        not."""
        number, place = 0, self._start
        while True:
            self._file.seek(place)
            if not (line := self._file.readline(MAX_LINE_BYTES + 3)):
                return
            number, place = number + 1, place + len(line)
            if len(line) > MAX_LINE_BYTES + 2:
                raise Refused("invalid", f"line {number} is over {MAX_LINE_BYTES >> 20} MiB")
            if line := line.strip(b" \t\r\n\0"):  # a power cut can leave zeros
                yield number, line

    def records(self, skipped: Counter[str]) -> Iterator[Record]:
        for number, line in self.lines():
            if (record := parse(line, f"line {number}")) is None:
                skipped["unreadable"] += 1
            else:
                yield record


@contextmanager
def opened(path: Path) -> Iterator[SourceFile]:
    """Raises `OSError`. What is not UTF-8 in a regular file is first copied to one."""
    with ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(open(path, "rb", _BUFFER_BYTES))
        status = os.fstat(file.fileno())
        _check_size(status.st_size)
        if not stat.S_ISREG(status.st_mode):
            file = _spooled(stack, _from_pipe(file))
        sample = file.read(encodings.SAMPLE_BYTES)
        encoding = encodings.detect(sample)
        if encoding is None and not sample.startswith(b'{"'):
            raise Refused("invalid", "it is not text")
        name, start = (encoding.name, len(encoding.bom)) if encoding else ("utf-8", 0)
        if name != "utf-8" or (b"\r" in sample and b"\n" not in sample):
            file.seek(start)
            text = io.TextIOWrapper(file, name, "replace")
            chunks = iter(lambda: text.read(_CHUNK_BYTES).encode(), b"")
            file, start = _spooled(stack, chunks), 0
        yield SourceFile(path, file, start)


def stamp_of(path: Path) -> str:
    """It changes when the file does. A pipe has none."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        return ""
    return digest(os.path.realpath(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def digest(*parts: object) -> str:
    """An id that the same parts always give."""
    text = "\0".join(map(str, parts)).encode(errors="surrogatepass")
    return hashlib.sha256(text).hexdigest()[:16]


def parse(data: bytes | str, where: str, most_levels: int = MAX_DEPTH) -> Record | None:
    """None unless it is a JSON object."""
    raw = data.encode() if isinstance(data, str) else data
    too_deep = False
    try:
        value = from_json(raw)
    except ValueError:  # it is strict about bytes and half surrogates, which other agents do write
        try:
            value = json.loads(raw.removeprefix(codecs.BOM_UTF8).decode(errors="replace"))
            value = clean_json(value)
        except RecursionError:
            too_deep = True
        except ValueError:
            return None
    if too_deep or (
        raw.count(b"{") + raw.count(b"[") > most_levels and is_deeper(value, most_levels)
    ):
        raise Refused("invalid", f"{where} is nested more than {most_levels} levels deep")
    return value if isinstance(value, dict) else None


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise Refused("invalid", f"it is over {MAX_FILE_BYTES >> 30} GiB")


def _from_pipe(pipe: IO[bytes]) -> Iterator[bytes]:
    size = 0
    while chunk := pipe.read(_CHUNK_BYTES):
        if not size and encodings.detect(chunk) is None:  # it may never end
            raise Refused("invalid", "it is not text")
        _check_size(size := size + len(chunk))
        yield chunk


def _spooled(stack: ExitStack, chunks: Iterator[bytes]) -> IO[bytes]:
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115 - the stack closes it
    copy.writelines(chunks)
    copy.seek(0)
    return copy
