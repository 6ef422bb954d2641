"""Taking a session out of the database.

The session itself goes in one small transaction, which queues its entries in the table `erased`.
They and their blobs can then go in steps, so that no deletion needs much space or time at once.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

from reprise.actors.store import text_index

FIRST_ROWS = 8  # with the session itself, so few that a full disk has room for them
STEP_ROWS = 200
_STEP_BYTES = 4 * 1024 * 1024
_ENTRY, _WORDS = 0, 1  # the stages of the queue: what is to be removed next


def erase(sql: sqlite3.Connection, session: str) -> None:
    """Remove a session at once, with the entries, blobs and records that no other one reaches."""
    entries = _detach(sql, session)
    query = "SELECT DISTINCT blob FROM json_each(?) CROSS JOIN blob_uses ON entry = value"
    blobs = _column(sql, query, json.dumps(entries))
    text_index.remove(sql, entries)
    _delete_entries(sql, entries)
    sql.executemany(
        "DELETE FROM blobs WHERE key = ? AND NOT EXISTS (SELECT 1 FROM blob_uses WHERE blob = key)",
        [(key,) for key in blobs],
    )


def begin(sql: sqlite3.Connection, session: str) -> None:
    """Remove a session, and leave its contents to the three `remove_` functions."""
    _queue(sql, _ENTRY, sorted(_detach(sql, session)))


def remove_entries(sql: sqlite3.Connection, most: int) -> bool:
    """Remove some of the queued entries, and return whether there were any."""
    step = _take(sql, _ENTRY, most)
    # An import may have brought one back meanwhile, by sharing it.
    gone = [seq for seq in step if not _column(sql, "SELECT 1 FROM reach WHERE entry = ?", seq)]
    _delete_entries(sql, gone)
    if gone:
        _queue(sql, _WORDS, gone)
    return bool(step)


def remove_words(sql: sqlite3.Connection, most: int) -> bool:
    """Take some removed entries out of the indexes, and return whether there were any. This
    comes last, because it makes an index larger until that is merged."""
    step = _take(sql, _WORDS, most)
    text_index.remove(sql, step)
    return bool(step)


def remove_blobs(sql: sqlite3.Connection, most: int) -> bool:
    """Remove some of the blobs that nothing needs, and return whether there were any. The images
    of a queued message have no entry yet, so the slots are searched too."""
    unused = sql.execute(
        "SELECT key, length(data) FROM blobs"
        " WHERE NOT EXISTS (SELECT 1 FROM blob_uses WHERE blob = blobs.key)"
        " AND NOT EXISTS (SELECT 1 FROM slots WHERE instr(value, blobs.key)) ORDER BY key LIMIT ?",
        (most,),
    ).fetchall()
    sql.executemany("DELETE FROM blobs WHERE key = ?", [(key,) for key in _one_step(unused)])
    return bool(unused)


def _detach(sql: sqlite3.Connection, session: str) -> list[int]:
    """Remove a session and its records, and return the entries that nothing reaches any more."""
    records = _column(sql, "SELECT record FROM records WHERE session = ?", session)
    entries = _column(
        sql,
        "SELECT entry FROM reach AS mine WHERE session = ? AND NOT EXISTS"
        " (SELECT 1 FROM reach WHERE entry = mine.entry AND session != mine.session)",
        session,
    )
    # The draft of an import that failed is no conversation that the user has deleted.
    is_whole = _column(sql, "SELECT 1 FROM sessions WHERE id = ? AND parent IS NULL", session)
    quoted = text_index.quoted(sql, entries) if is_whole else []
    sql.execute("DELETE FROM sessions WHERE id = ?", (session,))
    for source in (session, *quoted):
        text_index.unquote(sql, source)
    for record in records:
        if not _column(sql, "SELECT 1 FROM records WHERE record = ?", record):
            entries += _detach(sql, record)
    return entries


def _queue(sql: sqlite3.Connection, stage: int, entries: list[int]) -> None:
    sql.executemany("INSERT OR IGNORE INTO erased VALUES (?, ?)", [(stage, seq) for seq in entries])


def _take(sql: sqlite3.Connection, stage: int, most: int) -> list[int]:
    query = (
        "SELECT entry, coalesce(length(CAST(body AS BLOB)), 0) FROM erased"
        " LEFT JOIN entries ON seq = entry WHERE stage = ? ORDER BY entry LIMIT ?"
    )
    with closing(sql.execute(query, (stage, most))) as queued:
        step = list(_one_step(queued))
    if step:
        sql.execute("DELETE FROM erased WHERE stage = ? AND entry <= ?", (stage, step[-1]))
    return step


def _delete_entries(sql: sqlite3.Connection, entries: list[int]) -> None:
    sql.executemany("DELETE FROM entries WHERE seq = ?", [(seq,) for seq in entries])


def _one_step(keys_and_sizes: Iterable[tuple[Any, int]]) -> Iterator[Any]:
    total = 0
    for key, size in keys_and_sizes:
        yield key
        if (total := total + size) >= _STEP_BYTES:
            return


def _column(sql: sqlite3.Connection, query: str, *values: object) -> list[Any]:
    return [row[0] for row in sql.execute(query, values)]
