"""What running subagents send to their parent: their steps, their jobs and their questions."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from reprise.actors.conversation.features.jobs.subagent_tasks import RunningSubagent
from reprise.actors.conversation.features.jobs.table import JobTable
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn.approvals import Approvals, CardOrigin
from reprise.actors.protocol.actions import Action
from reprise.actors.protocol.conversation import (
    Decision,
    JobsChanged,
    RequestDecision,
    StepFinished,
)
from reprise.actors.protocol.events import OutputGrew
from reprise.actors.runtime.mailbox import Handlers
from reprise.actors.text.safe_text import one_line


class SubagentRequests:
    """Shows the subagents' progress, and passes their approvals on to the user."""

    def __init__(
        self,
        services: Services,
        table: JobTable,
        approvals: Approvals,
        running: Mapping[str, RunningSubagent],
    ) -> None:
        """`running` is by session, and its owner keeps it current."""
        self._services = services
        self._table = table
        self._approvals = approvals
        self._running = running

    def handlers(self) -> Handlers:
        return {
            StepFinished: self._stepped,
            RequestDecision: self._consult,
            JobsChanged: self._jobs_changed,
        }

    async def authorize_landing(self, subagent: RunningSubagent, action: Action) -> Decision:
        with subagent.landing:
            return await self._approvals.authorize(action, self._origin(subagent))
        return Decision(refusal="its job was stopped")

    def _stepped(self, step: StepFinished) -> None:
        if step.spent.requests:
            self._services.journal.spend(step.spent, step.model)
        subagent = self._running.get(step.session)
        if subagent and subagent.fork:
            subagent.fork.on_step(step)
        if subagent is None or not step.line:
            return
        subagent.failures = 0
        self._services.made_progress()
        line = one_line(step.line, 200)
        if subagent.job is not None:
            subagent.write_log(step.line)
            self._table.update(subagent.job, last_line=line)
        elif subagent.call is not None:
            grew = OutputGrew(call=subagent.call, tail=line, record=subagent.session)
            self._services.publisher.emit(grew)

    def _jobs_changed(self, change: JobsChanged) -> None:
        if change.session in self._running:
            self._table.show_subagents(change.session, change.running)

    async def _consult(self, consult: RequestDecision) -> Decision:
        subagent = self._running.get(consult.session)
        if subagent is None:
            return Decision(refusal="Not run: the task has ended.")
        origin, action = self._origin(subagent), consult.action
        if action is None:
            return await self._approvals.ask(consult.questions, origin)
        if subagent.isolation is not None:
            from reprise.actors.conversation.features.jobs.isolation import trespass

            origin = replace(origin, folder=Path(subagent.isolation.folder))
            if refusal := trespass(action, subagent.isolation):
                return Decision(refusal=refusal)
        return await self._approvals.authorize(action, origin)

    def _origin(self, subagent: RunningSubagent) -> CardOrigin:
        job = subagent.job
        return CardOrigin(
            name=f"{job.info.id} {subagent.agent.name}" if job else subagent.agent.name,
            background=job is not None,
            read_only=subagent.agent.read_only,
            waiting=partial(self._count_card, subagent),
        )

    def _count_card(self, subagent: RunningSubagent, change: int) -> None:
        subagent.cards += change
        if subagent.job is not None and subagent.job.info.state == "running":
            self._table.update(subagent.job, waiting=subagent.cards > 0)
