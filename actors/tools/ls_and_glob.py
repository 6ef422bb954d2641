"""`ls` and `glob`."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile

import trio
from pydantic import Field

from reprise.actors.text.figures import counted, sized
from reprise.actors.text.globs import Glob, is_glob
from reprise.actors.tools.base import (
    Arguments,
    CallContext,
    PreparedCall,
    Tool,
    ToolError,
    ToolOutput,
)
from reprise.actors.tools.file_tree import walk
from reprise.actors.tools.paths import ResolvedPath, looking, missing, spelt, to_read

MAX_ROWS = 1000
MAX_SECONDS = 30

_LS = "List one folder, hidden and ignored entries included. Folders end with a slash."
_GLOB = (
    "Find files by name, such as *.py (at any depth) or src/**/*.{ts,tsx}. What .gitignore names "
    "is left out, unless you give that folder as the path."
)


class Ls(Arguments):
    path: str | None = Field(default=None, description="By default, the workspace")


class GlobFiles(Arguments):
    pattern: str = Field(min_length=1)
    path: str | None = Field(default=None, description="The folder; by default, the workspace")


def file_filter(pattern: str, *, anchored: bool = False) -> Callable[[str], bool]:
    """A pattern with no slash is matched against the file's name alone."""
    try:
        glob = Glob(pattern.removeprefix("./") + ("**" if pattern.endswith("/") else ""))
    except ValueError as error:
        raise ToolError(f"The pattern cannot be used: {error}.") from None
    if anchored or "/" in pattern:
        return glob.matches
    return lambda path: glob.matches(path.rpartition("/")[2])


def _fitting(rows: Iterable[str], max_chars: int) -> tuple[list[str], bool]:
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
    rows, more = _fitting(map(_row, entries), max_chars)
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


def _find(place: ResolvedPath, wanted: Callable[[str], bool], workspace: CallContext) -> str:
    if not place.path.is_dir():
        raise ToolError(f"{place.name} is not a folder.") if place.path.exists() else missing(place)
    deadline = time.monotonic() + MAX_SECONDS
    unreadable: list[str] = []
    files = walk(place.path, workspace.folder, trio.from_thread.check_cancelled, unreadable)
    in_time = takewhile(lambda _: time.monotonic() < deadline, files)
    names = (place.name_of(path) for path, _ in in_time if wanted(path))
    rows, more = _fitting(names, workspace.max_chars)
    if more:
        rows.append("[There are more. Narrow the pattern or the path.]")
    elif time.monotonic() >= deadline:
        rows.append(f"[Stopped after {MAX_SECONDS} s. Narrow the path.]")
    return "\n".join([*(rows or ["No file matches."]), *not_searched(place, unreadable)])


def not_searched(
    place: ResolvedPath, paths: Sequence[str], what: str = "unreadable path"
) -> list[str]:
    """A note, if there are any, since a search that passed them over proves nothing of them."""
    names = ", ".join(map(place.name_of, paths[:3])) + (", …" if paths[3:] else "")
    return [f"[{counted(len(paths), what)} not searched: {names}]"] if paths else []


async def _ls(arguments: Ls, workspace: CallContext) -> PreparedCall:
    place = await to_read(arguments.path or ".", workspace)

    async def run() -> ToolOutput:
        return ToolOutput(await looking(lambda: _list(place, workspace.max_chars)))

    return PreparedCall(place.reading("ls"), run)


async def _glob(arguments: GlobFiles, workspace: CallContext) -> PreparedCall:
    # The pattern's leading folders join the path, so that what is approved is what is walked.
    parts = arguments.pattern.split("/")
    folders = list(takewhile(lambda part: not is_glob(part), parts[:-1]))
    lead = "".join(f"{folder}/" for folder in folders)
    start = lead if lead.startswith("~/") else os.path.join(arguments.path or "", lead)
    place = await to_read(start or ".", workspace)
    wanted = file_filter(arguments.pattern.removeprefix(lead) or "**", anchored=bool(lead))

    async def run() -> ToolOutput:
        return ToolOutput(await looking(lambda: _find(place, wanted, workspace)))

    return PreparedCall(place.reading("glob"), run)


LS = Tool("ls", _LS, Ls, _ls, parallel=True)
GLOB = Tool("glob", _GLOB, GlobFiles, _glob, parallel=True)
