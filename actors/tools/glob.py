"""`glob`."""

import os
import time
from collections.abc import Callable, Sequence
from itertools import takewhile

import trio
from pydantic import Field

from reprise.actors.text.figures import counted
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
from reprise.actors.tools.ls import fitting_rows
from reprise.actors.tools.paths import ResolvedPath, looking, missing, to_read
from reprise.actors.tools.spellings import FOLDER, REMARKS, Spelling

MAX_SECONDS = 30

_GLOB = (
    "Find files by name, such as *.py (at any depth) or src/**/*.{ts,tsx}. What .gitignore names "
    "is left out, unless you give that folder as the path."
)


class GlobFiles(Arguments):
    pattern: str = Field(min_length=1)
    path: str | None = Field(default=None, description="The folder; by default, the workspace")

    spelling = Spelling(
        FOLDER | {"pattern": ("glob_pattern",)},
        REMARKS,
        {"case_sensitive": True, "respect_git_ignore": True},
    )


def file_filter(pattern: str, *, anchored: bool = False) -> Callable[[str], bool]:
    """A pattern with no slash is matched against the file's name alone."""
    try:
        glob = Glob(pattern.removeprefix("./") + ("**" if pattern.endswith("/") else ""))
    except ValueError as error:
        raise ToolError(f"The pattern cannot be used: {error}.") from None
    if anchored or "/" in pattern:
        return glob.matches
    return lambda path: glob.matches(path.rpartition("/")[2])


def _find(place: ResolvedPath, wanted: Callable[[str], bool], context: CallContext) -> str:
    if not place.path.is_dir():
        raise ToolError(f"{place.name} is not a folder.") if place.path.exists() else missing(place)
    deadline = time.monotonic() + MAX_SECONDS
    unreadable: list[str] = []
    files = walk(place.path, context.folder, trio.from_thread.check_cancelled, unreadable)
    in_time = takewhile(lambda _: time.monotonic() < deadline, files)
    found = (path for path, entry in in_time if wanted(path) and not context.denied_by(entry.path))
    names = map(place.name_of, found)
    rows, more = fitting_rows(names, context.max_chars)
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


async def _glob(arguments: GlobFiles, context: CallContext) -> PreparedCall:
    # The pattern's leading folders join the path, so that what is approved is what is walked.
    parts = arguments.pattern.split("/")
    folders = list(takewhile(lambda part: not is_glob(part), parts[:-1]))
    lead = "".join(f"{folder}/" for folder in folders)
    start = lead if lead.startswith("~/") else os.path.join(arguments.path or "", lead)
    place = await to_read(start or ".", context)
    wanted = file_filter(arguments.pattern.removeprefix(lead) or "**", anchored=bool(lead))

    async def run() -> ToolOutput:
        return ToolOutput(await looking(lambda: _find(place, wanted, context)))

    return PreparedCall(place.reading("glob"), run)


TOOL = Tool("glob", _GLOB, GlobFiles, _glob, parallel=True)
