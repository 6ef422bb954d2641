"""The card that a plan ends in: go ahead, edit it, or keep planning."""

from contextlib import suppress
from pathlib import Path

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.prompt.documents import MAX_BYTES, Unusable, read_text, why
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn.approvals import Approvals
from reprise.actors.conversation.turn.user_messages import UserMessages
from reprise.actors.protocol.actions import Action, Card, Plan
from reprise.actors.protocol.content import AssistantMessage, ToolCall, ToolResult, new_key
from reprise.actors.protocol.conversation import AnswerCard, Prompt
from reprise.actors.protocol.entries import Halt
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.files import write_atomically
from reprise.actors.runtime.message import Value
from reprise.actors.settings.schema import Mode

_SLOT = "plan_card"
_GO_AHEAD = "Go ahead with the plan."
_EDITED = "I have edited the plan. This text replaces yours, also where they disagree:"
_REVISE = "Keep planning, and write the revised plan to {path}."


class _SavedPlan(Value):
    text: str  # as the model wrote it; the plan's file holds the user's edits
    answer: str | None  # the entry that ended its turn


class PlanCard(Feature):
    """Raises a card when a turn in plan mode has written the plan's file. The turn ends as usual,
    so nothing waits for the card: an answer starts the next turn, and any other turn withdraws it.
    """

    def __init__(self, services: Services, approvals: Approvals, messages: UserMessages) -> None:
        self._services = services
        self._approvals = approvals
        self._messages = messages
        self._is_written = False
        self._is_due = False
        self._modes: tuple[Mode, ...] = ()

    async def recover(self) -> None:
        if _SLOT in self._services.journal.slots:
            await self._find_modes()
            self._show(restored=True)

    def refresh(self) -> None:
        saved = self._services.journal.get(_SLOT, _SavedPlan)
        if saved is not None and saved.answer != self._last_answer():  # it was rewound
            self._withdraw()

    def turn_started(self) -> None:
        self._withdraw()

    async def after_tool(self, call: ToolCall, action: Action, result: ToolResult) -> None:
        if action.kind == "write" and result.status == "ok":
            self._is_written |= str(self._path.resolve()) in action.paths

    async def after_turn(self, ending: AssistantMessage | Halt) -> None:
        services = self._services
        is_watched = services.capabilities.shows_cards and services.delegation is None
        is_planning = services.publisher.state.mode == "read-only"
        if self._is_written and is_watched and is_planning and not isinstance(ending, Halt):
            await self._find_modes()
            self._is_due = True

    def turn_ended(self) -> None:
        is_due, self._is_due = self._is_due, False
        # After a message that is already waiting, the card comes at the end of that one's turn.
        self._is_written = is_due and self._services.inbox.has_prompt
        if is_due and not self._is_written and (text := self._read()):
            self._services.journal.put(_SLOT, _SavedPlan(text=text, answer=self._last_answer()))
            self._show()

    def write(self, text: str) -> None:
        """Replace the plan. During a turn, this counts as the model's work. Raises `Refused`."""
        if not text.strip() or len(text.encode()) >= MAX_BYTES:
            raise Refused("invalid", f"a plan must have some text, and under {MAX_BYTES:,} bytes")
        try:
            self._path.parent.mkdir(mode=0o700, exist_ok=True)
            write_atomically(self._path, f"{text.strip()}\n".encode(), private=True)
        except OSError as error:
            raise Refused("unwritable", f"cannot save {self._path}: {why(error)}") from None
        self._is_written = _SLOT not in self._services.journal.slots

    @property
    def _path(self) -> Path:
        return self._services.home.plan(self._services.session)

    def _read(self) -> str:
        with suppress(OSError, Unusable):
            return self._services.mask.text(read_text(self._path))
        return ""

    def _last_answer(self) -> str | None:
        entries = reversed(self._services.journal.entries)
        return next((one.id for one in entries if isinstance(one.body, AssistantMessage)), None)

    async def _find_modes(self) -> None:
        """`auto` comes last, and only for a user who has had it in this session."""
        self._modes = ("manual", "accept-edits")
        self._modes += ("sandboxed",) if await self._approvals.sandbox.works() else ()
        self._modes += ("auto",) if self._approvals.has_been_auto else ()

    def _show(self, *, restored: bool = False) -> None:
        if self._services.capabilities.shows_cards and (text := self._read()):
            plan = Plan(text=text, path=str(self._path), modes=self._modes)
            self._approvals.show_plan(
                Card(id=new_key(), plan=plan, restored=restored), self._answer
            )

    def _withdraw(self) -> None:
        if _SLOT in self._services.journal.slots:
            self._services.journal.put(_SLOT, None)
            self._approvals.withdraw_plan()

    async def _answer(self, answer: AnswerCard) -> None:
        saved = self._services.journal.get(_SLOT, _SavedPlan)
        assert saved is not None
        if answer.plan is not None:
            self.write(answer.plan)
        if answer.choice == "edit":
            self._show()
            return
        if answer.choice == "reject" and answer.reason.strip():
            await self._approvals.set_mode("read-only")
            text, more = answer.reason, [_REVISE.format(path=self._path)]
        elif answer.choice == "once" and answer.mode is not None:
            if answer.mode == "read-only":
                raise Refused("invalid", "a plan cannot be carried out in plan mode")
            if not self._read():
                raise Refused("invalid", f"the plan in {self._path} is empty or cannot be read")
            await self._approvals.set_mode(answer.mode)
            text, more = _GO_AHEAD, []
        else:
            self._withdraw()
            return
        if (plan := self._read()) and plan != saved.text:
            more += [_EDITED, plan]
        prompt = Prompt(text=text, steer=False, id=answer.card)
        await self._messages.accept(prompt, "\n\n".join([text, *more]) if more else None)
