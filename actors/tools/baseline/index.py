"""The baseline's own database, which all conversations in one workspace share.

A sweep brings `paths` up to date and, while anyone has a mark set, logs what it found changed. So
what happened during a command is the log since its mark, whoever swept in between, and it can
still be read after a crash. It is a cache: if it is damaged, it is made again. Everything blocks.
"""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from reprise.actors.protocol.content import blob_key
from reprise.actors.protocol.files import FileChange, FileState, blobs_in
from reprise.actors.tools.baseline.private import PrivateCopies
from reprise.actors.tools.baseline.survey import (
    GENERATED,
    IGNORED,
    UNSETTLED,
    OverCap,
    Uncovered,
    is_settled,
    stamp_of,
    survey,
)
from reprise.actors.tools.states import read_state

MAX_COMMAND_BYTES = 200_000_000
_KEPT_S = 30 * 24 * 3600  # a baseline that is not used
_MARK_KEPT_S = 3 * 24 * 3600  # a mark that nobody comes back for
_BATCH_S = 0.25
_COUNT_AGAIN_S = 60.0
_WAIT_S = 15.0
_SCHEMA = """
PRAGMA auto_vacuum = FULL;
PRAGMA synchronous = OFF;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS contents (key TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS withheld (key TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS paths (name BLOB PRIMARY KEY, stamp, kind, key, mode) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS paths_by_key ON paths (key);
CREATE TABLE IF NOT EXISTS log (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, name, old_kind, old_key, old_mode, kind, key, mode
);
CREATE TABLE IF NOT EXISTS marks (id TEXT PRIMARY KEY, seq, at);
"""


class Damaged(Uncovered):
    """The baseline was unreadable and has been removed, so the next use starts afresh."""


class _Seen(NamedTuple):
    kind: str  # a `FileState`'s, or "ignored" or "unreadable"
    key: str | None = None
    mode: int = 0


_ABSENT = _Seen("absent")


@dataclass
class BaselineChanges:
    changes: list[FileChange] = field(default_factory=list)
    blobs: dict[str, bytes] = field(default_factory=dict)
    gaps: list[str] = field(default_factory=list)


class Baseline:
    """A saved copy of a workspace, which tells what changed between a mark and now. Its methods
    block. `holds_secret` says whether a file's bytes must stay off the disk, and must not raise."""

    def __init__(
        self,
        root: Path,
        data: Path,
        file: Path | None,
        holds_secret: Callable[[bytes], bool] = lambda _: False,
    ) -> None:
        """With no `file` it lives in one that has no name, and so ends with the process."""
        self.root = root
        self._data = data
        self._file = file
        self._private = PrivateCopies(root, holds_secret)
        self._over_cap: tuple[str, float] | None = None
        self._nameless: sqlite3.Connection | None = None

    def mark(self, mark: str, pulse: Callable[[], None]) -> None:
        """`pulse` is called often, and may raise; the work so far is kept."""
        with self._opened() as sql:
            self._sweep(sql, pulse)
            with _writing(sql):
                sql.execute(
                    "REPLACE INTO marks (id, seq, at) SELECT ?, coalesce(max(seq), 0), ? FROM log",
                    (mark, time.time()),
                )

    def since(self, mark: str, pulse: Callable[[], None]) -> BaselineChanges:
        with self._opened() as sql:
            row = sql.execute("SELECT seq FROM marks WHERE id = ?", (mark,)).fetchone()
            if row is None:
                raise Uncovered("the copy of the workspace is gone, or is an older version's")
            self._sweep(sql, pulse)
            net: dict[bytes, tuple[_Seen, _Seen]] = {}
            for _, name, *sides in sql.execute("SELECT * FROM log WHERE seq > ?", row):
                net[name] = (net[name][0] if name in net else _Seen(*sides[:3]), _Seen(*sides[3:]))
            findings = BaselineChanges()
            lost = self._private.lost(sql)
            for name, (old, new) in sorted(net.items()):
                if old != new and not lost.isdisjoint((old.key, new.key)):
                    why = "it holds secrets, so its copy was only in memory"
                    findings.gaps.append(f"{name.decode(errors='replace')} changed; {why}")
                else:
                    self._note(findings, name, old, new)
            findings.blobs = _contents(sql, blobs_in(findings.changes), self._private.by_key)
            return findings

    def release(self, mark: str) -> None:
        """Call once the findings are safe elsewhere."""
        with self._opened() as sql, _writing(sql):
            abandoned = time.time() - _MARK_KEPT_S
            sql.execute("DELETE FROM marks WHERE id = ? OR at < ?", (mark, abandoned))
            needless = "FROM log WHERE seq <= coalesce((SELECT min(seq) FROM marks), seq)"
            keys = {key for row in sql.execute(f"SELECT old_key, key {needless}") for key in row}
            sql.execute(f"DELETE {needless}")
            _collect(sql, keys)

    def _note(self, findings: BaselineChanges, name: bytes, old: _Seen, new: _Seen) -> None:
        shown = name.decode(errors="replace")
        if "ignored" in (old.kind, new.kind):
            if new == _ABSENT and os.path.basename(shown) not in GENERATED:
                findings.gaps.append(f"{shown} was removed; it is ignored, so no copy was kept")
            elif old.kind in ("file", "link"):
                findings.gaps.append(f"{shown} was replaced by something that is ignored")
        elif "unreadable" in (old.kind, new.kind):
            findings.gaps.append(f"{shown} changed, but could not be read")
        elif old != new or (new.kind == "file" and new.key is None):
            before, after = (
                FileState.model_validate({"kind": one.kind, "blob": one.key, "mode": one.mode})
                for one in (old, new)
            )
            path = f"{self.root}/{os.fsdecode(name)}"
            findings.changes.append(FileChange(path=path, before=before, after=after))

    def _sweep(self, sql: sqlite3.Connection, pulse: Callable[[], None]) -> None:
        known = _stamps(sql)
        found, stale = self._survey(known, pulse)
        hidden = {name for name, stamp in known.items() if stamp == IGNORED}
        # Taken from the end, so a folder stays on record as ignored until all in it is on record.
        pending = sorted(stale)
        while pending:
            pulse()
            with _writing(sql):
                deadline, replaced = time.monotonic() + _BATCH_S, set()
                logging = sql.execute("SELECT 1 FROM marks").fetchone() is not None
                while pending and time.monotonic() < deadline:
                    name = pending.pop()
                    # What an ignore rule has stopped hiding was not created just now.
                    news = logging and (name in known or not _is_below(name, hidden))
                    replaced.add(self._update(sql, name, found, news))
                _collect(sql, replaced)
        self._private.catch_up(sql)

    def _survey(
        self, known: dict[str, int], pulse: Callable[[], None]
    ) -> tuple[dict[str, int], set[str]]:
        if self._over_cap and time.monotonic() < self._over_cap[1]:
            raise OverCap(self._over_cap[0])
        try:
            return survey(self.root, self._data, known, pulse)
        except OverCap as why:
            self._over_cap = str(why), time.monotonic() + _COUNT_AGAIN_S
            raise

    def _update(
        self, sql: sqlite3.Connection, name: str, found: dict[str, int], news: bool
    ) -> str | None:
        """Returns the key of a copy that may have lost its last use."""
        raw = name.encode(errors="surrogateescape")
        row = sql.execute(
            "SELECT stamp, kind, key, mode FROM paths WHERE name=?", (raw,)
        ).fetchone()
        old = _Seen(*row[1:]) if row else _ABSENT
        stamp = found.get(name)
        is_hidden = stamp == IGNORED or (stamp is None and _is_hidden(name, found))
        if is_hidden and old.kind in ("absent", "ignored"):
            new = _Seen("ignored")
        elif stamp is None and not is_hidden:
            new = _ABSENT
        else:  # a file that has just become ignored is read once more, as it may have changed too
            stamp, new = self._read(sql, name)
        unread = new.kind in ("file", "unreadable") and new.key is None
        if news and (new != old or (unread and row[0] != stamp)):
            sql.execute("INSERT INTO log VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", (raw, *old, *new))
        elif is_hidden and old.key != new.key:
            _collect(sql, {new.key})
        if name not in found or new == _ABSENT:
            sql.execute("DELETE FROM paths WHERE name = ?", (raw,))
        else:
            kept = (IGNORED, *_Seen("ignored")) if is_hidden else (stamp, *new)
            sql.execute("REPLACE INTO paths VALUES (?, ?, ?, ?, ?)", (raw, *kept))
        return old.key if is_hidden or old.key != new.key else None

    def _read(self, sql: sqlite3.Connection, name: str) -> tuple[int, _Seen]:
        path = self.root / name
        try:
            status = path.lstat()
        except OSError:
            return UNSETTLED, _ABSENT
        settled = is_settled(status)  # judged before the read, which a change may follow at once
        try:
            snapshot = read_state(path)
        except OSError:
            return stamp_of(status), _Seen("unreadable")
        state = snapshot.state
        if state.blob and not self._private.take(sql, name, state.blob, snapshot.data or b""):
            sql.execute("INSERT OR IGNORE INTO contents VALUES (?, ?)", (state.blob, snapshot.data))
        stamp = stamp_of(status) if settled or not state.blob else UNSETTLED
        return stamp, _Seen(state.kind, state.blob, state.mode)

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            if self._file is None:
                self._nameless = self._nameless or _connect("")
                yield self._nameless
            else:
                _create(self._file)
                with closing(_connect(str(self._file))) as sql:
                    yield sql
        except OSError as error:
            raise Uncovered(f"{error.filename}: {error.strerror}") from None
        except sqlite3.Error as error:
            if self._file and type(error) is sqlite3.DatabaseError:  # not merely busy or full
                self._file.unlink(missing_ok=True)
                raise Damaged("the copy of the workspace was damaged") from None
            raise Uncovered(f"the copy of the workspace could not be kept: {error}") from None


def _stamps(sql: sqlite3.Connection) -> dict[str, int]:
    """As one row, which takes a third of the time. No name holds two slashes in a row."""
    names, stamps = sql.execute(
        "SELECT CAST(group_concat(name, '//') AS BLOB), group_concat(stamp) FROM paths"
    ).fetchone()
    if names is None:
        return {}
    decoded = names.decode(errors="surrogateescape").split("//")
    return dict(zip(decoded, map(int, stamps.split(",")), strict=True))


def _is_below(name: str, folders: set[str]) -> bool:
    while name := name.rpartition("/")[0]:
        if name in folders:
            return True
    return False


def _is_hidden(name: str, found: dict[str, int]) -> bool:
    while name := name.rpartition("/")[0]:
        if name in found:
            return found[name] == IGNORED
    return False


def _contents(
    sql: sqlite3.Connection, keys: list[str], private: dict[str, bytes]
) -> dict[str, bytes]:
    blobs, size = {}, 0
    for key in set(keys):
        query = "SELECT data FROM contents WHERE key = ?"
        row = (private[key],) if key in private else sql.execute(query, (key,)).fetchone()
        if row is None or blob_key(row[0]) != key:
            raise sqlite3.DatabaseError("it is damaged")
        blobs[key] = row[0]
        size += len(row[0])
        if size > MAX_COMMAND_BYTES:
            raise Uncovered(f"it changed more than {MAX_COMMAND_BYTES / 1e6:,.0f} MB")
    return blobs


def _collect(sql: sqlite3.Connection, keys: set[str | None]) -> None:
    """Remove those of these copies that nothing uses."""
    if keys := keys - {None}:
        logged = {key for row in sql.execute("SELECT old_key, key FROM log") for key in row}
        for table in ("contents", "withheld"):
            sql.executemany(
                f"DELETE FROM {table} WHERE key = :key"
                " AND NOT EXISTS (SELECT 1 FROM paths WHERE key = :key)",
                [{"key": key} for key in keys - logged],
            )


@contextmanager
def _writing(sql: sqlite3.Connection) -> Iterator[None]:
    sql.execute("BEGIN IMMEDIATE")
    with sql:
        yield


def _connect(file: str) -> sqlite3.Connection:
    sql = sqlite3.connect(file, timeout=_WAIT_S, isolation_level=None, check_same_thread=False)
    try:
        sql.executescript(_SCHEMA)
        if not sql.execute("PRAGMA user_version").fetchone()[0]:
            _empty(sql)
    except sqlite3.Error:
        sql.close()
        raise
    return sql


def _empty(sql: sqlite3.Connection) -> None:
    """A baseline without a version may hold copies of credential files."""
    with _writing(sql):
        if not sql.execute("PRAGMA user_version").fetchone()[0]:
            for table in ("contents", "paths", "log", "marks"):
                sql.execute(f"DELETE FROM {table}")
            sql.execute("PRAGMA user_version = 1")


def _create(file: Path) -> None:
    if not file.exists():
        file.parent.mkdir(mode=0o700, exist_ok=True)
        file.touch(mode=0o600)
        for other in file.parent.iterdir():
            with suppress(OSError):
                if other.stat().st_mtime < time.time() - _KEPT_S:
                    other.unlink()
