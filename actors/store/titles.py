"""How the queries about titles are answered."""

import sqlite3

from reprise.actors.protocol.titles import (
    Browsed,
    BrowseSessions,
    Opening,
    ReadOpening,
    SessionPage,
)
from reprise.actors.store import catalog, folders

_FIRST_ENTRIES = 200
_FIRST_PROMPTS = 8
_PROMPT_CHARS = 4000


def read_opening(sql: sqlite3.Connection, query: ReadOpening) -> Opening:
    info = catalog.get(sql, query.session)
    rows = sql.execute(
        f"SELECT kind, iif(kind = 'user', substr(json_extract(body, '$.text'), 1, {_PROMPT_CHARS}),"
        " coalesce(json_extract(body, '$.status'), json_extract(body, '$.outcome')))"
        " FROM reach CROSS JOIN entries ON seq = entry WHERE session = ?"
        f" ORDER BY entry LIMIT {_FIRST_ENTRIES}",
        (info.id,),
    ).fetchall()
    outcomes = {value for kind, value in rows if kind != "user"}
    return Opening(
        info=info,
        prompts=tuple(text for kind, text in rows if kind == "user")[:_FIRST_PROMPTS],
        replied=any(kind == "assistant" for kind, _ in rows),
        unfinished=not outcomes.isdisjoint({"denied", "not_run", "interrupted"}),
    )


def browse_sessions(sql: sqlite3.Connection, query: BrowseSessions) -> SessionPage:
    offset, tag = query.offset, query.with_tag
    folder = None if query.folder is None else folders.aliases(sql, query.folder)
    if query.around and not query.words:
        place = catalog.place(sql, query.around, folder, tag)
        offset = offset if place is None else place - place % query.limit
    page, total = catalog.newest(
        sql, folder, search=query.words, tag=tag, offset=offset, limit=query.limit
    )
    twins = catalog.twins(sql, [info for info, _ in page], folder)
    sessions = (Browsed(info=info, quote=hit, twin=twins.get(info.id, "")) for info, hit in page)
    return SessionPage(sessions=tuple(sessions), offset=offset, total=total)
