"""Reading a session as a tree: its points, and the changes to files between two of them."""

import json
import sqlite3
import time
from collections import defaultdict

from reprise.actors.protocol import rewind
from reprise.actors.protocol.content import UserMessage
from reprise.actors.protocol.entries import Entry
from reprise.actors.protocol.files import FileChange, FileChanges, Restore
from reprise.actors.protocol.store import History
from reprise.actors.runtime.errors import Refused
from reprise.actors.store import branches

_START_CHARS = 160
_BLOBS_BYTES = 8 * 1024 * 1024
_OF_SESSION = "FROM reach JOIN entries ON seq = entry WHERE session = ?"
# These finish the step that a point began, so going to the point goes past them.
_TRAILING = frozenset({"tool_result", "file_changes", "todo_list", "halt", "reminder"})


_SAID = """(SELECT group_concat(json_extract(value, '$.text'), '')
    FROM json_each(body, '$.blocks') WHERE json_extract(value, '$.type') = 'text')"""
_CALLED = f"""(SELECT substr(group_concat(json_extract(value, '$.name') || coalesce(
        ' ' || json_extract(value, '$.arguments.command'),
        ' ' || json_extract(value, '$.arguments.pattern'),
        ' ' || json_extract(value, '$.arguments.path'), ''), ', '), 1, {_START_CHARS})
    FROM json_each(body, '$.blocks') WHERE json_extract(value, '$.type') = 'tool_call')"""
_TEXT = f"""CASE kind
    WHEN 'assistant' THEN {_SAID}
    WHEN 'user' THEN json_extract(body, '$.text')
    WHEN 'note' THEN json_extract(body, '$.text')
    WHEN 'shell_run' THEN json_extract(body, '$.command')
    WHEN 'compaction' THEN json_extract(body, '$.summary') END"""
# A subagent's landing belongs to its turn, apart from the record that it leaves in `.git`.
_LANDED_BY_CALL = """json_extract(body, '$.landed') != '' AND json_extract(body, '$.call') != ''
    AND NOT instr(json_extract(value, '$.path'), '/.git/')"""
_DETAIL = f"""CASE kind
    WHEN 'assistant' THEN iif(instr(body, '"tool_call"'), {_CALLED}, '')
    WHEN 'user' THEN json_extract(body, '$.steering')
    WHEN 'restore' THEN (SELECT group_concat(value, ', ') FROM json_each(body, '$.overwritten'))
    WHEN 'file_changes' THEN (
        SELECT json_group_array(json_extract(value, '$.path')) FROM json_each(body, '$.changes')
        WHERE (json_extract(body, '$.by') IN ('tool', 'command') OR {_LANDED_BY_CALL})
        AND json_extract(value, '$.before.kind') IS NOT 'folder'
        AND json_extract(value, '$.after.kind') IS NOT 'folder'
    ) END"""


def read_tree(sql: sqlite3.Connection, query: rewind.ReadTree) -> rewind.Tree:
    session = sql.execute("SELECT tip FROM sessions WHERE id = ?", (query.session,)).fetchone()
    tip = session[0] if session else None
    select = f"SELECT id, parent, kind, at, substr({_TEXT}, 1, {_START_CHARS}), {_DETAIL}"
    if query.last is None:
        rows = sql.execute(f"{select} {_OF_SESSION} ORDER BY entry", (query.session,)).fetchall()
    else:
        end = f"{branches.ANCESTORS} {select} FROM branch LIMIT :last"
        rows = sql.execute(end, {"tip": tip, "last": query.last}).fetchall()[::-1]
    found: list[tuple[str, int, str, str, float]] = []
    tips: list[str] = []
    turns: list[int] = []  # for each point, the prompt that opened its turn
    nearest: dict[str | None, int] = {}  # for each entry, the last point at or before it
    changed: dict[int, set[str]] = defaultdict(set)
    for entry, parent, kind, at, text, detail in rows:
        above = nearest[entry] = nearest.get(parent, -1)
        if kind == "user":
            kind = "steering" if detail else "prompt"
        elif kind == "assistant":
            kind, text = ("answer", text) if text or not detail else ("tools", detail)
        elif kind == "restore" and detail:
            text = detail[:_START_CHARS]
        elif text is None:
            if above >= 0 and kind in _TRAILING and tips[above] == parent:
                tips[above] = entry
            if above >= 0 and kind == "file_changes":
                changed[turns[above]].update(json.loads(detail))
            continue
        nearest[entry] = len(found)
        turns.append(len(found) if kind == "prompt" or above < 0 else turns[above])
        tips.append((parent or "") if kind in ("prompt", "steering") else entry)
        found.append((entry, above, kind, text or "", at))
    here = nearest.get(tip, -1)
    if here >= 0 and found[here][2] not in ("prompt", "steering"):
        tips[here] = tip or ""  # choosing where one is already leaves no pin or notice behind
    points = tuple(
        rewind.Point(*point, tips[index], len(changed.get(index, ())))
        for index, point in enumerate(found)
    )
    labels = branches.slots(sql, query.session).get(rewind.LABELS)
    return rewind.Tree.model_construct(
        points=points,
        here=here,
        labels=rewind.Labels.model_validate_json(labels).by_entry if labels else {},
        is_whole=query.last is None,
    )


def search_tree(sql: sqlite3.Connection, query: rewind.SearchTree) -> rewind.TreeMatches:
    words = query.words.casefold().split()
    rows = sql.execute(f"SELECT id, {_TEXT} {_OF_SESSION}", (query.session,))
    texts = ((entry, text.casefold()) for entry, text in rows if text)
    found = (entry for entry, text in texts if all(word in text for word in words))
    return rewind.TreeMatches(entries=frozenset(found))


def read_route(sql: sqlite3.Connection, query: rewind.ReadRoute) -> rewind.Route:
    def look(entry: str) -> tuple[int, str, str]:
        if not entry:
            return 0, "", ""
        row = sql.execute(
            "SELECT seq, coalesce(parent, ''), kind FROM entries JOIN reach ON entry = seq"
            " WHERE id = ? AND session = ?",
            (entry, query.session),
        ).fetchone()
        if row is None:
            raise Refused("missing", f"{query.session} has no entry {entry}")
        return row[0], row[1], row[2]

    # A parent is older than its child, so stepping up from the newer end finds where they meet.
    ends = [look(query.start), look(query.end)]
    passed: tuple[list[tuple[int, str]], ...] = ([], [])
    while ends[0][0] != ends[1][0]:
        side = int(ends[1][0] > ends[0][0])
        seq, parent, kind = ends[side]
        passed[side].append((seq, kind))
        ends[side] = look(parent)
        if ends[side][0] >= seq:
            raise sqlite3.DatabaseError(f"entry {parent} is out of order")
    back, forth = (
        tuple(_changes(sql, seq) for seq, kind in side if kind == "file_changes") for side in passed
    )
    return rewind.Route(
        back=back,
        forth=forth[::-1],
        prompts=tuple(
            sql.execute("SELECT id FROM entries WHERE seq = ?", (seq,)).fetchone()[0]
            for seq, kind in passed[0]
            if kind == "user"
        ),
        entries_left=len(passed[0]),
        leaves_messages=any(kind == "assistant" for _, kind in passed[0]),
    )


def _changes(sql: sqlite3.Connection, seq: int) -> FileChanges:
    row = sql.execute("SELECT id, parent, at, body FROM entries WHERE seq = ?", (seq,)).fetchone()
    body = branches.parse(*row).body
    assert isinstance(body, FileChanges)
    return body


def find_last_turn(sql: sqlite3.Connection, query: rewind.FindLastTurn) -> History:
    oldest: tuple[Entry, ...] = ()
    for entry in branches.backwards(sql, query.tip or None):
        body = entry.body
        is_edit = isinstance(body, FileChanges) and (body.reverts or body.title)
        if is_edit or (isinstance(body, UserMessage) and not body.steering):
            return History(entries=(entry,))
        if isinstance(body, FileChanges) and body.by != "restore" and (body.changes or body.git):
            oldest = (entry,)
    return History(entries=oldest)


def read_recent_changes(
    sql: sqlite3.Connection, query: rewind.ReadRecentChanges
) -> rewind.RecentChanges:
    """By their own times, not their order: an import writes entries of any date."""
    rows = sql.execute(
        "SELECT id, parent, at, body FROM entries INDEXED BY changes_by_time"
        " WHERE kind IN ('file_changes', 'restore') AND at BETWEEN ? AND ? ORDER BY seq",
        (query.since, time.time() + 60),
    )
    changes: list[FileChange] = []
    for row in rows.fetchall():
        body = branches.parse(*row).body
        assert isinstance(body, FileChanges | Restore)
        if isinstance(body, Restore) or body.by != "unknown":
            changes += (one for one in body.changes if isinstance(one, FileChange))
    return rewind.RecentChanges(changes=tuple(changes))


def read_new_changes(sql: sqlite3.Connection, query: rewind.ReadNewChanges) -> rewind.NewChanges:
    rows = sql.execute(
        "SELECT session, entries.id, seq FROM json_each(?) AS wanted"
        " CROSS JOIN reach ON session = wanted.key"
        " AND entry > coalesce((SELECT seq FROM entries WHERE id = wanted.value), 0)"
        " CROSS JOIN entries ON seq = entry WHERE kind = 'file_changes' ORDER BY seq",
        (json.dumps(query.after),),
    ).fetchall()
    found = ((session, entry, _changes(sql, seq)) for session, entry, seq in rows)
    return rewind.NewChanges(found=tuple(found))


def read_blobs(sql: sqlite3.Connection, query: rewind.ReadBlobs) -> rewind.Blobs:
    found: dict[str, bytes] = {}
    size = looked_at = 0
    for key in query.keys:
        looked_at += 1
        if row := sql.execute("SELECT data FROM blobs WHERE key = ?", (key,)).fetchone():
            found[key] = bytes(row[0])
            size += len(found[key])
        if size > _BLOBS_BYTES:
            break
    return rewind.Blobs(found=found, looked_at=looked_at)


def locate_store(sql: sqlite3.Connection, _: rewind.LocateStore) -> rewind.StoreLocation:
    return rewind.StoreLocation(in_memory=not sql.execute("PRAGMA database_list").fetchone()[2])
