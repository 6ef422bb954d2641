"""`grep`."""

import errno
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import trio
from pydantic import Field

from reprise.actors.settings.credentials import is_credential
from reprise.actors.settings.paths import Home
from reprise.actors.text.safe_text import clean
from reprise.actors.tools.base import (
    Arguments,
    CallContext,
    PreparedCall,
    Tool,
    ToolError,
    ToolOutput,
)
from reprise.actors.tools.engines import GrepEngine, GrepHit, GrepQuery
from reprise.actors.tools.file_tree import walk
from reprise.actors.tools.glob import file_filter, not_searched
from reprise.actors.tools.paths import ResolvedPath, looking, missing, to_read
from reprise.actors.tools.scanner import compile_pattern
from reprise.actors.tools.spellings import FILE, FOLDER, REMARKS, Given, Spelling, translate

MAX_ROWS = 300
MAX_LINE_CHARS = 300
MAX_SECONDS = 30
MAX_CONTEXT_LINES = 200
_BATCH_BYTES = 100_000  # of file names on one command line
# A letter cannot become a group within an escape, a set, a look-behind or a group's name.
_LETTER_OR_SYNTAX = re.compile(
    r"\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|\(\?[<P].*|(?P<letter>[^\0-\x7f])"
)

_GREP = (
    "Search the content of files for a regular expression, line by line. Results are "
    "path:line:text. Binary files are left out, and so is what .gitignore names, unless you give "
    "it as the path."
)


_FILE_TYPES = {
    **{name: f"*.{name}" for name in ("go", "java", "json", "sql", "swift", "toml")},
    **dict.fromkeys(("py", "python"), "*.{py,pyi}"),
    **dict.fromkeys(("ts", "typescript"), "*.{ts,tsx,cts,mts}"),
    **dict.fromkeys(("md", "markdown"), "*.{md,markdown,mdx}"),
    "js": "*.{js,jsx,cjs,mjs,vue}",
    "rust": "*.rs",
    "yaml": "*.{yaml,yml}",
}


def _search_options(given: Given) -> None:
    if given.get("output_mode") in ("content", "files_with_matches"):
        translate(given, "output_mode", "files_only", given["output_mode"] != "content")
    if isinstance(given.get("case_sensitive"), bool):
        translate(given, "case_sensitive", "ignore_case", not given["case_sensitive"])
    if glob := _FILE_TYPES.get(str(given.get("type"))):
        translate(given, "type", "glob", glob)


class Grep(Arguments):
    pattern: str = Field(min_length=1, max_length=10_000)
    path: str | None = Field(default=None, description="A file or folder; by default the workspace")
    glob: str | None = Field(
        default=None, description="Only such files, as in *.py; !*.py for others"
    )
    ignore_case: bool | None = None
    literal: bool | None = Field(default=None, description="The pattern is plain text")
    context: int | None = Field(
        default=None,
        ge=0,
        le=MAX_CONTEXT_LINES,
        description="Lines around each match; or give before and after",
    )
    before: int | None = Field(default=None, ge=0, le=MAX_CONTEXT_LINES)
    after: int | None = Field(default=None, ge=0, le=MAX_CONTEXT_LINES)
    limit: int | None = Field(default=None, ge=1, description="At most this many matches")
    files_only: bool | None = Field(default=None, description="List only the files that match")

    spelling = Spelling(
        {
            "path": (*FOLDER["path"], *FILE["path"]),
            "glob": ("include", "include_pattern"),
            "ignore_case": ("-i", "ignoreCase", "case_insensitive"),
            "literal": ("-F", "fixed_strings"),
            "context": ("-C",),
            "before": ("-B",),
            "after": ("-A",),
            "files_only": ("-l", "names_only"),
            "limit": ("head_limit", "total_max_matches", "max_results"),
        },
        REMARKS,
        {
            "-n": True,
            "-o": False,
            "multiline": False,
            "no_ignore": False,
            "offset": 0,
            "head_limit": 0,
        },
        _search_options,
    )

    @property
    def lines_around(self) -> tuple[int, int]:
        """How many lines are shown before a match, and how many after it."""
        both = self.context or 0
        before = both if self.before is None else self.before
        after = both if self.after is None else self.after
        return (0, 0) if self.files_only else (before, after)


class _Files:
    """Those to search, a batch at a time, so that a search with many results stops early."""

    def __init__(self, place: ResolvedPath, glob: str | None, workspace: CallContext) -> None:
        self.withheld: list[str] = []  # their content needs an approval of its own
        self.unreadable: list[str] = []
        self.has_denied = False
        self.is_folder = place.path.is_dir()
        self.folder = place.path if self.is_folder else place.path.parent
        if not self.is_folder and not place.path.is_file():
            special = ToolError(f"{place.name} is a pipe, socket or device, not a file.")
            raise special if place.path.exists() else missing(place)
        if not os.access(place.path, os.R_OK):
            raise ToolError(f"{place.name}: {os.strerror(errno.EACCES)}.")
        self._paths = self._walk(glob, workspace) if self.is_folder else iter([place.path.name])

    def batch(self) -> list[str]:
        paths, size = [], 0
        for path in self._paths:
            paths.append(path)
            if (size := size + len(os.fsencode(path)) + 12) > _BATCH_BYTES:
                break
        return paths

    def _walk(self, glob: str | None, workspace: CallContext) -> Iterator[str]:
        matches = file_filter((glob or "*").removeprefix("!"))
        negated = (glob or "").startswith("!")
        home = Home.find(workspace.environment).root
        private = None if self.folder.is_relative_to(home) else f"{home}/"
        here = Path(os.path.relpath(self.folder, workspace.folder.resolve()))
        pulse = trio.from_thread.check_cancelled
        for path, entry in walk(self.folder, workspace.folder, pulse, self.unreadable):
            if not entry.is_file(follow_symlinks=False):
                continue
            if glob and (matches(path) or matches(f"{here}/{path}")) == negated:
                continue
            if private and entry.path.startswith(private):
                continue
            if workspace.denied_by(entry.path):
                self.has_denied = True
            elif is_credential(entry.path):
                self.withheld.append(path)
            elif not os.access(entry.path, os.R_OK):
                self.unreadable.append(path)
            else:
                yield path


def _query(arguments: Grep) -> GrepQuery:
    pattern = clean(arguments.pattern)
    if "\0" in pattern or "\n" in pattern:
        raise ToolError("A pattern is matched within one line, so it can hold no newline or NUL.")
    if arguments.literal:  # `re.escape` escapes more than `rg` accepts
        pattern = re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", pattern)
    try:
        compile_pattern(pattern, ignore_case=False)
    except (re.error, OverflowError, RecursionError) as error:
        raise ToolError(
            f"The pattern is not a regular expression: {error}. For plain text, set literal."
        ) from None
    pattern = _LETTER_OR_SYNTAX.sub(_in_either_form, pattern)
    context = max(arguments.lines_around)
    most = 1 if arguments.files_only else MAX_ROWS + 1
    return GrepQuery(pattern, bool(arguments.ignore_case), context, most, MAX_SECONDS + 5)


def _in_either_form(found: re.Match[str]) -> str:
    """An accented letter looks the same whether it is saved composed or decomposed."""
    if (letter := found["letter"]) and (apart := unicodedata.normalize("NFD", letter)) != letter:
        return f"(?:{letter}|{apart})"
    return found[0]


def _row(name: str, hit: GrepHit) -> str:
    sign = ":" if hit.is_match else "-"
    cut = " […]" if len(hit.line) > MAX_LINE_CHARS else ""
    return f"{name}{sign}{hit.number}{sign}{hit.line[:MAX_LINE_CHARS]}{cut}"


def _asked_for(hits: list[GrepHit], arguments: Grep) -> list[GrepHit]:
    """Trims the hits to the request, since the engines give equal context on both sides and know no
    limit but the page's."""
    before, after = arguments.lines_around
    matches = [hit for hit in hits if hit.is_match][: arguments.limit]
    near = {(hit.path, hit.number + by) for hit in matches for by in range(-before, after + 1)}
    return [hit for hit in hits if (hit.path, hit.number) in near]


async def _search(
    arguments: Grep, query: GrepQuery, place: ResolvedPath, workspace: CallContext
) -> str:
    files = await looking(lambda: _Files(place, arguments.glob, workspace))
    engine = GrepEngine(query, files.folder, workspace.environment)
    found: list[GrepHit] = []
    most = 2 * MAX_ROWS if max(arguments.lines_around) else MAX_ROWS  # half may be left out
    with trio.move_on_after(MAX_SECONDS) as limit:
        while len(found) <= most and (paths := await looking(files.batch)):
            found += await engine.search(paths, most + 1 - len(found))
    hits = _asked_for(found, arguments)
    has_more = len(found) > most or any(hit.is_match for hit in {*found} - {*hits})
    rows, room = [], workspace.max_chars - 400
    for hit in hits[:MAX_ROWS]:
        name = place.name_of(hit.path) if files.is_folder else place.name
        row = name if arguments.files_only else _row(name, hit)
        if (room := room - len(row) - 1) < 0:
            break
        rows.append(row)
    if limit.cancelled_caught:
        rows.append(f"[Stopped after {MAX_SECONDS} s. Narrow the path, or simplify the pattern.]")
    elif has_more or len(rows) < len(hits):
        rows.append("[There are more. Narrow the pattern, the path or the glob.]")
    elif not rows:
        rows.append("No matches.")
    rows += not_searched(place, files.withheld, "credential file")
    rows += not_searched(place, files.unreadable)
    if files.has_denied:
        rows.append("[Files that the user's rules deny were not searched.]")
    return "\n".join(rows)


async def _grep(arguments: Grep, workspace: CallContext) -> PreparedCall:
    query = _query(arguments)
    place = await to_read(arguments.path or ".", workspace)

    async def run() -> ToolOutput:
        return ToolOutput(await _search(arguments, query, place, workspace))

    return PreparedCall(place.reading("grep"), run)


TOOL = Tool("grep", _GREP, Grep, _grep, parallel=True)
