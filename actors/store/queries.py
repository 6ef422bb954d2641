"""How each query is answered."""

import sqlite3
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from reprise.actors.protocol import rewind
from reprise.actors.protocol.blame import Blame, FindOrigin, ReadBlame, ReadTurnChanges
from reprise.actors.protocol.imports import ReadStamps, Stamps
from reprise.actors.protocol.retention import (
    DueSession,
    Expired,
    FindExpired,
    FindHistoryLines,
    FindSharers,
    HistoryLines,
    Sharers,
)
from reprise.actors.protocol.routes import ReadSavedChoices
from reprise.actors.protocol.store import (
    Blob,
    Branch,
    FindSession,
    Found,
    History,
    ListedSession,
    ListSessions,
    LoadBranch,
    ReadBlob,
    ReadHistory,
    SessionList,
    StoreQuery,
)
from reprise.actors.protocol.titles import Opening, ReadOpening
from reprise.actors.runtime.message import Message
from reprise.actors.settings import input_history
from reprise.actors.settings.paths import Home
from reprise.actors.store import branches, catalog, expiry, folders, origins, recall, routes, tree
from reprise.actors.store.status import statuses

_FIRST_ENTRIES = 200
_FIRST_PROMPTS = 8
_PROMPT_CHARS = 4000


def find_session(sql: sqlite3.Connection, query: FindSession) -> Found:
    info = (catalog.get if query.exact else catalog.find)(sql, query.reference)
    return Found(info=info, lease=catalog.lease_of(sql, info.id))


def read_history(sql: sqlite3.Connection, query: ReadHistory) -> History:
    return History(entries=tuple(branches.page(sql, query.tip, query.limit)))


def read_blob(sql: sqlite3.Connection, query: ReadBlob) -> Blob:
    return Blob(data=branches.blob(sql, query.key))


def load_branch(sql: sqlite3.Connection, query: LoadBranch) -> Branch:
    info = catalog.get(sql, query.session)
    entries = branches.live(sql, query.tip or info.tip)
    return Branch(info=info, entries=tuple(entries), slots=branches.slots(sql, info.id))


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


def list_sessions(sql: sqlite3.Connection, query: ListSessions) -> SessionList:
    offset, tag = query.offset, query.with_tag
    paths_of = folders.with_worktrees if query.with_worktrees else folders.aliases
    folder = None if query.folder is None else paths_of(sql, query.folder)
    if query.around and not query.words:
        place = catalog.place(sql, query.around, folder, tag)
        offset = offset if place is None else place - place % query.limit
    page, total = catalog.newest(
        sql,
        folder,
        search=query.words,
        in_tools=query.in_tools,
        tag=tag,
        offset=offset,
        limit=query.limit,
    )
    twins = catalog.twins(sql, [info for info, _ in page], folder) if query.with_twins else {}
    file = sql.execute("PRAGMA database_list").fetchone()[2]
    runs = Home(Path(file).parent).runs if file else None
    found = statuses(sql, runs, [info.id for info, _ in page])
    sessions = (
        ListedSession(
            info=info,
            quote=hit,
            twin=twins.get(info.id, ""),
            status=found[info.id],
            lease=catalog.lease_of(sql, info.id),
        )
        for info, hit in page
    )
    return SessionList(sessions=tuple(sessions), offset=offset, total=total)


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


def read_stamps(sql: sqlite3.Connection, _: ReadStamps) -> Stamps:
    rows = sql.execute("SELECT stamp, session FROM imports WHERE stamp != ''")
    return Stamps(sessions=dict(rows))


def read_blame(sql: sqlite3.Connection, query: ReadBlame) -> Blame:
    from reprise.actors.store import blame  # not needed to start

    return blame.read_blame(sql, query)


QUERIES: dict[type[StoreQuery], Callable[[sqlite3.Connection, Any], Message]] = {
    FindSession: find_session,
    ListSessions: list_sessions,
    ReadHistory: read_history,
    ReadBlob: read_blob,
    FindExpired: find_expired,
    FindSharers: find_sharers,
    FindHistoryLines: find_history_lines,
    LoadBranch: load_branch,
    ReadSavedChoices: routes.read_saved_choices,
    ReadOpening: read_opening,
    ReadStamps: read_stamps,
    ReadBlame: read_blame,
    FindOrigin: origins.find_origin,
    ReadTurnChanges: origins.read_turn_changes,
    rewind.ReadTree: tree.read_tree,
    rewind.SearchTree: tree.search_tree,
    rewind.ReadRoute: tree.read_route,
    rewind.FindLastTurn: tree.find_last_turn,
    rewind.ReadRecentChanges: tree.read_recent_changes,
    rewind.ReadNewChanges: tree.read_new_changes,
    rewind.ReadBlobs: tree.read_blobs,
    rewind.LocateStore: tree.locate_store,
    **recall.QUERIES,
}
