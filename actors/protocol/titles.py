"""Messages for titling sessions, and for the list that tells them apart."""

from pydantic import Field

from reprise.actors.protocol.command import Command
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.protocol.store import StoreQuery
from reprise.actors.runtime.message import Message, Returns, Value


class Opening(Message):
    """How a session began."""

    info: SessionInfo
    prompts: tuple[str, ...]  # the starts of the first few
    replied: bool
    unfinished: bool  # an action was rejected, or a turn stopped


class ReadOpening(StoreQuery, Returns[Opening]):
    session: str


class Suggestion(Message):
    title: str | None  # None: the present one should stay


class SuggestTitle(Command, Returns[Suggestion]):
    """Ask this conversation's model for another session's title, without opening that one."""

    session: str


class Browsed(Value):
    info: SessionInfo
    quote: str | None = None  # the text that matched, when the title did not
    twin: str = ""  # what tells it from others that have its title


class SessionPage(Message):
    sessions: tuple[Browsed, ...]
    offset: int
    total: int


class BrowseSessions(StoreQuery, Returns[SessionPage]):
    """`ListSessions` for the picker."""

    folder: str | None = None
    words: str = ""
    with_tag: str | None = None
    offset: int = Field(default=0, ge=0)
    limit: int = Field(default=100, ge=1, le=1000)
    around: str | None = None  # without `words`: the page that has this session, if it is listed
