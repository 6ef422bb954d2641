from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reprise.actors.conversation.turn.state import (
    MAX_NOTICE_TURNS,
    ChangeRequested,
    Effect,
    InboxChecked,
    InterruptRequested,
    NoticesHeld,
    NoticeTimerEnded,
    Phase,
    PromptQueued,
    ResumeRequested,
    SavedTurnFound,
    ShutdownRequested,
    TaskReceived,
    TurnState,
    WorkEnded,
    WorkFound,
    WorkRequested,
    advance,
)
from reprise.actors.conversation.turn.work import after_crash
from reprise.actors.protocol.work import SavedWork
from reprise.actors.runtime.errors import Refused

IDLE = TurnState()
IN_TURN = TurnState(phase=Phase.TURN, holder="a turn")
PROMPT = InboxChecked(has_prompt=True, has_waking_notice=False, notices_start_turns=True)
NOTICE = InboxChecked(has_prompt=False, has_waking_notice=True, notices_start_turns=True)
EMPTY = InboxChecked(has_prompt=False, has_waking_notice=False, notices_start_turns=True)
TIMER = NoticeTimerEnded(card_waiting=False)
STAYS_IDLE = (Effect.DELIVER_NOTICES, Effect.PUBLISH_IDLE)


def after(*events, state=IDLE):
    for event in events:
        state, _ = advance(state, event)
    return state


def test_a_prompt_starts_a_turn_and_the_next_waits_for_its_end():
    assert advance(IDLE, PromptQueued()) == (IDLE, (Effect.CHECK_INBOX,))
    assert advance(IDLE, PROMPT) == (IN_TURN, (Effect.DELIVER_PROMPT, Effect.START_TURN))
    assert advance(IN_TURN, PROMPT) == (IN_TURN, ())
    assert advance(IN_TURN, WorkEnded()) == (IDLE, (Effect.CHECK_INBOX,))


@pytest.mark.parametrize(
    ("earlier", "code", "text"),
    [
        (PROMPT, "invalid", "a rewind cannot start while a turn is running"),
        (WorkRequested("a compaction"), "invalid", "while a compaction is running"),
        (ShutdownRequested("the user left"), "gone", "the session is closing: the user left"),
    ],
)
def test_work_that_cannot_start_is_told_why(earlier, code, text):
    with pytest.raises(Refused, match=text) as raised:
        advance(after(earlier), WorkRequested("a rewind"))
    assert raised.value.code == code


def test_after_an_interrupt_only_a_new_message_starts_a_turn():
    paused = after(PROMPT, InterruptRequested(), WorkEnded())
    assert advance(paused, PROMPT) == advance(paused, NOTICE) == (paused, STAYS_IDLE)
    assert after(PromptQueued(), PROMPT, state=paused) == IN_TURN


def test_notices_are_gathered_under_one_timer():
    due, effects = advance(IDLE, NOTICE)
    assert effects == (Effect.DELIVER_NOTICES, Effect.START_NOTICE_TIMER, Effect.PUBLISH_IDLE)
    assert advance(due, NOTICE) == advance(due, EMPTY) == (due, STAYS_IDLE)
    assert advance(due, TIMER) == (replace(IN_TURN, notice_turns=1), (Effect.START_TURN,))


def test_a_notice_waits_for_typing_cards_and_other_work():
    due = after(NOTICE)
    assert advance(due, NoticeTimerEnded(card_waiting=True)) == (due, ())
    for start, end in ((NoticesHeld(True), NoticesHeld(False)), (WorkRequested("!"), WorkEnded())):
        waiting = after(start, state=due)
        assert advance(waiting, TIMER) == (waiting, ())
        assert after(end, TIMER, state=waiting).phase is Phase.TURN


@pytest.mark.parametrize(
    "event",
    [PROMPT, InterruptRequested(), ShutdownRequested("bye"), InboxChecked(False, False, False)],
)
def test_a_notice_stops_being_due(event):
    assert not after(NOTICE, event).notice_due


def test_notices_start_only_so_many_turns_until_the_user_speaks():
    spent = after(*[NOTICE, TIMER, WorkEnded()] * MAX_NOTICE_TURNS)
    assert advance(spent, NOTICE) == (spent, STAYS_IDLE)
    assert after(PROMPT, WorkEnded(), NOTICE, state=spent).notice_due


def test_a_subagent_has_one_turn():
    fresh = TurnState(single_turn=True)
    assert advance(fresh, NOTICE) == (fresh, STAYS_IDLE)
    assert advance(fresh, TaskReceived())[1] == (Effect.START_TURN,)
    done = after(TaskReceived(), WorkEnded(), state=fresh)
    assert advance(done, PROMPT) == (done, STAYS_IDLE)


def test_a_suspended_turn_is_resumed_or_abandoned_but_outlasts_a_shutdown():
    suspended = after(SavedTurnFound())
    assert advance(suspended, PROMPT) == (suspended, ())
    assert advance(suspended, ResumeRequested()) == (IN_TURN, (Effect.RESUME_TURN,))
    assert advance(suspended, ChangeRequested()) == (IDLE, (Effect.ABANDON_TURN,))
    closing = after(ShutdownRequested("bye"), state=suspended)
    for state in (IDLE, IN_TURN, closing):
        assert advance(state, ResumeRequested()) == advance(state, ChangeRequested()) == (state, ())


def test_a_turn_that_a_crash_cut_off_goes_on_unless_it_was_stopped():
    cut_off = WorkFound(has_turn=True, paused=False, notice_due=False)
    assert advance(IDLE, cut_off) == (IN_TURN, (Effect.CONTINUE_TURN,))
    closing = after(ShutdownRequested("bye"))
    assert advance(closing, cut_off) == (closing, ())
    stopped = after(WorkFound(has_turn=True, paused=True, notice_due=True))
    for inbox in (PROMPT, NOTICE):
        assert advance(stopped, inbox) == (stopped, STAYS_IDLE)


def test_a_notice_that_was_due_at_a_crash_still_starts_its_turn():
    state, effects = advance(IDLE, WorkFound(has_turn=False, paused=False, notice_due=True))
    assert effects == (Effect.START_NOTICE_TIMER, Effect.CHECK_INBOX)
    state = after(InboxChecked(False, False, True), state=state)
    assert advance(state, TIMER)[1] == (Effect.START_TURN,)


def test_crashes_add_up_until_the_turn_gets_to_other_calls():
    saved, counts = SavedWork(socket=None, mode="manual"), []
    for cut_calls in ("", "a", "a", "", "a", "b"):
        saved = after_crash(saved, cut_calls)
        counts.append(saved.crashes)
    assert counts == [1, 1, 2, 3, 4, 1]


EVENTS = st.one_of(
    st.builds(InboxChecked, st.booleans(), st.booleans(), st.booleans()),
    st.builds(NoticeTimerEnded, st.booleans()),
    st.builds(NoticesHeld, st.booleans()),
    st.sampled_from([PromptQueued(), WorkEnded(), WorkRequested("a rewind"), InterruptRequested()]),
    st.sampled_from([TaskReceived(), ResumeRequested(), ChangeRequested(), ShutdownRequested("x")]),
)
# Single events seldom add up to a long run of notices, so whole runs are drawn too.
NOTICE_RUNS = st.integers(1, 12).map(lambda count: [NOTICE, TIMER, WorkEnded()] * count)


@settings(max_examples=200)
@given(
    single_turn=st.booleans(),
    saved=st.booleans(),
    runs=st.lists(st.lists(EVENTS, max_size=8) | NOTICE_RUNS, max_size=8),
)
def test_the_guarantees_hold_for_any_events(single_turn, saved, runs):
    """What is true is tracked from the events and effects alone, and the state must agree."""
    state = after(*[SavedTurnFound()] * saved, state=TurnState(single_turn=single_turn))
    running = closing = interrupted = timer = False
    notice_turns = 0
    for event in (event for run in runs for event in run):
        if event == WorkEnded() and not running:
            continue
        try:
            state, effects = advance(state, event)
        except Refused:
            assert running or closing or saved
            continue
        starts_turn = Effect.START_TURN in effects or Effect.RESUME_TURN in effects
        if Effect.RESUME_TURN in effects or Effect.ABANDON_TURN in effects:
            assert saved and not closing
            saved = False
        if starts_turn or isinstance(event, WorkRequested):
            assert not (running or closing or saved)
            running = True
        if Effect.START_NOTICE_TIMER in effects:
            assert not (timer or single_turn)
            timer = True
        match event:
            case NoticeTimerEnded(card_waiting) if starts_turn:
                notice_turns += 1
                assert timer and not (interrupted or card_waiting or state.notices_held)
                assert notice_turns <= MAX_NOTICE_TURNS
            case _ if starts_turn:
                assert not (interrupted and isinstance(event, InboxChecked))
                notice_turns = 0
            case WorkEnded():
                assert effects == (Effect.CHECK_INBOX,)  # so no prompt is left behind
                running = False
            case InterruptRequested() | PromptQueued():
                interrupted = event == InterruptRequested()
            case ShutdownRequested():
                closing = True
        assert timer or not state.notice_due
        timer = state.notice_due
        assert (state.holder is not None) == running
        assert (state.phase in (Phase.TURN, Phase.OTHER_WORK)) == running
        assert (state.phase is Phase.SUSPENDED) == saved
