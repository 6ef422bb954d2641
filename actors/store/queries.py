"""How each query is answered."""

import sqlite3
from collections.abc import Callable
from typing import Any

from reprise.actors.protocol import rewind
from reprise.actors.protocol.retention import FindExpired, FindHistoryLines, FindSharers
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
from reprise.actors.protocol.titles import BrowseSessions, ReadOpening
from reprise.actors.runtime.message import Message
from reprise.actors.store import branches, catalog, recall, retention, routes, titles, tree


def find_session(sql: sqlite3.Connection, query: FindSession) -> Found:
    info = (catalog.get if query.exact else catalog.find)(sql, query.reference)
    return Found(info=info, lease=catalog.lease_of(sql, info.id))


def list_sessions(sql: sqlite3.Connection, query: ListSessions) -> SessionList:
    page, total = catalog.newest(
        sql,
        query.folder,
        search=query.words,
        tag=query.with_tag,
        offset=query.offset,
        limit=query.limit,
    )
    sessions = tuple(ListedSession(info=info, quote=quote) for info, quote in page)
    return SessionList(sessions=sessions, total=total)


def read_history(sql: sqlite3.Connection, query: ReadHistory) -> History:
    return History(entries=tuple(branches.page(sql, query.tip, query.limit)))


def read_blob(sql: sqlite3.Connection, query: ReadBlob) -> Blob:
    return Blob(data=branches.blob(sql, query.key))


def load_branch(sql: sqlite3.Connection, query: LoadBranch) -> Branch:
    info = catalog.get(sql, query.session)
    entries = branches.live(sql, query.tip or info.tip)
    return Branch(info=info, entries=tuple(entries), slots=branches.slots(sql, info.id))


QUERIES: dict[type[StoreQuery], Callable[[sqlite3.Connection, Any], Message]] = {
    FindSession: find_session,
    ListSessions: list_sessions,
    ReadHistory: read_history,
    ReadBlob: read_blob,
    FindExpired: retention.find_expired,
    FindSharers: retention.find_sharers,
    FindHistoryLines: retention.find_history_lines,
    LoadBranch: load_branch,
    ReadSavedChoices: routes.read_saved_choices,
    ReadOpening: titles.read_opening,
    BrowseSessions: titles.browse_sessions,
    rewind.ReadTree: tree.read_tree,
    rewind.SearchTree: tree.search_tree,
    rewind.ReadRoute: tree.read_route,
    rewind.FindLastTurn: tree.find_last_turn,
    rewind.ReadRecentChanges: tree.read_recent_changes,
    rewind.ReadBlobs: tree.read_blobs,
    rewind.LocateStore: tree.locate_store,
    **recall.QUERIES,
}
