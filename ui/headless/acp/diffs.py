"""From a unified diff to the pairs of old and new text that editors draw."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_HUNK = re.compile(r"@@ -\d+,(\d+) \+(\d+),(\d+) @@")
_ABSENT = "/dev/null"
_NO_NEWLINE = "\\ No newline"


class Hunk(NamedTuple):
    path: str  # absolute
    old: str | None  # None: the file is new
    new: str
    line: int  # the first that changes, from 1


def hunks(diff: str, folder: str, paths: Sequence[str] = ()) -> Iterator[Hunk]:
    """A diff's names have lost their leading slash; `paths` tells which ones had one."""
    lines = diff.split("\n")
    old_name = new_name = ""
    at = 0
    while at < len(lines):
        line, at = lines[at], at + 1
        if line.startswith("--- "):
            old_name = line[4:]
        elif line.startswith("+++ "):
            new_name = line[4:]
        elif header := _HUNK.fullmatch(line):
            old_count, start, new_count = map(int, header.groups())
            first = at
            old, new, at = _sides(lines, at, old_count, new_count)
            lead = next((n for n, one in enumerate(lines[first:at]) if one[:1] != " "), 0)
            name = (old_name if new_name == _ABSENT else new_name)[2:]
            inside = os.path.join(folder, name)
            path = f"/{name}" if f"/{name}" in paths and inside not in paths else inside
            yield Hunk(path, None if old_name == _ABSENT else old, new, max(1, start + lead))


def _sides(lines: list[str], at: int, old_count: int, new_count: int) -> tuple[str, str, int]:
    """Lines are counted, since a removed `-- x` looks just like a header."""
    old: list[str] = []
    new: list[str] = []
    while len(old) < old_count or len(new) < new_count:
        if at >= len(lines) or lines[at][:1] not in (" ", "-", "+"):
            break  # a long diff is cut short
        sign, text, at = lines[at][0], lines[at][1:], at + 1
        if at < len(lines) and lines[at].startswith(_NO_NEWLINE):
            at += 1
        else:
            text += "\n"
        if sign != "+":
            old.append(text)
        if sign != "-":
            new.append(text)
    return "".join(old), "".join(new), at
