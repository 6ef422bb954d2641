"""Opening the database, bringing its schema up to date, and naming what went wrong with it."""

import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.mounts import network_filesystem
from reprise.actors.store.schema import MIGRATIONS
from reprise.actors.store.write_lock import WriteLock

_BUSY_TIMEOUT_S = 1.0
_LOG_PAGES = 1000
_STEPS_PER_STAMP = 200_000


class Database:
    """One connection. Opening it writes nothing unless the schema is behind."""

    def __init__(self, path: Path | None, migrations: Sequence[str] = MIGRATIONS) -> None:
        self.path = path
        self._syncs: bool | None = None
        self._migrations = migrations
        with explained(path):
            if path is not None and not path.exists():
                # Only if absent: closing any descriptor of a database drops this process's locks.
                os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
            self.sql = sqlite3.connect(
                path or ":memory:",
                timeout=_BUSY_TIMEOUT_S,
                isolation_level=None,
                check_same_thread=False,
            )
            self.sql.row_factory = sqlite3.Row
            self.lock = WriteLock(path) if path else None
            if self.lock:
                self.sql.set_progress_handler(self.lock.advance, _STEPS_PER_STAMP)

    def prepare(self) -> None:
        with explained(self.path):
            self.sql.execute("PRAGMA foreign_keys = ON")
            self.sql.execute("PRAGMA secure_delete = ON")
            self.sql.execute("PRAGMA cache_size = -8000")  # KiB: what one search comes back to
            wanted = "delete" if self.path and network_filesystem(self.path) else "wal"
            actual = self.sql.execute("PRAGMA journal_mode").fetchone()[0]
            if self._version() == len(self._migrations) and actual in (wanted, "memory"):
                return
            with self.queued():
                self.sql.execute(f"PRAGMA journal_mode = {wanted}")
                self._migrate()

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
    def queued(self) -> Iterator[None]:
        with self.lock.held() if self.lock else nullcontext():
            yield

    def counts(self) -> tuple[int, ...]:
        """Of sessions and of entries."""
        query = "SELECT (SELECT count(*) FROM sessions), (SELECT count(*) FROM entries)"
        return tuple(self.sql.execute(query).fetchone())

    def close(self) -> None:
        self.sql.close()
        if self.lock:
            self.lock.close()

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
        version: int = self.sql.execute("PRAGMA user_version").fetchone()[0]
        if version > len(self._migrations):
            raise Refused(
                "newer",
                f"{self.path} has format {version} and this Reprise knows only "
                f"{len(self._migrations)}; upgrade Reprise (nothing was changed)",
            )
        return version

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
            self.sql.backup(copy, pages=1024, progress=lambda *_: self._advance())

    def _advance(self) -> None:
        if self.lock:
            self.lock.advance()


@contextmanager
def read_only(path: Path) -> Iterator[sqlite3.Connection]:
    """For one-shot commands. Where there is no database yet, it reads as an empty one."""
    with closing(Database(path if os.path.exists(path) else None)) as database:
        database.prepare()
        with database.reading() as sql:
            yield sql


def damaged(path: Path | str | None, why: object) -> Refused:
    return Refused(
        "damaged",
        f"{path} is damaged ({why}) and was left as it is; "
        "`reprise doctor --salvage` copies what can be read into a new file",
    )


@contextmanager
def explained(path: Path | None) -> Iterator[None]:
    """Turn SQLite's operating failures into refusals. Busy is never reported as damage."""
    try:
        yield
    except OSError as error:
        raise Refused("unwritable", f"cannot write {path}: {error.strerror}") from None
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
                raise Refused("unwritable", f"cannot write {path}: {error}") from None
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                raise damaged(path, error) from None
            case sqlite3.SQLITE_ERROR if str(error).startswith(("no such table", "malformed JSON")):
                raise damaged(path, error) from None
            case _:
                raise
