"""The SQLite file that holds one workspace's index."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from reprise.actors.index.sections import Section

# Raise it when the tables, the words or the sections change. An index of another one is rebuilt.
VERSION = 3
# A section's id is its file's id followed by its first line, so a search needs no join.
LINE_BITS = 22

_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE files (id INTEGER PRIMARY KEY, path BLOB UNIQUE, stamp, digest, sections);
CREATE VIRTUAL TABLE sections USING fts5 (
    terms, last UNINDEXED, heading UNINDEXED, detail = none, columnsize = 0, tokenize = ascii
);
CREATE VIRTUAL TABLE vocabulary USING fts5vocab (sections, row);
PRAGMA user_version = {VERSION};
COMMIT;
"""


class IndexedFile(NamedTuple):
    path: str  # from the workspace
    digest: str  # of its bytes


class Database:
    """An open index. Its methods block, and raise `sqlite3.DatabaseError` if it is damaged."""

    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql

    def stamps(self) -> dict[bytes, int]:
        """Of every file, by its path."""
        return dict(self._sql.execute("SELECT path, stamp FROM files"))

    def lengths(self) -> dict[int, int]:
        """How many sections each file has."""
        return dict(self._sql.execute("SELECT id, sections FROM files WHERE sections"))

    def key(self, path: bytes) -> int:
        return int(self._sql.execute("SELECT id FROM files WHERE path = ?", (path,)).fetchone()[0])

    def file(self, key: int) -> IndexedFile:
        query = "SELECT path, digest FROM files WHERE id = ?"
        path, digest = self._sql.execute(query, (key,)).fetchone()
        return IndexedFile(os.fsdecode(path), digest)

    def count(self, term: str) -> int:
        """How many sections have it."""
        row = self._sql.execute("SELECT doc FROM vocabulary WHERE term = ?", (term,)).fetchone()
        return row[0] if row else 0

    def sections_with(self, term: str, limit: int) -> list[int]:
        query = "SELECT rowid FROM sections WHERE sections MATCH ? LIMIT ?"
        return [section for (section,) in self._sql.execute(query, (term, limit))]

    def extent(self, section: int) -> tuple[int, int, int | None]:
        """Its first line, its last line, and the line that names its definition."""
        query = "SELECT last, heading FROM sections WHERE rowid = ?"
        last, heading = self._sql.execute(query, (section,)).fetchone()
        return section % (1 << LINE_BITS), last, heading

    def remove(self, files: Iterable[int]) -> None:
        for key in sorted(files):
            bounds = (key << LINE_BITS, (key + 1) << LINE_BITS)
            self._sql.execute("DELETE FROM sections WHERE rowid > ? AND rowid < ?", bounds)
            self._sql.execute("DELETE FROM files WHERE id = ?", (key,))

    def add(self, path: bytes, stamp: int, digest: str, sections: Sequence[Section]) -> None:
        row = (path, stamp, digest, len(sections))
        key = self._sql.execute("INSERT INTO files VALUES (NULL, ?, ?, ?, ?)", row).lastrowid or 0
        self._sql.executemany(
            "INSERT INTO sections (rowid, terms, last, heading) VALUES (?, ?, ?, ?)",
            (
                (key << LINE_BITS | one.first, " ".join(one.terms), one.last, one.heading)
                for one in sections
            ),
        )

    def restamp(self, key: int, stamp: int) -> None:
        self._sql.execute("UPDATE files SET stamp = ? WHERE id = ?", (stamp, key))

    def commit(self) -> None:
        self._sql.commit()


@contextmanager
def open_database(path: Path, *, to_write: bool) -> Iterator[Database]:
    """A reader sees one moment's state throughout. Writers must take turns."""
    if is_new := to_write and not path.exists():
        remove_database(path)  # a journal that was left would be replayed into the new file
        path.touch(0o600)
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True)) as sql:
        if is_new:
            sql.executescript(_SCHEMA)
        sql.execute("PRAGMA synchronous = NORMAL" if to_write else "BEGIN")
        if sql.execute("PRAGMA user_version").fetchone() != (VERSION,):
            raise sqlite3.DatabaseError("it is of another version")
        yield Database(sql)


def remove_database(path: Path) -> None:
    for ending in ("", "-wal", "-shm"):
        Path(f"{path}{ending}").unlink(missing_ok=True)
