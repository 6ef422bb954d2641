"""A three-way merge of files by line, which keeps their encoding and line endings."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

from merge3 import Merge3

from reprise.actors.text.comparison import kept_runs
from reprise.actors.text.encodings import Encoding, detect


class Conflict(Exception):
    """Both sides changed the same part. `lines` holds its first and last lines in `ours`, counted
    from 1, and is empty if the file is not text."""

    def __init__(self, lines: Sequence[tuple[int, int]] = ()) -> None:
        self.lines = lines


@dataclass
class _Matcher:
    """Takes the place of difflib's `SequenceMatcher`, whose time has no bound."""

    isjunk: object = None
    a: Sequence[str] = ""
    b: Sequence[str] = ""
    autojunk: bool = True

    def get_matching_blocks(self) -> list[tuple[int, int, int]]:
        return [*kept_runs(self.a, self.b), (len(self.a), len(self.b), 0)]


def merge(base: bytes, ours: bytes, theirs: bytes) -> bytes:
    """`ours`, with the changes that lead from `base` to `theirs`. Raises `Conflict`."""
    if ours in (base, theirs):
        return theirs
    if base == theirs:
        return ours
    codecs = [_codec(data) for data in (base, ours, theirs)]
    try:
        old, mine, other = map(_lines, (base, ours, theirs), codecs)
    except UnicodeError:
        raise Conflict from None
    if len(set(codecs)) > 1:
        raise Conflict([(1, max(1, len(mine)))])
    merged: list[str] = []
    conflicts = []
    for region in Merge3(old, mine, other, sequence_matcher=_Matcher).merge_regions():
        if region[0] == "conflict":
            conflicts.append((max(1, min(region[3] + 1, region[4])), max(1, region[4])))
        else:
            merged += {"unchanged": old, "b": other}.get(region[0], mine)[region[1] : region[2]]
    if conflicts:
        raise Conflict(conflicts)
    return "".join(merged).encode(codecs[1].name, codecs[1].errors)


def _codec(data: bytes) -> Encoding:
    """Only UTF-16 and UTF-32 have to be decoded to find their lines. Latin-1 keeps any bytes."""
    if (found := detect(data)) is None:
        raise Conflict
    return Encoding(found.name if found.name.startswith(("utf-16", "utf-32")) else "latin-1")


def _lines(data: bytes, codec: Encoding) -> list[str]:
    return io.StringIO(data.decode(codec.name, codec.errors), newline="").readlines()
