"""Comparing texts by line, in bounded time."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

_MAX_COMPARED_PAIRS = 9_000_000  # difflib is quadratic at worst

Span = tuple[int, int, int, int]  # old[a:b] became new[c:d]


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
