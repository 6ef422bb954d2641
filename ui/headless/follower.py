"""Following one session from a script's point of view: no entry and no turn's end is missed."""

import math
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

import trio

from reprise.actors.protocol.actions import Card
from reprise.actors.protocol.content import AssistantMessage, new_key
from reprise.actors.protocol.context import Compact, CompactionHalt
from reprise.actors.protocol.conversation import Prompt
from reprise.actors.protocol.entries import Entry
from reprise.actors.protocol.events import (
    EntryAdded,
    State,
    StateChanged,
    TipMoved,
    TurnEnded,
    Undone,
    Warned,
    cut_off,
)
from reprise.actors.protocol.gateway import Closed, Detach, Open
from reprise.actors.protocol.store import ReadHistory
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Message
from reprise.actors.text.cleaning import inert
from reprise.actors.transcripts.compactions import NOTHING_TO_COMPACT, describe_record
from reprise.supervisor.gateway.client import Client
from reprise.ui.headless.reporters import Reporter
from reprise.ui.output import DONE, FAILED, INCOMPLETE, say

T = TypeVar("T")


class Follower:
    def __init__(self, client: Client, reporter: Reporter, database_wait_s: float) -> None:
        self.client = client
        self.session = ""
        self.state = State()
        self.ended: list[TurnEnded] = []
        self.is_detached = False
        self.catches_up = True  # a tip that has moved means entries were missed, as after a crash
        self._reporter = reporter
        self._database_wait_s = database_wait_s
        self._unsaved_since: float | None = None
        self._tip: str | None = None
        self._last_entry: Entry | None = None
        self._known_turns: set[str] = set()
        self._undone: tuple[Undone, ...] = ()  # of this turn, in case its process dies

    @property
    def is_saved(self) -> bool:
        return self._tip is not None

    def exit_status(self, *, may_interrupt: bool = False) -> int:
        """Of all the turns of this run, and of what subagents have left out since the last."""
        fine = ("done", "interrupted") if may_interrupt else ("done",)
        if any(turn.outcome not in fine for turn in self.ended):
            return FAILED
        return INCOMPLETE if self.state.undone or any(turn.undone for turn in self.ended) else DONE

    async def open(self, request: Open) -> None:
        view = await self.meanwhile(lambda: self.client.call(request))
        self.session, self.state, self._tip = view.info.id, view.state, view.tip
        if view.state.last_turn is not None:
            self._known_turns.add(view.state.last_turn.id)
        self._reporter.opened(view)

    async def send(self, prompt: Prompt) -> None:
        await self.meanwhile(lambda: self.client.call(prompt, self.session))

    async def run_turn(
        self, prompt: Prompt, answer: Callable[[Card], Awaitable[None]] | None = None
    ) -> TurnEnded:
        before = len(self.ended)
        await self.send(prompt)
        return await self.finish_turn(before, answer)

    async def finish_turn(
        self, before: int, answer: Callable[[Card], Awaitable[None]] | None = None
    ) -> TurnEnded:
        """`before` is how many turns had ended when this one was asked for."""

        def over() -> bool:
            return len(self.ended) > before or not self.state.running

        while not over():
            await self.until(lambda: over() or bool(answer and self.state.cards))
            if answer and self.state.cards:
                await answer(self.state.cards[0])
        if len(self.ended) == before:  # its process died between saving the end and telling it
            body = self._last_entry.body if self._last_entry else None
            if not isinstance(body, AssistantMessage):
                raise Refused("gone", "the conversation's process died during the turn")
            undone = (*self._undone, *cut_off(body))
            self._turn_ended(TurnEnded(id=new_key(), outcome="done", text=body.text, undone=undone))
        return self.ended[before]

    async def detach(self) -> None:
        await self.client.call(Detach())
        self.is_detached = True
        say(f"working in the background; return with: reprise attach {self.session}")

    async def compact(self, hint: str) -> str:
        """Returns a line that says what it did."""
        compacted = await self.meanwhile(lambda: self.client.call(Compact(hint=hint), self.session))
        if isinstance(compacted.record, CompactionHalt):
            raise Refused("invalid", describe_record(compacted.record))
        return describe_record(compacted.record) if compacted.record else NOTHING_TO_COMPACT

    async def until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            await self._take(await self._next())

    async def meanwhile(self, wait: Callable[[], Awaitable[T]]) -> T:
        """Go on reporting events while waiting for something else."""
        outcome: list[T | Refused] = []
        listening = trio.CancelScope()

        async def run() -> None:
            try:
                outcome.append(await wait())
            except Refused as refusal:
                outcome.append(refusal)
            listening.cancel()

        async with trio.open_nursery() as nursery:
            nursery.start_soon(run)
            while not outcome or self.client.events.statistics().current_buffer_used:
                listening = trio.CancelScope()
                event = None
                with listening:
                    event = await self._next()
                if event is not None:
                    await self._take(event)
        if isinstance(outcome[0], Refused):
            raise outcome[0]
        return outcome[0]

    def report_rest(self) -> None:
        """What arrived while the supervisor was closing."""
        with suppress(trio.WouldBlock, trio.EndOfChannel):
            while self.session:
                self._reporter.report(self.client.events.receive_nowait().event)

    async def _next(self) -> Message:
        since = math.inf if self._unsaved_since is None else self._unsaved_since
        with trio.move_on_at(since + self._database_wait_s):
            try:
                return (await self.client.events.receive()).event
            except trio.EndOfChannel:
                raise Refused("gone", "the supervisor died; all that was saved is kept") from None
        draft = self.client.views[self.session].draft
        if unsaved := "".join(part.text for part in draft if part.kind == "text"):
            print(f"This answer could not be saved:\n{inert(unsaved)}", file=sys.stderr)
        raise Refused("busy", f"gave up after {self._database_wait_s:g}s: {self.state.not_saved}")

    async def _take(self, event: Message) -> None:
        if not self.session:  # all else that comes while opening is about earlier turns
            if isinstance(event, Warned):
                self._reporter.report(event)
            return
        match event:
            case Closed():
                raise Refused("gone", event.reason)
            case Snapshot():
                await self._catch_up(event.tip)
                self._state_changed(event.state)
            case TipMoved():
                await self._catch_up(event.tip)
            case StateChanged():
                self._state_changed(event.state)
            case EntryAdded():
                self._entry_added(event.entry)
            case TurnEnded():
                self._turn_ended(event)
            case _:
                self._reporter.report(event)

    def _state_changed(self, state: State) -> None:
        if state.not_saved is None:
            self._unsaved_since = None
        elif self._unsaved_since is None:
            self._unsaved_since = trio.current_time()
        if state.last_turn is not None:
            self._turn_ended(state.last_turn)
        if state.running:
            self._undone = state.undone
        self._reporter.state_changed(self.state, state)
        self.state = state

    def _entry_added(self, entry: Entry) -> None:
        self._tip, self._last_entry = entry.id, entry
        self._reporter.report(EntryAdded(entry=entry))

    def _turn_ended(self, ended: TurnEnded) -> None:
        if ended.id not in self._known_turns:
            self._known_turns.add(ended.id)
            self.ended.append(ended)
            self._reporter.report(ended)

    async def _catch_up(self, tip: str | None) -> None:
        missed: list[Entry] = []
        while self.catches_up and tip is not None and tip != self._tip:
            for entry in reversed((await self.client.call(ReadHistory(tip=tip))).entries):
                if entry.id == self._tip:
                    break
                missed.append(entry)
                tip = entry.parent
        for entry in reversed(missed):
            self._entry_added(entry)
