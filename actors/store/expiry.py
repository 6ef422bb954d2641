"""Which sessions have outlived their folder's retention."""

import sqlite3
import time
from collections.abc import Callable, Iterable
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.actors.settings.schema import Retention

_DAY_S = 24 * 3600


class Candidate(NamedTuple):
    id: str
    folder: str
    updated: float
    listed: bool


def expired(sql: sqlite3.Connection, retention_of: Callable[[str], Retention]) -> list[Candidate]:
    """Named and tagged sessions are neither due nor counted. Whether one runs is not known here."""
    rows = sql.execute(
        "SELECT id, folder, updated, listed FROM sessions"
        " WHERE parent IS NULL AND NOT named AND tags = '[]'"
        " ORDER BY folder, updated DESC, recency DESC"
    )
    by_folder = groupby((Candidate(*row) for row in rows.fetchall()), lambda one: one.folder)
    now = time.time()
    return [one for folder, group in by_folder for one in due(group, retention_of(folder), now)]


def due(newest_first: Iterable[Candidate], retention: Retention, now: float) -> list[Candidate]:
    """One that is not listed takes no place from one that is."""
    found, newer = [], 0
    for one in newest_first:
        is_old = retention.days and now - one.updated > retention.days * _DAY_S
        if is_old or (retention.max_sessions and newer >= retention.max_sessions):
            found.append(one)
        newer += one.listed
    return found


def configured(home: Home, folder: str) -> Retention:
    """Each folder answers to its own settings, so a project's file reaches no other's sessions,
    wherever Reprise was started. Where they cannot be read, all is kept."""
    from reprise.actors.settings import loader

    try:
        return loader.load(home, Path(folder), {}, {}).settings.retention
    except (Refused, OSError):
        return Retention()
