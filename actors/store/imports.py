"""Taking in an import, and the one transaction in which its drafts become a session."""

import json
import sqlite3
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from reprise.actors.protocol.content import AssistantMessage, totals_of
from reprise.actors.protocol.context import Compaction
from reprise.actors.protocol.imports import (
    MAIN,
    DiscardDrafts,
    EntryRow,
    ImportChunk,
    ImportResult,
    ImportResults,
    Seal,
    SessionMetadata,
    StageImport,
)
from reprise.actors.protocol.rewind import LABELS, Labels
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.protocol.store import StoreWrite
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Message
from reprise.actors.store import branches, catalog, drafts, projects, text_index, writes

_LATEST_TIME = 2**35  # later than any session
_ONLY_IN_DRAFT = (
    "FROM reach AS mine CROSS JOIN entries ON seq = mine.entry WHERE mine.session = :draft"
    " AND NOT EXISTS (SELECT 1 FROM reach WHERE session = :session AND entry = mine.entry)"
)


def stage(sql: sqlite3.Connection, write: StageImport) -> ImportResults:
    results: dict[str, ImportResult] = {}
    inserted: list[tuple[int, EntryRow]] = []
    for chunk in write.chunks:
        before = len(inserted)
        sql.execute("SAVEPOINT delivery")
        try:
            if result := _take(sql, write.owner, chunk, inserted):
                results[chunk.draft] = result
        except Refused as refusal:
            sql.execute("ROLLBACK TO delivery")
            del inserted[before:]
            results[chunk.draft] = ImportResult(outcome="refused", why=refusal.text)
        sql.execute("RELEASE delivery")
    for seq, row in inserted:  # last, since FTS5 writes a segment at every savepoint
        text_index.add(sql, seq, row.kind, row.body)
    return ImportResults(by_draft=results)


WRITES: dict[type[StoreWrite], Callable[[sqlite3.Connection, Any], Message]] = {
    StageImport: stage,
    DiscardDrafts: drafts.discard,
}


def _take(
    sql: sqlite3.Connection, owner: str, chunk: ImportChunk, inserted: list[tuple[int, EntryRow]]
) -> ImportResult | None:
    sealed = sql.execute(
        "SELECT session, (SELECT count(*) FROM imports WHERE session = this.session)"
        " FROM imports AS this WHERE draft = ?",
        (chunk.draft,),
    ).fetchone()
    if sealed:  # this very delivery, sent again
        return ImportResult(outcome="new" if sealed[1] == 1 else "grown", session=sealed[0])

    def draft_of(record: str) -> str:
        return drafts.draft_of(sql, owner, chunk.draft, record)

    for record, rows in chunk.rows.items():
        inserted += drafts.add(sql, draft_of(record), rows)
    drafts.keep_blobs(sql, chunk.blobs)
    if (seal := chunk.seal) is None:
        return None
    result = _seal(sql, seal, {one.info.id: draft_of(one.info.id) for one in seal.sessions})
    values = (chunk.draft, result.session, seal.source, seal.stamp, seal.sessions[0].info.tip)
    sql.execute("INSERT INTO imports VALUES (?, ?, ?, ?, ?)", values)
    return result


def _seal(sql: sqlite3.Connection, seal: Seal, draft_ids: dict[str, str]) -> ImportResult:
    for metadata in seal.sessions:
        if not drafts.reaches(sql, draft_ids[metadata.info.id], metadata.info.tip):
            raise Refused("invalid", f"it lacks the entry {metadata.info.tip}, at which it ends")
    query = "SELECT session FROM imports WHERE source = ? AND source != ''"
    if earlier := sql.execute(query, (seal.source,)).fetchone():
        session = earlier[0]
        grew = _extend(sql, session, draft_ids[MAIN], seal.sessions[0])
        result = ImportResult(outcome="grown" if grew else "known", session=session)
    else:
        session = draft_ids[MAIN]
        _describe(sql, session, seal.sessions[0], None)
        result = ImportResult(outcome="new", session=session)
    for folder in seal.recorded_folders:
        projects.note_origin(sql, session, folder)
    parents: dict[str, str] = {}
    for metadata in seal.sessions:
        own = metadata.info.id or session
        if own != session:
            _seal_record(sql, draft_ids[own], metadata, parents[own], may_grow=bool(seal.source))
        for record in metadata.records:
            parents.setdefault(record, own)
    return result


def _seal_record(
    sql: sqlite3.Connection, draft: str, metadata: SessionMetadata, parent: str, *, may_grow: bool
) -> None:
    """Entries name a record by its id, so it cannot take a new one as a session does."""
    record = metadata.info.id
    known = sql.execute("SELECT parent FROM sessions WHERE id = ?", (record,)).fetchone()
    if known is None:
        drafts.create(sql, parent, record)
        sql.execute("UPDATE reach SET session = ? WHERE session = ?", (record, draft))
        counted = "messages, tool_calls, replied, gist, first_reply"
        copy = f"UPDATE sessions SET ({counted}) = (SELECT {counted} FROM sessions WHERE id = ?)"
        sql.execute(f"{copy} WHERE id = ?", (draft, record))
        sql.execute("DELETE FROM sessions WHERE id = ?", (draft,))
        _describe(sql, record, metadata, parent)
    elif known[0] is None or not (may_grow or _begin_alike(sql, draft, record)):
        raise Refused("invalid", f"its subagent's record {record} has the id of another session")
    elif may_grow:
        _extend(sql, record, draft, metadata)
    sql.execute("INSERT OR IGNORE INTO records VALUES (?, ?)", (parent, record))


def _begin_alike(sql: sqlite3.Connection, one: str, other: str) -> bool:
    first = "(SELECT min(entry) FROM reach WHERE session = ?)"
    return bool(sql.execute(f"SELECT {first} IS {first}", (one, other)).fetchone()[0])


def _describe(
    sql: sqlite3.Connection, session: str, metadata: SessionMetadata, parent: str | None
) -> None:
    info = metadata.info
    names = ("folder", "created", "updated", "title", "named", "model", "tip")
    changes: dict[str, Any] = {name: getattr(info, name) for name in names}
    changes |= {"tags": json.dumps(info.tags), "totals": json.dumps(asdict(info.totals))}
    changes |= {"parent": parent, "listed": parent is None}
    if parent is None:
        changes["recency"] = _recency(sql, info.updated)
    writes.update(sql, session, changes)
    sql.execute("DELETE FROM provenance WHERE session = ? AND folder = ''", (session,))
    sql.execute("INSERT INTO leases VALUES (?, NULL, 1, NULL)", (session,))
    sql.executemany(
        "INSERT INTO slots VALUES (?, ?, ?)", [(session, *one) for one in metadata.slots.items()]
    )
    writes.remember_folder(sql, info.folder)


def _extend(sql: sqlite3.Connection, session: str, draft: str, metadata: SessionMetadata) -> bool:
    """Add what the source has gained. The session follows it to its new end unless it was moved or
    continued here; then the new messages are a branch."""
    names = {"draft": draft, "session": session}
    info, new = catalog.get(sql, session), metadata.info
    query = "SELECT 1 FROM imports WHERE session = ? AND tip IS ?"
    untouched = info.parent or sql.execute(query, (session, info.tip)).fetchone()
    follows = bool(untouched) and new.updated >= info.updated
    gained = sql.execute(f"SELECT 1 {_ONLY_IN_DRAFT}", names).fetchone()
    changes: dict[str, Any] = _counted(sql, info, names) if gained else {}
    if follows and new.tip != info.tip:
        changes |= {"tip": new.tip, "updated": new.updated, "model": new.model}
        changes["recency"] = _recency(sql, new.updated)
    if new.title != info.title and not info.named and (new.named or follows):
        changes |= {"title": new.title, "named": new.named}
    if not changes:
        return False
    if catalog.lease_of(sql, session).owner is not None:
        again = "close it (after a crash, open it first), and import again"
        raise Refused("locked", f"it has changed, but its session {session} is open: {again}")
    sql.execute(f"INSERT INTO reach SELECT :session, seq {_ONLY_IN_DRAFT}", names)
    writes.update(sql, session, changes)
    # Whoever has just read the session, and is about to take it, must read it again.
    sql.execute("UPDATE leases SET epoch = epoch + 1 WHERE session = ?", (session,))
    _merge_labels(sql, session, metadata)
    return True


def _counted(sql: sqlite3.Connection, info: SessionInfo, names: dict[str, str]) -> dict[str, Any]:
    messages, results, totals = info.messages, info.tool_calls, info.totals
    for kind, *row in sql.execute(f"SELECT kind, id, parent, at, body {_ONLY_IN_DRAFT}", names):
        messages += kind in ("user", "assistant")
        results += kind == "tool_result"
        match branches.parse(*row).body:
            case AssistantMessage(usage=usage):
                totals += totals_of(usage)
            case Compaction(spent=spent):
                totals += spent
    return {"messages": messages, "tool_calls": results, "totals": json.dumps(asdict(totals))}


def _merge_labels(sql: sqlite3.Connection, session: str, metadata: SessionMetadata) -> None:
    merged: dict[str, str] = {}
    for saved in filter(
        None, (metadata.slots.get(LABELS), branches.slots(sql, session).get(LABELS))
    ):
        merged |= Labels.model_validate_json(saved).by_entry
    if merged:
        value = Labels(by_entry=merged).model_dump_json()
        sql.execute("REPLACE INTO slots VALUES (?, ?, ?)", (session, LABELS, value))


def _recency(sql: sqlite3.Connection, updated: float) -> float:
    """Lists go by sequence, not by the clock. So it is put just after the last session that is no
    newer, and a fraction orders it by date among the others that were put there."""
    nearest = "SELECT updated, recency FROM sessions WHERE listed AND recency <= ? ORDER BY 2 DESC"

    def at(place: int) -> tuple[float, float]:
        row = sql.execute(f"{nearest} LIMIT 1", (place,)).fetchone()
        return (row[0], row[1]) if row else (0.0, 0.0)

    last = sql.execute("SELECT coalesce(max(seq), 0) FROM entries").fetchone()[0]
    place = bisect_right(range(last + 1), updated, key=lambda one: at(one)[0]) - 1
    return int(at(place)[1]) + updated / _LATEST_TIME
