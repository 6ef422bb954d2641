"""`/retry`, and going on with work that has been opened since it was cut off."""

from collections.abc import Sequence
from typing import Any

from reprise.actors.conversation.feature import Feature, Slash, built_in
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery, state
from reprise.actors.conversation.turn.scheduler import TurnScheduler
from reprise.actors.protocol.content import AssistantMessage
from reprise.actors.protocol.entries import Halt, Reminder
from reprise.actors.protocol.work import CUT_OFF_SLOT, WORK_SLOT, SavedWork
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.schema import Mode

_GO_ON = Reminder(topic="retry", text="Go on with the task from where it was interrupted.")


class Retry(Feature):
    """Starts a turn that has no new message. Work that was cut off stays on record, however often
    the session is opened, until a turn starts or the conversation is rewound past it."""

    def __init__(self, services: Services, scheduler: TurnScheduler) -> None:
        self._services = services
        self._scheduler = scheduler
        self._opening_mode: Mode | None = None
        self._card_returned = False  # the running turn went on by itself, from its card
        self._deny: tuple[str, ...] = ()  # the rules that work brought with it

    async def load(self) -> None:
        if going_on := self._services.journal.get(WORK_SLOT, SavedWork):  # after a crash
            self._deny = going_on.deny

    async def commands(self) -> Sequence[Slash]:
        return [] if self._services.publisher.state.waiting else [built_in("retry", self._retry)]

    def opened(self, *, resumes: bool) -> None:
        """Call once the session is open, unless its work goes on already."""
        services, left, halt = self._services, self._left(), self._last_halt()
        self._opening_mode = services.publisher.state.mode
        is_advised = services.setup.advises_retry
        if resumes and left and left.status and (left.has_turn or not services.delegation):
            self._go_on(left, by_user=False)
        elif resumes or services.delegation or self._resumes_card() or not is_advised:
            return
        elif (left and left.status) or (halt and halt.cause == "crash"):
            services.publisher.warn("this session's work was cut off; /retry goes on with it")
        elif halt and halt.outcome == "failed" and services.capabilities.shows_cards:
            services.publisher.warn("this session's last turn failed; /retry goes on with it")

    def bring_card_back(self) -> None:
        """Resume a turn that was left at a card, if the front end does that unasked."""
        if self._resumes_card():
            self._take_settings()
            self._card_returned = True
            self._scheduler.send(state.ResumeRequested())

    def refresh(self) -> None:
        journal = self._services.journal
        self._keep_deny_rules()
        if (left := self._left()) and all(entry.id != left.tip for entry in journal.entries):
            journal.put(CUT_OFF_SLOT, None)

    def turn_started(self) -> None:
        self._services.journal.put(CUT_OFF_SLOT, None)

    def turn_ended(self) -> None:
        self._card_returned = False

    async def _retry(self, _words: str) -> str | None:
        services, left = self._services, self._left()
        left = left if left and left.status else None
        if self._card_returned:
            for feature in services.features:
                feature.retried(was_idle=False)
            return "The work goes on from the card that it was waiting on."
        if self._scheduler.holder is not None:
            raise Refused("invalid", f"there is nothing to retry: {self._scheduler.holder} runs")
        if not (left or self._last_halt() or self._scheduler.is_suspended):
            raise Refused("invalid", "there is nothing to retry: no turn was cut off or failed")
        if services.unroutable and not services.capabilities.shows_cards:  # else its turn asks
            raise Refused("usage", services.unroutable)
        self._take_settings()
        self._go_on(left, by_user=True)
        await services.journal.saved(sync=True)
        return None

    def _take_settings(self) -> None:
        """Work that was cut off keeps its rules and limits, and its mode unless the user has chosen
        another. A turn that the user left at a card keeps only its deny rules."""
        services, left, settings = self._services, self._left(), self._services.settings
        if turn := services.journal.get(recovery.TURN, recovery.SavedTurn):
            self._deny += turn.deny
        if left and left.status:
            self._deny += left.deny
            kept = left.choices(settings) | {"thinking": settings.thinking}
            kept["max_iterations"] = settings.max_iterations or left.max_iterations
            self._change_settings(kept)
            mode = services.publisher.state.mode
            if services.setup.mode_is_default and mode == self._opening_mode != left.mode:
                services.publisher.update(mode=left.mode)
                services.publisher.warn(f"the work goes on in the mode that it had: {left.mode}")
        self._keep_deny_rules()

    def _keep_deny_rules(self) -> None:
        """They outlast new settings from the front end, as a flag of its own would."""
        deny = self._services.settings.deny
        if missing := [rule for rule in dict.fromkeys(self._deny) if rule not in deny]:
            self._change_settings({"deny": (*deny, *missing)})

    def _change_settings(self, changes: dict[str, Any]) -> None:
        services = self._services
        settings = services.settings.model_copy(update=changes)
        services.setup = services.setup.model_copy(update={"settings": settings})

    def _go_on(self, left: SavedWork | None, *, by_user: bool) -> None:
        services, scheduler = self._services, self._scheduler
        stays_stopped = left is not None and left.paused and not by_user
        if left is not None:
            services.journal.put(CUT_OFF_SLOT, None)
            for feature in services.features:
                feature.retried(was_idle=not (left.has_turn or left.paused))
        if stays_stopped:  # only its subagents go on
            scheduler.send(state.InterruptRequested())
        elif scheduler.is_suspended:
            scheduler.send(state.ResumeRequested())
        else:
            if (halt := self._last_halt()) and halt.outcome == "interrupted":
                services.journal.append(_GO_ON)
            scheduler.send(state.PromptQueued())  # which ends a pause
            if scheduler.holder is None:
                scheduler.send(state.TaskReceived())

    def _resumes_card(self) -> bool:
        return self._scheduler.is_suspended and self._services.capabilities.resumes_cards

    def _left(self) -> SavedWork | None:
        return self._services.journal.get(CUT_OFF_SLOT, SavedWork)

    def _last_halt(self) -> Halt | None:
        bodies = (entry.body for entry in reversed(self._services.journal.entries))
        last = next((one for one in bodies if isinstance(one, Halt | AssistantMessage)), None)
        return last if isinstance(last, Halt) else None
