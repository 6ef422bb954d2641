"""Reading a whole session out as a bundle, a row at a time."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import BinaryIO

from reprise.actors.protocol.content import AssistantMessage, new_key
from reprise.actors.protocol.entries import Entry, Halt
from reprise.actors.protocol.files import FileChanges, Restore, Step
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.store import branches, catalog
from reprise.actors.transcripts.bundle import BundleSink, BundleWriter
from reprise.actors.transcripts.bundle_redaction import RedactedWriter, SecretSurvey
from reprise.actors.transcripts.credential_copies import credential_copies
from reprise.actors.transcripts.redaction import Redactor

_ENTRIES = """
SELECT id, parent, at, body, (SELECT group_concat(blob) FROM blob_uses WHERE blob_uses.entry = seq)
FROM reach CROSS JOIN entries ON seq = reach.entry WHERE session = ? ORDER BY reach.entry
"""
_CHANGES = """
SELECT id, parent, at, body FROM reach CROSS JOIN entries ON seq = reach.entry
WHERE session = ? AND kind IN ('file_changes', 'restore')
"""
_FOLDERS = "SELECT folder FROM provenance WHERE session = ? AND folder != ? ORDER BY folder"
_RECORDS = (
    "SELECT record FROM records JOIN sessions ON id = record WHERE session = ? ORDER BY record"
)


def write_bundle(
    sql: sqlite3.Connection, session: str, file: BinaryIO, redactor: Redactor | None = None
) -> None:
    """Blocks. Inside one read transaction, it is the session as it was at one instant."""
    writer, credentials = BundleWriter(file), credential_copies(_steps(sql, session))
    if redactor is None:
        _write_sessions(sql, session, writer, left_out=credentials)
    else:
        survey = SecretSurvey(redactor, credentials)
        _write_sessions(sql, session, survey)
        _write_sessions(sql, session, RedactedWriter(writer, survey, partial(branches.blob, sql)))
    writer.end()


def _steps(sql: sqlite3.Connection, session: str) -> Iterator[Step]:
    """Subagents' changes are among them, since those are journaled by the parent."""
    for row in sql.execute(_CHANGES, (session,)):
        with suppress(sqlite3.DatabaseError):  # a damaged entry is copied as it is
            body = branches.parse(*row).body
            yield from body.changes if isinstance(body, FileChanges | Restore) else ()


def _write_sessions(
    sql: sqlite3.Connection, session: str, writer: BundleSink, left_out: Iterable[str] = ()
) -> None:
    sessions, written = [session], set(left_out)
    for one in sessions:  # which grows as subagents' records are found
        info, slots = catalog.get(sql, one), branches.slots(sql, one)
        records = [row[0] for row in sql.execute(_RECORDS, (one,))]
        sessions += [record for record in records if record not in sessions]
        closing = _closing(sql, info) if "turn" in slots else []
        info = replace(info, tip=closing[-1].id) if closing else info
        folders = [row[0] for row in sql.execute(_FOLDERS, (one, info.folder))]
        writer.session(info, slots, records, folders)
        for entry, parent, at, body, blobs in sql.execute(_ENTRIES, (one,)):
            writer.entry(entry, parent, at, body)
            for key in sorted(set(blobs.split(",")) - written) if blobs else ():
                written.add(key)
                for (data,) in sql.execute("SELECT data FROM blobs WHERE key = ?", (key,)):
                    writer.blob(key, data)
        for last in closing:
            writer.entry(last.id, last.parent, last.at, last.body.model_dump_json())


def _closing(sql: sqlite3.Connection, info: SessionInfo) -> list[Entry]:
    """Return the entries that close a turn that is under way, or was cut off, as interrupted."""
    entries = [
        one.model_copy(update={"id": new_key()}) for one in branches.unfinished_answer(sql, info)
    ]
    for last in entries or branches.page(sql, info.tip, 1):
        # Opening a session closes calls that have no result, and says so itself.
        if not (isinstance(last.body, AssistantMessage) and last.body.calls):
            halt = Halt(outcome="interrupted")
            return [*entries, Entry(id=new_key(), parent=last.id, at=info.updated, body=halt)]
    return entries
