"""Joins attempts to a conversation, and loads their code only if it has any."""

from functools import cached_property
from typing import TYPE_CHECKING

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.features.goals.feature import GoalFeature
from reprise.actors.conversation.features.jobs.subagents import Subagents
from reprise.actors.conversation.prompt.history import opening_prompt
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.attempts import DiscardAttempts, KeepAttempt, PlanAttempts
from reprise.actors.protocol.content import AssistantMessage, UserMessage
from reprise.actors.protocol.context import Trigger
from reprise.actors.protocol.entries import Halt
from reprise.actors.runtime.mailbox import Handlers

if TYPE_CHECKING:
    from reprise.actors.conversation.features.attempts.runner import AttemptRunner

_SLOT = "attempts"
_PLAN_SLOT = "attempts_planned"


class AttemptsFeature(Feature):
    """Has the next message attempted, if the user has planned that."""

    def __init__(self, services: Services, subagents: Subagents, goals: GoalFeature) -> None:
        self._services = services
        self._subagents = subagents
        self._goals = goals

    @cached_property
    def _runner(self) -> "AttemptRunner":
        from reprise.actors.conversation.features.attempts.runner import AttemptRunner

        return AttemptRunner(self._services, self._subagents, _SLOT)

    @property
    def _has_attempts(self) -> bool:
        return _SLOT in self._services.journal.slots

    def handlers(self) -> Handlers:
        return {
            PlanAttempts: self._plan,
            KeepAttempt: lambda command: self._runner.keep(command.number),
            DiscardAttempts: lambda _: self._runner.discard(),
        }

    async def recover(self) -> None:
        self._set_plan(self._services.journal.get(_PLAN_SLOT, PlanAttempts))
        if self._has_attempts:
            await self._runner.recover()

    def refresh(self) -> None:
        if self._has_attempts:
            self._runner.publish()

    def prompt_accepted(self, message: UserMessage) -> None:
        if self._has_attempts and self._services.inbox.has_steering:
            self._runner.steer(message)

    async def before_compaction(self, trigger: Trigger, hint: str) -> None:
        if self._has_attempts:
            self._runner.before_compaction()

    def turn_started(self) -> None:
        if self._has_attempts:
            self._runner.turn_started()

    async def answer_instead(self) -> AssistantMessage | Halt | None:
        journal = self._services.journal
        if (plan := journal.get(_PLAN_SLOT, PlanAttempts)) and opening_prompt(journal.entries):
            self._set_plan(None)
            is_sandboxed = self._goals.keeps_sandbox
            check = self._goals.hand_over() or self._services.settings.worktrees.check
            self._runner.begin(plan.models, check, is_sandboxed=is_sandboxed)
        return await self._runner.run() if self._has_attempts else None

    def turn_ended(self) -> None:
        if self._has_attempts:
            self._runner.turn_ended()

    async def stop(self, why: str) -> None:
        if self._services.capabilities.one_prompt:  # the next script must not inherit it
            self._set_plan(None)

    async def _plan(self, plan: PlanAttempts) -> None:
        if plan.models:
            await self._runner.check_possible(plan.models)
        self._set_plan(plan if plan.models else None)
        await self._services.journal.saved(sync=True)

    def _set_plan(self, plan: PlanAttempts | None) -> None:
        self._services.journal.put(_PLAN_SLOT, plan)
        self._services.publisher.update(attempts_planned=len(plan.models) if plan else 0)
