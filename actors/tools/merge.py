"""A three-way merge of files by line, which keeps their encoding and line endings."""

import io
from collections.abc import Sequence

from reprise.actors.text.comparison import kept_runs
from reprise.actors.text.encodings import Encoding, detect


class Conflict(Exception):
    """Both sides changed the same part. `lines` holds its first and last lines in `ours`, counted
    from 1, and is empty if the file is not text."""

    def __init__(self, lines: Sequence[tuple[int, int]] = ()) -> None:
        self.lines = lines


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
    in_mine, in_other = _places(old, mine), _places(old, other)
    a = b = c = 0
    for kept in sorted(in_mine.keys() & in_other.keys()):  # the lines that neither side changed
        end = in_mine[kept]
        was, our_part, their_part = old[a:kept], mine[b:end], other[c : in_other[kept]]
        if our_part not in (was, their_part) and their_part != was:
            conflicts.append((max(1, min(b + 1, end)), max(1, end)))
        merged += (their_part if our_part == was else our_part) + old[kept : kept + 1]
        a, b, c = kept + 1, end + 1, in_other[kept] + 1
    if conflicts:
        raise Conflict(conflicts)
    return "".join(merged).encode(codecs[1].name, codecs[1].errors)


def _places(old: Sequence[str], new: Sequence[str]) -> dict[int, int]:
    """Where each line of `old` that was kept is in `new`, and where its end is."""
    runs = (*kept_runs(old, new), (len(old), len(new), 1))
    return {at + step: to + step for at, to, length in runs for step in range(length)}


def _codec(data: bytes) -> Encoding:
    """Only UTF-16 and UTF-32 have to be decoded to find their lines. Latin-1 keeps any bytes."""
    if (found := detect(data)) is None:
        raise Conflict
    return Encoding(found.name if found.name.startswith(("utf-16", "utf-32")) else "latin-1")


def _lines(data: bytes, codec: Encoding) -> list[str]:
    return io.StringIO(data.decode(codec.name, codec.errors), newline="").readlines()
