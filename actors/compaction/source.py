"""The text to summarise: splitting it, and checking that parts account for all of it."""

import hashlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise

from reprise.actors.protocol.compaction import Boundary, PartialSummary, SourceBlock
from reprise.actors.protocol.context import Span
from reprise.actors.text.tokens import estimate

Range = tuple[int, int]  # of characters


class SummarySource:
    def __init__(self, blocks: Sequence[SourceBlock], hint: str) -> None:
        self.text = "".join(block.text for block in blocks)
        self._blocks = blocks
        self._starts = [*accumulate((len(one.text) for one in blocks), initial=0)][:-1]
        self._hint = hint

    def span(self, start: int, end: int) -> Span:
        first, last = (bisect_right(self._starts, at) - 1 for at in (start, end - 1))
        entries = self._blocks[first].entry, self._blocks[last].entry
        return Span(start=start, end=end, first=entries[0], last=entries[1])

    def part(self, spans: Sequence[Span], summary: str) -> PartialSummary:
        digest = self._digest(spans[0].start, spans[-1].end)
        return PartialSummary(spans=tuple(spans), digest=digest, summary=summary)

    def reusable(self, parts: Iterable[PartialSummary]) -> list[PartialSummary]:
        """The parts that were made from this very text and do not overlap, in order."""
        chosen: list[PartialSummary] = []
        for part in sorted(parts, key=lambda part: (part.start, -part.end)):
            is_free = part.start >= (chosen[-1].end if chosen else 0) and part.end <= len(self.text)
            if is_free and part.digest == self._digest(part.start, part.end):
                chosen.append(part)
        return chosen

    def gaps(self, parts: Sequence[PartialSummary]) -> list[Range]:
        edges = [0, *(edge for part in parts for edge in (part.start, part.end)), len(self.text)]
        return [(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if a < b]

    def is_covered_by(self, whole: PartialSummary) -> bool:
        """Whether every character was read exactly once."""
        adjacent = all(one.end == other.start for one, other in pairwise(whole.spans))
        return adjacent and (whole.start, whole.end) == (0, len(self.text))

    def split(self, start: int, end: int, capacity: int) -> list[Range]:
        """Pieces of at most `capacity` tokens. Only what cannot fit whole is broken up: a turn
        into rounds, a round into messages, a message into lines."""
        pieces: list[Range] = []
        room = 0
        for (first, last), tokens in self._units(start, end, capacity, Boundary.TURN):
            if pieces and tokens <= room:
                pieces[-1] = (pieces[-1][0], last)
                room -= tokens
            else:
                pieces.append((first, last))
                room = capacity - tokens
        return pieces

    def _units(
        self, start: int, end: int, capacity: int, boundary: int
    ) -> Iterator[tuple[Range, int]]:
        tokens = estimate(self.text[start:end])
        if tokens <= capacity:
            yield (start, end), tokens
        elif boundary < Boundary.MESSAGE:
            yield from self._fragments(start, end, capacity)
        else:
            inside = range(bisect_right(self._starts, start), bisect_left(self._starts, end))
            cuts = (self._starts[at] for at in inside if self._blocks[at].boundary >= boundary)
            for first, last in pairwise([start, *cuts, end]):
                yield from self._units(first, last, capacity, boundary - 1)

    def _fragments(self, start: int, end: int, capacity: int) -> Iterator[tuple[Range, int]]:
        while start < end:
            stop = min(end, start + capacity * 4)
            while (tokens := estimate(self.text[start:stop])) > capacity:
                stop = start + (stop - start) * capacity // tokens
            if stop < end:
                stop = self.text.rfind("\n", (start + stop) // 2, stop) + 1 or stop
            yield (start, stop), estimate(self.text[start:stop])
            start = stop

    def _digest(self, start: int, end: int) -> str:
        return hashlib.sha256(f"{self._hint}\0{self.text[start:end]}".encode()).hexdigest()
