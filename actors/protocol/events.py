"""What a conversation tells those who watch it."""

from typing import Annotated, Literal

from pydantic import Field

from reprise.actors.protocol.actions import Card
from reprise.actors.protocol.attempts import AttemptTable
from reprise.actors.protocol.budgets import Budget
from reprise.actors.protocol.content import AssistantMessage
from reprise.actors.protocol.context import ContextUse
from reprise.actors.protocol.entries import Cause, Entry, Todo
from reprise.actors.protocol.goals import Goal
from reprise.actors.protocol.job import JobInfo
from reprise.actors.protocol.sessions import SessionInfo, Totals
from reprise.actors.protocol.status import Status
from reprise.actors.runtime.message import Message, Value
from reprise.actors.settings.schema import Mode, Sandbox, ThinkingLevel


class Queued(Value):
    """A message that is saved but not yet delivered."""

    id: str
    text: str
    steering: bool


class Progress(Value):
    """Long work that is not a turn's own: a download, a compaction."""

    label: str
    done: int = 0
    total: int = 0
    unit: Literal["steps", "bytes"] = "steps"
    interruptible: bool = True  # an interrupt cancels it; if not, the label says what does


class Wait(Value):
    """A time before which no request goes to the model. The work then goes on by itself."""

    until: float  # in Unix time
    reason: str
    stated: bool = False  # the server named the time; otherwise it is only that of the next try


class Undone(Value):
    """Work that was left out, although the turn may have an answer."""

    # unapproved: a call needed an approval that nobody could give. cut_off: the answer is partial.
    # shortened: the model worked from only a part of the user's message.
    # unlanded: an isolated subagent's work could not land, and is in the worktree named by `about`.
    kind: Literal["unapproved", "cut_off", "shortened", "unlanded"]
    tool: str | None = None
    about: str | None = None  # the call's command, address or paths, on one line


class TurnStarted(Message):
    type: Literal["turn_started"] = "turn_started"


class TurnEnded(Message):
    type: Literal["turn_ended"] = "turn_ended"
    id: str
    outcome: Literal["done", "interrupted", "failed"]
    text: str = ""  # the final message
    reason: str = ""
    cause: Cause | None = None
    undone: tuple[Undone, ...] = ()
    goal: Goal | None = None
    attempts: AttemptTable | None = None
    totals: Totals = Totals()


class State(Value):
    """All that is live about a conversation. It is small, so each change sends it whole."""

    model: str = ""
    thinking: ThinkingLevel | None = None  # in force, which may not be the level that was chosen
    server: str = ""  # where the session is held: an address or "local"; empty if nowhere yet
    provider: str | None = None  # the `[providers.NAME]` table of that server
    mode: Mode = "manual"
    rules: tuple[str, ...] = ()
    project_rules: tuple[str, ...] = ()  # as of the last call that was judged
    sandbox: Sandbox | None = None  # set while the model's commands are confined
    running: bool = False  # a turn, or the user's own command
    calls: tuple[str, ...] = ()  # the tool calls that are running
    shell: str | None = None  # the user's own command, while it is waited for
    cards: tuple[Card, ...] = ()  # in the order to show them
    queue: tuple[Queued, ...] = ()
    todos: tuple[Todo, ...] = ()
    instructions: tuple[str, ...] = ()  # the paths of the instruction files that were loaded
    jobs: tuple[JobInfo, ...] = ()
    notice_due: bool = False  # a job has ended, and a turn will start for it
    waiting: Wait | None = None  # the turn, or a subagent, waits for the model's server
    goal: Goal | None = None  # one that has ended stays until the next turn
    budget: Budget | None = None
    attempts: AttemptTable | None = None
    attempts_planned: int = 0  # how many the next message gets
    progress: Progress | None = None
    context: ContextUse | None = None
    notifying: bool = False  # a hook that tells the user about the work still runs
    not_saved: str | None = None  # why saving is held up
    undone: tuple[Undone, ...] = ()  # since the last turn ended; the next end reports it
    last_turn: TurnEnded | None = None

    @property
    def running_jobs(self) -> list[JobInfo]:
        return [job for job in self.jobs if job.state == "running"]

    @property
    def busy(self) -> bool:
        working = self.running or self.notice_due or self.progress or self.not_saved
        return bool(working or self.running_jobs or self.notifying)

    @property
    def status(self) -> Status | None:
        """None if no work is under way. A server is no work."""
        jobs = [job for job in self.running_jobs if not (job.is_idle or job.is_server)]
        if self.cards:
            return Status("waiting_for_you")
        if self.waiting is not None:
            return Status("waiting_until", self.waiting.until)
        if self.running or self.notice_due or any(job.kind == "subagent" for job in jobs):
            return Status("working")
        return Status("background") if jobs else None

    @property
    def has_unfinished_jobs(self) -> bool:
        """What a finished command left running, usually a server, was never going to finish."""
        return any(job.kind != "left_running" for job in self.running_jobs)


class StateChanged(Message):
    type: Literal["state_changed"] = "state_changed"
    state: State


class SessionChanged(Message):
    type: Literal["session_changed"] = "session_changed"
    info: SessionInfo


class Streamed(Message):
    """More of the answer being written. The next assistant entry replaces all of it."""

    type: Literal["streamed"] = "streamed"
    kind: Literal["text", "thinking"]
    text: str


class EntryAdded(Message):
    """Sent once the entry is saved."""

    type: Literal["entry_added"] = "entry_added"
    entry: Entry


class TipMoved(Message):
    """The current branch is another one: read the history again from `tip`."""

    type: Literal["tip_moved"] = "tip_moved"
    tip: str | None
    reloaded: bool = False  # a new process read it from the store, so entries may have been missed


class OutputGrew(Message):
    """The last lines of a command that is waited for, or a subagent's current step."""

    type: Literal["output_grew"] = "output_grew"
    call: str | None  # None for the user's own command
    tail: str
    record: str | None = None  # a subagent's session


class Retrying(Message):
    type: Literal["retrying"] = "retrying"
    reason: str
    delay_s: float
    attempt: int
    attempts: int
    until: float | None = None  # in Unix time, if the turn is parked; see `State.waiting`


class Warned(Message):
    type: Literal["warned"] = "warned"
    text: str


Event = Annotated[
    TurnStarted
    | TurnEnded
    | StateChanged
    | SessionChanged
    | Streamed
    | EntryAdded
    | TipMoved
    | OutputGrew
    | Retrying
    | Warned,
    Field(discriminator="type"),
]


def cut_off(answer: AssistantMessage) -> tuple[Undone, ...]:
    """What a turn leaves undone by ending with this answer."""
    return () if answer.stop == "done" else (Undone(kind="cut_off"),)


def merged(earlier: Message, later: Message) -> Event | None:
    """One event that says what two adjacent ones say, if there is one."""
    match earlier, later:
        case Streamed() as first, Streamed() as second if first.kind == second.kind:
            return Streamed(kind=first.kind, text=first.text + second.text)
        case StateChanged(), StateChanged() as changed:
            return changed
        case OutputGrew() as before, OutputGrew() as after if before.call == after.call:
            return after
        case _:
            return None
