"""Placing a search hit: its turn, and whether it is still on its session's current branch."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

from reprise.actors.protocol.hits import Hit, MessageQuote, Speaker, Standing
from reprise.actors.store import text_index, words
from reprise.actors.text.safe_text import one_line

Redact = Callable[[str], str]  # applied to a whole text, since a cut can part a name from its value

_TURN_ENTRIES = 2000
# Only links are read on the way, since a body may be large.
_UP = """
WITH RECURSIVE line (seq, id, parent, kind) AS (
    SELECT seq, id, parent, kind FROM entries WHERE {start}
    UNION ALL SELECT up.seq, up.id, up.parent, up.kind FROM line JOIN entries AS up
    ON up.id = line.parent AND up.seq < line.seq
) SELECT seq, id, kind FROM line
"""


class EntryLink(NamedTuple):
    seq: int
    id: str
    kind: str


class TurnBounds(NamedTuple):
    before: int | None  # a prompt's is the answer before it; any other entry's is its prompt
    after: int | None  # the turn's last answer; or if that is the entry itself, the next prompt
    end: str


def read(sql: sqlite3.Connection, seq: int) -> tuple[str, float, text_index.Body]:
    entry, at, saved = sql.execute(
        "SELECT id, at, body FROM entries WHERE seq = ?", (seq,)
    ).fetchone()
    try:
        return entry, at, json.loads(saved)
    except ValueError:
        raise sqlite3.DatabaseError(f"entry {entry} cannot be read") from None


def quoted(
    sql: sqlite3.Connection, seq: int, search: str, chars: int, redact: Redact = str
) -> MessageQuote:
    entry, at, body = read(sql, seq)
    choices = [(text, who) for text, who in _texts(body) if text] or [("", _speaker(body))]
    text, speaker = choices[0]
    if len(choices) > 1 and not words.places(text, search):
        text, speaker = choices[1]
    text = redact(text)
    shown = one_line(text, chars) if len(text) <= chars else words.quote(text, search, chars)
    return MessageQuote(entry, speaker, at, shown)


def spoken(
    sql: sqlite3.Connection, seq: int, chars: int, start: int = 0, redact: Redact = str
) -> MessageQuote:
    entry, at, body = read(sql, seq)
    text = "…" * (start > 0) + one_line(redact(text_index.message_text(body))[start:], chars)
    return MessageQuote(entry, _speaker(body), at, text)


def hits(
    sql: sqlite3.Connection,
    session: str,
    entries: Sequence[int],
    search: str,
    chars: int,
    redact: Redact = str,
) -> Iterator[Hit]:
    """Describe those of the entries that still exist, in the order given."""
    present = "SELECT 1 FROM reach WHERE session = ? AND entry = ?"
    entries = [seq for seq in entries if sql.execute(present, (session, seq)).fetchone()]
    standing = standings(sql, session, entries)
    for seq in entries:
        turn = turn_of(sql, session, seq)
        before, after = (
            near and spoken(sql, near, chars, 0, redact) for near in (turn.before, turn.after)
        )
        said = quoted(sql, seq, search, chars, redact)
        yield Hit(said, before or None, after or None, standing[seq], turn.end)


def turn_of(sql: sqlite3.Connection, session: str, seq: int) -> TurnBounds:
    with closing(sql.execute(f"{_UP.format(start='seq = ?')} LIMIT {_TURN_ENTRIES}", (seq,))) as up:
        links = (EntryLink(*row) for row in up)
        here = next(links)
        before = _first_with_text(sql, links, "assistant" if here.kind == "user" else "user")
    rest, prompt = [here], None
    later = (
        "SELECT seq, id, kind, parent FROM reach CROSS JOIN entries ON seq = entry"
        f" WHERE session = ? AND entry > ? ORDER BY entry LIMIT {_TURN_ENTRIES}"
    )
    with closing(sql.execute(later, (session, seq))) as down:
        for *link, parent in down:
            if parent != rest[-1].id:
                continue
            if link[2] == "user" and not read(sql, link[0])[2].get("steering"):
                prompt = link[0]
                break
            rest.append(EntryLink(*link))
    answer = _first_with_text(sql, reversed(rest[1:]), "assistant")
    return TurnBounds(before, answer or prompt, rest[-1].id)


def standings(
    sql: sqlite3.Connection, session: str, entries: Sequence[int], most_steps: int = -1
) -> dict[int, Standing]:
    """Say of each entry whether it is current, compacted or abandoned. One that is more than
    `most_steps` from the tip is taken to be on the current branch."""
    found: dict[int, Standing] = {}
    waiting = sorted(set(entries))
    now: Standing = "current"
    covered, decided, steps = None, False, 0
    query = _UP.format(start="id = (SELECT tip FROM sessions WHERE id = ?)") + "LIMIT ?"
    with closing(sql.execute(query, (session, most_steps))) as line:
        for seq, entry, kind in line:
            steps += 1
            if entry == covered:
                now = "compacted"
            elif kind in ("compaction", "compaction_undo") and not decided:
                covered, decided = read(sql, seq)[2].get("covers"), True
            while waiting and waiting[-1] >= seq:
                one = waiting.pop()
                found[one] = now if one == seq else "abandoned"
            if not waiting:
                break
    return found | dict.fromkeys(waiting, now if steps == most_steps else "abandoned")


def _first_with_text(sql: sqlite3.Connection, links: Iterable[EntryLink], kind: str) -> int | None:
    chosen = (link.seq for link in links if link.kind == kind)
    return next((seq for seq in chosen if text_index.message_text(read(sql, seq)[2]).strip()), None)


def _speaker(body: text_index.Body) -> Speaker:
    return "user" if body["type"] == "user" else "assistant"


def _texts(body: text_index.Body) -> tuple[tuple[str, Speaker], ...]:
    return (text_index.message_text(body), _speaker(body)), (text_index.tool_text(body), "tool")
