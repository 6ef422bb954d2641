"""When turns begin, and how they end."""

import math
from collections.abc import Sequence
from typing import Protocol

import trio

from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery
from reprise.actors.conversation.turn.agent_loop import AgentLoop
from reprise.actors.protocol.content import AssistantMessage, ToolCall, new_key
from reprise.actors.protocol.conversation import HoldNotices
from reprise.actors.protocol.entries import Halt
from reprise.actors.protocol.events import TurnEnded, TurnStarted, cut_off
from reprise.actors.protocol.sessions import Totals

GATHER_NOTICES_S = 1.0
MAX_NOTICE_TURNS = 10
_LOOK_AGAIN_S = 0.2


class Stages(Protocol):
    def turn_started(self) -> None: ...

    async def before_turn(self, resumed: bool) -> None: ...

    async def after_turn(self, ending: AssistantMessage | Halt) -> None: ...

    def turn_ended(self, interrupted: Halt | None) -> None: ...


class TurnScheduler:
    def __init__(self, services: Services, steps: AgentLoop, stages: Stages) -> None:
        self._services = services
        self._steps = steps
        self._stages = stages
        self._held = False
        self._notice_turns = 0  # in a row, since the user last spoke
        self._notice_wait: trio.CancelScope | None = None
        services.turn_lock.on_free = self.review

    def hold_notices(self, command: HoldNotices) -> None:
        self._held = command.held

    def review(self) -> None:
        """Call after anything arrives in the inbox. It starts a turn if one is due."""
        services = self._services
        if services.turn_lock.holder is not None or services.turn_lock.closing is not None:
            return
        if services.inbox.has_prompt and not services.turn_lock.paused:
            self._notice_turns = 0
            services.inbox.deliver_opening()
            self.begin()
            return
        wakes = any(letter.wakes for letter in services.inbox.deliver_notices())
        if wakes and self._may_wake() and self._notice_wait is None:
            self._notice_wait = trio.CancelScope()
            services.nursery.start_soon(self._wake, self._notice_wait)
        if not self._may_wake():
            self._forget_notices()
        services.publisher.update(running=False, notice_due=self._notice_wait is not None)

    def begin(self, resumed: Sequence[ToolCall] = ()) -> None:
        services = self._services
        scope = services.turn_lock.take("a turn")
        self._forget_notices()
        services.journal.put(
            recovery.TURN, recovery.Turn(asking=resumed[0].id if resumed else None)
        )
        services.publisher.update(running=True, notice_due=False)
        services.publisher.emit(TurnStarted())
        services.nursery.start_soon(self._run, scope, resumed)

    def _may_wake(self) -> bool:
        services = self._services
        if services.setup.front == "line" or services.delegation is not None:
            return False
        return not services.turn_lock.paused and self._notice_turns < MAX_NOTICE_TURNS

    def _forget_notices(self) -> None:
        """The model reads them with whatever comes next."""
        if self._notice_wait is not None:
            self._notice_wait.cancel()
            self._notice_wait = None

    async def _wake(self, scope: trio.CancelScope) -> None:
        services = self._services
        with scope:
            await trio.sleep(GATHER_NOTICES_S)
            while self._held or services.publisher.state.cards or services.turn_lock.holder:  # noqa: ASYNC110
                await trio.sleep(_LOOK_AGAIN_S)
            if not scope.cancel_called and services.turn_lock.closing is None:
                self._notice_turns += 1
                self.begin()

    async def _run(self, scope: trio.CancelScope, resumed: Sequence[ToolCall]) -> None:
        services = self._services
        journal, before = services.journal, services.journal.spent
        ending: AssistantMessage | Halt | None = None
        with scope:
            self._stages.turn_started()
            await journal.saved(sync=True)
            await self._stages.before_turn(bool(resumed))
            ending = await self._steps.run(resumed)
            await self._stages.after_turn(ending)
        interrupted = None
        if ending is None:
            ending = interrupted = Halt(
                outcome="interrupted", reason=services.turn_lock.closing or ""
            )
        if isinstance(ending, AssistantMessage):
            journal.put(recovery.TURN, None)
        elif services.turn_lock.closing is None or not recovery.waiting_calls(journal):
            recovery.close_turn(journal, ending)
        self._stages.turn_ended(interrupted)
        # Whoever stopped the turn does not wait for a disk that may be full.
        with trio.move_on_after(1.0 if scope.cancel_called else math.inf):
            await journal.saved(sync=True)
        self.announce_end(ending, journal.spent - before)
        if services.delegation is not None:
            services.turn_lock.paused = True  # a subagent has one turn
        services.turn_lock.release()

    def announce_end(self, ending: AssistantMessage | Halt, spent: Totals) -> None:
        publisher = self._services.publisher
        undone = publisher.state.undone
        if isinstance(ending, Halt):
            ended = TurnEnded(
                id=new_key(),
                outcome=ending.outcome,
                reason=ending.reason,
                cause=ending.cause,
                undone=undone,
                totals=spent,
            )
        else:
            undone += cut_off(ending)
            ended = TurnEnded(
                id=new_key(), outcome="done", text=ending.text, undone=undone, totals=spent
            )
        publisher.emit(ended)
        publisher.update(last_turn=ended, undone=())
