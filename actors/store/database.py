"""Opening the database, bringing its schema up to date, and naming what went wrong with it."""

import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import (
    AbstractContextManager,
    ExitStack,
    closing,
    contextmanager,
    nullcontext,
    suppress,
)
from pathlib import Path

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.mounts import network_filesystem
from reprise.actors.store import reserve
from reprise.actors.store.schema import MIGRATIONS
from reprise.actors.store.write_lock import WriteLock

_BUSY_TIMEOUT_S = 1.0
_LOG_PAGES = 1000
_STEPS_PER_STAMP = 200_000


class Database:
    """One connection, whose writes queue with those of all other processes. Operating failures are
    raised as `Refused`. Opening it writes nothing unless the schema is behind."""

    def __init__(
        self, path: Path | None, migrations: Sequence[str] = MIGRATIONS, *, spills: bool = False
    ) -> None:
        """Without a `path` it is in memory, or in a nameless temporary file if it `spills`."""
        self.path = path
        self._syncs: bool | None = None
        self._migrations = migrations
        self._raw_descriptor: int | None = None
        self._was_current = False
        with explained(path), ExitStack() as undo:
            self.lock = undo.enter_context(closing(WriteLock(path))) if path else None
            if path is not None and not path.exists():
                self._create(path)
            self.sql = connect(path or ("" if spills else ":memory:"))
            if self.lock:
                self.sql.set_progress_handler(self.lock.advance, _STEPS_PER_STAMP)
            undo.pop_all()

    def prepare(self) -> None:
        with explained(self.path):
            self.sql.execute("PRAGMA foreign_keys = ON")
            self.sql.execute("PRAGMA secure_delete = ON")
            self.sql.execute("PRAGMA cache_size = -8000")  # KiB: what one search comes back to
            wanted = "delete" if self.path and network_filesystem(self.path) else "wal"
            actual = self.sql.execute("PRAGMA journal_mode").fetchone()[0]
            if self._version() < len(self._migrations) or actual not in (wanted, "memory"):
                with self.queued():
                    if not self._version():  # only an empty file can be given this cheaply
                        self.sql.execute("PRAGMA auto_vacuum = INCREMENTAL")
                    self.sql.execute(f"PRAGMA journal_mode = {wanted}")
                    self._migrate()
            self._was_current = True

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with explained(self.path), self._transaction("BEGIN"):
            yield self.sql

    @contextmanager
    def writing(self, *, sync: bool) -> Iterator[sqlite3.Connection]:
        """Without `sync`, a commit survives the death of any process but not a power cut."""
        with explained(self.path), self.queued():
            if sync != self._syncs:
                self.sql.execute(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
                # Folding the log into the file waits for the disk, so it is left to such a commit.
                self.sql.execute(f"PRAGMA wal_autocheckpoint = {_LOG_PAGES * (1 if sync else 5)}")
                self._syncs = sync
            with self._transaction("BEGIN IMMEDIATE"):
                yield self.sql

    @contextmanager
    def erasing(self) -> Iterator[sqlite3.Connection]:
        """A transaction that deletes, and takes as little as it can of a disk that is nearly full.
        Freed pages are then not overwritten by way of the log, but left for the scrubber."""
        is_short = self.path is not None and reserve.is_short(self.path)
        if self.path and is_short:
            reserve.release(self.path)
            self.empty_log()
        with self.writing(sync=False) as sql:
            sql.execute(f"PRAGMA secure_delete = {'FAST' if is_short else 'ON'}")
            try:
                yield sql
            finally:
                sql.execute("PRAGMA secure_delete = ON")

    def empty_log(self) -> bool:
        """Fold the write-ahead log into the file. A reader or a full disk can prevent it."""
        with suppress(Refused), explained(self.path), self.queued():
            return not self.sql.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        return False

    def is_log_empty(self) -> bool:
        """Whether there is a write-ahead log, and the file itself holds every commit."""
        with suppress(OSError):
            return os.path.getsize(f"{self.path}-wal") == 0
        return False

    def raw_descriptor(self) -> int:
        """It is kept until `close`, since closing it drops this process's locks on the file."""
        assert self.path is not None
        if self._raw_descriptor is None:
            self._raw_descriptor = os.open(self.path, os.O_RDWR)
        return self._raw_descriptor

    def queued(self) -> AbstractContextManager[None]:
        return self.lock.held() if self.lock else nullcontext()

    def counts(self) -> tuple[int, ...]:
        """Count the sessions and the entries."""
        query = "SELECT (SELECT count(*) FROM sessions), (SELECT count(*) FROM entries)"
        return tuple(self.sql.execute(query).fetchone())

    def close(self) -> None:
        self.sql.close()
        if self._raw_descriptor is not None:
            os.close(self._raw_descriptor)
        if self.lock:
            self.lock.close()

    def advance(self) -> None:
        """Show the writers that wait that this one is not frozen."""
        if self.lock:
            self.lock.advance()

    def _create(self, path: Path) -> None:
        with self.queued():
            # Only if absent: closing any descriptor of a database drops this process's locks.
            if not path.exists():
                for suffix in ("-wal", "-shm"):  # those of a removed database may still be in use
                    Path(f"{path}{suffix}").unlink(missing_ok=True)
                os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        self.sql.execute(begin)
        try:
            self._version()  # a later release may have migrated since the last transaction
            yield
            self.sql.execute("COMMIT")
        finally:
            if self.sql.in_transaction:
                self.sql.execute("ROLLBACK")

    def _version(self) -> int:
        return check_format(self.sql, self.path, len(self._migrations), was_open=self._was_current)

    def _migrate(self) -> None:
        version = self._version()  # again, under the lock: another process may have been first
        if version == len(self._migrations):
            return
        if version and self.path:
            self._back_up(self.path.with_name(f"{self.path.name}.v{version}.backup"))
        with self._transaction("BEGIN IMMEDIATE"):
            before = self.counts() if version else None
            for migration in self._migrations[version:]:
                for statement in migration.split(";\n"):
                    self.sql.execute(statement)
            if before not in (None, self.counts()):
                raise Refused("damaged", f"upgrading {self.path} would lose rows; it is unchanged")
            self.sql.execute(f"PRAGMA user_version = {len(self._migrations)}")

    def _back_up(self, target: Path) -> None:
        target.touch(0o600)
        with closing(sqlite3.connect(target)) as copy:
            self.sql.backup(copy, pages=1024, progress=lambda *_: self.advance())


def connect(target: Path | str, *, uri: bool = False) -> sqlite3.Connection:
    sql = sqlite3.connect(
        target, timeout=_BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False, uri=uri
    )
    sql.row_factory = sqlite3.Row
    return sql


def check_format(
    sql: sqlite3.Connection,
    path: Path | None,
    known: int = len(MIGRATIONS),
    *,
    was_open: bool = False,
) -> int:
    """Return the database's format, or refuse one that is later than `known`."""
    version: int = sql.execute("PRAGMA user_version").fetchone()[0]
    if version <= known:
        return version
    if was_open:
        raise Refused(
            "newer",
            "restart Reprise, or upgrade Reprise if that is not enough: a later release has "
            f"changed the format of {path}, so this one can save no more (what it saved is kept)",
        )
    raise Refused(
        "newer",
        f"{path} has format {version} and this Reprise knows only {known}; "
        "upgrade Reprise (nothing was changed)",
    )


def damaged(path: Path | str | None, why: object) -> Refused:
    return Refused(
        "damaged",
        f"{path} is damaged ({why}) and was left as it is; "
        "`reprise doctor --salvage` copies what can be read into a new file",
    )


@contextmanager
def explained(path: Path | None, action: str = "write") -> Iterator[None]:
    """Turn SQLite's operating failures into refusals. Busy is never reported as damage."""
    try:
        yield
    except OSError as error:
        raise Refused("unwritable", f"cannot {action} {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise damaged(path, error.reason) from None
    except json.JSONDecodeError:
        raise damaged(path, "malformed JSON") from None
    except sqlite3.DatabaseError as error:
        match getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF:
            case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED | sqlite3.SQLITE_PROTOCOL:
                raise Refused("busy", "another process is using the data folder") from None
            case (
                sqlite3.SQLITE_FULL
                | sqlite3.SQLITE_IOERR
                | sqlite3.SQLITE_READONLY
                | sqlite3.SQLITE_CANTOPEN
            ):
                raise Refused("unwritable", f"cannot {action} {path}: {error}") from None
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                raise damaged(path, error) from None
            case sqlite3.SQLITE_ERROR if str(error).startswith(("no such table", "malformed JSON")):
                raise damaged(path, error) from None
            case _:
                raise
