"""How each write is carried out. All of them run inside the caller's transaction."""

import json
import sqlite3
import time
from collections.abc import Callable
from typing import Any

from reprise.actors.protocol.content import AssistantMessage, ToolResult, UserMessage
from reprise.actors.protocol.entries import Entry, Halt, blobs_of
from reprise.actors.protocol.recall import SaveVectors
from reprise.actors.protocol.retention import Erased, EraseUnowned, Relist
from reprise.actors.protocol.sessions import Lease, SessionInfo, Totals
from reprise.actors.protocol.store import (
    CatchUpIndex,
    Commit,
    EraseSession,
    ForkSession,
    Found,
    StoreWrite,
    SwapLease,
    amended,
)
from reprise.actors.protocol.work import STOPPED_WORK, WORK_SLOT
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Done, Message
from reprise.actors.store import (
    branches,
    catalog,
    erasure,
    folders,
    projects,
    recall,
    routes,
    text_index,
)
from reprise.actors.text.safe_text import one_line

GIST_CHARS = 160
# What a fork needs to close a turn that its source was in the middle of.
_TURN_SLOTS = ("turn", "answer", "begun")


def commit(sql: sqlite3.Connection, write: Commit) -> Found:
    query = "SELECT tip, last_commit FROM sessions WHERE id = ?"
    row = sql.execute(query, (write.session,)).fetchone()
    if row is None and write.create is not None:
        _create(sql, write.create, write.lease)
    else:
        _check_lease(sql, write.session, write.lease)
        if row["last_commit"] == write.id:
            return _found(sql, write.session)
        if row["tip"] != write.expected_tip:
            raise Refused("fenced", f"{write.session} was continued by someone else")
    sql.executemany("INSERT OR IGNORE INTO blobs VALUES (?, ?)", write.blobs.items())
    for entry in write.entries:
        _append(sql, write.session, entry)
    for key, value in write.slots.items():
        if value is None:
            sql.execute("DELETE FROM slots WHERE session = ? AND key = ?", (write.session, key))
        else:
            sql.execute("REPLACE INTO slots VALUES (?, ?, ?)", (write.session, key, value))
    changes: dict[str, Any] = {"tip": write.tip, "last_commit": write.id}
    if write.amendments or write.spent != Totals():
        info = amended(catalog.get(sql, write.session), write.amendments)
        changes |= {"title": info.title, "named": info.named, "tags": json.dumps(info.tags)}
        changes["totals"] = json.dumps(vars(info.totals + write.spent))
    if write.folder is not None:
        changes["folder"] = write.folder
        remember_folder(sql, write.folder)
    update(sql, write.session, changes)
    return _found(sql, write.session)


def swap_lease(sql: sqlite3.Connection, write: SwapLease) -> Found:
    wanted = Lease(write.owner, write.seen_epoch + 1, write.socket)
    found = _found(sql, write.session)
    if found.lease != wanted:  # equal: this very swap, sent again
        if found.lease.epoch != write.seen_epoch:
            raise Refused("fenced", f"{write.session} has changed hands")
        _set_lease(sql, write.session, wanted)
        if write.saves_stop:
            _save_stop(sql, write.session)
    return Found(info=found.info, lease=wanted)


def _save_stop(sql: sqlite3.Connection, session: str) -> None:
    """Take the work off the record, as its conversation would have. A turn that waits at a card
    is kept as it is, and any other is marked as stopped."""
    sql.execute("DELETE FROM slots WHERE session = ? AND key = ?", (session, WORK_SLOT))
    sql.execute(
        "INSERT INTO slots SELECT session, ?, ? FROM slots WHERE session = ? AND key = 'turn'"
        " AND iif(json_valid(value), json_extract(value, '$.asking'), NULL) IS NULL",
        (WORK_SLOT, STOPPED_WORK.model_dump_json(), session),
    )


def fork_session(sql: sqlite3.Connection, write: ForkSession) -> Found:
    if catalog.lease_of(sql, write.session) == write.lease:
        return _found(sql, write.session)
    source = catalog.get(sql, write.source)
    tip = source.tip if write.tip is None else write.tip or None
    now = time.time()
    parent = source.id if write.as_record else None
    fresh = SessionInfo(
        write.session, write.folder, source.created, now, origin=source.id, parent=parent
    )
    _create(sql, fresh, write.lease)
    names = {"new": write.session, "source": source.id, "tip": tip}
    sql.execute(branches.ANCESTORS + "INSERT INTO reach SELECT :new, seq FROM branch", names)
    turn_slots = _TURN_SLOTS if tip == source.tip and not parent else ()
    sql.executemany(
        "INSERT INTO slots SELECT :new, key, value FROM slots WHERE session=:source AND key=:key",
        [{**names, "key": key} for key in ("labels", "whereabouts", *turn_slots)],
    )
    if parent is None:  # a subagent starts no other, and its parent chooses its model
        query = "INSERT INTO records SELECT :new, record FROM records WHERE session=:source"
        sql.execute(query, names)
        routes.copy(sql, source.id, write.session)
    messages, calls, replies = sql.execute(
        "SELECT total(kind IN ('user', 'assistant')), total(kind = 'tool_result'),"
        " total(kind = 'assistant') FROM reach JOIN entries ON seq = entry WHERE session = :new",
        names,
    ).fetchone()
    changes: dict[str, Any] = {"tip": tip, "messages": int(messages), "tool_calls": int(calls)}
    changes |= {"listed": messages > 0 and not parent, "replied": replies > 0}
    changes["model"] = source.model
    changes["recency"] = sql.execute("SELECT coalesce(max(seq), 0) FROM entries").fetchone()[0]
    if messages:
        changes |= {"title": source.title, "gist": source.gist, "first_reply": source.first_reply}
    update(sql, write.session, changes)
    return _found(sql, write.session)


def erase_session(sql: sqlite3.Connection, write: EraseSession) -> Done:
    if catalog.lease_of(sql, write.session).epoch:  # else this very erasure, sent again
        _check_lease(sql, write.session, write.lease)
        if write.purge:
            erasure.erase(sql, write.session)
            text_index.purge(sql)
        else:
            erasure.begin(sql, write.session)
            erasure.remove_entries(sql, erasure.FIRST_ROWS)
    return Done()


def erase_unowned(sql: sqlite3.Connection, write: EraseUnowned) -> Erased:
    erased, leased = {}, []
    for due in write.sessions:
        lease = catalog.lease_of(sql, due.session)
        if not lease.epoch or not due.holds_for(info := catalog.get(sql, due.session)):
            continue
        if lease.owner is None:
            erasure.begin(sql, due.session)
            erased[due.session] = info.folder
        else:
            leased.append(due)
    return Erased(folders=erased, leased=tuple(leased))


def relist(sql: sqlite3.Connection, write: Relist) -> Done:
    query = "UPDATE sessions SET listed = 1 WHERE id = ? AND parent IS NULL AND messages"
    sql.execute(query, (write.session,))
    return Done()


def catch_up_index(sql: sqlite3.Connection, _: CatchUpIndex) -> Done:
    text_index.catch_up(sql)
    return Done()


WRITES: dict[type[StoreWrite], Callable[[sqlite3.Connection, Any], Message]] = {
    Commit: commit,
    SwapLease: swap_lease,
    ForkSession: fork_session,
    EraseSession: erase_session,
    EraseUnowned: erase_unowned,
    Relist: relist,
    CatchUpIndex: catch_up_index,
    SaveVectors: recall.save_vectors,
}


def _check_lease(sql: sqlite3.Connection, session: str, lease: Lease) -> None:
    if catalog.lease_of(sql, session) != lease:
        raise Refused("fenced", f"{session} now belongs to another Reprise, or was deleted")


def _set_lease(sql: sqlite3.Connection, session: str, lease: Lease) -> None:
    values = (session, lease.owner, lease.epoch, lease.socket)
    sql.execute("REPLACE INTO leases VALUES (?, ?, ?, ?)", values)


def _found(sql: sqlite3.Connection, session: str) -> Found:
    return Found(info=catalog.get(sql, session), lease=catalog.lease_of(sql, session))


def update(sql: sqlite3.Connection, session: str, changes: dict[str, Any]) -> None:
    columns = ", ".join(f"{name} = ?" for name in changes)
    sql.execute(f"UPDATE sessions SET {columns} WHERE id = ?", (*changes.values(), session))


def _create(sql: sqlite3.Connection, info: SessionInfo, lease: Lease) -> None:
    sql.execute(
        "INSERT INTO sessions (id, folder, created, updated, origin, parent, listed)"
        " VALUES (?, ?, ?, ?, ?, ?, 0)",
        (info.id, info.folder, info.created, info.updated, info.origin, info.parent),
    )
    _set_lease(sql, info.id, lease)
    remember_folder(sql, info.folder)
    if info.parent is not None:
        query = "INSERT INTO records SELECT id, ? FROM sessions WHERE id = ?"
        sql.execute(query, (info.id, info.parent))


def remember_folder(sql: sqlite3.Connection, folder: str) -> None:
    folders.remember(sql, folder)
    projects.remember(sql, folder)


def insert(sql: sqlite3.Connection, session: str, entry: Entry) -> int:
    """Save an entry and all that is derived from it, but leave the session's own row alone."""
    body, saved = entry.body, entry.body.model_dump_json()
    seq = sql.execute(
        "INSERT INTO entries (id, parent, kind, at, body) VALUES (?, ?, ?, ?, ?)",
        (entry.id, entry.parent, body.type, entry.at, saved),
    ).lastrowid
    assert seq is not None
    text_index.add(sql, seq, body.type, saved)
    sql.execute("INSERT INTO reach VALUES (?, ?)", (session, seq))
    uses = [(seq, key) for key in blobs_of(body)]
    sql.executemany("INSERT OR IGNORE INTO blob_uses VALUES (?, ?)", uses)
    return seq


def _append(sql: sqlite3.Connection, session: str, entry: Entry) -> None:
    body, seq = entry.body, insert(sql, session, entry)
    names = {"session": session, "seq": seq, "at": entry.at}
    # Sessions are ordered by sequence, so a clock that was set back changes nothing.
    message = "messages = messages + 1, updated = :at, recency = :seq, listed = parent IS NULL"
    match body:
        case UserMessage():
            change = f"{message}, gist = iif(gist = '', :start, gist)"
        case AssistantMessage():
            change = f"{message}, replied = 1, model = coalesce(:model, model)"
            change += ", first_reply = iif(first_reply = '', :start, first_reply)"
            names["model"] = body.origin.model if body.origin else None
        case ToolResult():
            change = "tool_calls = tool_calls + 1"
        case Halt(outcome="failed", unsent=False):
            change = "listed = listed AND replied"
        case _:
            return
    if isinstance(body, UserMessage | AssistantMessage):
        names["start"] = one_line(body.text, GIST_CHARS)
    sql.execute(f"UPDATE sessions SET {change} WHERE id = :session", names)
