"""Searching every session by its words. It imports nothing heavy.

The cost of a search must not grow with how common its words are. So only the newest matches are
read; a common word is matched whole, since FTS5 reads all that a prefix stands for before it gives
the first row; and a project's matches are sought only where its entries lie.
"""

import json
import math
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import Any

from reprise.actors.protocol.hits import Match, Matches
from reprise.actors.store import catalog, neighbours, projects, text_index, words

NEWEST_MATCHES = 1000  # in each index
_COMMON_FROM = 5000  # entries
_SHORTEST_START = 3
_MAX_SPANS = 48
_LARGE_PROJECT_SPANS = 4  # its entries lie everywhere
_NARROW_ENTRIES = 4000
_LARGE_PROJECT = 300  # sessions
_NEWEST_ENTRIES = 100_000
_MAX_TOKENS = 8
_MAX_HITS = 50
_LOOSE_TERMS = 12
_WEIGHTS = {"words": 2.0, "tool_words": 1.0}
_TITLE_WEIGHT = 4.0
_EVERYTHING = [(0, 2**62)]

Row = tuple[str, int]  # a session, and an entry of it


@dataclass
class _Tally:
    score: float = 0.0
    hits: dict[int, None] = field(default_factory=dict)  # the best first


class _Index:
    """The full-text indexes, narrowed to one project for the length of one search."""

    def __init__(self, sql: sqlite3.Connection, folder: str | None, skipped: Row | None) -> None:
        self.partial = False
        self._sql = sql
        self._scope, values = projects.condition(sql, folder)
        self._values: dict[str, Any] = dict(values)
        self._values["asker"], self._values["live"] = skipped or ("", 0)
        self._is_scoped = folder is not None
        self._spans: list[tuple[int, int]] | None = None

    def matches(self, table: str, terms: list[str]) -> list[Row]:
        """Return the entries that hold every term, newest first."""
        phrases, all_common = [], True
        for term in terms:
            *others, end = words.tokens(term)[-_MAX_TOKENS:]  # only its end can start a longer word
            often = self._is_common(table, end)
            phrases.append(words.phrase(term, not often and len(end) >= _SHORTEST_START))
            all_common = all_common and often and all(self._is_common(table, one) for one in others)
        query = " AND ".join(phrases)
        # One rare word bounds the work, and its prefix would be read again for every span.
        spans = self._project_spans() if all_common and self._is_scoped else _EVERYTHING
        rows = self._rows(table, query, spans)
        self.partial |= len(rows) == NEWEST_MATCHES
        return rows

    def titled(self, terms: list[str]) -> list[str]:
        # Those with other characters than ASCII are for `folded` to judge.
        rows = self._sql.execute(
            f"SELECT id, title FROM sessions WHERE {self._scope} AND id != :asker"
            " AND (instr(lower(title), :term) OR length(title) != length(CAST(title AS BLOB)))",
            {**self._values, "term": words.folded(max(terms, key=len))},
        )
        titles = [(session, words.folded(title)) for session, title in rows]
        for term in map(words.folded, terms):
            titles = [(session, title) for session, title in titles if term in title]
        return [session for session, _ in titles]

    def _is_common(self, table: str, term: str) -> bool:
        query = f"SELECT 1 FROM {table} WHERE {table} MATCH ? LIMIT 1 OFFSET {_COMMON_FROM}"
        return self._sql.execute(query, (words.phrase(term, False),)).fetchone() is not None

    def _rows(self, table: str, query: str, spans: Iterable[tuple[int, int]]) -> list[Row]:
        found: list[Row] = []
        for first, last in spans:
            # FTS5 finds its place several times sooner going forwards.
            is_narrow = last - first < _NARROW_ENTRIES
            order = "ASC" if is_narrow else f"DESC LIMIT {NEWEST_MATCHES - len(found)}"
            rows = self._sql.execute(
                f"SELECT session, entry FROM {table} CROSS JOIN reach ON entry = {table}.rowid"
                f" CROSS JOIN sessions ON id = session WHERE {table} MATCH :query"
                f" AND {table}.rowid BETWEEN :first AND :last AND {self._scope}"
                f" AND (session != :asker OR entry < :live) ORDER BY {table}.rowid {order}",
                {**self._values, "query": query, "first": first, "last": last},
            ).fetchall()
            found += reversed(rows) if is_narrow else rows
            if len(found) >= NEWEST_MATCHES:
                break
        return found[:NEWEST_MATCHES]

    def _project_spans(self) -> Iterator[tuple[int, int]]:
        """A large project mostly has matches enough among the newest entries of all."""
        sessions, top = self._sql.execute(
            "SELECT count(*), (SELECT coalesce(max(seq), 0) FROM entries) FROM sessions"
            f" WHERE {self._scope}",
            self._values,
        ).fetchone()
        if sessions > _LARGE_PROJECT:
            yield top - _NEWEST_ENTRIES + 1, top
            top -= _NEWEST_ENTRIES
        if self._spans is None:
            rows = self._sql.execute(
                "SELECT (SELECT min(entry) FROM reach WHERE session = id),"
                " (SELECT max(entry) FROM reach WHERE session = id)"
                f" FROM sessions WHERE {self._scope}",
                self._values,
            )
            most = _LARGE_PROJECT_SPANS if sessions > _LARGE_PROJECT else _MAX_SPANS
            self._spans = joined([(first, last) for first, last in rows if first], most)
        yield from ((first, min(last, top)) for first, last in self._spans if first <= top)


def joined(spans: list[tuple[int, int]], most: int) -> list[tuple[int, int]]:
    """At most `most` disjoint spans that cover these and little else, the highest first."""
    apart: list[tuple[int, int]] = []
    for first, last in sorted(spans):
        if apart and first <= apart[-1][1]:
            apart[-1] = (apart[-1][0], max(last, apart[-1][1]))
        else:
            apart.append((first, last))
    widest = sorted(range(1, len(apart)), key=lambda at: apart[at - 1][1] - apart[at][0])
    cuts = [0, *sorted(widest[: most - 1]), len(apart)] if apart else []
    return [(apart[start][0], apart[end - 1][1]) for start, end in pairwise(cuts)][::-1]


def search(
    sql: sqlite3.Connection,
    text: str,
    folder: str | None,
    *,
    limit: int,
    quotes: int = 1,
    loosely: bool = False,
    skipped: Row | None = None,
    admits: Callable[[str], bool] | None = None,
) -> Matches:
    """`skipped` leaves out a session's entries from that one on, and `admits` whole sessions."""
    if not (terms := words.terms(text)):
        return Matches()
    index = _Index(sql, folder, skipped)
    tallies = _most_words(index, terms[:_LOOSE_TERMS]) if loosely else _all_words(index, terms)
    recency = dict(
        sql.execute(
            "SELECT id, recency FROM sessions WHERE id IN (SELECT value FROM json_each(?))",
            (json.dumps(list(tallies)),),
        ).fetchall()
    )
    best = sorted(tallies, key=lambda one: (tallies[one].score, recency[one]), reverse=True)
    found = []
    for session in islice(filter(admits, best), limit):
        hits = tuple(islice(tallies[session].hits, _MAX_HITS))
        quoted = tuple(neighbours.quoted(sql, hit, text, 160) for hit in hits[:quotes])
        found.append(Match(catalog.get(sql, session), len(tallies[session].hits), hits, quoted))
    return Matches(tuple(found), len(best), index.partial)


def _all_words(index: _Index, terms: list[str]) -> dict[str, _Tally]:
    """Each doubling of a session's hits counts the same, so mere length wins little."""
    tallies: dict[str, _Tally] = defaultdict(_Tally)
    for table in text_index.TABLES:
        rows = index.matches(table, terms)
        for session, entry in rows:
            tallies[session].hits[entry] = None
        for session, count in Counter(session for session, _ in rows).items():
            tallies[session].score += _WEIGHTS[table] * count.bit_length()
    for session in index.titled(terms):
        tallies[session].score += _TITLE_WEIGHT
    return tallies


def _most_words(index: _Index, terms: list[str]) -> dict[str, _Tally]:
    """A session scores as its best entry does, and an entry by how rare its words are."""
    scores: dict[Row, float] = defaultdict(float)
    counts: Counter[Row] = Counter()
    for term in terms:
        rows = {row for table in text_index.TABLES for row in index.matches(table, [term])}
        counts.update(rows)
        for row in rows:
            scores[row] += math.log(2 + len(text_index.TABLES) * NEWEST_MATCHES / len(rows))
    needed = min(2, max(counts.values(), default=0))
    tallies: dict[str, _Tally] = defaultdict(_Tally)
    for row in sorted(scores, key=lambda row: (scores[row], row[1]), reverse=True):
        if counts[row] >= needed:
            tally = tallies[row[0]]
            tally.score, tally.hits[row[1]] = max(tally.score, scores[row]), None
    return tallies
