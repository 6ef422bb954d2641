"""One turn from its start to its end, with the features called around the agent loop."""

import math

import trio

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.prompt.history import opening_prompt
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery
from reprise.actors.conversation.turn.agent_loop import AgentLoop
from reprise.actors.conversation.turn.state import Effect
from reprise.actors.conversation.turn.work import WorkRecord
from reprise.actors.protocol.content import AssistantMessage, new_key
from reprise.actors.protocol.entries import Halt
from reprise.actors.protocol.events import TurnEnded, cut_off
from reprise.actors.protocol.sessions import Totals
from reprise.actors.protocol.tracing import ListChangedPaths

_CRASHED = Halt(outcome="interrupted", reason="the turn was cut off by a crash", cause="crash")


class TurnRunner(Feature):
    """Runs the turns that the scheduler starts. However one ends, even by a crash, its end is
    published once and each of its calls gets a result. The exception is a turn that waits on a
    card as the session closes: it stays on record, to be resumed."""

    def __init__(self, services: Services, loop: AgentLoop, work: WorkRecord) -> None:
        self._work = work
        self._services = services
        self._loop = loop

    async def recover(self) -> None:
        journal = self._services.journal
        crashed = recovery.TURN in journal.slots
        last = recovery.saved_end(journal.entries)
        was_cut_off = crashed or (last is not None and last.reason == _CRASHED.reason)
        halt = self._work.halt if was_cut_off else None
        is_open = crashed or recovery.unanswered(journal.entries)
        if halt is not None:
            for feature in self._services.features:
                feature.turn_interrupted(halt)
        elif crashed and self._services.goes_on:
            await self._close_step()
        elif is_open and not recovery.waiting_calls(journal):
            halt = _CRASHED if crashed else Halt(outcome="interrupted")
        if halt is not None:
            recovery.close_turn(journal, halt)
            self._publish_end(halt, Totals())

    async def run(self, scope: trio.CancelScope, how: Effect) -> None:
        services, features = self._services, self._services.features
        journal, before = services.journal, services.journal.spent
        is_new = how is Effect.START_TURN or opening_prompt(journal.entries) is not None
        if how is Effect.CONTINUE_TURN:
            before -= journal.info.totals - self._work.saved.totals_before
        ending: AssistantMessage | Halt | None = None
        with scope:
            for feature in features:
                feature.turn_started()
            await journal.saved(sync=True)
            for feature in features:
                await (feature.before_turn() if is_new else feature.before_resume())
            ending = await self._loop.run(how)
            for feature in features:
                await feature.after_turn(ending)
        if ending is None:
            ending = Halt(outcome="interrupted", reason=services.turn_lock.closing or "")
            for feature in features:
                feature.turn_interrupted(ending)
        if isinstance(ending, AssistantMessage):
            journal.put(recovery.TURN, None)
        elif services.turn_lock.closing is None or not recovery.waiting_calls(journal):
            recovery.close_turn(journal, ending)
        for feature in features:
            feature.turn_ended()
        # Whoever stopped the turn does not wait for a disk that may be full.
        with trio.move_on_after(1.0 if scope.cancel_called else math.inf):
            await journal.saved(sync=True)
        self._publish_end(ending, journal.spent - before)

    async def _close_step(self) -> None:
        """Make a turn ready to go on: no call that had begun is run again, and an answer that was
        being written is asked for anew."""
        services, journal = self._services, self._services.journal
        journal.put(recovery.ANSWER, None)
        cut_off, in_parent = recovery.cut_off_calls(journal), {}
        if cut_off and services.parent_journals:
            request = ListChangedPaths(
                calls=frozenset(one.id for one, _ in cut_off), were_cut_off=True
            )
            in_parent = (await services.call_parent(request)).by_call
        for call, running in cut_off:
            changed = [*recovery.changed_by(journal.entries, call.id), *in_parent.get(call.id, ())]
            recovery.close_call(journal, call, running, changed)

    def _publish_end(self, ending: AssistantMessage | Halt, spent: Totals) -> None:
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
        table = publisher.state.attempts
        attempts = table if table and table.is_latest_turn else None
        ended = ended.model_copy(update={"goal": publisher.state.goal, "attempts": attempts})
        publisher.emit(ended)
        publisher.update(last_turn=ended, undone=())
