"""One conversation as an editor has it: what the editor is told, and what it is asked."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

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
from reprise.actors.runtime.message import Message
from reprise.ui.headless.acp import controls, dialogs
from reprise.ui.headless.acp.jsonrpc import Json, JsonRpcError, Peer
from reprise.ui.headless.acp.updates import Severity, UpdateBuilder
from reprise.ui.headless.serving.front_end import StdioFrontEnd
from reprise.ui.session.figures import describe_retry
from reprise.ui.session.session import Session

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


class EditorSession:
    """Turns a session's events into updates, and its cards into the editor's dialogs."""

    def __init__(self, front_end: StdioFrontEnd, editor: Editor, session: Session) -> None:
        self.id = session.id
        self.session = session
        self.view = view = session.view  # as far as the editor has been told
        self.front_end = front_end
        self.editor = editor
        self.updates = UpdateBuilder(view.info.folder, has_notices=editor.has_notices)
        self.models = session.settings.known_models()
        self.commands: list[Json] = []
        self.last_turn: TurnEnded | None = None
        self._options = self.options()
        self._asked: dict[str, trio.CancelScope] = {}

    def update(self, updates: Iterable[Json]) -> None:
        for update in updates:
            self.editor.peer.notify("session/update", {"sessionId": self.id, "update": update})

    def say(self, text: str) -> None:
        self.update(self.updates.say(text))

    def notice(self, text: str, severity: Severity = "info") -> None:
        self.update(self.updates.notice(text, severity))

    def options(self) -> list[Json]:
        state, settings = self.view.state, self.session.settings.values
        model = "/".join(filter(None, (state.provider, state.model)))
        if state.provider and settings.model == state.provider:
            model = state.provider
        return controls.options(
            state.mode, self.session.modes, model, self.models, settings.thinking
        )

    def review_options(self) -> None:
        if (options := self.options()) != self._options:
            self._options = options
            self.update([{"sessionUpdate": "config_option_update", "configOptions": options}])

    async def hold_notices(self) -> None:
        """The protocol has no turn that the agent starts, which the user could then see or stop.
        So the model reads of a job's end with the next message."""
        with suppress(Refused):
            await self.session.call(HoldNotices(held=True))

    async def ask_permission(self, subject: Json, options: list[Json]) -> str | None:
        """The option that was chosen, or None if the turn was cancelled."""
        if subject["toolCallId"] not in self.updates.open_calls:
            self.update([self.updates.announce(subject)])
        request = {"sessionId": self.id, "toolCall": subject, "options": options}
        try:
            response = await self.editor.peer.request("session/request_permission", request)
        except JsonRpcError:
            return _UNATTENDED
        return dialogs.chosen(response)

    def on_event(self, event: Message, before: Snapshot) -> None:
        self.view, updates = before.after(event), self.updates
        match event:
            case Streamed():
                self.update(updates.streamed(event))
            case EntryAdded():
                self._entry_added(event.entry.body, before)
            case OutputGrew():
                self.update(updates.output_grew(event))
            case SessionChanged():
                self.update(updates.session_changed(before.info, event.info))
            case StateChanged(state=state):
                self.update(updates.state_changed(before.state, state))
                if state.mode != before.state.mode:
                    mode = {"currentModeId": state.mode}
                    self.update([{"sessionUpdate": "current_mode_update", **mode}])
                self.review_options()
                self._review_cards()
            case TurnEnded():
                self.last_turn = event
            case Retrying():
                self.notice(describe_retry(event), "warning")
            case Warned() if before.holder is None:
                self.notice(event.text, "warning")
            case TipMoved() if before.holder is not None:
                self.notice("The conversation was rewound. Open it again to see it as it is now.")
            case Snapshot():
                self._holder_changed(event.holder)
            case Closed():
                self.withdraw_questions()
                if not self.front_end.client.is_leaving:
                    self.notice(f"This conversation was closed: {event.reason}")

    def withdraw_questions(self) -> None:
        while self._asked:
            self._asked.popitem()[1].cancel()

    def _entry_added(self, body: Body, before: Snapshot) -> None:
        if before.holder is None and isinstance(body, UserMessage):
            self.updates.prompted()
        elif before.holder is not None or not isinstance(body, Halt):  # a response tells of ours
            self.update(self.updates.entry(body, before.draft))

    def _holder_changed(self, holder: Holder | None) -> None:
        if holder is not None:
            self.notice(held_text(holder), "warning")
        else:
            self.notice("This conversation is writable here again.")
            self.front_end.nursery.start_soon(self.hold_notices)
        self.review_options()
        self._review_cards()

    def _review_cards(self) -> None:
        """Only the first is raised, since its answer may settle those behind it."""
        cards = self.view.state.cards if self.view.holder is None else ()
        for gone in self._asked.keys() - {card.id for card in cards}:
            self._asked.pop(gone).cancel()
        if cards and cards[0].id not in self._asked:
            scope = self._asked[cards[0].id] = trio.CancelScope()
            self.front_end.nursery.start_soon(self._settle, cards[0], scope)

    async def _settle(self, card: Card, scope: trio.CancelScope) -> None:
        answer: AnswerCard | None = AnswerCard(card=card.id, choice="reject")
        with scope:
            ask = self._approval if card.action else self._plan if card.plan else self._answers
            answer = await ask(card)
        if card.id in self.updates.open_calls:  # a subagent's, whose result never comes here
            allowed = answer is not None and answer.choice != "reject"
            outcome = {"toolCallId": card.id, "status": "completed" if allowed else "failed"}
            self.update([self.updates.finish(outcome)])
        if scope.cancel_called:
            return
        rejection = AnswerCard(card=card.id, choice="reject")
        try:
            stops = answer is None and not card.background
            await self.session.call(Interrupt() if stops else answer or rejection)
        except Refused as refusal:
            if refusal.code in ("invalid", "usage", "unwritable"):  # its dialog is gone
                self.notice(refusal.text, "warning")
                with suppress(Refused):
                    await self.session.call(rejection)

    async def _plan(self, card: Card) -> AnswerCard:
        assert card.plan is not None
        by_flag = self.session.settings.startup.flags.get("permissions") == "read-only"
        options = dialogs.options(card, stays_read_only=by_flag)
        option = await self.ask_permission(dialogs.plan_subject(card, card.plan), options)
        return dialogs.ruling(card, option or "reject")

    async def _approval(self, card: Card) -> AnswerCard | None:
        assert card.action is not None
        subject = dialogs.subject(card, card.action, self.updates.folder)
        if known := self.updates.open_calls.get(subject["toolCallId"]):
            subject |= {"rawInput": known.get("rawInput")}
        options = dialogs.options(card)
        option = await self.ask_permission(subject, options)
        if option == _UNATTENDED:
            return AnswerCard(card=card.id, choice="reject", unattended=True)
        return None if option is None else dialogs.ruling(card, option)

    async def _answers(self, card: Card) -> AnswerCard:
        # Not as a permission request: a client that approves all would answer for the user.
        if self.editor.has_forms:
            request = {"sessionId": self.id, **dialogs.form(card)}
            with suppress(JsonRpcError):
                response = await self.editor.peer.request("elicitation/create", request)
                return dialogs.filled(card, response)
        return AnswerCard(card=card.id, answers=(dialogs.NO_FORMS,) * len(card.questions))
