"""Placing a search hit: its turn, and whether it is still on its session's current branch."""

import json
import sqlite3
import unicodedata
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from reprise.actors.protocol.hits import Hit, MessageQuote, Speaker, Standing
from reprise.actors.store import text_index, words
from reprise.actors.text.safe_text import inert, one_line

_TURN_ENTRIES = 2000
_NEIGHBOURS = 4  # on each side of an entry that is opened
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


class Reader:
    """Gives entries and their text as they were saved. A subclass leaves out secrets."""

    def read(self, sql: sqlite3.Connection, seq: int) -> tuple[str, float, text_index.Body]:
        return read(sql, seq)

    def redact(self, text: str) -> str:
        """It is given a whole text, since a cut can part a name from its value."""
        return text


AS_SAVED = Reader()


def quoted(sql: sqlite3.Connection, seq: int, search: str, chars: int) -> MessageQuote:
    """The part of an entry that has the words, on one line."""
    said = _with_words(sql, seq, search, AS_SAVED)
    text = said.text
    shown = one_line(text, chars) if len(text) <= chars else words.quote(text, search, chars)
    return replace(said, text=shown)


def spoken(
    sql: sqlite3.Connection, seq: int, chars: int, start: int = 0, reader: Reader = AS_SAVED
) -> MessageQuote:
    entry, at, body = reader.read(sql, seq)
    text = _passage(reader.redact(text_index.message_text(body)), start, chars)
    return MessageQuote(entry, _speaker(body), at, text)


def around(
    sql: sqlite3.Connection, session: str, seq: int, search: str, chars: int, reader: Reader
) -> Iterator[MessageQuote]:
    """An entry and its nearest neighbours that say something. It may take half of `chars`."""
    with closing(_above(sql, seq)) as up:
        here = next(up)
        before = list(islice((one.seq for one in up if _whole(sql, one.seq).text), _NEIGHBOURS))
    with closing(_below(sql, session, here)) as down:
        after = list(islice((one.seq for one in down if _whole(sql, one.seq).text), _NEIGHBOURS))
    own = _excerpt(_whole(sql, seq, reader), search, chars // 2, reader)
    each = (chars - len(own.text)) // max(len(before) + len(after), 1)
    for one in (*reversed(before), seq, *after):
        yield own if one == seq else _excerpt(_whole(sql, one, reader), "", each, reader)


def hits(
    sql: sqlite3.Connection,
    session: str,
    entries: Sequence[int],
    search: str,
    chars: int,
    reader: Reader = AS_SAVED,
) -> Iterator[Hit]:
    """Describe those of the entries that still exist, in the order given."""
    present = "SELECT 1 FROM reach WHERE session = ? AND entry = ?"
    entries = [seq for seq in entries if sql.execute(present, (session, seq)).fetchone()]
    standing = standings(sql, session, entries)
    for seq in entries:
        turn = turn_of(sql, session, seq)
        before, after = (
            near and spoken(sql, near, chars, 0, reader) for near in (turn.before, turn.after)
        )
        said = _excerpt(_with_words(sql, seq, search, reader), search, chars, reader)
        yield Hit(said, before or None, after or None, standing[seq], turn.end)


def turn_of(sql: sqlite3.Connection, session: str, seq: int) -> TurnBounds:
    with closing(_above(sql, seq)) as up:
        here = next(up)
        before = _first_with_text(sql, up, "assistant" if here.kind == "user" else "user")
    rest, prompt = [here], None
    with closing(_below(sql, session, here)) as down:
        for link in down:
            if link.kind == "user" and not read(sql, link.seq)[2].get("steering"):
                prompt = link.seq
                break
            rest.append(link)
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


def _above(sql: sqlite3.Connection, seq: int) -> Generator[EntryLink]:
    """The entry, and then those before it."""
    with closing(sql.execute(f"{_UP.format(start='seq = ?')} LIMIT {_TURN_ENTRIES}", (seq,))) as up:
        yield from (EntryLink(*row) for row in up)


def _below(sql: sqlite3.Connection, session: str, link: EntryLink) -> Generator[EntryLink]:
    """The entries after it, along the oldest branch."""
    later = (
        "SELECT seq, id, kind, parent FROM reach CROSS JOIN entries ON seq = entry"
        f" WHERE session = ? AND entry > ? ORDER BY entry LIMIT {_TURN_ENTRIES}"
    )
    with closing(sql.execute(later, (session, link.seq))) as down:
        for *fields, parent in down:
            if parent == link.id:
                yield (link := EntryLink(*fields))


def _with_words(sql: sqlite3.Connection, seq: int, search: str, reader: Reader) -> MessageQuote:
    """What the entry says, or its calls if only those have the words."""
    entry, at, body = reader.read(sql, seq)
    said, ran = text_index.message_text(body), text_index.tool_text(body)
    if ran and not words.places(said, search):
        return MessageQuote(entry, "tool", at, ran)
    return MessageQuote(entry, _speaker(body), at, said)


def _whole(sql: sqlite3.Connection, seq: int, reader: Reader = AS_SAVED) -> MessageQuote:
    entry, at, body = reader.read(sql, seq)
    said, ran = text_index.message_text(body), text_index.tool_text(body, str)
    return MessageQuote(entry, _speaker(body) if said else "tool", at, f"{said}\n{ran}".strip("\n"))


def _excerpt(said: MessageQuote, search: str, chars: int, reader: Reader) -> MessageQuote:
    text = unicodedata.normalize("NFC", reader.redact(said.text))
    start = words.best_start(text, search, chars) if len(text) > chars else 0
    return replace(said, text=_passage(text, start, chars))


def _passage(text: str, start: int, chars: int) -> str:
    """At most about `chars` characters from `start` on, with their lines and indentation."""
    shown = inert(text[start : start + chars]).rstrip()
    if start > 0:
        shown = ("…\n" if text[start - 1 : start] == "\n" else "…") + shown
    return f"{shown}…" if len(text.rstrip()) > start + chars else shown


def _first_with_text(sql: sqlite3.Connection, links: Iterable[EntryLink], kind: str) -> int | None:
    chosen = (link.seq for link in links if link.kind == kind)
    return next((seq for seq in chosen if text_index.message_text(read(sql, seq)[2]).strip()), None)


def _speaker(body: text_index.Body) -> Speaker:
    return "user" if body["type"] == "user" else "assistant"
