"""A conversation at one instant: what its events add up to."""

from reprise.actors.protocol.content import AssistantMessage
from reprise.actors.protocol.events import (
    EntryAdded,
    SessionChanged,
    State,
    StateChanged,
    Streamed,
    TipMoved,
    TurnEnded,
)
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.runtime.message import Message, Value


class Holder(Value):
    """The supervisor that owns a session."""

    supervisor: str
    pid: int
    description: str  # "another Reprise (pid 4242, on /dev/pts/3)"
    detached: bool = False  # it has no terminal


class Snapshot(Message):
    """The reply to opening a session, and the event that replaces everything known so far. The
    entries are not in it: page back from `tip` with `ReadHistory`."""

    info: SessionInfo
    tip: str | None = None
    state: State = State()
    draft: tuple[Streamed, ...] = ()
    holder: Holder | None = None  # set when another supervisor owns it: it is view-only here

    def after(self, event: Message) -> "Snapshot":
        match event:
            case Snapshot():
                return event
            case StateChanged():
                return self.model_copy(update={"state": event.state})
            case SessionChanged():
                return self.model_copy(update={"info": event.info})
            case Streamed():
                return self.model_copy(update={"draft": _extended(self.draft, event)})
            case EntryAdded(entry=entry):
                draft = () if isinstance(entry.body, AssistantMessage) else self.draft
                return self.model_copy(update={"tip": entry.id, "draft": draft})
            case TipMoved():
                return self.model_copy(update={"tip": event.tip, "draft": ()})
            case TurnEnded():
                return self.model_copy(update={"draft": ()})
            case _:
                return self


def _extended(draft: tuple[Streamed, ...], more: Streamed) -> tuple[Streamed, ...]:
    if draft and draft[-1].kind == more.kind:
        return (*draft[:-1], Streamed(kind=more.kind, text=draft[-1].text + more.text))
    return (*draft, more)
