"""Ranking the files of an index, and the sections in them, for a query.

Five signals each score a file from 0 to 1, and are added up: the query's words in the whole file,
in its best sections and in its path, the names that it defines, and whether the query mentions it.
"""

import math
import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from heapq import heapify, heappop, heappush
from itertools import takewhile
from operator import eq

from reprise.actors.index.database import LINE_BITS, Database, IndexedFile
from reprise.actors.index.query import Query
from reprise.actors.index.words import Field, term
from reprise.actors.syntax.grammars import grammar_for

Scores = defaultdict[int, float]

_MAX_MATCHES = 30_000  # in all; past that, the commonest words are left out
_TITLE = 5.0  # how many times as much a word of the title counts
_SATURATION, _LENGTH_SHARE = 3.0, 0.7  # BM25's k1 and b
_NEXT_SECTION = 0.4  # what each of a file's sections counts, against the next better one
_EARLIER_MENTION = 0.8  # a traceback mostly ends where the fault is
_TEST, _NOT_CODE, _EVERY_WORD = 0.35, 0.4, 2.0  # factors of a file's score
_SIZE_POWER = 0.05
_SECTIONS_A_FILE = 4
_OTHER_CODE = re.compile(r"\.(?:kt|swift|scala|dart|lua|exs?|erl|hs|ml|zig|p[lm]|jl|vue|svelte)$")
_IS_TEST = re.compile(
    r"(?:^|[/_.-])(?:tests?|testing|specs?|bench(?:marks?)?|examples?|vendor)[/_.-]|[a-z]Tests?\."
)


class Ranking:
    """The answer to one query. Making it does the searching, and blocks."""

    def __init__(self, database: Database, query: Query) -> None:
        self.weights: dict[str, float] = {}  # of each word that was looked for
        self._database = database
        self._query = query
        self._lengths = database.lengths()
        self._total = sum(self._lengths.values())
        self._sections = Scores(float)
        self._has_every_word: set[int] = set()
        self._defining = self._by_definitions()
        whole = self._by_words()
        self._in_order = sorted(self._sections)
        self._scores = Scores(float)
        for weight, signal in (
            (1.0, _scaled(whole)),
            (1.0, _scaled(self._by_sections())),
            (0.5, _scaled(self._by_path())),
            (0.7, _scaled({key: math.sqrt(score) for key, score in self._defining.items()})),
            (0.7, self._by_mentions()),
        ):
            for key, score in signal.items():
                self._scores[key] += weight * score

    def files(self) -> Iterator[tuple[IndexedFile, list[tuple[int, float]]]]:
        """Best first, each with its best sections and their scores. A query that is one name finds
        its definitions before all else."""
        first = self._defining if len(self._query.names) == 1 else ()
        queue = [
            (key not in first, -score * self._bonus(key), False, key)
            for key, score in self._scores.items()
        ]
        heapify(queue)
        while queue:  # a file's kind can only lower it, so only those that reach the top are asked
            is_later, score, is_final, key = heappop(queue)
            file = self._database.file(key)
            if is_final:
                yield file, self._best_sections(key)
            else:
                heappush(queue, (is_later, score * _kind_factor(file.path), True, key))

    def _bonus(self, key: int) -> float:
        size = math.pow(1 + self._lengths[key], _SIZE_POWER)
        return size * _EVERY_WORD if key in self._has_every_word else size

    def _best_sections(self, key: int) -> list[tuple[int, float]]:
        start, end = (bisect(self._in_order, one << LINE_BITS) for one in (key, key + 1))
        own = self._in_order[start:end] or [key << LINE_BITS | 1]  # only its path matched
        best = sorted(own, key=lambda one: -self._sections[one])[:_SECTIONS_A_FILE]
        least = self._sections[best[0]] / 2
        return [(one, self._sections[one]) for one in best if self._sections[one] >= least]

    def _by_words(self) -> Scores:
        """BM25, in which a word occurs in a file once for each section that has it. The sections
        are scored on the way, and a word counts twice in a definition's name."""
        scores, room, usual = Scores(float), _MAX_MATCHES, self._total / (len(self._lengths) or 1)
        counts = {word: self._database.count(term(word)) for word in self._query.words}
        with_every: set[int] | None = None
        for word in sorted(counts, key=lambda one: counts[one] / self._importance(one)):
            if counts[word] > room and self.weights:
                continue
            room -= counts[word]
            found = self._matches(word, "text")
            with_every = set(found) if with_every is None else with_every.intersection(found)
            if not found:
                continue
            weight = self.weights[word] = self._importance(word) * _idf(counts[word], self._total)
            for section in (*found, *self._matches(word, "name")):
                self._sections[section] += weight
            by_file = Counter(section >> LINE_BITS for section in found)
            weight = self._importance(word) * _idf(len(by_file), len(self._lengths))
            for key, count in by_file.items():
                length = 1 - _LENGTH_SHARE + _LENGTH_SHARE * self._lengths[key] / usual
                scores[key] += weight * count / (count + _SATURATION * length)
        self._has_every_word = _files_of(with_every or ())
        return scores

    def _by_sections(self) -> Scores:
        scores = Scores(float)
        for section in sorted(self._sections, key=self._sections.__getitem__):
            key = section >> LINE_BITS
            scores[key] = scores[key] * _NEXT_SECTION + self._sections[section]
        return scores

    def _by_path(self) -> Scores:
        scores = Scores(float)
        for word in self._query.words:
            for field in ("file", "parent"):
                keys = _files_of(self._matches(word, field))
                weight = self._importance(word) * _idf(len(keys), len(self._lengths))
                for key in keys:
                    scores[key] += weight
        return scores

    def _by_definitions(self) -> Scores:
        """A name's weight is shared by all the files that define it."""
        scores = Scores(float)
        for name in self._query.names:
            found = self._matches(name, "definition")
            for section in found:
                self._sections[section] += 1  # of two that are otherwise alike, this one leads
            for key in (keys := _files_of(found)):
                scores[key] += (2 if name in self._query.title_names else 1) / len(keys)
        return scores

    def _by_mentions(self) -> Scores:
        scores, weight = Scores(float), 1.0
        for parts in self._query.paths:
            if keys := self._mentioned(parts):
                for key in keys:
                    scores[key] = max(scores[key], weight / len(keys))
                weight *= _EARLIER_MENTION
        return scores

    def _mentioned(self, parts: tuple[str, ...]) -> list[int]:
        """The files whose paths end most like this path or dotted name, in at least two parts. It
        may begin with another machine's folders, and go on with a definition's name."""
        shared: dict[int, int] = {}
        for end in range(1, len(parts) + 1):
            for key in _files_of(self._matches(parts[end - 1], "module")):
                *own, ending = re.split(r"[./]", self._database.file(key).path)
                common = sum(takewhile(bool, map(eq, reversed(own), reversed(parts[:end]))))
                shared[key] = max(shared.get(key, 0), common + (parts[end : end + 1] == (ending,)))
        most = max((2, *shared.values()))
        return [key for key, count in shared.items() if count == most]

    def _importance(self, word: str) -> float:
        return _TITLE if word in self._query.title else 1.0

    def _matches(self, word: str, field: Field) -> list[int]:
        return self._database.sections_with(term(word, field), _MAX_MATCHES)


def _kind_factor(path: str) -> float:
    """Tests and documents repeat the words of the code that they are about, so the code leads."""
    if _IS_TEST.search(path):
        return _TEST
    return 1.0 if grammar_for(path) or _OTHER_CODE.search(path) else _NOT_CODE


def _files_of(sections: Iterable[int]) -> set[int]:
    return {section >> LINE_BITS for section in sections}


def _idf(count: int, total: int) -> float:
    return math.log(1 + (total - count + 0.5) / (count + 0.5))


def _scaled(scores: Mapping[int, float]) -> dict[int, float]:
    top = max(scores.values(), default=1.0)
    return {key: score / top for key, score in scores.items()}
