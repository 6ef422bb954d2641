"""Entries that change what the model is sent, and what a client may ask about its context."""

from typing import Literal

from pydantic import Field

from reprise.actors.protocol.command import Command
from reprise.actors.protocol.content import (
    AssistantMessage,
    Media,
    Origin,
    ToolCall,
    ToolResult,
    UserMessage,
)
from reprise.actors.protocol.sessions import Totals
from reprise.actors.runtime.message import Done, Message, Returns, Value

# auto: a request waited for it. ahead: written in the background. edit: rewritten by the user.
Trigger = Literal["auto", "ahead", "manual", "edit"]


class Clearing(Value):
    """A batch of earlier entries that are sent in a shorter form from here on."""

    type: Literal["clearing"] = "clearing"
    # Entry -> how many of its characters stay. With none, a tool result is a one-line stub.
    kept_chars: dict[str, int]
    freed_tokens: int = 0
    cache_was_lost: bool = False  # which is why it was done now


class Pin(Value):
    """The message in `entry` is sent word for word, whatever summary covers it."""

    type: Literal["pin"] = "pin"
    entry: str
    speaker: Literal["user", "assistant"]
    text: str
    media: tuple[Media, ...] = ()


class Unpin(Value):
    type: Literal["unpin"] = "unpin"
    entry: str


class FileCall(Value):
    """A call that read or changed a file, with its result."""

    call: ToolCall
    result: ToolResult
    # Of each file after the call, by path.
    versions: dict[str, str | None]
    origin: Origin | None = None

    @property
    def messages(self) -> tuple[AssistantMessage, ToolResult]:
        return AssistantMessage(blocks=(self.call,), origin=self.origin), self.result


class Carried(Value):
    """What is copied across a compaction word for word, since a summary may omit anything."""

    request: tuple[UserMessage, ...] = ()  # the user's latest input, if the summary covers it
    answered: bool = False  # the summary also covers the end of that turn
    words: tuple[str, ...] = ()  # the user's earlier messages, oldest first
    pins: tuple[Pin, ...] = ()
    changed: tuple[str, ...] = ()  # paths, the latest last
    read: tuple[str, ...] = ()
    files: tuple[FileCall, ...] = ()  # the latest reads of the files in hand, and the edits since
    versions: dict[str, str] = Field(default_factory=dict)  # of each file as last seen; never sent
    todos: tuple[str, ...] = ()
    jobs: tuple[str, ...] = ()
    plan: str = ""
    skills: dict[str, str] = Field(default_factory=dict)  # by name; "" if there was no room


class Span(Value):
    """What one request for a summary read: characters of the source, and the entries in them."""

    start: int
    end: int
    first: str
    last: str


class Compaction(Value):
    """A summary that stands for the branch up to and including the entry `covers`."""

    type: Literal["compaction"] = "compaction"
    summary: str
    covers: str
    previous: str | None = None  # the compaction that was in force before
    edits: str | None = None  # the one that the model wrote, if this is the user's version of it
    carried: Carried = Carried()
    trigger: Trigger = "auto"
    hint: str = ""
    model: str = ""
    spans: tuple[Span, ...] = ()
    omissions: tuple[str, ...] = ()  # what had to be left out, in words for the user
    tokens_before: int = 0
    tokens_after: int = 0
    spent: Totals = Totals()


class CompactionHalt(Value):
    """A compaction ended without a summary, and changed nothing."""

    type: Literal["compaction_halt"] = "compaction_halt"
    outcome: Literal["interrupted", "failed"]
    reason: str = ""
    parts_kept: int = 0
    spent: Totals = Totals()


class CompactionUndo(Value):
    """The user took a compaction back. The one before it, if any, is in force again."""

    type: Literal["compaction_undo"] = "compaction_undo"
    restores: str | None = None
    covers: str = ""  # as in the one that is restored


ContextBody = Compaction | CompactionHalt | CompactionUndo | Clearing | Pin | Unpin


def horizon_of(body: Value) -> str | None:
    """The entry at which loading may stop, going back from the tip: "" for the root, or None if
    `body` does not decide that. The newest entry that decides it wins."""
    return body.covers if isinstance(body, Compaction | CompactionUndo) else None


class ContextUse(Value):
    tokens: int
    window: int | None  # None: unknown
    estimated: bool


class Compacted(Message):
    record: Compaction | CompactionHalt | None  # None: there is nothing to compact yet


class Compact(Command, Returns[Compacted]):
    """Answered when the compaction has ended and its record is saved. `Interrupt` stops it."""

    read_only = True  # until it finds something to compact, and takes the turn lock

    hint: str = ""
    summary: str = ""  # the user's own, for when the model cannot write one


class SavedCompaction(Value):
    entry: str
    before: str  # the tip of the history as it was until then
    at: float
    record: Compaction


class Compactions(Message):
    newest_first: tuple[SavedCompaction, ...]
    sent: str  # the first of them as the model reads it
    pins: tuple[Pin, ...]


class ListCompactions(Command, Returns[Compactions]):
    """The compaction in force and those that it builds on, and the pins."""

    read_only = True


class EditSummary(Command, Returns[Done]):
    compaction: str  # the entry that the user was shown
    summary: str


class UndoCompaction(Command, Returns[Done]):
    """Send the messages that the summary in force stands for, and keep all that was said since."""


class OpenBeforeCompaction(Command, Returns[Done]):
    """Move the tip to where it was before a compaction. What came after stays in the tree."""

    compaction: str


class SetPin(Command, Returns[Done]):
    entry: str
    pinned: bool = True


class WindowReport(Message):
    """How the window is used. All figures are estimated tokens."""

    model: str
    window: int | None
    budgeted: int  # the window, or what stands in for it
    reserved: int  # for the answer, and as a margin
    compact_at: int | None
    early_from: int | None = None  # from here on it compacts as soon as that lowers the bill
    shares: dict[str, int]  # of the next request, by what fills it
    cleared: int  # tool results
    pins: int
    summary_ready: bool


class MeasureWindow(Command, Returns[WindowReport]):
    read_only = True


class AsideAnswer(Message):
    text: str


class AskAside(Command, Returns[AsideAnswer]):
    """Ask the model about the conversation, and leave no trace in it. It works during a turn."""

    read_only = True
    kind: Literal["question", "summary", "recap"]
    text: str = ""
