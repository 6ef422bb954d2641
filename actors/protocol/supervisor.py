"""Messages from actors to the supervisor."""

from typing import Literal

from reprise.actors.protocol.conversation import Delegation, Setup
from reprise.actors.protocol.events import Event
from reprise.actors.runtime.message import Done, Message, Returns


class BootChild(Message):
    """The first message of an actor that `Spawn` made."""

    home: str
    run_folder: str


class Publish(Message, Returns[Done]):
    session: str
    events: tuple[Event, ...]


ChildKind = Literal[
    "job", "compaction", "local", "recall", "index", "lsp", "mcp", "extension", "network"
]


class Spawned(Message):
    address: str


class Spawn(Message, Returns[Spawned]):
    """A child that ends with `owner`. The local model server, recall and the code index are
    shared, and have no owner."""

    kind: ChildKind
    owner: str


class SpawnSubagent(Message, Returns[Spawned]):
    session: str
    setup: Setup
    delegation: Delegation


class MendRecord(Message, Returns[Done]):
    """Open and close the record of a subagent that died, which closes the turn that it was in."""

    session: str
    setup: Setup
    delegation: Delegation


class Dismiss(Message, Returns[Done]):
    """End a child, and answer when it is gone."""

    address: str


class GiveUp(Message, Returns[Done]):
    """The conversation can no longer write: it lost its lease, or the store is unusable."""

    session: str
    fenced: bool
    reason: str
