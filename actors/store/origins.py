"""Finding the session, the turn and the command that a saved entry belongs to."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from itertools import takewhile

from reprise.actors.protocol.blame import FindOrigin, Origin, ReadTurnChanges, TurnChanges
from reprise.actors.protocol.files import FileChanges
from reprise.actors.runtime.errors import Refused
from reprise.actors.store import branches
from reprise.actors.text.safe_text import one_line

_PROMPT_CHARS = 1000
# A hook's changes name no call that can be found, so the search is bounded.
_CALL = """
SELECT seq, coalesce(json_extract(value, '$.arguments.command'), '') FROM (
    SELECT entry FROM reach WHERE session = ?1 AND entry > ?2 AND entry < ?3
    ORDER BY entry DESC LIMIT 2000
) CROSS JOIN entries ON seq = entry CROSS JOIN json_each(body, '$.blocks')
WHERE kind = 'assistant' AND instr(body, ?4) AND json_extract(value, '$.id') = ?4
ORDER BY entry DESC LIMIT 1
"""
# An attempt's record begins with its conversation's entries, which it shares.
_BEFORE_RECORD = """
SELECT max(entry) FROM sessions CROSS JOIN reach ON session = parent WHERE id = ?1 AND entry < (
    SELECT min(own.entry) FROM reach AS own WHERE own.session = ?1
    AND NOT EXISTS (SELECT 1 FROM reach WHERE session = parent AND entry = own.entry)
)
"""


@dataclass
class _Outline:
    """The turns of one session. Entries are known by their place in the database."""

    prompts: dict[int, int] = field(default_factory=dict)  # for each entry; 0 before the first
    numbers: dict[int, int] = field(default_factory=lambda: {0: 0})  # for each prompt
    ends: dict[int, str] = field(default_factory=dict)  # for each prompt
    branch: set[int] = field(default_factory=set)
    reverted: set[int] = field(default_factory=set)


class Origins:
    """Reads only the sessions that it is asked about, each of them once."""

    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql
        self._outline = cache(self._read_outline)
        self._session = cache(self._find_session)

    def prompt_of(self, seq: int) -> int:
        """The entry that opened its turn, or 0."""
        return self._outline(session).prompts[seq] if (session := self._session(seq)) else 0

    def stands(self, seq: int) -> bool:
        """Whether its turn has been neither undone nor reverted."""
        outline = self._outline(self._session(seq))
        return seq in outline.branch and outline.prompts[seq] not in outline.reverted

    def origin(self, seq: int) -> Origin | None:
        if not (prompt := self.prompt_of(seq)):
            return None
        session = self._session(seq)
        outline = self._outline(session)
        title, entry, text, at = self._sql.execute(
            f"SELECT title, entries.id, substr(json_extract(body, '$.text'), 1, {_PROMPT_CHARS}),"
            " at FROM sessions, entries WHERE sessions.id = ? AND seq = ?",
            (session, prompt),
        ).fetchone()
        return Origin(
            session=session,
            title=title,
            turn=outline.numbers[prompt],
            entry=entry,
            prompt=text,
            at=at,
            end=outline.ends[prompt],
            on_branch=prompt in outline.branch,
        )

    def call(self, seq: int, call: str) -> tuple[int, str]:
        """An entry of the turn that made the call, and the call's command line. A background job's
        changes are saved during later turns, and a subagent's calls are in a record of its own."""
        session, made, anchor, command = self._session(seq), 0, seq, ""
        if not session and (record := self._record_of(seq)):
            row = self._sql.execute(_CALL, (record, made, seq, call)).fetchone()
            return self.in_conversation(seq), str(row[1]) if row else ""
        records = self._sql.execute("SELECT record FROM records WHERE session = ?", (session,))
        for source in (session, *(record for (record,) in records.fetchall())):
            if row := self._sql.execute(_CALL, (source, made, seq, call)).fetchone():
                made, command = row
                anchor = made if source == session else seq
        return anchor, str(command)

    def in_conversation(self, seq: int) -> int:
        """An attempt or an isolated subagent saves its changes in its own record. For such an
        entry, this is the last one that its conversation saved before that record began."""
        if self._session(seq) or not (record := self._record_of(seq)):
            return seq
        return self._before(record) or seq

    def made_by(self, seq: int, changes: FileChanges) -> int | None:
        """An entry of the turn whose work these changes are. It is None for the user's own rewinds
        and edits, but a subagent's or an attempt's work stays its turn's, whoever lands it."""
        if changes.by == "command" or (changes.by == "restore" and changes.call):
            return self.call(seq, changes.call)[0]
        if changes.by != "restore":
            return seq
        if name := changes.landed:
            query = "SELECT id, folder FROM records JOIN sessions ON id = record WHERE session = ?"
            for record, folder in self._sql.execute(query, (self._session(seq),)).fetchall():
                if f".worktrees/{name}/" in f"{folder}/" and folder != changes.workspace:
                    return self._before(record)
        return None

    def _before(self, record: str) -> int | None:
        entry: int | None = self._sql.execute(_BEFORE_RECORD, (record,)).fetchone()[0]
        return entry

    def _record_of(self, seq: int) -> str | None:
        row = self._sql.execute("SELECT session FROM reach WHERE entry = ?", (seq,)).fetchone()
        return row[0] if row else None

    def _find_session(self, seq: int) -> str:
        """Forks share entries. This is the oldest session that still has it on its branch."""
        rows = self._sql.execute(
            "SELECT id FROM reach CROSS JOIN sessions ON id = session"
            " WHERE entry = ? AND parent IS NULL ORDER BY sessions.rowid",
            (seq,),
        )
        sessions: list[str] = [session for (session,) in rows]
        current = (session for session in sessions if seq in self._outline(session).branch)
        return next(current, sessions[0] if sessions else "")

    def _read_outline(self, session: str) -> _Outline:
        rows = self._sql.execute(
            "SELECT seq, entries.id, entries.parent, entries.id = tip,"
            " iif(kind = 'user', NOT coalesce(json_extract(body, '$.steering'), 0), 0),"
            " iif(kind = 'file_changes', json_extract(body, '$.reverts'), NULL)"
            " FROM sessions CROSS JOIN reach ON session = sessions.id"
            " CROSS JOIN entries ON seq = entry WHERE session = ? ORDER BY entry",
            (session,),
        ).fetchall()
        outline, places = _Outline(), {row[1]: row[0] for row in rows}
        for seq, entry, parent, _, is_prompt, _ in rows:
            above = outline.prompts.get(places.get(parent, 0), 0)
            if is_prompt:
                outline.numbers[seq] = outline.numbers[above] + 1
            outline.prompts[seq] = seq if is_prompt else above
            outline.ends[outline.prompts[seq]] = entry
        wanted = None
        for seq, entry, parent, is_tip, _, reverts in reversed(rows):
            if is_tip or entry == wanted:
                outline.branch.add(seq)
                outline.reverted.add(places.get(reverts, 0))
                wanted = parent
        return outline


def find_origin(sql: sqlite3.Connection, query: FindOrigin) -> Origin:
    row = sql.execute("SELECT seq FROM entries WHERE id = ?", (query.entry,)).fetchone()
    if origin := Origins(sql).origin(row[0]) if row else None:
        return origin
    raise Refused("missing", f"no saved turn has the entry {one_line(query.entry, 60)}")


def read_turn_changes(sql: sqlite3.Connection, query: ReadTurnChanges) -> TurnChanges:
    origins, own, others = Origins(sql), [], []
    select = f"{branches.ANCESTORS} SELECT seq, kind, id, parent, at, body FROM branch"
    with closing(sql.execute(select, {"tip": query.tip})) as rows:
        since = takewhile(lambda row: row["id"] != query.prompt, rows)
        changes = [row for row in since if row["kind"] == "file_changes"]
    [prompt] = sql.execute("SELECT seq FROM entries WHERE id = ?", (query.prompt,)).fetchone()
    for seq, _, *row in reversed(changes):
        body = branches.parse(*row).body
        assert isinstance(body, FileChanges)
        if (made := origins.made_by(seq, body)) and origins.prompt_of(made) == prompt:
            own.append(body)
        else:
            others.append(body)
    return TurnChanges(own=tuple(own), others=tuple(others))
