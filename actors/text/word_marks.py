"""Which words differ between a removed line and the added line that replaces it."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

Marks = list[range]  # of characters

_TOKEN = re.compile(r"[A-Za-z0-9_\u00c0-\u2fff]+|\s+|.")  # ideographs count one by one
_LONGEST_LINE = 1000
_LOOK_AHEAD = 12
_LEAST_LIKENESS = 0.4


def pairs(removed: Sequence[str], added: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The indexes of the lines that are versions of each other, in order, and in linear time."""
    old, new = [_words(line) for line in removed], [_words(line) for line in added]
    first = 0
    for at, words in enumerate(old):
        # Without the second range, one long run of new lines would end all pairing.
        nearby = (*range(first, first + _LOOK_AHEAD), *range(max(at, first), at + _LOOK_AHEAD))
        scores = {one: _likeness(words, new[one]) for one in nearby if one < len(new)}
        best = max(scores, key=scores.__getitem__, default=None)
        if best is None or scores[best] < _LEAST_LIKENESS:
            continue
        rivals = old[at + 1 : at + _LOOK_AHEAD]
        if all(_likeness(rival, new[best]) <= scores[best] for rival in rivals):
            yield at, best
            first = best + 1


def marks(old: str, new: str) -> tuple[Marks, Marks]:
    """What only the old line has, and what only the new one has."""
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    steps = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    changed = [step for step in steps if step[0] != "equal"]
    return (
        _as_marks(before, [(a, b) for _, a, b, _, _ in changed]),
        _as_marks(after, [(c, d) for _, _, _, c, d in changed]),
    )


def _words(line: str) -> set[str]:
    tokens = _TOKEN.findall(line) if len(line) <= _LONGEST_LINE else ()
    return {token for token in tokens if not token.isspace()}


def _likeness(old: set[str], new: set[str]) -> float:
    """From 0 to 1. Words and letters both count, so that no long name decides alone."""
    if not (shared := old & new):
        return 0
    return len(shared) / (len(old) + len(new)) + len("".join(shared)) / len("".join((*old, *new)))


def _as_marks(tokens: list[str], runs: list[tuple[int, int]]) -> Marks:
    """Marks that only one character parts become one, which is easier to read."""
    found: Marks = []
    for first, end in runs:
        mark = range(len("".join(tokens[:first])), len("".join(tokens[:end])))
        if mark and found and mark.start - found[-1].stop <= 1:
            found[-1] = range(found[-1].start, mark.stop)
        elif mark:
            found.append(mark)
    return found
