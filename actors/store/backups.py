"""Which backups of the database hold a session."""

import mmap
import sqlite3
from collections.abc import Collection
from contextlib import closing
from pathlib import Path


def holding(database: Path, sessions: Collection[str]) -> dict[Path, int]:
    """Each backup that holds any of `sessions`, and how many. One that cannot be read counts."""
    backups = sorted(database.parent.glob(f"{database.name}.*.backup"))
    return {backup: count for backup in backups if (count := _count(backup, sessions))}


def _count(backup: Path, sessions: Collection[str]) -> int:
    try:
        if "damaged" not in backup.name:
            return _count_rows(backup, sessions)
    except sqlite3.Error:
        pass
    try:  # what SQLite cannot find in a damaged file may still be in its pages
        with open(backup, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as pages:
            return sum(pages.find(session.encode()) >= 0 for session in sessions)
    except ValueError:  # it is empty
        return 0
    except OSError:
        return len(sessions)


def _count_rows(backup: Path, sessions: Collection[str]) -> int:
    with closing(sqlite3.connect(f"{backup.as_uri()}?mode=ro&immutable=1", uri=True)) as sql:
        return len({id for (id,) in sql.execute("SELECT id FROM sessions")}.intersection(sessions))
