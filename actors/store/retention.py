"""How the messages of `protocol.retention` are answered."""

import sqlite3
from functools import partial
from pathlib import Path

from reprise.actors.protocol.retention import (
    DueSession,
    Expired,
    FindExpired,
    FindHistoryLines,
    FindSharers,
    HistoryLines,
    Relist,
    Sharers,
)
from reprise.actors.runtime.message import Done
from reprise.actors.settings import input_history
from reprise.actors.settings.paths import Home
from reprise.actors.store import expiry


def find_expired(sql: sqlite3.Connection, query: FindExpired) -> Expired:
    found = expiry.expired(sql, partial(expiry.configured, Home(Path(query.home))))
    return Expired(sessions=tuple(DueSession(session=one.id, updated=one.updated) for one in found))


def find_sharers(sql: sqlite3.Connection, query: FindSharers) -> Sharers:
    rows = sql.execute(
        "SELECT id FROM sessions WHERE parent IS NULL AND id != ?1 AND id IN (SELECT other.session"
        " FROM reach AS mine CROSS JOIN reach AS other USING (entry) WHERE mine.session = ?1)"
        " ORDER BY recency DESC",
        (query.session,),
    )
    return Sharers(sessions=tuple(id for (id,) in rows))


def find_history_lines(sql: sqlite3.Connection, query: FindHistoryLines) -> HistoryLines:
    texts = (
        "SELECT coalesce(json_extract(body, '$.text'), json_extract(body, '$.command'), '')"
        " FROM reach CROSS JOIN entries ON seq = entry"
        " WHERE session = ? AND kind IN ('user', 'shell_run') AND json_valid(body)"
    )
    found = {
        session: query.digests.intersection(
            input_history.digest(text) for (text,) in sql.execute(texts, (session,))
        )
        for session in query.sessions
    }
    return HistoryLines(by_session=found)


def relist(sql: sqlite3.Connection, write: Relist) -> Done:
    query = "UPDATE sessions SET listed = 1 WHERE id = ? AND parent IS NULL AND messages"
    sql.execute(query, (write.session,))
    return Done()
