"""Messages for importing. A session is built up as a hidden draft, and listed once it is sealed."""

from typing import Literal, NamedTuple

from pydantic import Field

from reprise.actors.protocol.gateway import SupervisorRequest
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.protocol.store import StoreQuery, StoreWrite
from reprise.actors.runtime.message import Done, Message, Returns, Value

MAIN = ""  # stands for the session itself, among the ids of its subagents' records


class EntryRow(NamedTuple):
    """An entry as it is saved, so that no process on its way pays for building it again."""

    id: str
    parent: str | None
    at: float
    body: str
    kind: str
    blobs: list[str]


class SessionMetadata(Value):
    """What a session or a subagent's record has besides its entries."""

    info: SessionInfo  # the store counts the messages itself
    slots: dict[str, str] = Field(default_factory=dict)
    records: tuple[str, ...] = ()


class Seal(Value):
    """Comes with a draft's last chunk, and turns the draft into a session."""

    # The session, and then each record after the one that has it.
    sessions: tuple[SessionMetadata, ...]
    # Another agent's name for it: one that came from there before is added to, not made again.
    source: str = ""
    is_text: bool = False
    stamp: str = ""  # changes when the source does
    recorded_folders: tuple[str, ...] = ()  # where it was said: one of them may be sensitive


class ImportChunk(Value):
    """The next entries and blobs of one draft."""

    draft: str
    rows: dict[str, list[EntryRow]]  # by record, parents first
    blobs: dict[str, bytes]  # each comes with or after an entry that needs it
    seal: Seal | None = None


class ImportResult(Value):
    outcome: Literal["new", "grown", "known", "refused"]
    session: str = ""
    why: str = ""


class ImportResults(Message):
    by_draft: dict[str, ImportResult]  # for those that were sealed or refused


class Import(SupervisorRequest, Returns[ImportResults]):
    job: str = Field(pattern=r"^[0-9a-f]{16}$")
    chunks: tuple[ImportChunk, ...]


class EndImport(SupervisorRequest, Returns[Done]):
    """Remove the job's drafts that were never sealed."""

    job: str = Field(pattern=r"^[0-9a-f]{16}$")


class Stamps(Message):
    sessions: dict[str, str]  # by stamp


class ReadStamps(StoreQuery, Returns[Stamps]):
    """Read the stamps of imported sources, so that an unchanged source need not be read."""


# From the supervisor to the store. `owner` names a supervisor and one of its jobs.


class StageImport(StoreWrite, Returns[ImportResults]):
    owner: str
    chunks: tuple[ImportChunk, ...]


class Discarded(Message):
    more: bool


class DiscardDrafts(StoreWrite, Returns[Discarded]):
    """Remove as much of an owner's drafts as fits in a short transaction."""

    owner: str
