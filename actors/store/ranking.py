"""Ranking entries and sessions by any of a search's terms, in the manner of BM25. No I/O."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

Row = tuple[str, int]  # a session, and an entry of it

_MEASURED_ENTRIES = 200
_SHORT_CHARS = 50
_USUAL_CHARS = 1000  # of an entry that was not measured
_LENGTH_PENALTY = 0.15
_SATURATION = 0.8
_SESSION_SHARE = 0.5
_PRIOR_ENTRIES = 100  # so that in a history of a few messages a word can still be rare


@dataclass(frozen=True)
class Postings:
    """The entries that have one term, and what the term is worth in each."""

    rows: Sequence[Row]
    weight: float


def rarity(having: float, entries: float) -> float:
    return math.log(1 + (max(entries - having, 0) + _PRIOR_ENTRIES) / (having + 1))


def ranked(
    terms: Mapping[str, Sequence[Postings]], lengths: Callable[[list[int]], Mapping[int, int]]
) -> list[tuple[Row, float]]:
    """The entries with their scores, best first and then newest first. An entry scores by its own
    terms, less if it is long, and by those that the rest of its session has.

    `lengths` gives the characters of some entries, and is asked about the best ones only.
    """
    entries: dict[Row, float] = defaultdict(float)
    sessions: dict[str, float] = defaultdict(float)
    for lists in terms.values():
        worth: dict[Row, float] = {}
        for one in sorted(lists, key=lambda one: one.weight):
            worth |= dict.fromkeys(one.rows, one.weight)
        best: dict[str, float] = {}
        for row, weight in worth.items():
            entries[row] += weight
            best[row[0]] = max(weight, best.get(row[0], 0))
        for session, count in Counter(session for session, _ in worth).items():
            sessions[session] += best[session] * count * (1 + _SATURATION) / (count + _SATURATION)
    chars = lengths(
        [seq for _, seq in heapq.nlargest(_MEASURED_ENTRIES, entries, entries.__getitem__)]
    )
    for row in entries:
        entries[row] /= max(chars.get(row[1], _USUAL_CHARS) / _SHORT_CHARS, 1) ** _LENGTH_PENALTY
        entries[row] += _SESSION_SHARE * sessions[row[0]]
    return sorted(entries.items(), key=lambda pair: (pair[1], pair[0][1]), reverse=True)
