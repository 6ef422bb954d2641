"""Finding damage, and building a sound database from what is left of a damaged one."""

import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reprise.actors.protocol.content import AssistantMessage, UserMessage, blob_key
from reprise.actors.protocol.entries import Note, blobs_of
from reprise.actors.protocol.sessions import new_id
from reprise.actors.runtime.errors import Refused
from reprise.actors.store import branches, catalog, page_recovery, text_index
from reprise.actors.store.database import Database, explained

# Indexes and vectors are made anew.
_COPIED = (
    "entries",
    "sessions",
    "blobs",
    "slots",
    "reach",
    "records",
    "folders",
    "projects",
    "provenance",
    "imports",
)
_SIDE_FILES = ("", "-wal", "-shm", "-journal")
_DANGLING = (
    "SELECT seq, parent, at FROM entries WHERE parent NOT NULL"
    " AND parent NOT IN (SELECT id FROM entries)"
)
_TIPLESS = "SELECT id FROM sessions WHERE tip NOT NULL AND tip NOT IN (SELECT id FROM entries)"
_GAP = Note(text="Part of this conversation was lost here, when the database was damaged.")


@dataclass(frozen=True)
class Salvaged:
    sessions: int
    entries: int
    gaps: int
    kept: Path


def first_problem(sql: sqlite3.Connection) -> str | None:
    verdict: str = sql.execute("PRAGMA integrity_check(1)").fetchone()[0]
    if verdict != "ok":
        return verdict.split("\n")[-1]
    if sql.execute(f"{_DANGLING} LIMIT 1").fetchone() or sql.execute(_TIPLESS).fetchone():
        return "entries are missing"
    for row in sql.execute("SELECT id, parent, at, body FROM entries"):
        branches.parse(*row)
    return None


def salvage(path: Path) -> Salvaged:
    """Nothing else may be using the database. The damaged file is kept, byte for byte."""
    kept = path.with_name(f"{path.name}.damaged-{time.strftime('%Y%m%d-%H%M%S')}.backup")
    with explained(path), tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        copy, fresh = Path(scratch, "damaged"), Path(scratch, "fresh")
        for suffix in _SIDE_FILES:
            if os.path.exists(f"{path}{suffix}"):
                shutil.copy(f"{path}{suffix}", f"{copy}{suffix}")
        with closing(Database(fresh)) as database:
            database.prepare()
            database.sql.execute("PRAGMA foreign_keys = OFF")
            with database.writing(sync=True) as sql:
                _copy_rows(copy, sql)
                gaps = _mend(sql)
                sessions, entries = database.counts()
        for suffix in _SIDE_FILES:
            with suppress(FileNotFoundError):
                os.rename(f"{path}{suffix}", f"{kept}{suffix}")
        fresh.rename(path)
    return Salvaged(sessions, entries, gaps, kept)


def _copy_rows(source: Path, sql: sqlite3.Connection) -> None:
    widths = {name: len(sql.execute(f"PRAGMA table_info({name})").fetchall()) for name in _COPIED}

    def insert(table: str, row: Sequence[Any]) -> None:
        if len(row) == widths[table] and _is_sound(table, row):
            with suppress(sqlite3.IntegrityError, OverflowError):
                marks = ", ".join("?" * len(row))
                sql.execute(f"INSERT OR IGNORE INTO {table} VALUES ({marks})", row)

    # Closing it also folds the write-ahead log into the copy, for page recovery to find.
    with closing(sqlite3.connect(source)) as old:
        for table in _COPIED:
            for row in _readable(old, table):
                insert(table, row)
    for rowid, fields in page_recovery.rows(source):
        insert("entries", [rowid, *fields[1:]])
        insert("sessions", fields)
        insert("blobs", fields)


def _readable(old: sqlite3.Connection, table: str) -> Iterator[tuple[Any, ...]]:
    """From the start up to the first bad page, and from the end back to the last."""
    for order in ("", "ORDER BY 1 DESC, 2 DESC"):
        with suppress(sqlite3.DatabaseError, UnicodeDecodeError):
            yield from old.execute(f"SELECT * FROM {table} {order}")
            return


def _is_sound(table: str, row: Sequence[Any]) -> bool:
    if table == "blobs":
        return isinstance(row[1], bytes) and blob_key(row[1]) == row[0]
    if table == "sessions":
        return isinstance(row[0], str) and isinstance(row[1], str) and row[1].startswith("/")
    if table == "entries":
        try:
            branches.parse(row[1], row[2], row[4], row[5])
        except sqlite3.DatabaseError:
            return False
    return True


def _mend(sql: sqlite3.Connection) -> int:
    """Make the rows agree with each other again. Returns how many gaps were bridged."""
    for (session,) in sql.execute("SELECT id FROM sessions").fetchall():
        try:
            catalog.get(sql, session)
        except (sqlite3.DatabaseError, Refused):
            sql.execute("DELETE FROM sessions WHERE id = ?", (session,))
    gaps = sum(_bridge(sql, *row) for row in sql.execute(_DANGLING).fetchall())
    sql.execute("DELETE FROM reach WHERE entry NOT IN (SELECT seq FROM entries)")
    for (session,) in sql.execute(_TIPLESS).fetchall():
        newest = (
            "SELECT id FROM entries WHERE seq = (SELECT max(entry) FROM reach WHERE session=?1)"
        )
        sql.execute(f"UPDATE sessions SET tip = ({newest}) WHERE id = ?1", (session,))
        gaps += 1
    for table in ("reach", "slots", "records", "provenance", "imports"):
        sql.execute(f"DELETE FROM {table} WHERE session NOT IN (SELECT id FROM sessions)")
    for session, tip in sql.execute("SELECT id, tip FROM sessions").fetchall():
        _reach(sql, session, tip)
    _adopt_orphans(sql)
    sql.execute("INSERT INTO leases SELECT id, NULL, 1, NULL FROM sessions")
    for seq, *row in sql.execute("SELECT seq, id, parent, at, body FROM entries"):
        body = branches.parse(*row).body
        uses = [(seq, key) for key in blobs_of(body)]
        sql.executemany("INSERT OR IGNORE INTO blob_uses VALUES (?, ?)", uses)
        text_index.add(sql, seq, body.type, row[-1])
    return gaps


def _bridge(sql: sqlite3.Connection, child: int, lost: str, at: float) -> bool:
    """Put a note in the place of a lost entry, joined to what its session said before it."""
    if sql.execute("SELECT 1 FROM entries WHERE id = ?", (lost,)).fetchone():
        return False
    seq = child - 1
    while sql.execute("SELECT 1 FROM entries WHERE seq = ?", (seq,)).fetchone():
        seq -= 1
    before = sql.execute(
        "SELECT id FROM reach JOIN entries ON seq = entry WHERE entry < ? AND session ="
        " (SELECT session FROM reach WHERE entry = ?) ORDER BY entry DESC LIMIT 1",
        (seq, child),
    ).fetchone()
    values = (seq, lost, before and before[0], _GAP.type, at, _GAP.model_dump_json())
    sql.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?)", values)
    return True


def _reach(sql: sqlite3.Connection, session: str, tip: str | None) -> None:
    query = branches.ANCESTORS + "INSERT OR IGNORE INTO reach SELECT :session, seq FROM branch"
    sql.execute(query, {"session": session, "tip": tip})


def _adopt_orphans(sql: sqlite3.Connection) -> None:
    """Entries whose session was lost get a new one, which is relinked where it is opened."""
    orphan = "SELECT seq, id, at FROM entries WHERE seq NOT IN (SELECT entry FROM reach)"
    while row := sql.execute(f"{orphan} ORDER BY seq DESC LIMIT 1").fetchone():
        seq, tip, at = row
        said = [entry.body for entry in branches.page(sql, tip)]
        prompts = [body.text for body in said if isinstance(body, UserMessage)]
        title = "Salvaged: " + " ".join(prompts[0].split())[:50] if prompts else "Salvaged"
        count = sum(isinstance(body, UserMessage | AssistantMessage) for body in said)
        session = new_id()
        sql.execute(
            "INSERT INTO sessions (id, folder, created, updated, recency, title, messages, tip,"
            " replied) VALUES (?, '/folder/unknown', ?, ?, ?, ?, ?, ?, 1)",
            (session, at, at, seq, title, count, tip),
        )
        _reach(sql, session, tip)
