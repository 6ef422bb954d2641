"""opencode's own stores: its database, and the folders of JSON files that came before it."""

import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

from reprise.actors.runtime.errors import Refused
from reprise.actors.transcripts.bundle import MAX_LINE_BYTES
from reprise.actors.transcripts.importers.fields import mapping, moment, text
from reprise.actors.transcripts.importers.opencode import Message
from reprise.actors.transcripts.importers.source import Record, digest, opened, parse

SQLITE_MARK = b"SQLite format 3\0"
_TOP = "parent_id IS NULL OR parent_id NOT IN (SELECT id FROM session)"
_CHANGES = """
SELECT count(*), max(time_updated), (SELECT max(time_updated) FROM message WHERE session_id = :id)
FROM part WHERE session_id = :id
"""


def homes(environment: Mapping[str, str], user: Path) -> list[Path]:
    folder = Path(environment.get("XDG_DATA_HOME") or user / ".local" / "share") / "opencode"
    if chosen := environment.get("OPENCODE_DB"):
        return [folder / chosen]
    if databases := sorted(folder.glob("opencode*.db")):  # one for each release channel
        return databases
    return [folder / "storage" if (folder / "storage").is_dir() else folder / "opencode.db"]


class OpencodeDatabase:
    """opencode may be running: this only reads, and sees each session as it was at one instant."""

    def __init__(self, path: Path, skipped: Counter[str]) -> None:
        self._path = path
        self._skipped = skipped
        self._sql: sqlite3.Connection

    @contextmanager
    def reading(self) -> Iterator[None]:
        uri = f"{self._path.absolute().as_uri()}?mode=ro"
        try:
            with closing(sqlite3.connect(uri, uri=True, isolation_level=None)) as self._sql:
                self._sql.row_factory = sqlite3.Row
                self._sql.text_factory = lambda data: data.decode(errors="replace")
                self._sql.execute("BEGIN")
                yield
        except sqlite3.Error as error:
            raise Refused("invalid", f"it cannot be read as opencode's database: {error}") from None

    def tops(self) -> list[Record]:
        return self._sessions(_TOP)

    def children(self, session: str) -> list[Record]:
        return self._sessions("parent_id = ? AND id != parent_id", session)

    def stamp(self, info: Record) -> str:
        return digest(info, *self._sql.execute(_CHANGES, {"id": info["id"]}).fetchone())

    def messages(self, session: str) -> Iterator[Message]:
        messages = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id"
        parts = "SELECT id, data FROM part WHERE message_id = ? ORDER BY id"
        for message in self._records(messages, session):
            yield message, list(self._records(parts, message["id"]))

    def _sessions(self, condition: str, *values: str) -> list[Record]:
        query = f"SELECT * FROM session WHERE {condition} ORDER BY time_updated, id"
        return [
            {name: row.get(name) for name in ("id", "directory", "title")}
            | {"time": {"created": row.get("time_created"), "updated": row.get("time_updated")}}
            | {"revert": parse(text(row.get("revert")), "a session")}
            for row in map(dict, self._sql.execute(query, values))
        ]

    def _records(self, query: str, owner: str) -> Iterator[Record]:
        for id, data in self._sql.execute(query, (owner,)):
            if (record := parse(data if isinstance(data, bytes) else text(data), str(id))) is None:
                self._skipped["unreadable"] += 1
            else:
                yield record | {"id": id}


class Storage:
    """session/PROJECT/SESSION.json, message/SESSION/MESSAGE.json and part/MESSAGE/PART.json."""

    def __init__(self, path: Path, skipped: Counter[str]) -> None:
        self._root = path
        self._skipped = skipped

    @contextmanager
    def reading(self) -> Iterator[None]:
        yield

    def tops(self) -> list[Record]:
        known = {one["id"] for one in self._sessions}
        return [one for one in self._sessions if text(one.get("parentID")) not in known]

    def children(self, session: str) -> list[Record]:
        return [one for one in self._sessions if one.get("parentID") == session != one["id"]]

    def stamp(self, info: Record) -> str:
        files = sorted((self._root / "message" / info["id"]).glob("*.json"))
        return digest(info, [path.stat().st_mtime_ns for path in files])

    def messages(self, session: str) -> Iterator[Message]:
        messages = self._records(self._root / "message" / session, "*.json")
        for message in sorted(
            messages, key=lambda one: moment(mapping(one, "time").get("created")) or 0
        ):
            yield message, list(self._records(self._root / "part" / message["id"], "*.json"))

    @cached_property
    def _sessions(self) -> list[Record]:
        return list(self._records(self._root / "session", "*/*.json"))

    def _records(self, folder: Path, pattern: str) -> Iterator[Record]:
        """Ids come from the files' names, so none can lead out of the store."""
        for path in sorted(folder.glob(pattern)):
            with opened(path) as source:
                record = parse(source.read(MAX_LINE_BYTES), path.name)
            if record is None or path.stem.startswith("."):
                self._skipped["unreadable"] += 1
            else:
                yield record | {"id": path.stem}
