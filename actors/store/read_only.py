"""Reading the database from a one-shot command, which needs no space and no write access."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from reprise.actors.runtime.errors import Refused
from reprise.actors.store import text_index
from reprise.actors.store.database import Database, check_format, connect, explained
from reprise.actors.store.schema import MIGRATIONS

_IN_MEMORY_BYTES = 256 * 1024 * 1024
_INDEXING_STEPS = 50


@contextmanager
def read_only(path: Path) -> Iterator[sqlite3.Connection]:
    """One view of all that is committed. Where there is no database yet, it is an empty one."""
    with explained(path, "read"), ExitStack() as stack:
        sql = _open(path, stack) if _exists(path) else None
        if sql is None or check_format(sql, path) < len(MIGRATIONS):
            sql = _upgraded_copy(sql, path, stack)
        yield sql


def is_upgraded_copy(sql: sqlite3.Connection) -> bool:
    """Whether `read_only` gave a copy, because the file has an older format."""
    return not sql.execute("PRAGMA database_list").fetchone()[2]


def _exists(path: Path) -> bool:
    """A folder that cannot be looked into raises, so that it does not pass for an empty one."""
    try:
        return bool(path.stat())
    except (FileNotFoundError, NotADirectoryError):
        return False


def _open(path: Path, stack: ExitStack) -> sqlite3.Connection:
    # Only a connection that could write removes the files that it makes beside the database.
    modes = ["mode=rw"] if os.access(path, os.W_OK) else []
    if all(os.path.exists(f"{path}{suffix}") for suffix in ("-wal", "-shm")):
        modes.append("mode=ro")
    for mode in modes:
        try:
            with explained(path):
                return stack.enter_context(closing(_reader(path, mode)))
        except Refused as refusal:
            if refusal.code != "unwritable":
                raise
    # The log has no index that can be shared, so nobody has the database open. This reads without
    # SQLite's locks, and holds up any Reprise that starts meanwhile by joining the writers' queue.
    with suppress(FileNotFoundError):
        fcntl.flock(stack.enter_context(open(f"{path}.lock", "rb")), fcntl.LOCK_SH)  # noqa: SIM115
    log = Path(f"{path}-wal")
    has_log = log.exists() and log.stat().st_size > 0
    options = "mode=ro&vfs=unix-none" if has_log else "mode=ro&immutable=1"
    return stack.enter_context(closing(_reader(path, options, private_index=has_log)))


def _reader(path: Path, options: str, *, private_index: bool = False) -> sqlite3.Connection:
    sql = connect(f"{path.absolute().as_uri()}?{options}", uri=True)
    try:
        if private_index:  # SQLite then indexes the log in this process's memory
            sql.execute("PRAGMA locking_mode = EXCLUSIVE")
        sql.execute("PRAGMA temp_store = MEMORY")
        sql.execute("PRAGMA cache_size = -8000")  # KiB: what one search comes back to
        sql.execute("PRAGMA query_only = ON")
        sql.execute("BEGIN")
        sql.execute("SELECT 1 FROM sqlite_master").fetchone()
    except sqlite3.Error:
        sql.close()
        raise
    return sql


def _upgraded_copy(
    source: sqlite3.Connection | None, path: Path, stack: ExitStack
) -> sqlite3.Connection:
    """Upgrading the file itself would be a write, and would shut out an older Reprise that runs."""
    is_large = source is not None and path.stat().st_size > _IN_MEMORY_BYTES
    copy = stack.enter_context(closing(Database(None, spills=is_large)))
    if source is not None:
        source.backup(copy.sql)
    copy.prepare()
    with copy.writing(sync=False) as sql:
        for _ in range(_INDEXING_STEPS):
            if text_index.backlog(sql):
                text_index.catch_up(sql)
    return copy.sql
