"""Projects that automatic recall neither reads nor adds to.

The marks are a file of their own, read anew for every decision: they hold at once in every
terminal, and outlive a lost database.
"""

import fcntl
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from reprise.actors.protocol.hits import SENSITIVE_FILE
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.files import write_atomically
from reprise.actors.store import folders, projects

Marks = dict[str, str | None]
"""A folder -> its inode and time of birth, by which it is known after a move."""


def read(home: Path) -> Marks:
    """A file that cannot be read is refused, which closes everything."""
    path = home / SENSITIVE_FILE
    try:
        marks = json.loads(path.read_bytes())
        if all(os.path.isabs(key) and isinstance(it, str | None) for key, it in marks.items()):
            return dict(marks)
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, AttributeError, RecursionError):
        pass
    raise Refused("damaged", f"{path} cannot be read: mend it, or delete it and mark them again")


@contextmanager
def editing(home: Path) -> Iterator[Marks]:
    with open(home / "sensitive.lock", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        marks = read(home)
        yield marks
        write_atomically(
            home / SENSITIVE_FILE, json.dumps(marks, indent=2).encode() + b"\n", sync=True
        )


def covering(marks: Marks, folder: str, repository: str | None) -> str | None:
    """The mark that `folder` falls under, by any of its names."""
    names = {folder, os.path.realpath(folder), *filter(None, [repository])}
    above = {str(one) for name in names for one in (name, *Path(name).parents)}
    inodes = {_inode(one): one for one in above}
    for mark, identity in marks.items():
        if mark in above or os.path.realpath(mark) in above:
            return mark
        moved = identity and inodes.get(identity.partition(":")[0])
        if moved and folders.identity(moved) == identity:
            return mark
    return None


class SensitivityCheck:
    """Finds the mark, if any, that closes a folder, session or entry. Make one for each query."""

    def __init__(self, sql: sqlite3.Connection, home: str) -> None:
        self._sql = sql
        self._marks = read(Path(home))
        self._folders: dict[str, str | None] = {}
        self._sessions: dict[str, str | None] = {}

    def on_folder(self, folder: str) -> str | None:
        if self._marks and folder not in self._folders:
            roots = {projects.saved_root(self._sql, folder), projects.repository_of(folder)}
            marks = (covering(self._marks, folder, root) for root in roots)
            self._folders[folder] = next(filter(None, marks), None) or self._moved_since(folder)
        return self._folders.get(folder)

    def on_session(self, session: str) -> str | None:
        """It counts every folder that the session, or one that it was copied from, has been in."""
        if self._marks and session not in self._sessions:
            rows = self._sql.execute("SELECT folder FROM provenance WHERE session = ?", (session,))
            marks = (self.on_folder(folder) for (folder,) in rows.fetchall())
            self._sessions[session] = next(filter(None, marks), None)
        return self._sessions.get(session)

    def closes_entry(self, entry: int) -> bool:
        """One closed session is enough, however many others share the entry."""
        if not self._marks:
            return False
        rows = self._sql.execute("SELECT session FROM reach WHERE entry = ?", (entry,))
        return any(self.on_session(session) for (session,) in rows.fetchall())

    def _moved_since(self, folder: str) -> str | None:
        """A project that was marked under a new name has sessions under its old one."""
        above = json.dumps([folder, *map(str, Path(folder).parents)])
        query = "SELECT identity FROM folders WHERE path IN (SELECT value FROM json_each(?))"
        known = {identity for (identity,) in self._sql.execute(query, (above,))} - {None}
        return next((mark for mark, identity in self._marks.items() if identity in known), None)


def _inode(path: str) -> str:
    try:
        return str(os.stat(path).st_ino)
    except OSError:
        return ""
