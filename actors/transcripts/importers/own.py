"""Reading a bundle. A checksum shows only that it was not changed by accident, so nothing in one
is trusted: each line is checked for what the rest of Reprise takes for granted."""

import base64
import hashlib
import re
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import Field, ValidationError

from reprise.actors.protocol.content import Origin, blob_key
from reprise.actors.protocol.entries import Entry, blobs_of
from reprise.actors.protocol.files import FileChange, FileChanges, Restore, as_imported
from reprise.actors.protocol.imports import MAIN, EntryRow, Seal, SessionMetadata
from reprise.actors.protocol.rewind import Labels
from reprise.actors.protocol.sessions import SessionInfo, Totals
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Value, first_problem
from reprise.actors.text.safe_text import one_line
from reprise.actors.transcripts.bundle import FORMAT, VERSION
from reprise.actors.transcripts.document import record_of
from reprise.actors.transcripts.importers.fields import LATEST_TIME
from reprise.actors.transcripts.importers.source import Record, SourceFile, parse
from reprise.actors.transcripts.importers.transcript import EntrySink

MAX_DEPTH = 200  # as deep as any message between actors can be
MAX_RECORDS = 10_000
_ID = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$"
_START = re.compile(
    rb'\s*\{[^\n{]*"type"\s*:\s*"reprise-b'
    rb'|[^\n]*\n\{"type":"session","id":"[^"]*","folder":'
    rb'|\{"type":"(session","id":"[^"]*","folder|entry","id":"[^"]*","parent)":'
)

_Id = Annotated[str, Field(pattern=_ID)]
_Time = Annotated[float, Field(ge=0, lt=LATEST_TIME)]
_Size = Annotated[int, Field(gt=0, lt=10**12)]


class _Departure(Value):
    origin: str
    record: _Id | None = None


class _Redo(Value):
    stack: tuple[_Departure, ...]


class _Calibration(Value):
    key: str = ""
    origin: Origin | None = None
    window: _Size | None = None
    max_output: _Size | None = None
    scale: float = Field(default=1.0, gt=0.1, lt=100)


class _Jobs(Value):
    count: int = Field(ge=0, lt=10**9)


class _State(Value):
    """The slots that a bundle may fill. Any other, such as saved rules or a queue, is dropped."""

    labels: Labels | None = None
    redo: _Redo | None = None
    gauge: _Calibration | None = None
    jobs: _Jobs | None = None


class _Session(Value):
    id: _Id
    folder: str
    created: _Time
    updated: _Time
    title: str = ""
    named: bool = False
    tags: tuple[str, ...] = ()
    model: str = ""
    tip: _Id | None
    usage: Totals = Totals()
    state: _State = Field(default_factory=lambda: _State())
    records: tuple[_Id, ...] = ()
    earlier_folders: tuple[str, ...] = ()


def is_bundle(source: SourceFile) -> bool:
    """Also one that has lost or changed its first line."""
    return _START.match(source.head) is not None


def read(source: SourceFile, sink: EntrySink) -> Seal:
    _verify(source)
    reader = _BundleReader(sink)
    for number, line in source.lines():
        try:
            reader.take(parse(line, f"line {number}", MAX_DEPTH) or {})
        except ValidationError as error:
            raise _invalid(number, first_problem(error)) from None
        except ValueError as error:
            raise _invalid(number, str(error)) from None
    if not reader.sessions or reader.expected:
        raise Refused("invalid", "the bundle lacks a session that it should hold")
    return Seal(sessions=tuple(reader.sessions), recorded_folders=tuple(reader.folders))


def _verify(source: SourceFile) -> None:
    digest, first, last, count = hashlib.sha256(), b"", b"", -1
    for _, line in source.lines():
        if not first:
            _check_version(parse(first := line, "line 1") or {})
        digest.update(last and last + b"\n")
        last, count = line, count + 1
    end = parse(last, "the last line") or {}
    if end.get("type") != "end":
        raise Refused("invalid", "the bundle is cut short or was changed: it ends in no checksum")
    if end != {"type": "end", "lines": count, "sha256": digest.hexdigest()}:
        raise Refused("invalid", "the bundle was changed: its checksum does not match")
    if (parse(first, "line 1") or {}).get("type") != FORMAT:
        raise Refused("invalid", "the bundle lacks its first line")


def _check_version(header: Record) -> None:
    version = header.get("version")
    if header.get("type") == FORMAT and version != VERSION:
        if not isinstance(version, int):
            raise Refused("invalid", "the bundle was changed: its version is not a number")
        known = f"this Reprise reads version {VERSION}; upgrade Reprise"
        raise Refused("newer", f"the bundle has version {version}, and {known}")


def _invalid(number: int, why: str) -> Refused:
    return Refused("invalid", f"line {number} of the bundle is not valid: {one_line(why, 200)}")


class _BundleReader:
    def __init__(self, sink: EntrySink) -> None:
        self.sessions: list[SessionMetadata] = []
        self.expected: set[str] = set()  # records that were named and have yet to come
        self.folders: set[str] = set()
        self._sink = sink
        self._seen: set[str] = set()

    def take(self, line: Record) -> None:
        kind = line.get("type")
        if kind == "session":
            self._session(_Session.model_validate(line))
        elif kind == "entry" and self.sessions:
            self._sink.entry(self.sessions[-1].info.id, _row(Entry.model_validate(line)))
        elif kind == "blob" and self.sessions and isinstance(line.get("base64"), str):
            data = base64.b64decode(line["base64"], validate=True)
            if blob_key(data) == line.get("sha256"):
                self._sink.blob(line["sha256"], data)
            else:  # it was damaged before the export, and must not stand in for the true one
                self._sink.skipped["damaged file copy"] += 1
        elif kind not in (FORMAT, "end"):
            raise ValueError("it is not a session, an entry or a blob")

    def _session(self, session: _Session) -> None:
        if self.sessions and session.id not in self.expected:
            raise ValueError(f"no session before it has the record {session.id}")
        self._seen.add(session.id)
        self.folders.update(session.earlier_folders)
        if self._seen.intersection(session.records):
            raise ValueError("records may not form a cycle")
        self.expected = (self.expected - {session.id}).union(session.records)
        if len(self._seen) + len(self.expected) > MAX_RECORDS:
            raise ValueError(f"a session may have at most {MAX_RECORDS:,} subagents' records")
        if not all(0 <= one < 10**15 for one in vars(session.usage).values()):
            raise ValueError("its usage is out of range")
        info = SessionInfo(
            session.id if self.sessions else MAIN,
            session.folder,
            session.created,
            session.updated,
            title=one_line(session.title, 200),
            named=session.named,
            tags=_tags(session.tags),
            model=one_line(session.model, 200),
            totals=session.usage,
            tip=session.tip,
        )
        state: Iterable[tuple[str, Any]] = session.state
        slots = {key: value.model_dump_json() for key, value in state if value is not None}
        self.sessions.append(SessionMetadata(info=info, slots=slots, records=session.records))


def _tags(tags: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({word for tag in tags for word in one_line(tag, 200).split()}))


def _row(entry: Entry) -> EntryRow:
    """Ids become the names of scratch files."""
    body = entry.body
    for one in (entry.id, entry.parent, record_of(body)):
        if one is not None and not re.fullmatch(_ID, one):
            raise ValueError(f"{one!r} cannot be an id")
    if not 0 <= entry.at < LATEST_TIME:
        raise ValueError("its time is out of range")
    if isinstance(body, FileChanges | Restore):
        _check_steps(body)
        body = as_imported(body)
    return EntryRow(
        entry.id, entry.parent, entry.at, body.model_dump_json(), body.type, blobs_of(body)
    )


def _check_steps(body: FileChanges | Restore) -> None:
    for step in body.changes:
        if "\0" in "".join((*step.paths, body.workspace)) or not body.workspace.startswith("/"):
            raise ValueError(f"{step.path!r} in {body.workspace!r} cannot be a path")
        states = (step.before, step.after) if isinstance(step, FileChange) else ()
        if not all(0 <= state.mode <= 0o7777 for state in states):
            raise ValueError("a file's mode is out of range")
