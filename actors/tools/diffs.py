"""Writing unified diffs."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from reprise.actors.text.comparison import Span, changed_spans
from reprise.actors.text.unified import count_omitted, diff_lines, omission

MAX_DIFF_CHARS = 200_000
_CONTEXT_LINES = 3


def split_lines(text: str) -> list[str]:
    """With their endings. Only LF ends a line: `str.splitlines` knows too many others."""
    *ended, last = text.split("\n")
    return [line + "\n" for line in ended] + ([last] if last else [])


def unified(name: str, before: str | None, after: str | None) -> str:
    """None stands for a file that does not exist."""
    old, new = split_lines(before or ""), split_lines(after or "")
    hunks: list[list[Span]] = []
    for span in changed_spans(old, new):
        if hunks and span[0] - hunks[-1][-1][1] <= 2 * _CONTEXT_LINES:
            hunks[-1].append(span)
        else:
            hunks.append([span])
    lines = [line for hunk in hunks for line in _hunk(hunk, old, new)]
    return header(name, before is not None, after is not None) + "".join(lines)


def removal(name: str, text: str) -> str:
    """The diff of a file that goes. One too long to show is only counted, which is far quicker."""
    if len(text) <= MAX_DIFF_CHARS:
        return unified(name, text, None)
    lines = text.count("\n") + (not text.endswith("\n"))
    return f"{header(name, True, False)}{omission(0, lines)}\n"


def header(name: str, existed: bool, exists: bool) -> str:
    old = f"a/{name.lstrip('/')}" if existed else "/dev/null"
    new = f"b/{name.lstrip('/')}" if exists else "/dev/null"
    return f"--- {old}\n+++ {new}\n"


def bounded(diff: str) -> str:
    """Past the limit, each file has only its header and the counts of what is left out."""
    if len(diff) <= MAX_DIFF_CHARS:
        return diff
    kept, room = [], MAX_DIFF_CHARS
    for is_header, lines in groupby(diff_lines(diff), lambda line: line[0] == "file"):
        left_out = Counter[str]()
        for kind, _, text in lines:
            if is_header or room > 0:
                kept.append(text if is_header or len(text) <= room else text[:room] + "…")
                room -= len(text) + 1
            elif kind in ("add", "del"):
                left_out[kind] += 1
            else:
                left_out.update(dict(zip(("add", "del"), count_omitted(text), strict=True)))
        if left_out:
            kept.append(omission(left_out["add"], left_out["del"]))
    return "\n".join(kept) + "\n"


def _hunk(spans: list[Span], old: list[str], new: list[str]) -> Iterator[str]:
    lead = min(_CONTEXT_LINES, spans[0][0])
    trail = min(_CONTEXT_LINES, len(old) - spans[-1][1])
    at, end = spans[0][0] - lead, spans[-1][1] + trail
    yield f"@@ -{_range(at, end)} +{_range(spans[0][2] - lead, spans[-1][3] + trail)} @@\n"
    for a, b, c, d in spans:
        yield from (*_signed(" ", old[at:a]), *_signed("-", old[a:b]), *_signed("+", new[c:d]))
        at = b
    yield from _signed(" ", old[at:end])


def _range(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"


def _signed(sign: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield sign + line + ("" if line.endswith("\n") else "\n\\ No newline at end of file\n")
