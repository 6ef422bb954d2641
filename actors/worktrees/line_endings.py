"""Keeping the line endings that git converts, and so leaves out of its merges."""

import re

from reprise.actors.text.comparison import kept_runs

_LINE = re.compile(rb"([^\n]*?)(\r?\n|\Z)")


def differ_only_in_endings(one: bytes, other: bytes) -> bool:
    is_text = b"\0" not in one
    return one != other and is_text and one.replace(b"\r\n", b"\n") == other.replace(b"\r\n", b"\n")


def with_endings_of(old: bytes, new: bytes) -> bytes:
    """A line that `old` has too ends as it does there, and any other as most lines there do."""
    if b"\0" in new:
        return new
    crlf, total = old.count(b"\r\n"), old.count(b"\n")
    usual = new.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n" if 2 * crlf > total else b"\n")
    if crlf in (0, total):
        return usual
    before, after = _LINE.findall(old), _LINE.findall(usual)
    texts = ([text.decode("latin-1") for text, _ in lines] for lines in (before, after))
    for start, at, size in kept_runs(*texts):
        for step in range(size):
            if before[start + step][1] and after[at + step][1]:
                after[at + step] = before[start + step]
    return b"".join(text + ending for text, ending in after)
