"""The two hook events that follow the whole of the work: `work.blocked` and `work.end`."""

from typing import Literal

import trio

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.features.hooks.feature import (
    CLOSE_WITHIN_S,
    HookInput,
    HooksFeature,
)
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery
from reprise.actors.protocol.actions import Card
from reprise.actors.protocol.events import State, TurnEnded
from reprise.actors.runtime.message import Value
from reprise.actors.text.safe_text import one_line

_SLOT = "work_hooks"
_MESSAGE_CHARS = 500


class _Unreported(Value):
    """It is in its slot from the start of work until its end is reported."""

    socket: str | None  # of its supervisor, and of any that replaces that one
    last_turn: TurnEnded | None = None


def is_over(state: State) -> bool:
    """Whether nothing more will happen until the user acts."""
    is_awaited = any(not (job.is_idle or job.is_server) for job in state.running_jobs)
    return not (state.running or state.queue or state.notice_due or is_awaited)


class WorkHooks(Feature):
    """Reports each card, and each end of the work, at most once. The conversation goes on
    meanwhile, and counts as busy until the hooks have ended, so that its process stays."""

    def __init__(self, services: Services, hooks: HooksFeature) -> None:
        self._services = services
        self._hooks = hooks
        self._cards: set[str] = set()
        self._unreported: _Unreported | None = None
        self._last_turn: TurnEnded | None = None
        self._under_way = 0
        self._is_checking = False
        self._was_at_work = False  # when the session began to close
        self._in_order = trio.StrictFIFOLock()

    async def load(self) -> None:
        services = self._services
        saved = services.journal.get(_SLOT, _Unreported)
        socket = services.journal.socket
        is_ours = saved and (services.goes_on or saved.socket == socket)
        self._keep(saved.model_copy(update={"socket": socket}) if saved and is_ours else None)

    def turn_started(self) -> None:
        if self._is_wanted:
            self._keep(_Unreported(socket=self._services.journal.socket))

    def state_changed(self) -> None:
        state = self._services.publisher.state
        known, self._cards = self._cards, {card.id for card in state.cards}
        has_ended, self._last_turn = state.last_turn is not self._last_turn, state.last_turn
        if not self._is_wanted:
            return
        if self._services.turn_lock.closing is None:
            self._was_at_work = not is_over(state)
        if has_ended and self._unreported:
            self._keep(self._unreported.model_copy(update={"last_turn": state.last_turn}))
        for card in state.cards:
            if card.id not in known and not card.restored:
                self._start(card)
        if self._unreported and is_over(state) and not self._is_checking:
            self._is_checking = True
            self._start(None)

    async def stop(self, why: str) -> None:
        """Work that is closed before it is over was interrupted, unless it had already failed."""
        if self._unreported and not self._is_checking:
            self._is_checking = True
            self._start(None)

    async def stopped(self, why: str) -> None:
        with trio.move_on_after(CLOSE_WITHIN_S):
            while self._under_way:  # noqa: ASYNC110
                await trio.sleep(0.02)

    @property
    def _is_wanted(self) -> bool:
        hooks = self._services.settings.hooks
        return self._services.delegation is None and any(h.event.startswith("work.") for h in hooks)

    def _keep(self, unreported: _Unreported | None) -> None:
        self._unreported = unreported
        self._services.journal.put(_SLOT, unreported)

    def _start(self, card: Card | None) -> None:
        async def run() -> None:
            await (self._report_card(card) if card else self._report_end())
            self._under_way -= 1
            self._services.publisher.update(notifying=self._under_way > 0)

        self._under_way += 1
        self._services.nursery.start_soon(run)
        self._services.publisher.update(notifying=True)

    async def _report_card(self, card: Card) -> None:
        if card.action is not None:
            await self._blocked("approval", f"{card.action.tool}: {card.action.subject}")
        elif card.plan is not None:
            await self._blocked("plan", card.plan.text)
        else:
            await self._blocked("question", " ".join(one.question for one in card.questions))

    async def _report_end(self) -> None:
        """The state is read again here, since it can look idle in the middle of a change."""
        services, unreported, self._is_checking = self._services, self._unreported, False
        closing = services.turn_lock.closing
        if unreported is None or not (closing or is_over(services.publisher.state)):
            return
        self._keep(None)
        ended = unreported.last_turn or recovery.saved_end(services.journal.entries)
        if ended is None or (closing and self._was_at_work and ended.outcome == "done"):
            ended = TurnEnded(id="", outcome="interrupted", reason=closing or "")
        await services.journal.saved()
        unapproved = [one for one in ended.undone if one.kind == "unapproved"]
        if ended.outcome == "failed":
            await self._blocked("failure", ended.reason)
        elif unapproved:
            await self._blocked("approval", f"{unapproved[0].tool}: {unapproved[0].about}")
        fields = {"outcome", "text", "reason", "goal"}
        await self._fire("work.end", ended.model_dump(mode="json", include=fields))

    async def _blocked(
        self, need: Literal["approval", "question", "plan", "failure"], message: str
    ) -> None:
        message = one_line(self._services.mask.text(message), _MESSAGE_CHARS)
        await self._fire("work.blocked", {"need": need, "message": message})

    async def _fire(self, event: Literal["work.blocked", "work.end"], payload: HookInput) -> None:
        async with self._in_order:
            await self._hooks.run(event, {"title": self._services.journal.info.title, **payload})
