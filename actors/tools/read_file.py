"""`read_file`."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import BinaryIO

import trio
from pydantic import Field

from reprise.actors.media import is_pdf
from reprise.actors.protocol.content import FileView, blob_key
from reprise.actors.protocol.files import MAX_JOURNALED_BYTES
from reprise.actors.text.figures import counted, sized
from reprise.actors.text.lines import as_text, open_regular, read_lines
from reprise.actors.text.safe_text import clean
from reprise.actors.tools.base import (
    Arguments,
    CallContext,
    PreparedCall,
    Tool,
    ToolError,
    ToolOutput,
)
from reprise.actors.tools.ls import folder_listing
from reprise.actors.tools.media import read_media
from reprise.actors.tools.paths import ResolvedPath, looking, missing, to_read
from reprise.actors.tools.spellings import FILE, REMARKS, Given, Spelling, translate, whole_number
from reprise.actors.tools.textfile import shown

DEFAULT_LINES = 2000
MAX_LINE_CHARS = 2000  # unless the line is asked for by itself
_NOTE_CHARS = 250
_TRIFLING_BYTES = 16 * 1024
_COUNTED_BELOW_BYTES = 2 * 1024 * 1024  # a larger file is not read on just to count its lines

_READ = (
    f"Read a text file, up to {DEFAULT_LINES} lines at a time, each after its number and a tab. "
    "It also shows you images and PDFs. Paths are relative to the workspace, or absolute."
)


def _line_range(given: Given) -> None:
    first, last = whole_number(given.get("offset", 1)), whole_number(given.get("end_line"))
    if first and last and first <= last:
        translate(given, "end_line", "limit", last - first + 1)


class ReadFile(Arguments):
    path: str
    offset: int | None = Field(default=None, ge=0, description="The first line, counting from 1")
    limit: int | None = Field(default=None, ge=1, description="How many lines")

    spelling = Spelling(FILE | {"offset": ("start_line",)}, REMARKS, convert=_line_range)


def _read(
    place: ResolvedPath, first: int, limit: int | None, max_chars: int, pulse: Callable[[], None]
) -> ToolOutput:
    if place.path.is_dir():
        return ToolOutput(f"{place.name} is a folder:\n{folder_listing(place, max_chars)}")
    try:
        file = open_regular(place.path)
    except FileNotFoundError:
        raise missing(place) from None
    except OSError as error:
        raise ToolError(f"{place.name}: {error.strerror}.") from None
    with file:
        size = os.fstat(file.fileno()).st_size
        views = (FileView(path=clean(str(place.path)), version=_version(file, size)),)
        if found := read_media(file, place.name):
            media, data, about = found
            return ToolOutput(
                f"{place.name} is {about}.", media=(media,), blobs={media.blob: data}, views=views
            )
        text = as_text(file)
        if text is None:
            raise ToolError(f"{place.name} is a binary file of {sized(size)}, not text.")
        with text:
            room = max(max_chars - _NOTE_CHARS, 200)
            width = room - 120 if limit == 1 else min(MAX_LINE_CHARS, room - 120)
            lines = read_lines(text, width, pulse)
            counts = size < _COUNTED_BELOW_BYTES
            page, has_more = _page(place.name, lines, first, limit or DEFAULT_LINES, room, counts)
            if has_more and (first, limit) == (1, None):
                from reprise.actors.tools.outline import outline

                if outlined := outline(place.path, room // 3):
                    start = _read(place, 1, DEFAULT_LINES, max_chars - len(outlined) - 1, pulse)
                    return replace(start, text=f"{start.text}\n{outlined}")
            if not text.encoding.startswith("utf-") and not page.isascii():
                page += (
                    f"\n[Not UTF-8. It was read as {text.encoding}, which may be a wrong guess.]"
                )
            return ToolOutput(page, views=views)


def _version(file: BinaryIO, size: int) -> str | None:
    """The key that the journal would give its bytes. A file too large for that has none."""
    if size > MAX_JOURNALED_BYTES:
        return None
    digest = blob_key(file.read(size) or b"")
    file.seek(0)
    return digest


def _page(
    name: str, read: Iterator[tuple[str, int]], first: int, limit: int, room: int, count: bool
) -> tuple[str, bool]:
    """The page, and whether the file goes on after it."""
    lines = enumerate(read, 1)
    rows: list[str] = []
    number = 0
    for number, (line, more) in lines:
        if number < first:
            continue
        advice = "use execute for them" if limit == 1 else "limit=1 shows more of one line"
        row = f"{number}\t{shown(line)}"
        if more:
            row += f"[… {more:,} more characters; {advice}]"
        room -= len(row) + 1
        if len(rows) == limit or (room < 0 and rows):
            total = f" of {number + sum(1 for _ in lines)}" if count else ""
            rows.append(f"[Lines {first}-{number - 1}{total}. For more, use offset={number}.]")
            return "\n".join(rows), True
        rows.append(row)
    if not number:
        return f"{name} is empty.", False
    if not rows:
        raise ToolError(f"{name} has only {counted(number, 'line')}.")
    return "\n".join(rows), False


def _is_trifling(place: ResolvedPath) -> bool:
    """Short, plain text is read in less time than a thread takes to answer."""
    with suppress(OSError), open_regular(place.path) as file:
        start = file.read(_TRIFLING_BYTES) or b""
        return len(start) < _TRIFLING_BYTES and start.isascii() and not is_pdf(start)
    return False


async def _prepare(arguments: ReadFile, context: CallContext) -> PreparedCall:
    place = await to_read(arguments.path, context)
    first, limit = arguments.offset or 1, arguments.limit

    async def run() -> ToolOutput:
        read = partial(_read, place, first, limit, context.max_chars)
        if _is_trifling(place):
            return read(lambda: None)
        return await looking(lambda: read(trio.from_thread.check_cancelled))

    return PreparedCall(place.reading("read_file"), run)


TOOL = Tool("read_file", _READ, ReadFile, _prepare, brief="Read a file.", parallel=True)
