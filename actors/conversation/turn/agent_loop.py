"""The agent loop: ask the model, run its calls, and go round until it has answered."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from reprise.actors.conversation.context.compactor import Postponed
from reprise.actors.conversation.context.manager import ContextManager
from reprise.actors.conversation.model_connection import ModelConnection
from reprise.actors.conversation.prompt import reminders
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery
from reprise.actors.conversation.turn.model_call import ModelCall
from reprise.actors.conversation.turn.state import Effect
from reprise.actors.conversation.turn.tool_runner import ToolRunner
from reprise.actors.conversation.turn.waits import Waits
from reprise.actors.conversation.turn.work import WorkRecord
from reprise.actors.protocol.content import AssistantMessage
from reprise.actors.protocol.entries import Cause, Entry, Halt
from reprise.actors.providers.request import ModelError
from reprise.actors.runtime.errors import Refused

_CAUSES: dict[str, Cause] = {"refusal": "refusal", "budget": "budget"}


class AgentLoop:
    """Asks the model and runs its calls until it answers without one. What the model is sent is
    saved first, apart from the results of calls that only read."""

    def __init__(
        self,
        services: Services,
        connection: ModelConnection,
        context: ContextManager,
        tools: ToolRunner,
        work: WorkRecord,
        waits: Waits,
    ) -> None:
        self._work = work
        self._services = services
        self._connection = connection
        self._context = context
        self._tools = tools
        self._waits = waits

    async def run(self, how: Effect) -> AssistantMessage | Halt:
        """The final answer, or why there is none."""
        services, journal = self._services, self._services.journal
        for feature in services.features:
            if ending := await feature.answer_instead():
                return ending
        resumed = None if how is Effect.START_TURN else recovery.waiting_calls(journal)
        if resumed and not await self._tools.resume(resumed) and how is Effect.RESUME_TURN:
            return Halt(outcome="interrupted", reason="the call that was waiting no longer applies")
        if how is Effect.CONTINUE_TURN:
            final = recovery.final_answer(journal.entries)
            if final and (ending := await self._ending(final)):
                return ending
            if calls := recovery.unanswered(journal.entries):
                await self._tools.run(calls)
        for step in itertools.count(self._work.saved.steps):
            limit = services.settings.max_iterations
            if limit is not None and step >= limit:
                reason = f"stopped at the limit of {limit} iterations"
                return Halt(outcome="failed", reason=reason, cause="iteration_limit")
            if services.turn_lock.closing is not None:
                break
            try:
                answer = await self._ask()
            except ModelError as error:
                cause, unsent = _CAUSES.get(error.cause), error.cause == "budget"
                return Halt(outcome="failed", reason=error.text, cause=cause, unsent=unsent)
            except Refused as error:
                return Halt(outcome="failed", reason=error.text, unsent=True)
            if services.turn_lock.closing is not None and answer.calls:
                break
            if answer.calls:
                await self._tools.run(answer.calls)
                self._work.made_progress()
                self._remind()
            elif ending := await self._ending(answer):
                return ending
        return Halt(outcome="interrupted", reason=services.turn_lock.closing or "")

    async def _ask(self) -> AssistantMessage:
        services, waits = self._services, self._waits
        while True:
            await waits.until_clear()
            try:
                answer = await self._ask_once()
            except Postponed:
                continue
            except (ModelError, Refused) as error:
                if waits.skips_fallback(error):
                    continue
                raise
            if answer is not None:
                for feature in services.features:
                    await feature.answered(answer)
                return answer

    async def _ask_once(self) -> AssistantMessage | None:
        """None if the request failed, but another may pass."""
        services, waits = self._services, self._waits
        for feature in services.features:
            await feature.before_step()
        if services.inbox.has_steering:
            services.inbox.deliver_within_turn()
        services.inbox.deliver_notices()
        plan = services.home.plan(services.session)
        if reminder := reminders.about_mode(
            services.journal.reminders, services.publisher.state.mode, plan
        ):
            services.journal.append(reminder)
        # What was only read can be read again, so it is saved while the request is on its way.
        if not (self._tools.only_read and _ends_with_results(services.journal.entries)):
            await services.journal.saved()
        model = await self._connection.model()
        waits.request_to(model)
        try:
            request = await self._context.request(model, waits.postpones)
        except Refused:
            await services.before_request()  # in case that is why a compaction failed
            raise
        services.publisher.update(model=model.origin.model)
        request = replace(request, takes_over=waits.takes_over)
        try:
            return await ModelCall(services, model, self._tools.normalised).ask(request)
        except ModelError as error:
            if error.setback is not None and waits.postpones(error.setback):
                return None
            if await self._context.can_retry(model, error):
                return None
            raise

    def _remind(self) -> None:
        services = self._services
        running = any(not job.owner for job in services.publisher.state.running_jobs)
        subagent = services.delegation is not None
        if reminder := reminders.after_calls(
            services.journal.entries, jobs_running=running, subagent=subagent
        ):
            services.journal.append(reminder)

    async def _ending(self, answer: AssistantMessage) -> AssistantMessage | Halt | None:
        """How an answer without calls ends the turn, or None if the turn goes on."""
        if self._services.inbox.has_steering:
            return None
        for feature in self._services.features:
            if verdict := await feature.before_end():
                return verdict if isinstance(verdict, Halt) else None
        return self._conclude(answer)

    def _conclude(self, answer: AssistantMessage) -> AssistantMessage | Halt:
        if not answer.text.strip() and answer.stop == "length":
            reason = "the model reached its output limit before it gave an answer"
            return Halt(outcome="failed", reason=reason, cause="output_limit")
        if not answer.text.strip():
            return Halt(outcome="failed", reason="the model stopped before it gave an answer")
        if answer.stop == "length":
            self._services.publisher.warn("the answer was cut off at the model's output limit")
        return answer


def _ends_with_results(entries: Sequence[Entry]) -> bool:
    """Nothing but results has been added since the last answer."""
    kinds = (entry.body.type for entry in reversed(entries))
    return next((kind for kind in kinds if kind != "tool_result"), None) == "assistant"
