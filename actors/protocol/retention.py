"""Messages for deleting many sessions, and for leaving no trace of them."""

from reprise.actors.protocol.gateway import SupervisorRequest
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.protocol.store import StoreQuery, StoreWrite
from reprise.actors.runtime.message import Done, Message, Returns, Value


class DueSession(Value):
    """A session, as it was when it was found due. One that has gone on since is spared."""

    session: str
    updated: float

    def holds_for(self, info: SessionInfo) -> bool:
        return info.updated == self.updated and not (info.named or info.tags or info.parent)


class Expired(Message):
    sessions: tuple[DueSession, ...]


class FindExpired(StoreQuery, Returns[Expired]):
    """Find the sessions that have expired under the settings of their own folders."""

    home: str


class Pruned(Message):
    deleted: tuple[str, ...]


class PruneSessions(SupervisorRequest, Returns[Pruned]):
    """Delete sessions, but spare those that are named, tagged or open."""

    sessions: tuple[DueSession, ...]
    more: bool = False  # another follows, and the costly clearing up can wait for the last


class Erased(Message):
    folders: dict[str, str]  # the folder of each erased session
    leased: tuple[DueSession, ...]  # due, but they have an owner, who may be dead


class EraseUnowned(StoreWrite, Returns[Erased]):
    """Erase those that are still due and have no owner. It is atomic, so it needs no lease."""

    sessions: tuple[DueSession, ...]


class HistoryLines(Message):
    by_session: dict[str, frozenset[str]]


class FindHistoryLines(StoreQuery, Returns[HistoryLines]):
    """Which lines of the input box's history, by their digests, were typed in these sessions."""

    sessions: tuple[str, ...]
    digests: frozenset[str]


class Sharers(Message):
    sessions: tuple[str, ...]


class FindSharers(StoreQuery, Returns[Sharers]):
    """The other sessions that hold some of this one's entries, as a fork does."""

    session: str


class Scrubbed(Message):
    obstacle: str | None = None  # why some of it is still there


class Scrub(StoreWrite, Returns[Scrubbed]):
    """Rid the file, its indexes and its log of what has been erased, and give the space back. It
    takes many transactions."""


class Relist(StoreWrite, Returns[Done]):
    """List a session although its only turn failed, because nobody saw that happen."""

    session: str
