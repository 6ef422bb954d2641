"""What the RPC protocol says unasked."""

from typing import Literal

from pydantic import Field

from reprise.ui.client.values import (
    AttemptTable,
    Card,
    Entry,
    Goal,
    Job,
    SessionInfo,
    State,
    Totals,
    Undone,
    Value,
    View,
)


class Ready(Value):
    """Always the first line. `view` is the session that the flags chose."""

    type: Literal["ready"] = "ready"
    version: int
    view: View


class Warned(Value):
    """Something that the user should know."""

    type: Literal["warned"] = "warned"
    session: str | None
    text: str


class _OfSession(Value):
    session: str


class TurnStarted(_OfSession):
    """A prompt, or a job's end, started a turn."""

    type: Literal["turn_started"] = "turn_started"


class TurnEnded(_OfSession):
    """`text` is the final message, and `reason` says why there is none.

    The work is complete only if `outcome` is `done` and `undone` is empty.
    """

    type: Literal["turn_ended"] = "turn_ended"
    outcome: Literal["done", "interrupted", "failed"]
    text: str
    reason: str
    cause: str | None = Field(default=None, description="Such as `goal_unmet` or `budget`")
    undone: list[Undone] = Field(default_factory=list)
    goal: Goal | None = None
    attempts: AttemptTable | None = None
    totals: Totals


class Streamed(_OfSession):
    """More of the answer being written. The next assistant entry replaces all of it."""

    type: Literal["streamed"] = "streamed"
    kind: Literal["text", "thinking"]
    text: str


class EntryAdded(_OfSession):
    """An entry was saved, and is the new tip."""

    type: Literal["entry_added"] = "entry_added"
    entry: Entry


class TipMoved(_OfSession):
    """The current branch is another one: read `history` again."""

    type: Literal["tip_moved"] = "tip_moved"
    tip: str | None


class StateChanged(_OfSession):
    """The whole of the new state."""

    type: Literal["state_changed"] = "state_changed"
    state: State


class SessionChanged(_OfSession):
    """Its title, tags or counts changed."""

    type: Literal["session_changed"] = "session_changed"
    info: SessionInfo


class CardShown(_OfSession):
    """A card waits for `approve`, `answer` or `reject`, while it is in the state's `cards`."""

    type: Literal["card_shown"] = "card_shown"
    card: Card


class PlanShown(_OfSession):
    """A card with a `plan` waits for `approve` or `reject`. It holds up no turn, and the next
    message withdraws it."""

    type: Literal["plan_shown"] = "plan_shown"
    card: Card


class JobStarted(_OfSession):
    """Work began in the background."""

    type: Literal["job_started"] = "job_started"
    job: Job


class JobEnded(_OfSession):
    """If nothing is running, a turn usually starts for it a moment later."""

    type: Literal["job_ended"] = "job_ended"
    job: Job


class OutputGrew(_OfSession):
    """The last lines of a command that is waited for, or a subagent's current step. `call` is null
    for `shell`, and `record` is a subagent's session."""

    type: Literal["output_grew"] = "output_grew"
    call: str | None
    tail: str
    record: str | None


class Retrying(_OfSession):
    """A request to the model failed, and will be sent again."""

    type: Literal["retrying"] = "retrying"
    reason: str
    delay_s: float
    attempt: int
    attempts: int


class OwnerChanged(_OfSession):
    """Another Reprise has the session now, or with null, this one."""

    type: Literal["owner_changed"] = "owner_changed"
    held_by: str | None


class Closed(_OfSession):
    """The session's events have ended."""

    type: Literal["closed"] = "closed"
    reason: str


Event = (
    Ready
    | Warned
    | TurnStarted
    | TurnEnded
    | Streamed
    | EntryAdded
    | TipMoved
    | StateChanged
    | SessionChanged
    | CardShown
    | PlanShown
    | JobStarted
    | JobEnded
    | OutputGrew
    | Retrying
    | OwnerChanged
    | Closed
)
