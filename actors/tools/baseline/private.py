"""Copies of files that hold secrets, which the baseline keeps off the disk."""

import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from reprise.actors.settings.credentials import is_credential
from reprise.actors.tools.states import read_state


class PrivateCopies:
    """The bytes of credential files, and of files with a known secret, in this process's memory.

    The baseline's database has only their keys, in `withheld`. So such a file reaches the data
    folder only when a command changes it, and its copy is then deleted with the session.
    """

    def __init__(self, root: Path, holds_secret: Callable[[bytes], bool]) -> None:
        self.by_key: dict[str, bytes] = {}
        self._root = root
        self._holds_secret = holds_secret

    def take(self, sql: sqlite3.Connection, name: str, key: str, data: bytes) -> bool:
        """Keep the copy if it is private, and return whether it is."""
        if not (is_credential(self._root / name) or self._holds_secret(data)):
            return False
        sql.execute("INSERT OR IGNORE INTO withheld VALUES (?)", (key,))
        self.by_key[key] = data
        return True

    def catch_up(self, sql: sqlite3.Connection) -> None:
        """Read the files that another process withheld, and forget the copies that nothing uses."""
        used = {key for (key,) in sql.execute("SELECT key FROM withheld")}
        self.by_key = {key: data for key, data in self.by_key.items() if key in used}
        for key in used - self.by_key.keys():
            for (name,) in sql.execute("SELECT name FROM paths WHERE key = ?", (key,)).fetchall():
                with suppress(OSError):
                    now = read_state(self._root / name.decode(errors="surrogateescape"))
                    if now.state.blob == key and now.data is not None:
                        self.by_key[key] = now.data

    def lost(self, sql: sqlite3.Connection) -> set[str]:
        """The keys whose bytes only a process that has ended had."""
        query = "SELECT key FROM withheld WHERE key NOT IN (SELECT key FROM contents)"
        return {key for (key,) in sql.execute(query)} - self.by_key.keys()
