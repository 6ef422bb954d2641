"""Messages for the store actor. Each may be sent again without harm."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace

from pydantic import Field

from reprise.actors.protocol.content import new_key
from reprise.actors.protocol.entries import Entry
from reprise.actors.protocol.sessions import Lease, SessionInfo, Totals
from reprise.actors.protocol.status import Status
from reprise.actors.runtime.message import Done, Message, Returns, Value
from reprise.actors.text.safe_text import one_line


class BootStore(Message):
    database: str | None  # None: in memory
    run: str  # its supervisor, which leases name as their owner


class StoreMoved(Message):
    """To the supervisor: the database was taken away, and these sessions were saved again."""

    sessions: tuple[str, ...]


class StoreQuery(Message):
    """Only reads, so the gateway passes it on from any client."""


class StoreWrite(Message):
    """Runs inside the store's next transaction."""


class Found(Message):
    info: SessionInfo
    lease: Lease


class FindSession(StoreQuery, Returns[Found]):
    """Find a session by its id or, unless `exact`, by its name or either end of its id."""

    reference: str
    exact: bool = False


class ListedSession(Value):
    info: SessionInfo
    quote: str | None = None  # the text that matched, when the title did not
    twin: str = ""  # what tells it from others that have its title, if that was asked for
    status: Status = Status()
    lease: Lease = Lease(None, 0)


class SessionList(Message):
    sessions: tuple[ListedSession, ...]
    offset: int
    total: int


class ListSessions(StoreQuery, Returns[SessionList]):
    """List sessions, newest first."""

    folder: str | None = None  # None: every folder
    with_worktrees: bool = True  # also those of the same folder in the repository's other checkouts
    words: str = ""
    in_tools: bool = False  # `words` may also be in a command, a call's arguments or its result
    with_tag: str | None = None
    offset: int = Field(default=0, ge=0)
    limit: int = Field(default=100, ge=1, le=10_000)
    around: str | None = None  # without `words`: the page that has this session, if it is listed
    with_twins: bool = False


class History(Message):
    entries: tuple[Entry, ...]  # oldest first; there are more if the first has a parent


class ReadHistory(StoreQuery, Returns[History]):
    """A page of the branch that ends at `tip`."""

    tip: str
    limit: int = Field(default=200, ge=1, le=5000)


class Blob(Message):
    data: bytes


class ReadBlob(StoreQuery, Returns[Blob]):
    key: str


class Branch(Message):
    info: SessionInfo
    entries: tuple[Entry, ...]
    slots: dict[str, str]


class LoadBranch(StoreQuery, Returns[Branch]):
    """The entries from the last compaction to `tip` (by default the session's), and the slots."""

    session: str
    tip: str | None = None


class Amendment(Value):
    title: str | None = None
    named: bool = False  # the user chose `title`; no other title replaces it then
    add_tags: tuple[str, ...] = ()
    remove_tags: tuple[str, ...] = ()


def amended(info: SessionInfo, amendments: Iterable[Amendment]) -> SessionInfo:
    for change in amendments:
        if change.title is not None and (change.named or not info.named):
            info = replace(info, title=one_line(change.title, 200), named=change.named)
        tags = {*info.tags, *change.add_tags} - set(change.remove_tags)
        info = replace(info, tags=tuple(sorted(tags)))
    return info


def commit_id(lease: Lease) -> str:
    """Return a new id that names the epoch, so that the database shows which one wrote last."""
    return f"{lease.epoch}:{new_key()}"


SPENDING = "spending"  # the slot that holds a session's totals by model


def spending_in(slots: Mapping[str, str]) -> dict[str, Totals]:
    """Return the totals by model, without what was imported or saved before this slot existed."""
    return {model: Totals(**one) for model, one in json.loads(slots.get(SPENDING, "{}")).items()}


class Commit(StoreWrite, Returns[Found]):
    """Save all of this or none. It is refused unless `lease` and `expected_tip` are current."""

    id: str
    session: str
    lease: Lease
    create: SessionInfo | None = None  # with the first message
    expected_tip: str | None
    tip: str | None
    entries: tuple[Entry, ...] = ()
    blobs: dict[str, bytes] = Field(default_factory=dict)
    # A session's few mutable values: the half-written answer, the queue, its rules. None removes.
    slots: dict[str, str | None] = Field(default_factory=dict)
    amendments: tuple[Amendment, ...] = ()
    spent: Totals = Totals()
    folder: str | None = None  # relinks the session
    sync: bool = False  # reach the disk before replying


class SwapLease(StoreWrite, Returns[Found]):
    """Give the lease to `owner` (None releases it) if its epoch is still `seen_epoch`."""

    session: str
    seen_epoch: int
    owner: str | None
    socket: str | None = None
    saves_stop: bool = False  # the user stopped its work, and the conversation did not save that


class ForkSession(StoreWrite, Returns[Found]):
    """Make `session`, which shares the branch of `source` that ends at `tip`."""

    source: str
    tip: str | None  # None: the source's own. "": none of its entries
    session: str
    folder: str
    lease: Lease
    as_record: bool = False  # of a subagent of `source`, which goes on from that point


class EraseSession(StoreWrite, Returns[Done]):
    session: str
    lease: Lease
    purge: bool = True  # remove all its contents at once; otherwise a `Scrub` must follow


class CatchUpIndex(StoreWrite, Returns[Done]):
    """Index a few more of the entries that an earlier release wrote."""
