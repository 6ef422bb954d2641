"""Where another agent's records lie in the tree of our entries."""

import sqlite3
from typing import NamedTuple

from reprise.actors.runtime.errors import Refused

_IN_MEMORY = 40_000


class SpillTable:
    """A table of strings that may outgrow memory. The newest are in a dictionary, since records
    mostly name those just before them. The rest go to a temporary database, which vanishes when it
    is closed."""

    def __init__(self) -> None:
        self._newest: dict[str, str] = {}
        self._rest: sqlite3.Connection | None = None

    def get(self, key: str) -> str | None:
        value = self._newest.get(key)
        if value is None and self._rest is not None:
            for (value,) in self._rest.execute("SELECT value FROM ledger WHERE key = ?", (key,)):
                return str(value)
        return value

    def put(self, key: str, value: str) -> None:
        self._newest[key] = value
        if len(self._newest) >= _IN_MEMORY:
            try:
                self._spill()
            except sqlite3.OperationalError as error:
                raise Refused("unwritable", f"cannot write a temporary file: {error}") from None

    def close(self) -> None:
        if self._rest is not None:
            self._rest.close()

    def _spill(self) -> None:
        if self._rest is None:
            self._rest = sqlite3.connect("")
            self._rest.execute("CREATE TABLE ledger (key PRIMARY KEY, value) WITHOUT ROWID")
        with self._rest:
            self._rest.executemany(
                "REPLACE INTO ledger VALUES (?, ?)", sorted(self._newest.items())
            )
        self._newest.clear()


class TreePosition(NamedTuple):
    """A point of the tree. The root is all empty."""

    entry: str = ""
    compaction: str = ""  # the one in force there


ROOT = TreePosition()


class TreePositions(SpillTable):
    """Where each record began and ended in our tree, since one may make any number of entries."""

    def mark(self, record: str, before: TreePosition, after: TreePosition) -> None:
        self.put(record, " ".join((*before, *after)))

    def before(self, record: str) -> TreePosition | None:
        marked = record and self.get(record)
        return TreePosition(*marked.split(" ")[:2]) if marked else None

    def after(self, record: str) -> TreePosition | None:
        marked = record and self.get(record)
        return TreePosition(*marked.split(" ")[2:]) if marked else None
