"""Driving the turn's state machine with trio."""

from collections.abc import Awaitable, Callable
from typing import assert_never

import trio

from reprise.actors.conversation.inbox import Inbox
from reprise.actors.conversation.journal import Journal
from reprise.actors.conversation.publisher import Publisher
from reprise.actors.conversation.turn import recovery, state
from reprise.actors.conversation.turn.state import Effect
from reprise.actors.conversation.turn_lock import TurnLock
from reprise.actors.protocol.entries import Halt
from reprise.actors.protocol.events import TurnStarted

GATHER_NOTICES_S = 1.0
_LOOK_AGAIN_S = 0.2


class TurnScheduler(TurnLock):
    """Holds the one `TurnState`, and carries out each transition's effects before `send` returns.
    So a prompt's entry and the record of the turn that it starts are committed together.

    `run_turn` runs a whole turn, in a task of its own. It is given the scope that an interrupt
    cancels and the effect that starts it, and it must not raise. `notices_start_turns` is asked
    at each check of the inbox, since the front end can change.
    """

    def __init__(
        self,
        nursery: trio.Nursery,
        publisher: Publisher,
        journal: Journal,
        inbox: Inbox,
        *,
        run_turn: Callable[[trio.CancelScope, Effect], Awaitable[None]],
        notices_start_turns: Callable[[], bool],
        single_turn: bool = False,
    ) -> None:
        self._nursery = nursery
        self._publisher = publisher
        self._journal = journal
        self._inbox = inbox
        self._run_turn = run_turn
        self._notices_start_turns = notices_start_turns
        self._state = state.TurnState(single_turn=single_turn)
        self._scope = trio.CancelScope()  # of the holder
        self._freed = trio.Event()
        self._notice_timer = trio.CancelScope()

    @property
    def holder(self) -> str | None:
        return self._state.holder

    @property
    def closing(self) -> str | None:
        return self._state.closing

    @property
    def is_suspended(self) -> bool:
        return self._state.phase is state.Phase.SUSPENDED

    @property
    def is_paused(self) -> bool:
        return self._state.paused

    def send(self, event: state.TurnEvent) -> None:
        """Raises `Refused`, and changes nothing, if the event asks for what cannot start now."""
        before = self._state
        self._state, effects = state.advance(before, event)
        if before.holder is None and self.holder is not None:
            self._scope, self._freed = trio.CancelScope(), trio.Event()
        if not self._state.notice_due:
            self._notice_timer.cancel()
        for effect in effects:
            self._perform(effect)

    def start_turn_if_due(self) -> None:
        """Call after anything has arrived in the inbox."""
        inbox = self._inbox
        self.send(
            state.InboxChecked(
                inbox.has_prompt, inbox.has_waking_notice, self._notices_start_turns()
            )
        )

    def take(self, what: str) -> trio.CancelScope:
        self.send(state.ChangeRequested())
        self.send(state.WorkRequested(what))
        return self._scope

    def release(self) -> None:
        self._freed.set()
        self.send(state.WorkEnded())

    async def until_free(self) -> None:
        if self.holder is not None:
            await self._freed.wait()

    async def interrupt(self) -> None:
        self.send(state.InterruptRequested())
        self._scope.cancel()
        await self.until_free()

    def _perform(self, effect: Effect) -> None:
        match effect:
            case Effect.CHECK_INBOX:
                self.start_turn_if_due()
            case Effect.DELIVER_PROMPT:
                self._inbox.deliver_opening()
            case Effect.DELIVER_NOTICES:
                self._inbox.deliver_notices()
            case Effect.START_NOTICE_TIMER:
                self._notice_timer = trio.CancelScope()
                self._nursery.start_soon(self._run_notice_timer, self._notice_timer)
            case Effect.START_TURN | Effect.RESUME_TURN | Effect.CONTINUE_TURN:
                self._start_turn(effect)
            case Effect.ABANDON_TURN:
                recovery.close_turn(self._journal, Halt(outcome="interrupted"))
                self._inbox.deliver_all()
            case Effect.PUBLISH_IDLE:
                self._publisher.update(running=False, notice_due=self._state.notice_due)
            case _:
                assert_never(effect)

    def _start_turn(self, how: Effect) -> None:
        async def run() -> None:
            await self._run_turn(self._scope, how)
            self.release()

        if how is Effect.START_TURN:
            self._journal.put(recovery.TURN, recovery.SavedTurn())
        self._publisher.update(running=True, notice_due=False)
        if how is not Effect.CONTINUE_TURN:
            self._publisher.emit(TurnStarted())
        self._nursery.start_soon(run)

    async def _run_notice_timer(self, scope: trio.CancelScope) -> None:
        with scope:
            await trio.sleep(GATHER_NOTICES_S)
            while not scope.cancel_called:
                self.send(state.NoticeTimerEnded(card_waiting=bool(self._publisher.state.cards)))
                await trio.sleep(_LOOK_AGAIN_S)
