"""A session that is being imported: its entries are saved, and nothing lists it yet.

A draft is a session whose `parent` names the import, as a subagent's record names its session.
"""

import sqlite3
from collections.abc import Mapping, Sequence

from reprise.actors.protocol import excerpts
from reprise.actors.protocol.content import AssistantMessage, ToolResult, UserMessage
from reprise.actors.protocol.entries import Entry, Reminder, blobs_of
from reprise.actors.protocol.importing import DiscardDrafts, Discarded, Row
from reprise.actors.protocol.sessions import new_id
from reprise.actors.runtime.errors import Refused
from reprise.actors.store import branches, indexing, writes
from reprise.actors.text.cleaning import one_line

PREFIX = "importing "
_GIST_CHARS = 160
_DISCARD_ROWS = 1000
_DISCARD_DRAFTS = 50


def draft_of(sql: sqlite3.Connection, owner: str, draft: str, record: str) -> str:
    """Its id, which is the session's too once it is sealed."""
    mark = f"{PREFIX}{owner} {draft} {record}"
    row = sql.execute("SELECT id FROM sessions WHERE parent = ?", (mark,)).fetchone()
    return str(row[0]) if row else create(sql, mark)


def create(sql: sqlite3.Connection, parent: str, session: str | None = None) -> str:
    query = (
        "INSERT OR IGNORE INTO sessions (id, folder, created, updated, listed, parent)"
        " VALUES (?, '', 0, 0, 0, ?)"
    )
    if session is not None:
        sql.execute(query, (session, parent))
        return session
    while not sql.execute(query, (fresh := new_id(), parent)).rowcount:
        pass  # among ten thousand short ids, two alike are not rare
    return fresh


def add(sql: sqlite3.Connection, session: str, rows: Sequence[Row]) -> None:
    """An entry that is saved already is shared, as between forks. So sending rows again is
    harmless, and none can replace another or hang from a session that it does not hold."""
    messages = results = replies = 0
    gist = first_reply = ""
    reached: set[str | None] = {None}
    for row in rows:
        if row.parent not in reached and not reaches(sql, session, row.parent):
            raise Refused("invalid", f"entry {row.id} does not come after its parent")
        reached.add(row.id)
        entry = _entry(row)
        seq = _saved(sql, row, entry)
        if not sql.execute("INSERT OR IGNORE INTO reach VALUES (?, ?)", (session, seq)).rowcount:
            continue
        match entry.body:
            case UserMessage(text=text):
                messages += 1
                gist = gist or one_line(text, _GIST_CHARS)
            case AssistantMessage() as answer:
                messages, replies = messages + 1, replies + 1
                first_reply = first_reply or one_line(answer.text, _GIST_CHARS)
            case ToolResult():
                results += 1
    sql.execute(
        "UPDATE sessions SET messages = messages + ?, tool_calls = tool_calls + ?,"
        " replied = replied OR ?, gist = iif(gist = '', ?, gist),"
        " first_reply = iif(first_reply = '', ?, first_reply) WHERE id = ?",
        (messages, results, replies, gist, first_reply, session),
    )


def keep_blobs(sql: sqlite3.Connection, blobs: Mapping[str, bytes]) -> None:
    """One that no entry needs could never be deleted."""
    sql.executemany(
        "INSERT OR IGNORE INTO blobs SELECT :key, :data"
        " WHERE EXISTS (SELECT 1 FROM blob_uses WHERE blob = :key)",
        [{"key": key, "data": data} for key, data in blobs.items()],
    )


def reaches(sql: sqlite3.Connection, session: str, entry: str | None) -> bool:
    query = "SELECT 1 FROM entries JOIN reach ON entry = seq WHERE id = ? AND session = ?"
    return entry is None or sql.execute(query, (entry, session)).fetchone() is not None


def discard(sql: sqlite3.Connection, write: DiscardDrafts) -> Discarded:
    start = f"{PREFIX}{write.owner} "
    drafts = sql.execute(
        f"SELECT id FROM sessions WHERE parent >= ? AND parent < ? LIMIT {_DISCARD_DRAFTS}",
        (start, start + "\x7f"),
    ).fetchall()
    room = _DISCARD_ROWS
    for (draft,) in drafts:
        # Its newest entries become a session of their own, to be erased as any other is.
        part = create(sql, start)
        room -= sql.execute(
            "UPDATE reach SET session = :part WHERE session = :draft AND entry IN"
            " (SELECT entry FROM reach WHERE session = :draft ORDER BY entry DESC LIMIT :room)",
            {"part": part, "draft": draft, "room": room},
        ).rowcount
        writes.erase(sql, part)
        if not room:
            break
        writes.erase(sql, draft)
    return Discarded(more=bool(drafts))


def _entry(row: Row) -> Entry:
    try:
        return branches.parse(*row)
    except sqlite3.DatabaseError:
        raise Refused("invalid", f"entry {row.id} is not valid") from None


def _saved(sql: sqlite3.Connection, row: Row, entry: Entry) -> int:
    kind = entry.body.type
    inserted = sql.execute(
        "INSERT OR IGNORE INTO entries (id, parent, kind, at, body) VALUES (?, ?, ?, ?, ?)",
        (row.id, row.parent, kind, row.at, row.body),
    )
    if inserted.rowcount and (seq := inserted.lastrowid):
        indexing.add(sql, seq, kind, row.body)
        if keys := blobs_of(entry.body):
            sql.executemany(
                "INSERT OR IGNORE INTO blob_uses VALUES (?, ?)", [(seq, k) for k in keys]
            )
        return seq
    query = "SELECT seq, id, parent, at, body FROM entries WHERE id = ?"
    seq, *known = sql.execute(query, (row.id,)).fetchone()
    if tuple(known) != row and _fixed_part(branches.parse(*known)) != _fixed_part(entry):
        raise Refused(
            "invalid", f"entry {row.id} differs from the one of that id that is saved here"
        )
    return int(seq)


def _fixed_part(entry: Entry) -> Entry:
    """What was recalled from a session is taken out again when that session is deleted."""
    match entry.body:
        case Reminder(topic=excerpts.TOPIC) | ToolResult(name=excerpts.TOOL):
            return entry.model_copy(update={"body": entry.body.model_copy(update={"text": ""})})
    return entry
