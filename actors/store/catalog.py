"""Finding and listing sessions. It reads metadata, and imports nothing heavy."""

import json
import sqlite3
from collections import Counter, defaultdict
from typing import Any

from reprise.actors.protocol.sessions import ID_PREFIX, Lease, SessionInfo, Totals
from reprise.actors.runtime.errors import Refused
from reprise.actors.store import folders, neighbours, text_index, words
from reprise.actors.text.safe_text import clean, one_line

_NEWEST_MATCHES = 20_000
_TWIN_CHARS = 24
_SHOWN_CANDIDATES = 8

Folder = str | list[str] | None
"""A folder, or its aliases if they have been looked up already, or None for every folder."""


def get(sql: sqlite3.Connection, session: str) -> SessionInfo:
    row = sql.execute("SELECT * FROM sessions WHERE id = ?", (session,)).fetchone()
    if row is None:
        raise Refused("missing", f"there is no session {session}")
    return _info(row)


def lease_of(sql: sqlite3.Connection, session: str) -> Lease:
    query = "SELECT owner, epoch, socket FROM leases WHERE session = ?"
    row = sql.execute(query, (session,)).fetchone()
    return Lease(*row) if row else Lease(None, 0)


def find(sql: sqlite3.Connection, reference: str) -> SessionInfo:
    """Find a session by id, else by name, else by the start or end of an id."""
    reference = clean(reference).strip()
    for condition in (
        "id = :it",
        "listed AND named AND title = :it",
        "parent IS NULL AND named AND title = :it",
        "parent IS NULL AND (instr(id, :it) = 1 OR instr(id, :prefix || :it) = 1"
        " OR substr(id, -length(:it)) = :it)",
        "listed AND title = :it COLLATE NOCASE",
    ):
        rows = sql.execute(
            f"SELECT * FROM sessions WHERE :it != '' AND {condition} ORDER BY recency DESC",
            {"it": reference, "prefix": ID_PREFIX},
        ).fetchall()
        if len(rows) == 1:
            return _info(rows[0])
        if rows:
            raise _ambiguous(reference, rows)
    raise Refused("missing", f"no session matches {reference!r}; see `reprise sessions --all`")


def newest(
    sql: sqlite3.Connection,
    folder: Folder,
    *,
    search: str = "",
    in_tools: bool = False,
    tag: str | None = None,
    offset: int = 0,
    limit: int = -1,
) -> tuple[list[tuple[SessionInfo, str | None]], int]:
    """A page of sessions, each with the text that `search` matched if its title did not; and how
    many there are in all."""
    scope, values = _scope(sql, folder, tag)
    values |= {"limit": limit, "offset": offset}
    terms = words.folded(search).split()

    def in_title(title: str, session: str) -> bool:
        folded = words.folded(title)
        return all(term in folded or (len(term) > 3 and term in session[-8:]) for term in terms)

    chosen = f"FROM sessions WHERE {scope} ORDER BY recency DESC, rowid DESC"
    if not terms:
        total = sql.execute(f"SELECT count(*) FROM sessions WHERE {scope}", values).fetchone()[0]
        rows = sql.execute(f"SELECT * {chosen} LIMIT :limit OFFSET :offset", values)
        return [(_info(row), None) for row in rows.fetchall()], total
    hits = _hits(sql, "tool_words", search, scope, values) if in_tools else {}
    hits |= _hits(sql, "words", search, scope, values)
    titles = sql.execute(f"SELECT id, title {chosen}", values)
    found = [(id, title) for id, title in titles if id in hits or in_title(title, id)]
    page = [
        (get(sql, id), None if in_title(title, id) else _quote(sql, hits[id], search))
        for id, title in found[offset : None if limit < 0 else offset + limit]
    ]
    return page, len(found)


def place(sql: sqlite3.Connection, session: str, folder: Folder, tag: str | None) -> int | None:
    """How many sessions `newest` lists before this one, if it lists this one."""
    scope, values = _scope(sql, folder, tag)
    chosen = f"FROM sessions WHERE {scope}"
    row = sql.execute(f"SELECT recency, rowid {chosen} AND id = :id", {**values, "id": session})
    if (found := row.fetchone()) is None:
        return None
    query = f"SELECT count(*) {chosen} AND (recency, rowid) > (:recency, :row)"
    return int(sql.execute(query, {**values, "recency": found[0], "row": found[1]}).fetchone()[0])


def twins(sql: sqlite3.Connection, page: list[SessionInfo], folder: Folder) -> dict[str, str]:
    """For each session whose title another has too: the start of its first reply, or its short id
    where that is shared as well. Sessions that are not on the page count."""
    scope, values = _scope(sql, folder, None)
    rows = sql.execute(
        f"SELECT title, substr(first_reply, 1, {_TWIN_CHARS}), count(*) FROM sessions"
        f" WHERE {scope} AND title IN (SELECT value FROM json_each(:titles))"
        " GROUP BY 1, 2",
        {**values, "titles": json.dumps([info.title for info in page])},
    )
    replies: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for title, reply, count in rows:
        replies[title][reply] = count
    shared = {title for title, counts in replies.items() if counts.total() > 1}
    marks = {}
    for info in page:
        if info.title in shared:
            reply = info.first_reply[:_TWIN_CHARS]
            telling = reply and replies[info.title][reply] == 1
            cut = "…" if reply != info.first_reply else ""
            marks[info.id] = reply + cut if telling else info.id.removeprefix(ID_PREFIX)
    return marks


def _scope(sql: sqlite3.Connection, folder: Folder, tag: str | None) -> tuple[str, dict[str, Any]]:
    conditions = ["listed"]
    values: dict[str, Any] = {}
    paths = folders.aliases(sql, folder) if isinstance(folder, str) else folder
    if paths is not None and len(paths) == 1:  # the index then gives the order, with no sorting
        conditions.append("folder = :folder")
        values["folder"] = paths[0]
    elif paths is not None:
        conditions.append("folder IN (SELECT value FROM json_each(:folders))")
        values["folders"] = json.dumps(paths)
    if tag is not None:
        conditions.append("EXISTS (SELECT 1 FROM json_each(tags) WHERE value = :tag)")
        values["tag"] = tag
    return " AND ".join(conditions), values


def _hits(
    sql: sqlite3.Connection, table: str, search: str, condition: str, values: dict[str, Any]
) -> dict[str, int]:
    """Return each matching session with its newest entry that has the words."""
    query = words.query(search)
    if query is None:
        return {}
    rows = sql.execute(
        f"SELECT session, max(entry) FROM (SELECT session, entry FROM {table}"
        f" CROSS JOIN reach ON entry = {table}.rowid CROSS JOIN sessions ON id = session"
        f" WHERE {table} MATCH :query AND {condition}"
        f" ORDER BY {table}.rowid DESC LIMIT {_NEWEST_MATCHES}) GROUP BY session",
        {**values, "query": query},
    )
    return dict(rows.fetchall())


def _quote(sql: sqlite3.Connection, entry: int, search: str) -> str:
    body = neighbours.read(sql, entry)[2]
    return words.quote(
        f"{text_index.message_text(body)}\n{text_index.tool_text(body)}".strip(), search
    )


def _ambiguous(reference: str, rows: list[sqlite3.Row]) -> Refused:
    shown = [f"{row['id']} ({one_line(row['title'], 30)})" for row in rows[:_SHOWN_CANDIDATES]]
    more = ", …" if len(rows) > len(shown) else ""
    return Refused("invalid", f"{reference!r} fits {len(rows)} sessions: {', '.join(shown)}{more}")


def _info(row: sqlite3.Row) -> SessionInfo:
    fields = {name: row[name] for name in SessionInfo.__dataclass_fields__}
    try:
        fields["tags"] = tuple(json.loads(row["tags"]))
        fields["totals"] = Totals(**json.loads(row["totals"]))
    except (ValueError, TypeError):
        raise sqlite3.DatabaseError(f"session {row['id']} cannot be read") from None
    return SessionInfo(**{**fields, "named": bool(row["named"])})
