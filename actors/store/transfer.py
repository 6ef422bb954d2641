"""Saving a supervisor's sessions again, from a database that was taken away into its successor."""

import re
import sqlite3

from reprise.actors.store import catalog, text_index, writes

_BLOB_KEY = re.compile(r"[0-9a-f]{64}")
_OWNED = """
WITH RECURSIVE owned (id) AS (
    SELECT session FROM leases WHERE owner = ?
    UNION SELECT record FROM records JOIN owned ON session = id
)
SELECT * FROM sessions WHERE id IN owned ORDER BY recency
"""


def copy_owned(old: sqlite3.Connection, new: sqlite3.Connection, owner: str) -> list[str]:
    """Copy the sessions that `owner` holds, with all their branches, files and records. Returns
    the ids of those that are not subagents' records. Copying them twice does no harm."""
    sessions = old.execute(_OWNED, (owner,)).fetchall()
    for session in sessions:
        _copy(old, new, session)
    return [session["id"] for session in sessions if session["parent"] is None]


def _copy(old: sqlite3.Connection, new: sqlite3.Connection, session: sqlite3.Row) -> None:
    id, facts = session["id"], dict(session)
    has_gone_on = _has_gone_on(old, new, id)
    marks = ", ".join("?" * len(facts))
    query = f"INSERT OR IGNORE INTO sessions ({', '.join(facts)}) VALUES ({marks})"
    new.execute(query, tuple(facts.values()))
    _copy_entries(old, new, id)
    for table in ("records", "provenance"):
        _copy_rows(old, new, table, id)
    if has_gone_on:  # what was copied stays as another branch, and the next commit is fenced
        return
    newest = "SELECT coalesce(max(entry), 0) FROM reach WHERE session = ?"
    writes.update(new, id, facts | {"recency": new.execute(newest, (id,)).fetchone()[0]})
    writes.remember_folder(new, session["folder"])
    new.execute("DELETE FROM slots WHERE session = ?", (id,))
    for table in ("slots", "leases"):
        _copy_rows(old, new, table, id)
    for (value,) in old.execute("SELECT value FROM slots WHERE session = ?", (id,)).fetchall():
        for key in _BLOB_KEY.findall(value):  # such as the images of a queued message
            _copy_blob(old, new, key)


def _has_gone_on(old: sqlite3.Connection, new: sqlite3.Connection, session: str) -> bool:
    """Whether the new database has the session too, and somebody else has taken it up there."""
    row = new.execute("SELECT tip FROM sessions WHERE id = ?", (session,)).fetchone()
    if row is None:
        return False
    is_known = old.execute("SELECT 1 FROM entries WHERE id = ?", (row["tip"],)).fetchone()
    theirs, ours = catalog.lease_of(new, session), catalog.lease_of(old, session)
    is_taken = theirs.owner not in (None, ours.owner) and theirs.epoch >= ours.epoch
    return is_taken or (row["tip"] is not None and not is_known)


def _copy_entries(old: sqlite3.Connection, new: sqlite3.Connection, session: str) -> None:
    entries = old.execute(
        "SELECT seq, id, parent, kind, at, body FROM reach CROSS JOIN entries ON seq = entry"
        " WHERE session = ? ORDER BY entry",
        (session,),
    )
    for old_seq, *row in entries:
        if known := new.execute("SELECT seq FROM entries WHERE id = ?", row[:1]).fetchone():
            seq = known[0]
        else:
            query = "INSERT INTO entries (id, parent, kind, at, body) VALUES (?, ?, ?, ?, ?)"
            seq = new.execute(query, row).lastrowid
            assert seq is not None
            text_index.add(new, seq, kind=row[2], saved=row[4])
        new.execute("INSERT OR IGNORE INTO reach VALUES (?, ?)", (session, seq))
        for (key,) in old.execute("SELECT blob FROM blob_uses WHERE entry = ?", (old_seq,)):
            new.execute("INSERT OR IGNORE INTO blob_uses VALUES (?, ?)", (seq, key))
            _copy_blob(old, new, key)


def _copy_blob(old: sqlite3.Connection, new: sqlite3.Connection, key: str) -> None:
    if not new.execute("SELECT 1 FROM blobs WHERE key = ?", (key,)).fetchone():
        rows = old.execute("SELECT key, data FROM blobs WHERE key = ?", (key,))
        new.executemany("INSERT INTO blobs VALUES (?, ?)", map(tuple, rows))


def _copy_rows(old: sqlite3.Connection, new: sqlite3.Connection, table: str, session: str) -> None:
    for row in old.execute(f"SELECT * FROM {table} WHERE session = ?", (session,)):
        new.execute(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", tuple(row))
