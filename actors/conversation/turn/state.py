"""The turn's state machine: when a turn may start, and what may run in its place. No I/O.

    IDLE ──── a prompt, a job's notice or a subagent's task ───▶ TURN ──────── WorkEnded ──▶ IDLE
    IDLE ──── WorkRequested (`!`, a compaction, a rewind) ─────▶ OTHER_WORK ── WorkEnded ──▶ IDLE
    IDLE ──── WorkFound (a crash cut its turn off) ────────────▶ TURN
    IDLE ──── SavedTurnFound (it was waiting on a card) ───────▶ SUSPENDED
    SUSPENDED ──── ResumeRequested ────────────────────────────▶ TURN
    SUSPENDED ──── ChangeRequested ────────────────────────────▶ IDLE

`advance` is the only place where the state changes. It guarantees that one thing runs at a time,
that nothing starts once the session is closing, that no turn starts by itself after an interrupt
until the user sends a message, and that notices alone start at most `MAX_NOTICE_TURNS` in a row.
"""

import enum
from dataclasses import dataclass, replace
from typing import assert_never

from reprise.actors.runtime.errors import Refused

MAX_NOTICE_TURNS = 10


class Phase(enum.Enum):
    IDLE = enum.auto()
    TURN = enum.auto()
    OTHER_WORK = enum.auto()
    SUSPENDED = enum.auto()  # a saved turn waits for a front end that can show its card


@dataclass(frozen=True)
class TurnState:
    single_turn: bool = False  # a subagent pauses for good after its one turn
    phase: Phase = Phase.IDLE
    holder: str | None = None  # what is running, in words for a refusal
    paused: bool = False  # the user stopped something, and has sent no message since
    closing: str | None = None  # why the process is about to end
    notice_due: bool = False  # a job's notice will start a turn when the timer ends
    notices_held: bool = False  # the user is typing
    notice_turns: int = 0  # those that notices have started since the user's last turn


@dataclass(frozen=True)
class PromptQueued:
    """The user's message is in the inbox."""


@dataclass(frozen=True)
class InboxChecked:
    has_prompt: bool
    has_waking_notice: bool
    notices_start_turns: bool  # what the front end allows


@dataclass(frozen=True)
class NoticeTimerEnded:
    card_waiting: bool


@dataclass(frozen=True)
class NoticesHeld:
    held: bool


@dataclass(frozen=True)
class TaskReceived:
    """A subagent has its task."""


@dataclass(frozen=True)
class WorkRequested:
    what: str


@dataclass(frozen=True)
class WorkEnded:
    """The turn, or the other work, is over."""


@dataclass(frozen=True)
class InterruptRequested:
    pass


@dataclass(frozen=True)
class ShutdownRequested:
    why: str


@dataclass(frozen=True)
class SavedTurnFound:
    pass


@dataclass(frozen=True)
class WorkFound:
    """A new process goes on with the work of one that died."""

    has_turn: bool
    paused: bool
    notice_due: bool


@dataclass(frozen=True)
class ResumeRequested:
    """A front end that can show the suspended turn's card has arrived, or the user retries."""


@dataclass(frozen=True)
class ChangeRequested:
    """A command that is not read-only is about to be handled."""


TurnEvent = (
    PromptQueued
    | InboxChecked
    | NoticeTimerEnded
    | NoticesHeld
    | TaskReceived
    | WorkRequested
    | WorkEnded
    | InterruptRequested
    | ShutdownRequested
    | SavedTurnFound
    | WorkFound
    | ResumeRequested
    | ChangeRequested
)


class Effect(enum.Enum):
    """What the scheduler must do, in order and with no `await` between."""

    CHECK_INBOX = enum.auto()  # and report it with `InboxChecked`
    DELIVER_PROMPT = enum.auto()
    DELIVER_NOTICES = enum.auto()
    START_NOTICE_TIMER = enum.auto()  # it repeats until `notice_due` is over
    START_TURN = enum.auto()
    RESUME_TURN = enum.auto()  # from its card
    CONTINUE_TURN = enum.auto()  # from its last saved step, after a crash
    ABANDON_TURN = enum.auto()
    PUBLISH_IDLE = enum.auto()


Transition = tuple[TurnState, tuple[Effect, ...]]


def advance(state: TurnState, event: TurnEvent) -> Transition:
    """Raises `Refused` if work is requested that cannot start now."""
    is_suspended = state.phase is Phase.SUSPENDED and state.closing is None
    match event:
        case PromptQueued():
            return replace(state, paused=False), (Effect.CHECK_INBOX,)
        case InboxChecked():
            return _after_inbox_check(state, event) if _is_free(state) else (state, ())
        case NoticeTimerEnded(card_waiting):
            if not (state.notice_due and _is_free(state)) or state.notices_held or card_waiting:
                return state, ()
            return _in_turn(state, state.notice_turns + 1), (Effect.START_TURN,)
        case NoticesHeld(held):
            return replace(state, notices_held=held), ()
        case TaskReceived():
            _require_free(state, "a turn")
            return _in_turn(state), (Effect.START_TURN,)
        case WorkRequested(what):
            _require_free(state, what)
            return replace(state, phase=Phase.OTHER_WORK, holder=what), ()
        case WorkEnded():
            assert state.holder is not None
            paused = state.paused or (state.single_turn and state.phase is Phase.TURN)
            idle = replace(state, phase=Phase.IDLE, holder=None, paused=paused)
            return idle, (Effect.CHECK_INBOX,)
        case InterruptRequested():
            return replace(state, paused=True, notice_due=False), ()
        case ShutdownRequested(why):
            return replace(state, closing=state.closing or why, notice_due=False), ()
        case SavedTurnFound():
            assert state.phase is Phase.IDLE
            return replace(state, phase=Phase.SUSPENDED), ()
        case WorkFound():
            return _after_crash(state, event) if _is_free(state) else (state, ())
        case ResumeRequested():
            return (_in_turn(state), (Effect.RESUME_TURN,)) if is_suspended else (state, ())
        case ChangeRequested():
            idle = replace(state, phase=Phase.IDLE)
            return (idle, (Effect.ABANDON_TURN,)) if is_suspended else (state, ())
        case _:
            assert_never(event)


def _after_crash(state: TurnState, work: WorkFound) -> Transition:
    if work.paused:
        return replace(state, paused=True), (Effect.CHECK_INBOX,)
    if work.has_turn:
        return _in_turn(state), (Effect.CONTINUE_TURN,)
    timer = (Effect.START_NOTICE_TIMER,) if work.notice_due else ()
    return replace(state, notice_due=work.notice_due), (*timer, Effect.CHECK_INBOX)


def _after_inbox_check(state: TurnState, inbox: InboxChecked) -> Transition:
    if inbox.has_prompt and not state.paused:
        return _in_turn(state), (Effect.DELIVER_PROMPT, Effect.START_TURN)
    may_wake = inbox.notices_start_turns and not (state.paused or state.single_turn)
    # A notice that starts no turn is read by the model with whatever comes next.
    is_wanted = state.notice_due or inbox.has_waking_notice
    is_due = is_wanted and may_wake and state.notice_turns < MAX_NOTICE_TURNS
    timer = (Effect.START_NOTICE_TIMER,) if is_due and not state.notice_due else ()
    return replace(state, notice_due=is_due), (Effect.DELIVER_NOTICES, *timer, Effect.PUBLISH_IDLE)


def _in_turn(state: TurnState, notice_turns: int = 0) -> TurnState:
    return replace(
        state, phase=Phase.TURN, holder="a turn", notice_due=False, notice_turns=notice_turns
    )


def _is_free(state: TurnState) -> bool:
    return state.phase is Phase.IDLE and state.closing is None


def _require_free(state: TurnState, what: str) -> None:
    if state.closing is not None:
        raise Refused("gone", f"the session is closing: {state.closing}")
    if state.phase is not Phase.IDLE:
        raise Refused("invalid", f"{what} cannot start while {state.holder or 'a turn'} is running")
