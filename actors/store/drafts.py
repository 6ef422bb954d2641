"""A session that is being imported: its entries are saved, and nothing lists it yet.

A draft is a session whose `parent` names the import, as a subagent's record names its session.
"""

import json
import sqlite3
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from reprise.actors.protocol import excerpts
from reprise.actors.protocol.content import AssistantMessage, ToolResult, UserMessage
from reprise.actors.protocol.entries import Entry, Reminder
from reprise.actors.protocol.files import FileChanges, Restore
from reprise.actors.protocol.imports import DiscardDrafts, Discarded, EntryRow
from reprise.actors.protocol.sessions import new_id
from reprise.actors.runtime.errors import Refused
from reprise.actors.store import branches, erasure, writes
from reprise.actors.text.safe_text import one_line

PREFIX = "importing "
_DISCARD_ROWS = 1000
_DISCARD_DRAFTS = 50


def draft_of(sql: sqlite3.Connection, owner: str, draft: str, record: str) -> str:
    """Return the draft's id, making it if need be. The sealed session keeps that id."""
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


def add(
    sql: sqlite3.Connection, session: str, rows: Sequence[EntryRow]
) -> list[tuple[int, EntryRow]]:
    """Returns the new entries by sequence, for the caller to index.

    An entry that is saved already is shared, as between forks. So sending rows again is
    harmless, and none can replace another or hang from a session that it does not hold."""
    held: set[str | None] = {None}
    for row in rows:
        if row.parent not in held and not reaches(sql, session, row.parent):
            raise Refused("invalid", f"entry {row.id} does not come after its parent")
        held.add(row.id)
    known = _known(sql, rows)
    fresh: dict[str, EntryRow] = {}
    for row in rows:
        if (other := known.get(row.id) or fresh.setdefault(row.id, row)) is not row:
            _check_same(other, row)
    inserted = _insert(sql, list(fresh.values()))
    gained = sql.execute(
        "SELECT seq, kind FROM json_each(:ids) CROSS JOIN entries ON entries.id = value"
        " WHERE NOT EXISTS (SELECT 1 FROM reach WHERE session = :session AND entry = seq)",
        {"ids": json.dumps([*known, *fresh]), "session": session},
    ).fetchall()
    sql.executemany("INSERT INTO reach VALUES (?, ?)", [(session, seq) for seq, _ in gained])
    kinds = Counter(kind for _, kind in gained)
    sql.execute(
        "UPDATE sessions SET messages = messages + :user + :assistant,"
        " tool_calls = tool_calls + :tool_result, replied = replied OR :assistant,"
        " gist = iif(gist = '', :gist, gist),"
        " first_reply = iif(first_reply = '', :reply, first_reply) WHERE id = :session",
        {kind: kinds[kind] for kind in ("user", "assistant", "tool_result")}
        | {"gist": _start(rows, "user"), "reply": _start(rows, "assistant"), "session": session},
    )
    return inserted


def keep_blobs(sql: sqlite3.Connection, blobs: Mapping[str, bytes]) -> None:
    """Save the blobs that some entry needs. Any other could never be deleted."""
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
    rows_left = _DISCARD_ROWS
    for (draft,) in drafts:
        # Its newest entries become a session of their own, to be erased as any other is.
        newest = create(sql, start)
        rows_left -= sql.execute(
            "UPDATE reach SET session = :newest WHERE session = :draft AND entry IN"
            " (SELECT entry FROM reach WHERE session = :draft ORDER BY entry DESC LIMIT :limit)",
            {"newest": newest, "draft": draft, "limit": rows_left},
        ).rowcount
        erasure.erase(sql, newest)
        if not rows_left:
            break
        erasure.erase(sql, draft)
    return Discarded(more=bool(drafts))


def _known(sql: sqlite3.Connection, rows: Sequence[EntryRow]) -> dict[str, Sequence[Any]]:
    found = sql.execute(
        "SELECT entries.id, entries.parent, at, body FROM json_each(?)"
        " CROSS JOIN entries ON entries.id = value",
        (json.dumps([row.id for row in rows]),),
    )
    return {one[0]: one for one in found}


def _insert(sql: sqlite3.Connection, rows: Sequence[EntryRow]) -> list[tuple[int, EntryRow]]:
    query = "INSERT INTO entries (id, parent, at, body, kind) VALUES (?, ?, ?, ?, ?)"
    sql.executemany(query, [row[:5] for row in rows])
    last = sql.execute("SELECT last_insert_rowid()").fetchone()[0]
    numbered = list(enumerate(rows, last - len(rows) + 1))
    uses = [(seq, key) for seq, row in numbered for key in row.blobs]
    sql.executemany("INSERT OR IGNORE INTO blob_uses VALUES (?, ?)", uses)
    return numbered


def _start(rows: Sequence[EntryRow], kind: str) -> str:
    bodies = (branches.parse(*row[:4]).body for row in rows if row.kind == kind)
    texts = (one.text for one in bodies if isinstance(one, UserMessage | AssistantMessage))
    return one_line(next(filter(str.strip, texts), ""), writes.GIST_CHARS)


def _check_same(saved: Sequence[Any], row: EntryRow) -> None:
    one, other = tuple(saved)[:4], row[:4]
    if one != other and _comparable(branches.parse(*one)) != _comparable(branches.parse(*other)):
        raise Refused("invalid", f"entry {row.id} differs from the saved entry that has its id")


def _comparable(entry: Entry) -> Entry:
    """Without what two copies of one entry may differ in. Recalled excerpts are taken out when
    their session is deleted, and an import marks the changes that it brings."""
    update: dict[str, Any] = {}
    match entry.body:
        case Reminder(topic=excerpts.TOPIC) | ToolResult(name=excerpts.TOOL):
            update["text"] = ""
        case FileChanges() | Restore():
            update["imported"] = False
    return entry.model_copy(update={"body": entry.body.model_copy(update=update)})
