"""Running turns one after another, for print mode and line mode."""

import math
import sys
from collections.abc import Awaitable, Callable
from typing import TypeVar

import trio

from reprise.actors.protocol.actions import Card
from reprise.actors.protocol.content import AssistantMessage, new_key
from reprise.actors.protocol.conversation import Prompt
from reprise.actors.protocol.entries import Body
from reprise.actors.protocol.events import (
    EntryAdded,
    State,
    StateChanged,
    TurnEnded,
    Undone,
    Warned,
    cut_off,
)
from reprise.actors.protocol.gateway import Closed
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Message, R, Returns
from reprise.actors.text.safe_text import inert
from reprise.ui.headless.reporters import TextReporter
from reprise.ui.output import DONE, FAILED, INCOMPLETE, say
from reprise.ui.session.event_queue import EventQueue
from reprise.ui.session.session import Session

T = TypeVar("T")


class Follower:
    """Has one session's events reported, and lets a script wait for its turns. Each wait raises
    `Refused` if the session closes, the supervisor dies, or saving is held up for too long."""

    session: Session  # once `follow` has been called

    def __init__(
        self, reporter: TextReporter, database_wait_s: float, *, answers_in_json: bool = False
    ) -> None:
        self._answers_in_json = answers_in_json
        self.events = EventQueue(self._report)
        self.state = State()  # as far as it has been reported
        self.ended: list[TurnEnded] = []
        self.has_messages = False
        self.has_partial_command = False  # a slash command did only some of what it was asked
        self._reporter = reporter
        self._database_wait_s = database_wait_s
        self._gives_up_at = math.inf
        self._failure: Refused | None = None
        self._last_body: Body | None = None
        self._warned: dict[str, str | None] = {}  # each warning, and the first session to give it
        self._undone: tuple[Undone, ...] = ()  # of this turn, in case its process dies

    def exit_status(self, *, may_interrupt: bool = False) -> int:
        """Of this run's turns and commands, and what subagents left out since the last turn."""
        fine = ("done", "interrupted") if may_interrupt else ("done",)
        if any(turn.outcome not in fine for turn in self.ended):
            return FAILED
        has_undone = self.state.undone or any(turn.undone for turn in self.ended)
        return INCOMPLETE if has_undone or self.has_partial_command else DONE

    async def follow(self, session: Session) -> None:
        """Report this session from now on, in place of any other."""
        for other in list(self.events.delivered):
            self.events.unfollow(other)
        self.session, view = session, session.view

        def begin() -> None:
            self.state, self.has_messages = view.state, view.tip is not None
            self._reporter.opened(view)

        self.events.then(begin)
        self.events.follow(session)
        await self.events.caught_up()

    def fail(self, reason: str) -> None:
        """End every wait, once all that has arrived is reported."""
        self.events.then(lambda: self._report(None, Closed(reason=reason), None))

    async def call(self, request: Returns[R]) -> R:
        return await self.meanwhile(lambda: self.session.call(request))

    async def run_turn(
        self, prompt: Prompt, answer: Callable[[Card], Awaitable[None]] | None = None
    ) -> TurnEnded:
        before = len(self.ended)
        await self.call(prompt)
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
            if not isinstance(body := self._last_body, AssistantMessage):
                raise Refused("gone", "the conversation's process died during the turn")
            undone = (*self._undone, *cut_off(body))
            ended = TurnEnded(id=new_key(), outcome="done", text=body.text, undone=undone)
            self._report(self.session.id, ended, None)
        return self.ended[before]

    async def detach(self) -> None:
        await self.session.client.detach()
        say(f"working in the background; return with: reprise attach {self.session.id}")

    async def until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            if self._failure is not None:
                raise self._failure
            if trio.current_time() >= self._gives_up_at:
                raise self._not_saved()
            with trio.move_on_at(self._gives_up_at):
                await self.events.advance()

    async def meanwhile(self, wait: Callable[[], Awaitable[T]]) -> T:
        """Wait for something else. All that it caused is reported before this returns."""
        outcome: list[T | Refused] = []

        async def run() -> None:
            try:
                result: T | Refused = await wait()
            except Refused as refusal:
                result = refusal
            self.events.then(lambda: outcome.append(result))

        async with trio.open_nursery() as nursery:
            nursery.start_soon(run)
            await self.until(lambda: bool(outcome))
        if isinstance(outcome[0], Refused):
            raise outcome[0]
        return outcome[0]

    def _not_saved(self) -> Refused:
        draft = self.session.view.draft
        if unsaved := "".join(part.text for part in draft if part.kind == "text"):
            print(f"This answer could not be saved:\n{inert(unsaved)}", file=sys.stderr)
        return Refused("busy", f"gave up after {self._database_wait_s:g}s: {self.state.not_saved}")

    def _report(self, session: str | None, event: Message, _before: Snapshot | None) -> None:
        match event:
            case Warned(text=text) if self._warned.setdefault(text, session) != session:
                return  # a copy of a session has the same troubles
            case Closed():
                self._failure = self._failure or Refused("gone", event.reason)
            case StateChanged(state=state):
                deadline = min(self._gives_up_at, trio.current_time() + self._database_wait_s)
                self._gives_up_at = math.inf if state.not_saved is None else deadline
                if state.running:
                    self._undone = state.undone
                self._reporter.state_changed(self.state, state)
                self.state = state
            case EntryAdded(entry=entry):
                self._last_body, self.has_messages = entry.body, True
            case TurnEnded():
                if self._answers_in_json:
                    from reprise.actors.text.json_answers import json_text

                    event = event.model_copy(update={"text": json_text(event.text)})
                self.ended.append(event)
        self._reporter.report(event)
