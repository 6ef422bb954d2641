"""Telling a file's new errors from old ones that have only moved. No I/O."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from reprise.actors.text.safe_text import one_line

_ERROR = 1  # the severity, which is also meant where none is given
_MAX_ERRORS = 2000  # of one file
_PLACE = re.compile(r"(?<=line )\d+|(?<=:)\d+")


@dataclass(frozen=True)
class Error:
    line: int  # from 0
    column: int  # in characters, from 0
    message: str
    source_line: str

    @property
    def meaning(self) -> str:
        """Its message without the positions that it names, since those move."""
        return _PLACE.sub("", self.message)


def parse(diagnostics: Sequence[Any], lines: Sequence[str]) -> list[Error]:
    errors = []
    for one in diagnostics:
        if (one.get("severity") or _ERROR) == _ERROR:
            start, message = one["range"]["start"], one_line(one["message"], 400)
            line = max(min(start["line"], len(lines) - 1), 0)
            text = lines[line] if lines else ""
            before = text.encode("utf-16-le")[: 2 * start["character"]].decode(
                "utf-16-le", "ignore"
            )
            errors.append(Error(line, len(before), message, text))
    return sorted(errors, key=lambda one: (one.line, one.column))[:_MAX_ERRORS]


def brought_in(
    old: Sequence[Error], old_lines: Sequence[str], new: Sequence[Error], lines: Sequence[str]
) -> list[Error]:
    """Those of `new` that none of `old` accounts for. An old error accounts for one that says the
    same, on the line that its own has become or else on a line that reads as its own did."""
    if not old or not new:
        return list(new)
    became: dict[int, range] = {}
    for tag, first, end, new_first, new_end in SequenceMatcher(
        None, old_lines, lines
    ).get_opcodes():
        for line in range(first, end):
            moved = new_first + line - first
            became[line] = range(moved, moved + 1) if tag == "equal" else range(new_first, new_end)

    def is_in_place(was: Error, now: Error) -> bool:
        return now.line in became.get(was.line, ())

    def reads_alike(was: Error, now: Error) -> bool:
        return was.source_line.strip() == now.source_line.strip()

    unmatched: dict[str, list[Error]] = {}
    for was in old:
        unmatched.setdefault(was.meaning, []).append(was)
    left = list(new)
    for tests in ((is_in_place, reads_alike), (is_in_place,), (reads_alike,)):
        for now in list(left):
            alike = unmatched.get(now.meaning, [])
            if twin := next((was for was in alike if all(test(was, now) for test in tests)), None):
                alike.remove(twin)
                left.remove(now)
    return left
