"""Subagents, from the parent's side. Each is a conversation actor with a session of its own."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import trio

from reprise.actors.conversation.features.jobs.table import JobHandle, JobTable, LogPath
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery
from reprise.actors.conversation.turn.approvals import Approvals, CardOrigin
from reprise.actors.protocol import plugins, sessions
from reprise.actors.protocol.conversation import (
    Decision,
    Delegation,
    JobsChanged,
    MoveToBackground,
    RequestDecision,
    RunTask,
    Shutdown,
    SteerSubagent,
    StepFinished,
    TaskReport,
)
from reprise.actors.protocol.events import OutputGrew
from reprise.actors.protocol.supervisor import MendRecord, SpawnSubagent
from reprise.actors.runtime import addresses
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Handlers
from reprise.actors.runtime.message import Value
from reprise.actors.text.safe_text import head_and_tail, one_line
from reprise.actors.tools.base import ToolOutput

_SHUTDOWN_WITHIN_S = 4.0
_MAX_REPORT_CHARS = 20_000
_SLOT = "subagents"


class _SavedSubagents(Value):
    """The sessions of the running subagents, so that each can be repaired after a crash."""

    sessions: tuple[str, ...]


@dataclass(eq=False)
class _RunningSubagent:
    session: str
    agent: plugins.AgentType
    call: str
    log: LogPath
    job: JobHandle | None = None
    cards: int = 0
    spawned: trio.Event = field(default_factory=trio.Event)

    @property
    def address(self) -> str:
        return addresses.conversation(self.session)


class Subagents:
    """Starts subagents and passes their approvals on. Each is shut down when its task ends."""

    def __init__(self, services: Services, table: JobTable, approvals: Approvals) -> None:
        self._services = services
        self._table = table
        self._approvals = approvals
        self._running: dict[str, _RunningSubagent] = {}

    def handlers(self) -> Handlers:
        return {
            StepFinished: self._stepped,
            RequestDecision: self._consult,
            JobsChanged: self._jobs_changed,
        }

    async def opened(self) -> None:
        saved = self._services.journal.get(_SLOT, _SavedSubagents)
        for session in saved.sessions if saved else ():
            await self._repair(session)
        self._note_running()

    async def run(
        self, call: str, label: str, description: str, agent: plugins.AgentType, background: bool
    ) -> ToolOutput:
        services = self._services
        if background:
            self._table.check_limit("subagent")
        session = sessions.new_id()
        subagent = _RunningSubagent(session, agent, call, self._table.log(f"agent-{session[-8:]}"))
        self._running[session] = subagent
        self._note_running()
        if background:
            end = partial(self._shut_down, subagent)
            job = self._table.add(
                "subagent", label, subagent.log, end, record=session, agent=agent.name
            )
            subagent.job = job
            self._log(subagent, f"Task: {description}")
            services.nursery.start_soon(self._await_end, subagent, job, description)
            text = f"Started job {job.info.id}. Its steps go to {subagent.log.name}; its report"
            return ToolOutput(f"{text} will come as a notice.", record=session, job=job.info.id)
        recovery.record_running(services.journal, call, recovery.RunningCall(record=session))
        services.publisher.emit(OutputGrew(call=call, tail="starting", record=session))
        report = await self._run_task(subagent, description)
        return ToolOutput(report.text, failed=report.outcome != "done", record=session)

    async def tell(self, job: JobHandle, text: str) -> None:
        subagent = self._running.get(job.info.record or "")
        if job.info.kind != "subagent":
            raise Refused("invalid", f"{job.info.id} is not a subagent")
        if subagent is None:
            raise Refused("invalid", f"{job.info.id} has ended")
        await subagent.spawned.wait()
        await self._services.mailbox.call(subagent.address, SteerSubagent(text=text))

    async def move_to_background(self) -> bool:
        moved = False
        for subagent in [one for one in self._running.values() if one.job is None]:
            with suppress(Refused):
                await self._services.mailbox.call(subagent.address, MoveToBackground())
                moved = True
        return moved

    async def shut_down_all(self) -> None:
        async with trio.open_nursery() as nursery:
            for subagent in self._running.values():
                nursery.start_soon(self._shut_down, subagent)

    async def _run_task(self, subagent: _RunningSubagent, description: str) -> TaskReport:
        services = self._services
        base = "explore" if subagent.agent.read_only else "general-purpose"
        delegation = Delegation(
            parent=services.session,
            agent=base,
            instructions=subagent.agent.instructions,
            sandboxed=services.is_sandboxed,
        )
        spawn = SpawnSubagent(session=subagent.session, setup=services.setup, delegation=delegation)
        try:
            await services.journal.saved()
            with trio.CancelScope(shield=True, relative_deadline=60):  # or it could not be ended
                await services.mailbox.call(addresses.SUPERVISOR, spawn)
            subagent.spawned.set()
            return await services.mailbox.call(subagent.address, RunTask(description=description))
        except Refused as refusal:
            await self._repair(subagent.session)
            return TaskReport(outcome="failed", text=f"The subagent failed: {refusal.text}")
        finally:
            subagent.spawned.set()
            await self._shut_down(subagent)
            del self._running[subagent.session]
            self._table.show_subagents(subagent.session, ())
            self._note_running()
            services.dismiss_soon(subagent.address)

    async def _repair(self, session: str) -> None:
        services = self._services
        delegation = Delegation(parent=services.session, agent="explore")
        with suppress(Refused):  # it may have died before it wrote anything
            request = MendRecord(session=session, setup=services.setup, delegation=delegation)
            await services.mailbox.call(addresses.SUPERVISOR, request)

    def _note_running(self) -> None:
        running = _SavedSubagents(sessions=tuple(self._running))
        self._services.journal.put(_SLOT, running if running.sessions else None)

    async def _shut_down(self, subagent: _RunningSubagent) -> None:
        with suppress(Refused), trio.move_on_after(_SHUTDOWN_WITHIN_S, shield=True):
            await subagent.spawned.wait()
            await self._services.mailbox.call(
                subagent.address, Shutdown(why="its task ended"), urgent=True
            )

    async def _await_end(
        self, subagent: _RunningSubagent, job: JobHandle, description: str
    ) -> None:
        report = await self._run_task(subagent, description)
        self._log(subagent, f"Report:\n{report.text}")
        done = report.outcome == "done"
        text = head_and_tail(report.text, _MAX_REPORT_CHARS, "its log has all of the report")
        self._table.finish(job, ok=done, how="finished" if done else "failed", output=text)

    def _stepped(self, step: StepFinished) -> None:
        if step.spent.requests:
            self._services.journal.spend(step.spent, step.model)
        subagent = self._running.get(step.session)
        if subagent is None or not step.line:
            return
        line = one_line(step.line, 200)
        if subagent.job is None:
            grew = OutputGrew(call=subagent.call, tail=line, record=subagent.session)
            self._services.publisher.emit(grew)
        else:
            self._log(subagent, step.line)
            self._table.update(subagent.job, last_line=line)

    def _jobs_changed(self, change: JobsChanged) -> None:
        if change.session in self._running:
            self._table.show_subagents(change.session, change.running)

    async def _consult(self, consult: RequestDecision) -> Decision:
        subagent = self._running.get(consult.session)
        if subagent is None:
            return Decision(refusal="Not run: the task has ended.")
        job = subagent.job
        origin = CardOrigin(
            name=f"{job.info.id} {subagent.agent.name}" if job else subagent.agent.name,
            background=job is not None,
            read_only=subagent.agent.read_only,
            waiting=partial(self._count_card, subagent),
        )
        if consult.action is None:
            return await self._approvals.ask(consult.questions, origin)
        return await self._approvals.authorize(consult.action, origin)

    def _count_card(self, subagent: _RunningSubagent, change: int) -> None:
        subagent.cards += change
        if subagent.job is not None and subagent.job.info.state == "running":
            self._table.update(subagent.job, waiting=subagent.cards > 0)

    def _log(self, subagent: _RunningSubagent, line: str) -> None:
        path = Path(subagent.log.file)
        with suppress(OSError):  # the record in the database is the one that counts
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with path.open("a", encoding="utf-8") as log:
                log.write(f"{time.strftime('%H:%M:%S')} {line}\n")
