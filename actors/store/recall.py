"""The store's side of recall. What may be embedded or recalled is judged here, and only here.

A vector belongs to an entry, which forks share. A session also has sketches: for each batch that
was embedded, the signs of its vectors, packed so that a million load in a few thousand rows.
"""

import json
import sqlite3
import struct
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

from reprise.actors.protocol import excerpts, recall
from reprise.actors.protocol.store import History, StoreQuery
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Done, Message
from reprise.actors.store import (
    branches,
    catalog,
    neighbours,
    projects,
    related,
    routes,
    search,
    text_index,
)
from reprise.actors.store.sensitivity import SensitivityCheck
from reprise.actors.text import stretches

if TYPE_CHECKING:
    from reprise.actors.store.quoting import RedactingReader

_BATCH_STRETCHES = 32
_BATCH_ENTRIES = 1000
_PAGE_BYTES = 1 << 20
_EXCERPT_CHARS = 1500
_BRANCH_STEPS = 2000
_DONE_UP_TO = (
    "SELECT coalesce(max(up_to), 0) FROM sketches WHERE session = {session} AND model = :model"
)


def search_sessions(sql: sqlite3.Connection, query: recall.SearchSessions) -> recall.SearchResults:
    live = sql.execute("SELECT seq FROM entries WHERE id = ?", (query.in_context,)).fetchone()
    skipped = (query.requester, live[0]) if query.requester and live else None
    matches = search.search(
        sql,
        query.words,
        query.folder,
        limit=query.limit,
        skipped=skipped,
        admits=_admitted(sql, query.scope) if query.scope else None,
    )
    if query.scope:  # a model is asking
        sessions = (
            replace(one, info=_redacting(one.info.id).described(sql, one.info))
            for one in matches.sessions
        )
        matches = replace(matches, sessions=tuple(sessions))
    return recall.SearchResults(matches=matches)


def read_hits(sql: sqlite3.Connection, query: recall.ReadHits) -> recall.Hits:
    reader = _redacting(query.session) if query.redacted else neighbours.AS_SAVED
    hits = neighbours.hits(sql, query.session, query.hits, query.words, query.chars, reader)
    return recall.Hits(hits=tuple(hits))


def read_surroundings(
    sql: sqlite3.Connection, query: recall.ReadSurroundings
) -> recall.Surroundings:
    scope, values = _condition(sql, query.scope)
    rows = sql.execute(
        "SELECT sessions.id, seq FROM entries CROSS JOIN reach ON entry = seq CROSS JOIN sessions"
        f" ON sessions.id = session WHERE entries.id = :entry AND {scope} ORDER BY sessions.rowid",
        {**values, "entry": query.entry},
    ).fetchall()
    admits = _admitted(sql, query.scope)
    for session, seq in rows:
        if admits(session):
            reader = _redacting(session)
            said = tuple(neighbours.around(sql, session, seq, query.words, query.chars, reader))
            info = reader.described(sql, catalog.get(sql, session))
            return recall.Surroundings(info=info, said=said)
    raise Refused("missing", f"no conversation that was searched has the entry {query.entry}")


def find_related(sql: sqlite3.Connection, query: recall.FindRelated) -> recall.Candidates:
    others = "SELECT 1 FROM sessions WHERE listed AND id != ?"
    if not sql.execute(others, (query.scope.session,)).fetchone():
        return recall.Candidates()
    return recall.Candidates(found=tuple(related.find(sql, query, _admitted(sql, query.scope))))


def read_unquoted(sql: sqlite3.Connection, query: recall.ReadUnquoted) -> History:
    rows = sql.execute(
        "SELECT entries.id, entries.parent, at, body FROM json_each(?)"
        " CROSS JOIN entries ON entries.id = value WHERE instr(body, ?)",
        (json.dumps(query.entries), excerpts.GONE),
    )
    return History(entries=tuple(branches.parse(*row) for row in rows))


def check_sensitive(sql: sqlite3.Connection, query: recall.CheckSensitive) -> recall.SensitiveMark:
    return recall.SensitiveMark(mark=_mark_on(SensitivityCheck(sql, query.scope.home), query.scope))


def find_unembedded(sql: sqlite3.Connection, query: recall.FindUnembedded) -> recall.Backlog:
    check = SensitivityCheck(sql, query.scope.home)
    if _mark_on(check, query.scope):
        return recall.Backlog(sessions=())
    scope, values = _condition(sql, query.scope)
    rows = sql.execute(
        f"SELECT id FROM sessions WHERE {scope} AND ({_DONE_UP_TO.format(session='sessions.id')})"
        " < (SELECT max(entry) FROM reach WHERE session = sessions.id) ORDER BY recency DESC",
        {**values, "model": query.model},
    )
    return recall.Backlog(
        sessions=tuple(filter(_admitted(sql, query.scope), (id for (id,) in rows)))
    )


def read_unembedded(sql: sqlite3.Connection, query: recall.ReadUnembedded) -> recall.Unembedded:
    check = SensitivityCheck(sql, query.home)
    if check.on_session(query.session):
        return recall.Unembedded()
    after = up_to = _done_up_to(sql, query.session, query.model)
    found: list[recall.Stretch] = []
    later = (
        "SELECT seq, kind FROM reach CROSS JOIN entries ON seq = entry"
        f" WHERE session = ? AND entry > ? ORDER BY entry LIMIT {_BATCH_ENTRIES}"
    )
    with closing(sql.execute(later, (query.session, after))) as rows:
        for up_to, kind in rows:
            if kind in ("user", "assistant") and not check.closes_entry(up_to):
                found += _stretches_of(sql, up_to, query.model)
            if len(found) >= _BATCH_STRETCHES:
                break
    return recall.Unembedded(stretches=tuple(found), after=after, up_to=up_to)


def save_vectors(sql: sqlite3.Connection, write: recall.SaveVectors) -> Done:
    """Nothing is saved twice, or for a session that was deleted meanwhile."""
    batch, session, model = write.batch, write.session, write.model
    present = "SELECT 1 FROM reach WHERE session = ? AND entry = ?"
    is_next = _done_up_to(sql, session, model) == batch.after
    if is_next and sql.execute(present, (session, batch.up_to)).fetchone():
        rows = [(one.entry, model, one.start, one.vector) for one in batch.stretches]
        sql.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?, ?)", rows)
        entries = struct.pack(f"<{len(rows)}q", *(row[0] for row in rows))
        sketch = (session, model, batch.up_to, entries, write.signs)
        sql.execute("INSERT INTO sketches VALUES (NULL, ?, ?, ?, ?, ?)", sketch)
    return Done()


def read_sketches(sql: sqlite3.Connection, query: recall.ReadSignatures) -> recall.Signatures:
    last = sql.execute("SELECT coalesce(max(id), 0) FROM sketches").fetchone()[0]
    entries, signs, more = bytearray(), bytearray(), False
    if last > query.after:
        scope, values = _condition(sql, query.scope)
        rows = sql.execute(
            "SELECT sketches.id, entries, signs FROM sketches CROSS JOIN sessions"
            " ON sessions.id = session WHERE sketches.id > :after AND sketches.model = :model"
            f" AND {scope} ORDER BY sketches.id",
            {**values, "after": query.after, "model": query.model},
        )
        with closing(rows):
            for sketch, its_entries, its_signs in rows:
                entries += its_entries
                signs += its_signs
                if len(signs) >= _PAGE_BYTES:
                    last, more = sketch, True
                    break
    last = max(last, query.after)
    return recall.Signatures(entries=bytes(entries), signs=bytes(signs), last=last, more=more)


def read_vectors(sql: sqlite3.Connection, query: recall.ReadVectors) -> recall.Vectors:
    found: list[recall.Stretch] = []
    for entry in query.entries:
        rows = sql.execute(
            "SELECT start, data FROM vectors WHERE entry = ?1 AND model = ?2"
            " AND NOT EXISTS (SELECT 1 FROM reach WHERE session = ?3 AND entry = ?1)",
            (entry, query.model, query.session),
        )
        found += (recall.Stretch(entry=entry, start=start, vector=data) for start, data in rows)
        if len(found) >= query.limit:
            break
    return recall.Vectors(stretches=tuple(found))


def read_exchanges(sql: sqlite3.Connection, query: recall.ReadExchanges) -> recall.Exchanges:
    check = SensitivityCheck(sql, query.scope.home)
    if _mark_on(check, query.scope):
        return recall.Exchanges(exchanges=())
    scope, values = _condition(sql, query.scope)
    found: list[recall.Exchange] = []
    known, admits = set(query.known), _admitted(sql, query.scope)
    for stretch in query.stretches:
        if len(found) >= query.limit:
            break
        rows = sql.execute(
            "SELECT id FROM reach CROSS JOIN sessions ON id = session"
            f" WHERE entry = :entry AND id != :asker AND {scope} ORDER BY sessions.rowid",
            {**values, "entry": stretch.entry, "asker": query.scope.session},
        ).fetchall()
        session = next((id for (id,) in rows if admits(id)), None)
        exchange = _exchange(sql, check, session, stretch) if session else None
        if exchange and exchange.said[0].entry not in known:
            known.add(exchange.said[0].entry)
            found.append(exchange)
    return recall.Exchanges(exchanges=tuple(found))


QUERIES: dict[type[StoreQuery], Callable[[sqlite3.Connection, Any], Message]] = {
    recall.SearchSessions: search_sessions,
    recall.ReadHits: read_hits,
    recall.ReadSurroundings: read_surroundings,
    recall.FindRelated: find_related,
    recall.ReadUnquoted: read_unquoted,
    recall.CheckSensitive: check_sensitive,
    recall.FindUnembedded: find_unembedded,
    recall.ReadUnembedded: read_unembedded,
    recall.ReadSignatures: read_sketches,
    recall.ReadVectors: read_vectors,
    recall.ReadExchanges: read_exchanges,
}


def _mark_on(check: SensitivityCheck, scope: recall.RecallScope) -> str | None:
    return check.on_folder(scope.folder) or check.on_session(scope.session)


def _admitted(sql: sqlite3.Connection, scope: recall.RecallScope) -> Callable[[str], bool]:
    """Whether a session's text may go to the asker: it is held with the same provider, and is not
    of a sensitive project other than the asker's own."""
    check = SensitivityCheck(sql, scope.home)
    open_marks = (None, check.on_folder(scope.folder))

    @cache
    def admits(session: str) -> bool:
        if session == scope.session:
            return True
        is_here = scope.server is None or routes.is_held_with(
            sql, session, scope.server, imported=scope.imported
        )
        return is_here and check.on_session(session) in open_marks

    return admits


def _redacting(session: str) -> "RedactingReader":
    from reprise.actors.store.quoting import RedactingReader  # which few stores ever need

    return RedactingReader(session)


def _condition(sql: sqlite3.Connection, scope: recall.RecallScope) -> tuple[str, dict[str, str]]:
    return projects.condition(sql, None if scope.everywhere else scope.folder)


def _done_up_to(sql: sqlite3.Connection, session: str, model: str) -> int:
    query = _DONE_UP_TO.format(session=":session")
    return int(sql.execute(query, {"session": session, "model": model}).fetchone()[0])


def _stretches_of(sql: sqlite3.Connection, entry: int, model: str) -> Iterator[recall.Stretch]:
    """An answer's remarks between tool calls say too little to be worth recalling."""
    body = neighbours.read(sql, entry)[2]
    if not any(block["type"] == "tool_call" for block in body.get("blocks", ())):
        query = "SELECT start, data FROM vectors WHERE entry = ? AND model = ?"
        saved = dict(sql.execute(query, (entry, model)).fetchall())
        for start, text in stretches.split(text_index.message_text(body)):
            yield recall.Stretch(entry=entry, start=start, text=text, vector=saved.get(start))


def _exchange(
    sql: sqlite3.Connection, check: SensitivityCheck, session: str, stretch: recall.Stretch
) -> recall.Exchange | None:
    reader = _redacting(session)
    hit = neighbours.spoken(sql, stretch.entry, _EXCERPT_CHARS, stretch.start, reader)
    turn = neighbours.turn_of(sql, session, stretch.entry)
    other = turn.after if hit.speaker == "user" else turn.before
    if any(check.closes_entry(entry) for entry in (stretch.entry, other) if entry):
        return None
    said = [hit]
    near = neighbours.spoken(sql, other, _EXCERPT_CHARS, 0, reader) if other else None
    if near and near.speaker != hit.speaker:
        said.insert(int(hit.speaker == "user"), near)
    elif hit.speaker == "user":
        return None  # a question that was never answered has nothing to tell
    standing = neighbours.standings(sql, session, [stretch.entry], _BRANCH_STEPS)[stretch.entry]
    info = reader.described(sql, catalog.get(sql, session))
    return recall.Exchange(
        hit=stretch.entry, info=info, said=tuple(said), abandoned=standing == "abandoned"
    )
