"""From a unified diff to the pairs of old and new text that editors draw."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from reprise.actors.text.unified import diff_lines

_ABSENT = "/dev/null"
_NO_NEWLINE = "\\ No newline"


class Hunk(NamedTuple):
    path: str  # absolute
    old: str | None  # None: the file is new
    new: str
    line: int  # the first that changes, from 1


def hunks(diff: str, folder: str, paths: Sequence[str] = ()) -> Iterator[Hunk]:
    """A diff's names have lost their leading slash; `paths` tells which ones had one."""
    old_name = new_name = ""
    lines: list[str] = []
    found: list[tuple[str, str, str, list[str]]] = []  # each hunk's names, header and lines
    for kind, number, line in diff_lines(diff):
        if kind == "file":
            old_name, new_name = new_name, line[4:]
        elif kind == "hunk" and line.startswith("@@"):
            found.append((old_name, new_name, line, lines := []))
        elif number and line:
            lines.append(line + "\n")
        elif lines and line.startswith(_NO_NEWLINE):
            lines[-1] = lines[-1].removesuffix("\n")
    for old_name, new_name, header, lines in (one for one in found if one[3]):
        old, new = ("".join(one[1:] for one in lines if one[0] != sign) for sign in "+-")
        lead = next((n for n, one in enumerate(lines) if one[0] != " "), 0)
        start = int(header.split()[2].partition(",")[0])
        name = (old_name if new_name == _ABSENT else new_name)[2:]
        inside = os.path.join(folder, name)
        path = f"/{name}" if f"/{name}" in paths and inside not in paths else inside
        yield Hunk(path, None if old_name == _ABSENT else old, new, max(1, start + lead))
