"""One conversation as an editor has it: what the editor is told, and what it is asked."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import trio

from reprise.actors.protocol.actions import Card
from reprise.actors.protocol.content import UserMessage
from reprise.actors.protocol.conversation import AnswerCard, HoldNotices, Interrupt
from reprise.actors.protocol.entries import Body, Halt
from reprise.actors.protocol.events import (
    EntryAdded,
    OutputGrew,
    Retrying,
    SessionChanged,
    StateChanged,
    Streamed,
    TipMoved,
    TurnEnded,
    Warned,
)
from reprise.actors.protocol.gateway import Closed
from reprise.actors.protocol.view import Holder, Snapshot
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Message, Returns
from reprise.ui.headless.acp import asking, controls
from reprise.ui.headless.acp.jsonrpc import Fault, Json, Peer
from reprise.ui.headless.acp.narrator import Narrator, Severity
from reprise.ui.headless.serving.bridge import Bridge
from reprise.ui.headless.serving.session_settings import SessionConfig

R = TypeVar("R", bound=Message)

_UNATTENDED = "unattended"  # in place of an option, when the editor could not ask its user


@dataclass
class Editor:
    peer: Peer
    has_forms: bool = False
    has_notices: bool = False


def held_text(holder: Holder) -> str:
    return (
        f"This conversation is open in {holder.description}, so it is view-only here. "
        "Close it there, or send /takeover."
    )


class Session:
    def __init__(
        self, bridge: Bridge, editor: Editor, view: Snapshot, config: SessionConfig
    ) -> None:
        self.id = view.info.id
        self.view = view  # as the editor knows it
        self.bridge = bridge
        self.editor = editor
        self.config = config
        self.narrator = Narrator(view.info.folder, has_notices=editor.has_notices)
        self.models = config.known_models()
        self.commands: list[Json] = []
        self.last_turn: TurnEnded | None = None
        self._options = self.options()
        self._asked: dict[str, trio.CancelScope] = {}

    async def call(self, request: Returns[R]) -> R:
        return await self.bridge.call(request, self.id)

    def update(self, updates: Iterable[Json]) -> None:
        for update in updates:
            self.editor.peer.notify("session/update", {"sessionId": self.id, "update": update})

    def say(self, text: str) -> None:
        self.update(self.narrator.say(text))

    def notice(self, text: str, severity: Severity = "info") -> None:
        self.update(self.narrator.notice(text, severity))

    def options(self) -> list[Json]:
        state, settings = self.view.state, self.config.settings
        model = "/".join(filter(None, (state.provider, state.model)))
        if state.provider and settings.model == state.provider:
            model = state.provider
        return controls.options(state.mode, model, self.models, settings.thinking)

    def review_options(self) -> None:
        if (options := self.options()) != self._options:
            self._options = options
            self.update([{"sessionUpdate": "config_option_update", "configOptions": options}])

    async def hold_notices(self) -> None:
        """The protocol has no turn that the agent starts, which the user could then see or stop.
        So the model reads of a job's end with the next message."""
        with suppress(Refused):
            await self.call(HoldNotices(held=True))

    async def ask_permission(self, subject: Json, options: list[Json]) -> str | None:
        """The option that was chosen, or None if the turn was cancelled."""
        if subject["toolCallId"] not in self.narrator.open_calls:
            self.update([self.narrator.announce(subject)])
        request = {"sessionId": self.id, "toolCall": subject, "options": options}
        try:
            response = await self.editor.peer.request("session/request_permission", request)
        except Fault:
            return _UNATTENDED
        return asking.chosen(response)

    def heard(self, event: Message, before: Snapshot) -> None:
        self.view, narrator = before.after(event), self.narrator
        match event:
            case Streamed():
                self.update(narrator.streamed(event))
            case EntryAdded():
                self._entry_added(event.entry.body, before)
            case OutputGrew():
                self.update(narrator.output_grew(event))
            case SessionChanged():
                self.update(narrator.session_changed(before.info, event.info))
            case StateChanged(state=state):
                self.update(narrator.state_changed(before.state, state))
                if state.mode != before.state.mode:
                    mode = {"currentModeId": state.mode}
                    self.update([{"sessionUpdate": "current_mode_update", **mode}])
                self.review_options()
                self._review_cards()
            case TurnEnded():
                self.last_turn = event
            case Retrying():
                wait = f"{event.delay_s:.0f}s (attempt {event.attempt} of {event.attempts})"
                self.notice(f"{event.reason}; trying again in {wait}", "warning")
            case Warned() if before.holder is None:
                self.notice(event.text, "warning")
            case TipMoved() if before.holder is not None:
                self.notice("The conversation was rewound. Open it again to see it as it is now.")
            case Snapshot():
                self._holder_changed(event.holder)
            case Closed():
                self.withdraw_questions()
                self.notice(f"This conversation was closed: {event.reason}")

    def withdraw_questions(self) -> None:
        while self._asked:
            self._asked.popitem()[1].cancel()

    def _entry_added(self, body: Body, before: Snapshot) -> None:
        if before.holder is None and isinstance(body, UserMessage):
            self.narrator.prompted()
        elif before.holder is not None or not isinstance(body, Halt):  # a response tells of ours
            self.update(self.narrator.entry(body, before.draft))

    def _holder_changed(self, holder: Holder | None) -> None:
        if holder is not None:
            self.notice(held_text(holder), "warning")
        else:
            self.notice("This conversation is writable here again.")
            self.bridge.nursery.start_soon(self.hold_notices)
        self.review_options()
        self._review_cards()

    def _review_cards(self) -> None:
        """Only the first is raised, since its answer may settle those behind it."""
        cards = self.view.state.cards if self.view.holder is None else ()
        for gone in self._asked.keys() - {card.id for card in cards}:
            self._asked.pop(gone).cancel()
        if cards and cards[0].id not in self._asked:
            scope = self._asked[cards[0].id] = trio.CancelScope()
            self.bridge.nursery.start_soon(self._settle, cards[0], scope)

    async def _settle(self, card: Card, scope: trio.CancelScope) -> None:
        answer: AnswerCard | None = AnswerCard(card=card.id, choice="reject")
        with scope:
            answer = await (self._approval(card) if card.action else self._answers(card))
        if card.id in self.narrator.open_calls:  # a subagent's, whose result never comes here
            allowed = answer is not None and answer.choice != "reject"
            outcome = {"toolCallId": card.id, "status": "completed" if allowed else "failed"}
            self.update([self.narrator.finish(outcome)])
        if not scope.cancel_called:
            with suppress(Refused):
                if answer is None and not card.background:
                    await self.call(Interrupt())
                else:
                    await self.call(answer or AnswerCard(card=card.id, choice="reject"))

    async def _approval(self, card: Card) -> AnswerCard | None:
        assert card.action is not None
        subject = asking.subject(card, card.action, self.narrator.folder)
        if known := self.narrator.open_calls.get(subject["toolCallId"]):
            subject |= {"rawInput": known.get("rawInput")}
        option = await self.ask_permission(subject, asking.options(card.rules))
        if option == _UNATTENDED:
            return AnswerCard(card=card.id, choice="reject", unattended=True)
        return None if option is None else asking.ruling(card, option)

    async def _answers(self, card: Card) -> AnswerCard:
        # Not as a permission request: a client that approves all would answer for the user.
        if self.editor.has_forms:
            request = {"sessionId": self.id, **asking.form(card)}
            with suppress(Fault):
                response = await self.editor.peer.request("elicitation/create", request)
                return asking.filled(card, response)
        return AnswerCard(card=card.id, answers=(asking.NO_FORMS,) * len(card.questions))
