"""`ls`."""

import os
from collections.abc import Iterable

from pydantic import Field

from reprise.actors.text.figures import sized
from reprise.actors.tools.base import Arguments, CallContext, PreparedCall, Tool, ToolOutput
from reprise.actors.tools.paths import ResolvedPath, looking, missing, spelt, to_read
from reprise.actors.tools.spellings import FOLDER, REMARKS, Spelling

MAX_ROWS = 1000

_LS = "List one folder, hidden and ignored entries included. Folders end with a slash."


class Ls(Arguments):
    path: str | None = Field(default=None, description="By default, the workspace")

    spelling = Spelling(FOLDER, REMARKS, {"ignore": [], "recursive": False})


def fitting_rows(rows: Iterable[str], max_chars: int) -> tuple[list[str], bool]:
    """The rows that fit, and whether there are more."""
    kept: list[str] = []
    room = max_chars - 200
    for row in rows:
        room -= len(row) + 1
        if room < 0 or len(kept) == MAX_ROWS:
            return kept, True
        kept.append(row)
    return kept, False


def folder_listing(place: ResolvedPath, max_chars: int) -> str:
    with os.scandir(place.path) as scan:
        entries = sorted(scan, key=lambda one: (not one.is_dir(follow_symlinks=False), one.name))
    rows, more = fitting_rows(map(_row, entries), max_chars)
    if more:
        rows.append(f"[{len(entries) - len(rows):,} more are not shown. Use glob to pick some.]")
    return "\n".join(rows) or "The folder is empty."


def _row(entry: os.DirEntry[str]) -> str:
    name = spelt(entry.name)
    try:
        if entry.is_symlink():
            return f"{name} -> {spelt(os.readlink(entry))}"
        if entry.is_dir():
            return f"{name}/"
        return f"{name} ({sized(entry.stat().st_size) if entry.is_file() else 'special'})"
    except OSError:
        return name


def _list(place: ResolvedPath, max_chars: int) -> str:
    if not place.path.exists():
        raise missing(place)
    if not place.path.is_dir():
        return f"{place.name} is a file of {sized(place.path.stat().st_size)}."
    return folder_listing(place, max_chars)


async def _ls(arguments: Ls, context: CallContext) -> PreparedCall:
    place = await to_read(arguments.path or ".", context)

    async def run() -> ToolOutput:
        return ToolOutput(await looking(lambda: _list(place, context.max_chars)))

    return PreparedCall(place.reading("ls"), run)


TOOL = Tool("ls", _LS, Ls, _ls, parallel=True)
