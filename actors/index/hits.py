"""Turning ranked sections into hits. Their lines are read from the disk, never from the index."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from reprise.actors.index.database import Database
from reprise.actors.index.query import parse_query
from reprise.actors.index.ranking import Ranking
from reprise.actors.index.sections import lines_of, read_source
from reprise.actors.index.update import out_of_reach
from reprise.actors.index.words import words_in
from reprise.actors.protocol.content import blob_key
from reprise.actors.protocol.index import CodeHit, SearchIndex
from reprise.actors.text.safe_text import clean
from reprise.actors.tools.paths import spelt

MAX_FILES = 10
_MAX_HITS = 20
_LINE_CHARS = 140


def find_hits(database: Database, request: SearchIndex) -> list[CodeHit]:
    """The best section of each of the best files, and then their other good ones."""
    ranking = Ranking(database, parse_query(request.query))
    workspace = Path(request.workspace)
    is_left_out = out_of_reach(request)  # an unfinished update may still hold such files
    leading: list[CodeHit] = []
    further: list[tuple[float, CodeHit]] = []
    for file, sections in ranking.files():
        path = workspace / file.path
        if is_left_out(str(path)):
            continue
        data = read_source(path)
        if blob_key(data) != file.digest:  # it has changed since the update, so lines have moved
            continue
        lines = lines_of(file.path, data)
        for place, (section, score) in enumerate(sections):
            line, text = _excerpt(lines, *database.extent(section), ranking.weights)
            hit = CodeHit(path=spelt(file.path), line=line, text=clean(text))
            further.append((score, hit)) if place else leading.append(hit)
        if len(leading) == MAX_FILES:
            break
    further.sort(key=lambda one: -one[0])
    by_place: dict[tuple[str, int], CodeHit] = {}
    for hit in (*leading, *(hit for _, hit in further)):
        by_place.setdefault((hit.path, hit.line), hit)
    return list(islice(by_place.values(), _MAX_HITS))


def _excerpt(
    lines: Sequence[str], first: int, last: int, heading: int | None, weights: dict[str, float]
) -> tuple[int, str]:
    """A definition's own line, followed by the line that matches best if that is another."""

    def matched(line: int) -> float:
        return sum(weights.get(word, 0) for word in sorted(words_in(lines[line - 1])))

    best = max((heading or first, *range(first, last + 1)), key=matched)
    if heading is None or heading == best:
        return best, _shortened(lines[best - 1])
    return (
        heading,
        f"{_shortened(lines[heading - 1])}  [line {best}: {_shortened(lines[best - 1])}]",
    )


def _shortened(line: str) -> str:
    line = line.strip()
    return line if len(line) <= _LINE_CHARS else f"{line[:_LINE_CHARS]}…"
