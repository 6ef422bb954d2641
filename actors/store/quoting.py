"""Redacting what recall quotes to a model, as an export is redacted."""

import sqlite3
from contextlib import suppress
from dataclasses import replace

from reprise.actors.protocol.entries import Body
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.store import branches, neighbours, text_index
from reprise.actors.transcripts.credential_contents import CredentialContents
from reprise.actors.transcripts.redaction import Redactor

# Only this many entries on each side are read, so that the cost does not grow with the session.
_BEFORE, _AFTER = 400, 100
# Parsing is the slow part, so a message that can name no file is passed over.
_NEAR = f"""
SELECT seq, kind FROM (
    SELECT * FROM (
        SELECT entry FROM reach WHERE session = ?1 AND entry <= ?2
        ORDER BY entry DESC LIMIT {_BEFORE}
    ) UNION ALL SELECT * FROM (
        SELECT entry FROM reach WHERE session = ?1 AND entry > ?2 ORDER BY entry LIMIT {_AFTER}
    )
) CROSS JOIN entries ON seq = entry WHERE CASE kind
    WHEN 'user' THEN iif(json_valid(body), json_array_length(body, '$.attachments'), 0)
    WHEN 'assistant' THEN instr(body, '"tool_call"')
    ELSE kind IN ('tool_result', 'shell_run')
END ORDER BY seq
"""
_ENTRY = (
    "SELECT id, parent, at, body FROM entries"
    " WHERE seq = ? AND kind IN ('user', 'assistant', 'tool_result', 'shell_run')"
)


class RedactingReader(neighbours.Reader):
    """Reads one session's entries without what credential files hold, and redacts their text.

    The entries around each one are read first. They hold the call that says what a result is, and
    the values that a message may repeat.
    """

    def __init__(self, session: str) -> None:
        self._session = session
        self._redactor = Redactor()
        self._contents = CredentialContents(self._redactor)
        self._seen: set[int] = set()

    def read(self, sql: sqlite3.Connection, seq: int) -> tuple[str, float, text_index.Body]:
        self._learn_around(sql, seq)
        entry, at, saved = neighbours.read(sql, seq)
        body = self._without_contents(sql, seq)
        return entry, at, saved if body is None else body.model_dump(mode="json")

    def redact(self, text: str) -> str:
        return self._redactor.text(text)

    def described(self, sql: sqlite3.Connection, info: SessionInfo) -> SessionInfo:
        """A title, first prompt or first answer may repeat what the session began by reading."""
        self._learn_around(sql, 0)
        title, gist, reply = map(self.redact, (info.title, info.gist, info.first_reply))
        return replace(info, title=title, gist=gist, first_reply=reply)

    def _learn_around(self, sql: sqlite3.Connection, seq: int) -> None:
        for near, kind in sql.execute(_NEAR, (self._session, seq)).fetchall():
            if near not in self._seen and (kind != "tool_result" or self._contents.has_calls):
                self._seen.add(near)
                with suppress(sqlite3.DatabaseError):  # damage is for `doctor` to report
                    self._without_contents(sql, near)

    def _without_contents(self, sql: sqlite3.Connection, seq: int) -> Body | None:
        """None if an entry of its kind holds nothing of a file."""
        row = sql.execute(_ENTRY, (seq,)).fetchone()
        return self._contents.without(branches.parse(*row).body) if row else None
