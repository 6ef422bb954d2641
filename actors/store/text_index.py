"""Keeping the full-text indexes in step with the entries. It imports nothing heavy.

`words` holds what was said, and `tool_words` what was run and what came of it. They are apart so
that the mass of tool output never crowds the messages out of a search.
"""

import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from reprise.actors.protocol import excerpts
from reprise.actors.store import words

Body = dict[str, Any]

TABLES = ("words", "tool_words")
_KINDS = ("user", "assistant", "tool_result", "shell_run", "job_notice", "reminder")
_TOOL_CHARS = 2000  # of one argument or output
_CALLS_CHARS = 20_000
_CATCH_UP_ENTRIES = 100


def message_text(body: Body) -> str:
    if body["type"] == "assistant":
        return "".join(block["text"] for block in body["blocks"] if block["type"] == "text")
    if body["type"] == "user":
        files = [*body.get("attachments", ()), *body.get("media", ())]
        return "\n".join([body["text"], *(one["name"] for one in files)])
    return ""


def _ends(text: str) -> str:
    """Keep both ends of a long text: the start says what it is, and the end how it went."""
    half = _TOOL_CHARS // 2
    return text if len(text) <= _TOOL_CHARS else f"{text[:half]}\n…\n{text[-half:]}"


def tool_text(body: Body, cut: Callable[[str], str] = _ends) -> str:
    """Return the text of tool calls and results. It leaves out what the user kept from the model,
    because the model can search too, and what a search found."""
    match body["type"]:
        case "assistant":
            calls = (block for block in body["blocks"] if block["type"] == "tool_call")
            lines = (
                " ".join([call["name"], *map(cut, _strings(call["arguments"]))])
                for call in calls
                if call["name"] != excerpts.TOOL
            )
            return "\n".join(lines)[:_CALLS_CHARS]
        case "tool_result" if body["name"] != excerpts.TOOL:
            return cut(body["text"])
        case "shell_run" if body["shared"]:
            return f"$ {cut(body['command'])}\n{cut(body['output'])}"
        case "job_notice" if body.get("shared", True):
            return cut(body["text"])
        case _:
            return ""


def add(sql: sqlite3.Connection, seq: int, kind: str, saved: str) -> None:
    if kind not in _KINDS:
        return
    body = json.loads(saved)
    for table, text in zip(TABLES, (message_text(body), tool_text(body)), strict=True):
        if text:
            query = f"INSERT INTO {table} (rowid, text) VALUES (?, ?)"
            sql.execute(query, (seq, words.indexed(text)))
    if body.get("topic") == excerpts.TOPIC or body.get("name") == excerpts.TOOL:
        # By entry too, since a session that comes in a bundle has a new id, and the same entries.
        quoted = [(id, seq) for source in excerpts.sources(body["text"]) for id in source[:2] if id]
        sql.executemany("INSERT OR IGNORE INTO quotations VALUES (?, ?)", quoted)


def remove(sql: sqlite3.Connection, entries: Sequence[int]) -> None:
    for table in TABLES:
        sql.executemany(f"DELETE FROM {table} WHERE rowid = ?", [(seq,) for seq in entries])


def purge(sql: sqlite3.Connection) -> None:
    """FTS5 keeps deleted words in its index until it is merged."""
    for table in TABLES:
        sql.execute(f"INSERT INTO {table} ({table}) VALUES ('optimize')")


def begin_merge(sql: sqlite3.Connection, pages: int, table: str) -> bool:
    """Begin to do what `purge` does, in steps. `merge` takes the remaining ones."""
    merge(sql, -pages, table)  # a negative count makes FTS5 merge every segment into one
    return False


def merge(sql: sqlite3.Connection, pages: int, table: str) -> bool:
    """Write about this many pages of the merged index, and return whether there were any."""
    before = sql.total_changes
    sql.execute(f"INSERT INTO {table} ({table}, rank) VALUES ('merge', ?)", (pages,))
    return sql.total_changes - before > 1


def quoted(sql: sqlite3.Connection, entries: Sequence[int]) -> list[str]:
    """Return the ids of those entries that recall has quoted somewhere."""
    query = (
        "SELECT entries.id FROM json_each(?) CROSS JOIN entries ON seq = value"
        " WHERE EXISTS (SELECT 1 FROM quotations WHERE session = entries.id)"
    )
    return [id for (id,) in sql.execute(query, (json.dumps(entries),))]


def unquote(sql: sqlite3.Connection, source: str) -> None:
    """Take the words of a deleted session, or entry, out of the sessions that recalled them. This
    is the one change that is ever made to an entry."""
    quoting = "SELECT seq, body FROM quotations JOIN entries ON seq = entry WHERE session = ?"
    for seq, saved in sql.execute(quoting, (source,)).fetchall():
        body = json.loads(saved)
        body["text"] = excerpts.without(body["text"], source)
        mended = json.dumps(body, ensure_ascii=False, separators=(",", ":"))
        sql.execute("UPDATE entries SET body = ? WHERE seq = ?", (mended, seq))
    sql.execute("DELETE FROM quotations WHERE session = ?", (source,))


def backlog(sql: sqlite3.Connection) -> int:
    """At most this many entries are still indexed as an earlier release did it."""
    return int(sql.execute("SELECT total(up_to) FROM unindexed").fetchone()[0])


def catch_up(sql: sqlite3.Connection) -> None:
    """Index the newest few entries of the backlog again."""
    rows = sql.execute(
        "SELECT seq, kind, body FROM entries WHERE seq <= ? ORDER BY seq DESC LIMIT ?",
        (backlog(sql), _CATCH_UP_ENTRIES),
    ).fetchall()[::-1]  # FTS5 writes a segment whenever a rowid is lower than the last
    remove(sql, [row[0] for row in rows])
    for seq, kind, saved in rows:
        with suppress(ValueError, KeyError, TypeError):  # damage is for `doctor` to report
            add(sql, seq, kind, saved)
    sql.execute("DELETE FROM unindexed")
    if len(rows) == _CATCH_UP_ENTRIES:
        sql.execute("INSERT INTO unindexed VALUES (?)", (rows[0][0] - 1,))


def _strings(arguments: object) -> Iterator[str]:
    waiting = [arguments]
    while waiting:
        value = waiting.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict | list):
            waiting += reversed(value.values() if isinstance(value, dict) else value)
