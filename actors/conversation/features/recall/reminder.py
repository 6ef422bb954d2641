"""Choosing the earlier exchanges for a prompt, and quoting them within a size."""

import hashlib
import json
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from reprise.actors.protocol import excerpts
from reprise.actors.protocol.recall import Candidates, Exchange, ReadExchanges, RecallScope, Stretch
from reprise.actors.runtime.files import open_log
from reprise.actors.settings.schema import SessionRecall
from reprise.actors.text.figures import utc_stamp
from reprise.actors.text.safe_text import one_line

_LEAST_BYTES = 120  # of an excerpt's text; below this, drop an excerpt and keep the others longer
_MEANING_WEIGHT = 0.5
_LOGGED_CANDIDATES = 20
_LOG_BYTES = 8 << 20


async def reminder_text(
    store: Callable[[Any], Awaitable[Any]],
    scope: RecallScope,
    settings: SessionRecall,
    prompt: str,
    known: frozenset[str],
    by_words: Candidates,
    by_meaning: Candidates,
) -> str:
    """Quote the best candidates whose entries are not `known` yet. It is empty if none is close
    enough by either measure. Raises `Refused`."""

    async def exchanges(stretches: Sequence[Stretch], limit: int) -> Sequence[Exchange]:
        query = ReadExchanges(scope=scope, stretches=tuple(stretches), known=known, limit=limit)
        return (await store(query)).exchanges if stretches else ()

    words, meaning = _scores(by_words), _scores(by_meaning)
    close = [one for one in by_meaning.found if one.score >= by_meaning.min_score]
    chosen = sorted(
        (one.stretch for one in (*by_words.found, *close)),
        key=lambda one: -words.get(one.entry, 0) - _MEANING_WEIGHT * meaning.get(one.entry, 0),
    )
    text, injected = _compose(await exchanges(chosen, settings.top_k), settings.max_bytes)
    if settings.debug:
        every = [*chosen, *(one.stretch for one in by_meaning.found)]
        candidates = [
            {
                "session": one.info.id,
                "entry": one.said[0].entry,
                "score": round(meaning.get(one.hit, 0), 3),
                "words": round(words.get(one.hit, 0), 3),
                "injected": one in injected,
            }
            for one in await exchanges(every, settings.top_k + _LOGGED_CANDIDATES)
        ]
        _log(scope, prompt, settings.model_key, by_meaning.min_score, candidates)
    return text


def _scores(candidates: Candidates) -> dict[int, float]:
    return {one.stretch.entry: one.score for one in reversed(candidates.found)}


def _log(scope: RecallScope, prompt: str, model: str, floor: float, candidates: object) -> None:
    """A line of the log from which a user tunes `min_score`. It holds no word that was said."""
    record = {
        "at": utc_stamp(time.time()),
        "session": scope.session,
        "query": hashlib.sha256(prompt.encode()).hexdigest()[:12],
        "model": model,
        "min_score": round(floor, 3),
        "candidates": candidates,
    }
    with suppress(OSError), open_log(Path(scope.home, "recall-debug.log"), _LOG_BYTES) as log:
        log.write(json.dumps(record) + "\n")


def _compose(exchanges: Sequence[Exchange], max_bytes: int) -> tuple[str, Sequence[Exchange]]:
    """The text, and those of the exchanges, which come best first, that fit into it."""
    for count in range(len(exchanges), 0, -1):
        kept = exchanges[:count]
        longest = max(len(said.text.encode()) for one in kept for said in one.said)
        # The largest cap on a single message under which it all fits.
        low, high = min(_LEAST_BYTES, longest), longest
        if max_bytes and len(_text(kept, low).encode()) > max_bytes:
            continue
        while max_bytes and low < high:
            cap = (low + high + 1) // 2
            low, high = (
                (cap, high) if len(_text(kept, cap).encode()) <= max_bytes else (low, cap - 1)
            )
        return _text(kept, high), kept
    return "", ()


def _text(exchanges: Sequence[Exchange], cap: int) -> str:
    return "\n".join([excerpts.CAUTION, *(_excerpt(one, cap) for one in exchanges)])


def _excerpt(exchange: Exchange, cap: int) -> str:
    info, first = exchange.info, exchange.said[0]
    day = time.strftime("%Y-%m-%d", time.gmtime(first.at))
    heading = f"{one_line(info.title or info.gist, 60)} · {day}"
    if exchange.abandoned:
        heading += " · on a branch that was abandoned"
    lines = (f"{said.speaker}: {_cut(said.text, cap)}" for said in exchange.said)
    return excerpts.wrapped(info.id, first.entry, heading, "\n".join(lines))


def _cut(text: str, cap: int) -> str:
    data = text.encode()
    return text if len(data) <= cap else data[: cap - 3].decode(errors="ignore") + "…"
