"""Searching every session by its words. It imports nothing heavy.

The cost of a search must not grow with how common its words are. So only the newest matches are
read; a common word is matched whole, since FTS5 reads all that a prefix stands for before it gives
the first row; a project's matches are sought only where its entries lie; and of many words, only
the rarest are ranked by.
"""

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import islice, pairwise
from typing import Any

from reprise.actors.protocol.hits import Match, Matches
from reprise.actors.store import catalog, neighbours, projects, ranking, text_index, words
from reprise.actors.store.ranking import Row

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
# The work that ranking by any word may do in the index of messages, in entries passed over.
_RANKING_WORK = 10_000
_WORK_PER_MATCH = 3
_WEIGHTS = {"words": 2.0, "tool_words": 1.0}
_TITLE_WEIGHT = 4.0
_EVERYTHING = [(0, 2**62)]


@dataclass
class _Tally:
    score: float = 0.0
    hits: dict[int, None] = field(default_factory=dict)  # the best first
    has_all: bool = True


class Index:
    """The full-text indexes, narrowed to one project for the length of one search."""

    def __init__(self, sql: sqlite3.Connection, folder: str | None, skipped: Row | None) -> None:
        self.partial = False
        self._sql = sql
        self._scope, values = projects.condition(sql, folder)
        self._values: dict[str, Any] = dict(values)
        self._values["asker"], self._values["live"] = skipped or ("", 0)
        self._is_scoped = folder is not None
        self._spans: list[tuple[int, int]] | None = None
        self._counts: dict[tuple[str, str], int] = {}

    def matches(self, table: str, terms: list[str], *, as_starts: bool = True) -> list[Row]:
        """Return the entries that hold every term, newest first."""
        phrases, all_common = [], True
        for term in terms:
            *others, end = words.tokens(term)[-_MAX_TOKENS:]  # only its end can start a longer word
            often = self._is_common(table, end)
            as_start = as_starts and not often and len(end) >= _SHORTEST_START
            phrases.append(words.phrase(term, as_start))
            all_common = all_common and often and all(self._is_common(table, one) for one in others)
        query = " AND ".join(phrases)
        # One rare word bounds the work, and its prefix would be read again for every span.
        spans = self._project_spans() if all_common and self._is_scoped else _EVERYTHING
        rows = self._rows(table, query, spans)
        self.partial |= len(rows) == NEWEST_MATCHES
        return rows

    def rank(
        self, terms: list[str], tables: Sequence[str], *, with_common: bool = True
    ) -> tuple[list[tuple[Row, float]], dict[str, float]]:
        """Return the entries that hold any term, best first, and how rare each term is."""
        entries, top = self._size()
        if not entries:
            return [], {}
        lists: dict[str, list[ranking.Postings]] = defaultdict(list)
        rarities: dict[str, float] = {}
        for table in tables:
            share = _WEIGHTS[table] / max(_WEIGHTS.values())
            left = share * _RANKING_WORK
            for count, term in sorted((self._count(table, one), one) for one in terms):
                rows, having = [], count * entries / top
                if count and left > 0 and (with_common or count < _COMMON_FROM):
                    rows = self.matches(table, [term], as_starts=False)
                    left -= count + _WORK_PER_MATCH * len(rows)
                    having = len(rows)
                    if having == NEWEST_MATCHES:  # it is taken to be as frequent further back
                        having *= top / (top - rows[-1][1] + 1)
                elif count:
                    self.partial, having = True, max(having, min(count, entries / 10))
                rarity = ranking.rarity(having, entries)
                rarities[term] = min(rarity, rarities.get(term, rarity))
                lists[term].append(ranking.Postings(rows, share * rarities[term]))
        return ranking.ranked(lists, self._lengths), rarities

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
        return self._count(table, term) == _COMMON_FROM

    def _count(self, table: str, term: str) -> int:
        """How many entries of any project have the term, up to where it is common."""
        if (table, term) not in self._counts:
            query = f"SELECT count(*) FROM (SELECT 1 FROM {table} WHERE {table} MATCH ? LIMIT ?)"
            values = (words.phrase(term, False), _COMMON_FROM)
            self._counts[table, term] = self._sql.execute(query, values).fetchone()[0]
        return self._counts[table, term]

    def _size(self) -> tuple[float, int]:
        """About how many entries can be found, and the number of the newest one of all."""
        top: int = self._sql.execute("SELECT coalesce(max(seq), 0) FROM entries").fetchone()[0]
        if not self._is_scoped:
            return top, top
        query = (
            f"SELECT total(messages) FROM sessions WHERE {self._scope} AND (id != :asker OR :live)"
        )
        return self._sql.execute(query, self._values).fetchone()[0], top

    def _lengths(self, entries: list[int]) -> Counter[int]:
        found: Counter[int] = Counter()
        for table in text_index.TABLES:
            query = (
                f"SELECT value, length(text) FROM json_each(?) CROSS JOIN {table}"
                f" ON {table}.rowid = value"
            )
            found.update(dict(self._sql.execute(query, (json.dumps(entries),)).fetchall()))
        return found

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
            found += map(tuple, reversed(rows) if is_narrow else rows)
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
    skipped: Row | None = None,
    admits: Callable[[str], bool] | None = None,
) -> Matches:
    """The sessions with a hit that has every word, and after them those with only some.

    `skipped` leaves out a session's entries from that one on, and `admits` whole sessions.
    """
    if not (terms := words.terms(text)):
        return Matches()
    index, admits = Index(sql, folder, skipped), cache(admits or bool)
    tallies = _all_words(index, terms)
    recency = dict(
        sql.execute(
            "SELECT id, recency FROM sessions WHERE id IN (SELECT value FROM json_each(?))",
            (json.dumps(list(tallies)),),
        ).fetchall()
    )
    best = sorted(tallies, key=lambda one: (tallies[one].score, recency[one]), reverse=True)
    ranked_by = words.subject_terms(text)
    if (len(terms) > 1 or len(ranked_by) > 1) and len(
        list(islice(filter(admits, best), limit))
    ) < limit:
        others = _some_words(index, ranked_by)
        best += (session for session in others if session not in tallies)
        tallies = others | tallies
    found = []
    for session in islice(filter(admits, best), limit):
        tally = tallies[session]
        hits = tuple(islice(tally.hits, _MAX_HITS))
        quoted = tuple(neighbours.quoted(sql, hit, text, 160) for hit in hits[:quotes])
        found.append(Match(catalog.get(sql, session), len(tally.hits), hits, quoted, tally.has_all))
    return Matches(tuple(found), len(best), index.partial, bool(text_index.backlog(sql)))


def _all_words(index: Index, terms: list[str]) -> dict[str, _Tally]:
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


def _some_words(index: Index, terms: list[str]) -> dict[str, _Tally]:
    """The sessions come in the order of their best entries."""
    tallies: dict[str, _Tally] = {}
    for (session, entry), score in index.rank(terms, text_index.TABLES)[0]:
        if session not in tallies:
            tallies[session] = _Tally(score, has_all=False)
        tallies[session].hits[entry] = None
    return tallies
