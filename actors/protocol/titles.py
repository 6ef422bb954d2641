"""Messages for titling sessions."""

from reprise.actors.protocol.command import Command
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.protocol.store import StoreQuery
from reprise.actors.runtime.message import Message, Returns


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
