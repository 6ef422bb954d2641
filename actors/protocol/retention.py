"""Messages for deleting many sessions, and for leaving no trace of them."""

from reprise.actors.protocol.gateway import Request
from reprise.actors.protocol.store import Query, Write
from reprise.actors.runtime.message import Done, Message, Returns, Value


class Due(Value):
    """A session, as it was when it was found due. One that has gone on since is spared."""

    session: str
    updated: float


class Expired(Message):
    sessions: tuple[Due, ...]


class FindExpired(Query, Returns[Expired]):
    """By the settings of each session's own folder."""

    home: str


class Pruned(Message):
    deleted: tuple[str, ...]


class PruneSessions(Request, Returns[Pruned]):
    """Unlike `DeleteSession`, it spares those that are named, tagged or open."""

    sessions: tuple[Due, ...]


class Scrubbed(Message):
    complete: bool  # False: a reader holds the log, where the words still are


class Scrub(Write, Returns[Scrubbed]):
    """Rid the search index, the blobs and the log of what has been erased."""


class Relist(Write, Returns[Done]):
    """List a session although its only turn failed, because nobody saw that happen."""

    session: str
