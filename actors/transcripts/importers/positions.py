"""Where another agent's records lie in the tree of our entries."""

from typing import NamedTuple

from reprise.actors.transcripts.importers.ledger import Ledger


class TreePosition(NamedTuple):
    """A point of the tree. The root is all empty."""

    entry: str = ""
    compaction: str = ""  # the one in force there


ROOT = TreePosition()


class TreePositions(Ledger):
    """A record, known by its own id, may have made any number of entries."""

    def mark(self, record: str, before: TreePosition, after: TreePosition) -> None:
        self.put(record, " ".join((*before, *after)))

    def before(self, record: str) -> TreePosition | None:
        marked = record and self.get(record)
        return TreePosition(*marked.split(" ")[:2]) if marked else None

    def after(self, record: str) -> TreePosition | None:
        marked = record and self.get(record)
        return TreePosition(*marked.split(" ")[2:]) if marked else None
