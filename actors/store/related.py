"""Finding the earlier exchanges that a prompt is about, by its words alone.

Nearly every prompt shares some word with some exchange. So a well ranked one counts only if the
part of it that would be quoted has a good share of the prompt's words, weighed by their rarity.
"""

import sqlite3
from collections.abc import Callable, Iterator
from itertools import islice

from reprise.actors.protocol import recall
from reprise.actors.store import neighbours, stems, text_index, words
from reprise.actors.store.search import Index
from reprise.actors.text import stretches

_SPARE_CANDIDATES = 8
_SHOWN_CHARS = 300  # of a message, in a reminder of the usual size
_ROUTINE_WEIGHT = 0.3
_LEAST_SHARE = 0.3  # of the prompt's weight
_LEAST_OF_BEST = 0.6  # of the best score
_RARE_FROM = 3.0


def find(
    sql: sqlite3.Connection, query: recall.FindRelated, admits: Callable[[str], bool]
) -> Iterator[recall.Candidate]:
    """The best first, with scores that are shares of the best one's."""
    scope, terms = query.scope, words.subject_terms(query.prompt)
    telling = {one for one in terms if not stems.is_routine(words.folded(one))}
    if not telling:
        return
    index = Index(sql, None if scope.everywhere else scope.folder, (scope.session, 0))
    rows, weights = index.rank(terms, ["words"], with_common=False)
    for term in weights:
        weights[term] *= _words_in(term) if term in telling else _ROUTINE_WEIGHT
    own = "SELECT 1 FROM reach WHERE session = ? AND entry = ?"
    usable = (
        (session, entry, score)
        for (session, entry), score in rows
        if admits(session) and not sql.execute(own, (scope.session, entry)).fetchone()
    )
    best = 0.0
    for session, entry, score in islice(usable, query.limit + _SPARE_CANDIDATES):
        if score < _LEAST_OF_BEST * (best := max(best, score)):
            return
        start, text = _passage(sql, session, entry, query.prompt)
        if _is_enough(words.held(text, terms), telling, weights):
            stretch = recall.Stretch(entry=entry, start=start)
            yield recall.Candidate(stretch=stretch, score=score / best)


def _is_enough(held: set[str], telling: set[str], weights: dict[str, float]) -> bool:
    """One word in common is chance, unless it is rare and the prompt says little else."""
    shared = held & telling
    is_sole = shared == telling and len(weights) <= 2 and max(weights.values()) >= _RARE_FROM
    if sum(map(_words_in, shared)) < 2 and not is_sole:
        return False
    return sum(weights[one] for one in held) >= _LEAST_SHARE * sum(weights.values())


def _words_in(term: str) -> int:
    """A path or a compound name says as much as two words."""
    return min(len(words.parts(term)), 2)


def _passage(sql: sqlite3.Connection, session: str, entry: int, prompt: str) -> tuple[int, str]:
    """Where to start quoting the entry, and that part with the start of its prompt or answer."""
    body = neighbours.read(sql, entry)[2]
    text = text_index.message_text(body)
    start = words.best_start(text, prompt, _SHOWN_CHARS) if len(text) > _SHOWN_CHARS else 0
    turn = neighbours.turn_of(sql, session, entry)
    other = turn.after if body["type"] == "user" else turn.before
    more = text_index.message_text(neighbours.read(sql, other)[2]) if other else ""
    return start, f"{text[start : start + stretches.CHARS]}\n{more[: stretches.CHARS]}"
