"""Clearing away what was erased, and giving its space back to the disk.

Each step is a short transaction of its own, so other writers get their turn between two, and a
kill loses only the step in hand. Starting again from the beginning finishes the work.
"""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from reprise.actors.runtime.errors import Refused
from reprise.actors.store import erasure, holes, reserve, text_index
from reprise.actors.store.database import Database, explained

_STEP_PAGES = 512
_QUICK_REWRITE_BYTES = 100 * 1024 * 1024  # other terminals wait while this much is copied twice
_MOST_REWRITE_BYTES = 500 * 1024 * 1024  # a terminal that starts meanwhile has to wait too
_INCREMENTAL = 2


def steps(database: Database) -> Iterator[None]:
    """Do the work, and yield wherever others may write."""
    yield from _repeat(database, erasure.remove_entries, erasure.STEP_ROWS)
    yield from _repeat(database, erasure.remove_blobs, erasure.STEP_ROWS)
    # The space that is free by now may be what the indexes need.
    yield from _shrink(database)
    yield from _repeat(database, erasure.remove_words, erasure.STEP_ROWS)
    for table in text_index.TABLES:
        yield from _repeat(database, partial(text_index.begin_merge, table=table), _STEP_PAGES)
        yield from _repeat(database, partial(text_index.merge, table=table), _STEP_PAGES)
    yield from _shrink(database)
    _convert(database)


def _repeat(
    database: Database, step: Callable[[sqlite3.Connection, int], bool], size: int
) -> Iterator[None]:
    """Take steps while there is more to do, and smaller ones if the disk has no room for them."""
    more = True
    while more:
        try:
            with database.erasing() as sql:
                more = step(sql, size)
        except Refused as refusal:
            if refusal.code != "unwritable" or size == 1:
                raise
            size = max(size // 4, 1)
        yield


def _shrink(database: Database) -> Iterator[None]:
    if _pragma(database, "auto_vacuum") == _INCREMENTAL:
        yield from _repeat(database, _release_pages, _STEP_PAGES)
    elif database.path and database.empty_log():
        with database.writing(sync=False):
            if database.is_log_empty():  # or another process has written in between
                page_bytes = _pragma(database, "page_size")
                holes.punch(database.raw_descriptor(), page_bytes, database.advance)
        yield


def _release_pages(sql: sqlite3.Connection, most: int) -> bool:
    free: int = sql.execute("PRAGMA freelist_count").fetchone()[0]
    for _ in range(min(free, most)):  # Python runs this pragma for only one page at a time
        sql.execute("PRAGMA incremental_vacuum(1)").close()
    return free > most


def _convert(database: Database) -> None:
    """Rewrite a database that an earlier release made, after which it can shrink in steps. This
    is one long transaction, so a large one waits for a deletion with no session open anywhere."""
    if database.path is None or _pragma(database, "auto_vacuum") == _INCREMENTAL:
        return
    used_pages = _pragma(database, "page_count") - _pragma(database, "freelist_count")
    used_bytes = used_pages * _pragma(database, "page_size")
    is_quick = used_bytes <= _QUICK_REWRITE_BYTES
    with database.reading() as sql:
        is_in_use = sql.execute("SELECT 1 FROM leases WHERE owner NOT NULL").fetchone()
    most_bytes = _QUICK_REWRITE_BYTES if is_in_use else _MOST_REWRITE_BYTES
    # It is copied to the log, and from there into the file, whose holes it may fill.
    if used_bytes > most_bytes or reserve.free_bytes(database.path) < 2.2 * used_bytes:
        return
    with suppress(Refused), explained(database.path), database.queued():
        database.sql.execute(f"PRAGMA temp_store = {'MEMORY' if is_quick else 'FILE'}")
        database.sql.execute("PRAGMA auto_vacuum = INCREMENTAL")
        database.sql.execute("VACUUM")


def _pragma(database: Database, name: str) -> int:
    with explained(database.path):
        return int(database.sql.execute(f"PRAGMA {name}").fetchone()[0])
