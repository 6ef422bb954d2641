"""Comparing texts by line, in bounded time."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

MAX_DIFF_CHARS = 200_000
_MAX_COMPARED_PAIRS = 9_000_000  # difflib is quadratic at worst
_CONTEXT_LINES = 3

Span = tuple[int, int, int, int]  # old[a:b] became new[c:d]


def split_lines(text: str) -> list[str]:
    """With their endings. Only LF ends a line: `str.splitlines` knows too many others."""
    *ended, last = text.split("\n")
    return [line + "\n" for line in ended] + ([last] if last else [])


def shared_ends(old: Sequence[object], new: Sequence[object]) -> tuple[int, int]:
    """How many items at the start, and how many more at the end, are the same in both."""
    most, head, tail = min(len(old), len(new)), 0, 0
    while head < most and old[head] == new[head]:
        head += 1
    while tail < most - head and old[-1 - tail] == new[-1 - tail]:
        tail += 1
    return head, tail


def changed_spans(old: Sequence[str], new: Sequence[str]) -> list[Span]:
    head, tail = shared_ends(old, new)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if len(old) * len(new) <= _MAX_COMPARED_PAIRS:
        steps = SequenceMatcher(None, old, new).get_opcodes()
        spans = [(a, b, c, d) for tag, a, b, c, d in steps if tag != "equal"]
    else:
        spans = list(_greedy_spans(old, new))
    return [(a + head, b + head, c + head, d + head) for a, b, c, d in spans]


def kept_runs(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int, int]]:
    """Each run of lines that stayed: where it starts in `old` and in `new`, and its length."""
    at_old = at_new = 0
    for a, b, _, d in (*_narrow_spans(old, new), (len(old), 0, len(new), 0)):
        if a > at_old:
            yield at_old, at_new, a - at_old
        at_old, at_new = b, d


def _narrow_spans(old: Sequence[str], new: Sequence[str]) -> Iterator[Span]:
    """In a long text difflib passes over common lines, such as blank ones, so look again."""
    for a, b, c, d in changed_spans(old, new):
        for e, f, g, h in changed_spans(old[a:b], new[c:d]):
            yield a + e, a + f, c + g, c + h


def _greedy_spans(old: Sequence[str], new: Sequence[str]) -> Iterator[Span]:
    """In linear time: after a difference, go on from the nearest line that both texts have."""
    a = c = 0
    while a < len(old) or c < len(new):
        if a < len(old) and c < len(new) and old[a] == new[c]:
            a, c = a + 1, c + 1
            continue
        b, d = _next_shared(old, a, new, c)
        yield a, b, c, d
        a, c = b, d


def _next_shared(old: Sequence[str], a: int, new: Sequence[str], c: int) -> tuple[int, int]:
    in_old: dict[str, int] = {}
    in_new: dict[str, int] = {}
    for step in range(max(len(old) - a, len(new) - c)):
        if a + step < len(old):
            if old[a + step] in in_new:
                return a + step, in_new[old[a + step]]
            in_old.setdefault(old[a + step], a + step)
        if c + step < len(new):
            if new[c + step] in in_old:
                return in_old[new[c + step]], c + step
            in_new.setdefault(new[c + step], c + step)
    return len(old), len(new)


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


def header(name: str, existed: bool, exists: bool) -> str:
    old = f"a/{name.lstrip('/')}" if existed else "/dev/null"
    new = f"b/{name.lstrip('/')}" if exists else "/dev/null"
    return f"--- {old}\n+++ {new}\n"


def bounded(diff: str) -> str:
    if len(diff) <= MAX_DIFF_CHARS:
        return diff
    left_out = diff.count("\n", MAX_DIFF_CHARS)
    return f"{diff[:MAX_DIFF_CHARS]}\n\\ {left_out:,} more lines of the diff are not shown\n"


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
