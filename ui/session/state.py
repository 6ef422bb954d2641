"""What a session's events add up to. There is no I/O here, and no clock."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from reprise.actors.protocol.content import ToolResult
from reprise.actors.protocol.entries import Entry
from reprise.actors.protocol.events import (
    EntryAdded,
    OutputGrew,
    Retrying,
    State,
    Streamed,
    TurnEnded,
)
from reprise.actors.protocol.gateway import Closed
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime.message import Message

RECENT_ENTRIES = 64


@dataclass(frozen=True)
class SessionState:
    """One session as a front end knows it, in bounded space. Times are on the caller's clock."""

    view: Snapshot
    closed: str | None = None  # why its events have ended
    began: float | None = None  # when the running work was first seen
    retry: tuple[Retrying, float] | None = None  # and when the wait for it ends
    # The last lines of each running call, and under None those of the user's own command.
    outputs: Mapping[str | None, OutputGrew] = field(default_factory=dict)
    recent: tuple[Entry, ...] = ()  # the newest that arrived, which saves reading them back

    def after(self, event: Message, now: float) -> "SessionState":
        state = replace(self, view=self.view.after(event))
        if isinstance(event, Streamed | EntryAdded | TurnEnded | Snapshot):
            state = replace(state, retry=None)
        match event:
            case Snapshot():
                state = replace(state, closed=None)
            case EntryAdded(entry=entry):
                state = replace(state, recent=(*state.recent[1 - RECENT_ENTRIES :], entry))
                if isinstance(entry.body, ToolResult):
                    state = state._without_output(entry.body.call)
            case OutputGrew():
                state = replace(state, outputs={**state.outputs, event.call: event})
            case Retrying():  # a parked turn's wait is in the live state
                state = replace(state, retry=None if event.until else (event, now + event.delay_s))
            case TurnEnded():
                state = replace(state, began=None)
            case Closed():
                return replace(state.disconnected(), closed=event.reason)
        live = state.view.state
        if live.shell is None:
            state = state._without_output(None)
        began = now if state.began is None else state.began
        return replace(state, began=began if live.running else None)

    def disconnected(self) -> "SessionState":
        """Without all that is only true while events arrive, such as running calls and cards."""
        live = self.view.state
        idle = State(model=live.model, thinking=live.thinking, mode=live.mode, context=live.context)
        view = Snapshot(info=self.view.info, tip=self.view.tip, state=idle)
        return SessionState(view, self.closed)

    def output(self, call: str | None) -> str:
        return self.outputs[call].tail if call in self.outputs else ""

    def _without_output(self, call: str | None) -> "SessionState":
        return replace(self, outputs={key: one for key, one in self.outputs.items() if key != call})
