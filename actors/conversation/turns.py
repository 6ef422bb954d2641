"""When turns begin, and how they end."""

import math
from collections.abc import Sequence
from typing import Protocol

import trio

from reprise.actors.conversation import unfinished
from reprise.actors.conversation.core import Core
from reprise.actors.conversation.steps import Steps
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


class Turns:
    def __init__(self, core: Core, steps: Steps, stages: Stages) -> None:
        self._core = core
        self._steps = steps
        self._stages = stages
        self._held = False
        self._notice_turns = 0  # in a row, since the user last spoke
        self._notice_wait: trio.CancelScope | None = None
        core.floor.on_free = self.review

    def hold_notices(self, command: HoldNotices) -> None:
        self._held = command.held

    def review(self) -> None:
        """Call after anything arrives in the inbox. It starts a turn if one is due."""
        core = self._core
        if core.floor.holder is not None or core.floor.closing is not None:
            return
        if core.inbox.has_prompt and not core.floor.paused:
            self._notice_turns = 0
            core.inbox.deliver_opening()
            self.begin()
            return
        wakes = any(letter.wakes for letter in core.inbox.deliver_notices())
        if wakes and self._may_wake() and self._notice_wait is None:
            self._notice_wait = trio.CancelScope()
            core.nursery.start_soon(self._wake, self._notice_wait)
        if not self._may_wake():
            self._forget_notices()
        core.publisher.update(running=False, notice_due=self._notice_wait is not None)

    def begin(self, resumed: Sequence[ToolCall] = ()) -> None:
        core = self._core
        scope = core.floor.take("a turn")
        self._forget_notices()
        core.journal.put(
            unfinished.TURN, unfinished.Turn(asking=resumed[0].id if resumed else None)
        )
        core.publisher.update(running=True, notice_due=False)
        core.publisher.emit(TurnStarted())
        core.nursery.start_soon(self._run, scope, resumed)

    def _may_wake(self) -> bool:
        core = self._core
        if core.setup.front == "line" or core.delegation is not None:
            return False
        return not core.floor.paused and self._notice_turns < MAX_NOTICE_TURNS

    def _forget_notices(self) -> None:
        """The model reads them with whatever comes next."""
        if self._notice_wait is not None:
            self._notice_wait.cancel()
            self._notice_wait = None

    async def _wake(self, scope: trio.CancelScope) -> None:
        core = self._core
        with scope:
            await trio.sleep(GATHER_NOTICES_S)
            while self._held or core.publisher.state.cards or core.floor.holder:  # noqa: ASYNC110
                await trio.sleep(_LOOK_AGAIN_S)
            if not scope.cancel_called and core.floor.closing is None:
                self._notice_turns += 1
                self.begin()

    async def _run(self, scope: trio.CancelScope, resumed: Sequence[ToolCall]) -> None:
        core = self._core
        journal, before = core.journal, core.journal.spent
        ending: AssistantMessage | Halt | None = None
        with scope:
            self._stages.turn_started()
            await journal.saved(sync=True)
            await self._stages.before_turn(bool(resumed))
            ending = await self._steps.run(resumed)
            await self._stages.after_turn(ending)
        interrupted = None
        if ending is None:
            ending = interrupted = Halt(outcome="interrupted", reason=core.floor.closing or "")
        if isinstance(ending, AssistantMessage):
            journal.put(unfinished.TURN, None)
        elif core.floor.closing is None or not unfinished.waiting_calls(journal):
            unfinished.close_turn(journal, ending)
        self._stages.turn_ended(interrupted)
        # Whoever stopped the turn does not wait for a disk that may be full.
        with trio.move_on_after(1.0 if scope.cancel_called else math.inf):
            await journal.saved(sync=True)
        self.announce_end(ending, journal.spent - before)
        if core.delegation is not None:
            core.floor.paused = True  # a subagent has one turn
        core.floor.release()

    def announce_end(self, ending: AssistantMessage | Halt, spent: Totals) -> None:
        publisher = self._core.publisher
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
