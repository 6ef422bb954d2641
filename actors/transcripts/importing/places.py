"""Where another agent's records lie in the tree of our entries."""

from typing import NamedTuple

from reprise.actors.transcripts.importing.ledger import Ledger


class Place(NamedTuple):
    """A point of the tree. The root is all empty."""

    entry: str = ""
    compaction: str = ""  # the one in force there


ROOT = Place()


class Places(Ledger):
    """A record, known by its own id, may have made any number of entries."""

    def mark(self, record: str, before: Place, after: Place) -> None:
        self.put(record, " ".join((*before, *after)))

    def before(self, record: str) -> Place | None:
        marked = record and self.get(record)
        return Place(*marked.split(" ")[:2]) if marked else None

    def after(self, record: str) -> Place | None:
        marked = record and self.get(record)
        return Place(*marked.split(" ")[2:]) if marked else None
