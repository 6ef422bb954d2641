"""Subagents, from the parent's side. Each is a conversation actor with a session of its own."""

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import trio

from reprise.actors.conversation.features.agents.models import setup_for
from reprise.actors.conversation.features.jobs.subagent_requests import SubagentRequests
from reprise.actors.conversation.features.jobs.subagent_tasks import (
    BackgroundTask,
    Fork,
    RunningSubagent,
    SavedSubagents,
    SavedTask,
)
from reprise.actors.conversation.features.jobs.table import JobHandle, JobTable, LogPath
from reprise.actors.conversation.features.rewind.feature import RewindFeature
from reprise.actors.conversation.features.rewind.preview_text import name_list
from reprise.actors.conversation.inbox import InboxItem
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery
from reprise.actors.conversation.turn.approvals import Approvals
from reprise.actors.protocol import plugins, sessions
from reprise.actors.protocol.conversation import (
    Delegation,
    Isolation,
    MoveToBackground,
    RunTask,
    Shutdown,
    SteerSubagent,
    TaskReport,
)
from reprise.actors.protocol.entries import Note
from reprise.actors.protocol.events import OutputGrew
from reprise.actors.protocol.supervisor import MendRecord, SpawnSubagent
from reprise.actors.protocol.work import CUT_OFF_SLOT, MAX_CRASHES
from reprise.actors.runtime import addresses
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import head_and_tail
from reprise.actors.tools.base import ToolOutput

if TYPE_CHECKING:
    from reprise.actors.conversation.features.jobs.isolation import SubagentWorktree

_SHUTDOWN_WITHIN_S = 4.0
_MAX_REPORT_CHARS = 20_000
_SLOT = "subagents"
_CUT_OFF_SLOT = "subagents_cut_off"  # those that a retry takes up


class Subagents:
    """Starts subagents, and shuts each down when its task ends. One whose process dies is started
    again, and goes on from its own record."""

    def __init__(
        self, services: Services, table: JobTable, approvals: Approvals, rewind: RewindFeature
    ) -> None:
        self._rewind = rewind
        self._services = services
        self._table = table
        self._running: dict[str, RunningSubagent] = {}
        self._retried: list[trio.Event] = []
        self.requests = SubagentRequests(services, table, approvals, self._running)

    async def recover(self) -> None:
        services, journal = self._services, self._services.journal
        saved = journal.get(_SLOT, SavedSubagents) or SavedSubagents(sessions=())
        tasks = saved.background if services.goes_on else {}
        calls = recovery.unanswered(journal.entries) if services.goes_on else []
        kept = [one.record for call in calls if (one := recovery.started_call(journal, call.id))]
        if saved.sessions and not services.goes_on and CUT_OFF_SLOT in journal.slots:
            journal.put(_CUT_OFF_SLOT, saved)
            kept = [*saved.foreground, *saved.background]  # a retry takes up their waiting calls
        for session in saved.sessions:
            if session not in tasks and session not in kept:
                await self._repair(session)
        await self._rewind.isolated.recover()
        self._table.note_stopped("of a crash", [task.job.id for task in tasks.values()])
        for session, task in tasks.items():
            self._take_up(session, task)
        self._note_running()

    def go_on(self, *, was_idle: bool) -> None:
        """Start those that were cut off. The calls that waited for some of them have been closed,
        so each of those reports as a job does."""
        journal = self._services.journal
        if (saved := journal.get(_CUT_OFF_SLOT, SavedSubagents)) is None:
            return
        journal.put(_CUT_OFF_SLOT, None)
        jobs = [self._take_up(*one) for one in (saved.foreground | saved.background).items()]
        self._note_running()
        self._retried = [job.ended for job in jobs if job.info.record in saved.foreground]
        if was_idle and jobs:
            self._retried.append(self._table.next_notice())
        names = "".join(f"\n- {job.info.id} {job.info.label}" for job in jobs)
        text = f"These subagents go on from their last step, and will report as jobs:{names}"
        if jobs:
            self._services.inbox.add(InboxItem(body=Note(text=text)))

    async def give_up_cut_off(self) -> None:
        """Close the records of those that no retry has taken up."""
        journal = self._services.journal
        if saved := journal.get(_CUT_OFF_SLOT, SavedSubagents):
            journal.put(_CUT_OFF_SLOT, None)
            for session, task in (saved.foreground | saved.background).items():
                await self._repair(session)
                if task.isolated:
                    await self._worktree_of(session).tidy_up()

    async def await_retried(self) -> None:
        """The model is not asked before it has the reports that it was waiting for."""
        awaited, self._retried = self._retried, []
        for report in awaited:
            await report.wait()

    def _take_up(self, session: str, task: SavedTask) -> JobHandle:
        known = task.job if isinstance(task, BackgroundTask) else None
        table = self._table
        log = LogPath(known.log, known.log_file) if known else table.log(f"agent-{session[-8:]}")
        subagent = RunningSubagent(
            session, task.agent, task.description, log, isolated=task.isolated
        )
        self._running[session] = subagent
        if known is not None:
            subagent.job = table.put(JobHandle(known, partial(self._stop, subagent)))
        else:
            subagent.job = self._add_job(subagent, task.description)
        self._services.nursery.start_soon(self._await_end, subagent, subagent.job)
        return subagent.job

    def _add_job(self, subagent: RunningSubagent, label: str) -> JobHandle:
        return self._table.add(
            "subagent",
            label,
            subagent.log,
            partial(self._stop, subagent),
            record=subagent.session,
            agent=subagent.agent.name,
            began_at=self._services.journal.tip,
        )

    async def run(
        self,
        call: str,
        label: str,
        description: str,
        agent: plugins.AgentType,
        background: bool,
        *,
        isolated: bool = False,
    ) -> ToolOutput:
        services = self._services
        begun = recovery.started_call(services.journal, call) or recovery.RunningCall()
        session = begun.record or sessions.new_id()
        if begun.job is not None:  # only this result was lost
            return ToolOutput(f"Started job {begun.job}.", record=session, job=begun.job)
        if background:
            self._table.check_limit("subagent")
        log = self._table.log(f"agent-{session[-8:]}")
        subagent = RunningSubagent(session, agent, description, log, call, isolated)
        self._running[session] = subagent
        if background:
            job = subagent.job = self._add_job(subagent, label)
            subagent.write_log(f"Task: {description}")
            self._note_running()
            begun = recovery.RunningCall(record=session, job=job.info.id)
            recovery.record_running(services.journal, call, begun)
            services.nursery.start_soon(self._await_end, subagent, job)
            text = f"Started job {job.info.id}. Its steps go to {subagent.log.name}; its report"
            return ToolOutput(f"{text} will come as a notice.", record=session, job=job.info.id)
        self._note_running()
        recovery.record_running(services.journal, call, recovery.RunningCall(record=session))
        services.publisher.emit(OutputGrew(call=call, tail="starting", record=session))
        report = await self._run_task(subagent)
        return ToolOutput(report.text, failed=report.outcome != "done", record=session)

    async def run_fork(
        self, session: str, agent: plugins.AgentType, isolation: Isolation, fork: Fork
    ) -> TaskReport:
        log = self._table.log(f"agent-{session[-8:]}")
        subagent = self._running[session] = RunningSubagent(session, agent, "", log, fork=fork)
        try:
            return await self._run_isolated(subagent, isolation)
        finally:
            subagent.spawned.set()
            del self._running[session]

    def worktree(self, name: str) -> "SubagentWorktree":
        from reprise.actors.conversation.features.jobs.isolation import SubagentWorktree

        return SubagentWorktree(self._services, self._rewind, name)

    def _worktree_of(self, session: str) -> "SubagentWorktree":
        return self.worktree(f"task-{session[-8:]}")

    async def tell(self, job: JobHandle, text: str, call: str) -> None:
        subagent = self._running.get(job.info.record or "")
        if job.info.kind != "subagent":
            raise Refused("invalid", f"{job.info.id} is not a subagent")
        if subagent is None:
            raise Refused("invalid", f"{job.info.id} has ended")
        recovery.record_running(self._services.journal, call, recovery.RunningCall())
        await self._services.journal.saved()
        await self.steer(subagent.session, text)

    async def steer(self, session: str, text: str) -> None:
        """Raises `Refused` if the subagent does not run."""
        if (subagent := self._running.get(session)) is None:
            raise Refused("invalid", "it is not running")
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

    async def _run_task(self, subagent: RunningSubagent) -> TaskReport:
        try:
            if not subagent.isolated:
                return await self._run_to_end(subagent)
            worktree = self._worktree_of(subagent.session)
            work = partial(self._run_isolated, subagent)
            authorize = partial(self.requests.authorize_landing, subagent)
            return await worktree.run(work, authorize, subagent.call or subagent.session)
        finally:
            subagent.spawned.set()
            del self._running[subagent.session]
            self._note_running()

    async def _run_isolated(self, subagent: RunningSubagent, isolation: Isolation) -> TaskReport:
        subagent.isolation = isolation
        await self._rewind.isolated.follow(subagent.session, isolation.folder)
        try:
            report = await self._run_to_end(subagent)
        finally:
            names = await self._rewind.end_isolated(subagent.session)
        said = f"\n\nOutside its worktree, it changed: {name_list(names)}" if names else ""
        return report.model_copy(update={"text": report.text + said})

    async def _run_to_end(self, subagent: RunningSubagent) -> TaskReport:
        try:
            while not subagent.is_ending:
                try:
                    return await self._run_process(subagent)
                except Refused as refusal:
                    subagent.failures += 1
                    # One that gets as far as its record counts its own crashes, and says more.
                    is_lost = refusal.code != "gone" or subagent.failures > 2 * MAX_CRASHES
                    if is_lost or subagent.is_ending:
                        await self._repair(subagent.session)
                        text = f"The subagent failed: {refusal.text}"
                        return TaskReport(outcome="failed", text=text)
                    subagent.spawned = trio.Event()
                    self._table.show_subagents(subagent.session, ())
            return TaskReport(outcome="interrupted", text="It was stopped before it began.")
        finally:
            subagent.spawned.set()
            await self._shut_down(subagent)
            self._table.show_subagents(subagent.session, ())
            self._services.dismiss_soon(subagent.address)

    async def _run_process(self, subagent: RunningSubagent) -> TaskReport:
        services = self._services
        base = "explore" if subagent.agent.read_only else "general-purpose"
        delegation = Delegation(
            parent=services.session,
            agent=base,
            instructions=subagent.agent.instructions,
            tools=subagent.agent.tools,
            without=subagent.agent.without,
            sandboxed=services.is_sandboxed,
            isolation=subagent.isolation,
        )
        try:
            fork = subagent.fork
            setup = fork.setup if fork else await setup_for(services, subagent.agent)
            spawn = SpawnSubagent(session=subagent.session, setup=setup, delegation=delegation)
            await services.journal.saved()
            with trio.CancelScope(shield=True, relative_deadline=60):  # or it could not be ended
                await services.mailbox.call(addresses.SUPERVISOR, spawn)
        finally:
            subagent.spawned.set()
        task = RunTask(description=subagent.description)
        return await services.mailbox.call(subagent.address, task)

    async def _repair(self, session: str) -> None:
        services = self._services
        delegation = Delegation(parent=services.session, agent="explore")
        with suppress(Refused):  # it may have died before it wrote anything
            request = MendRecord(session=session, setup=services.setup, delegation=delegation)
            await services.mailbox.call(addresses.SUPERVISOR, request)

    def _note_running(self) -> None:
        tasks = {session: one for session, one in self._running.items() if one.fork is None}
        background = {
            session: BackgroundTask(
                job=one.job.info.model_copy(update={"waiting": False}),
                agent=one.agent,
                description=one.description,
                isolated=one.isolated,
            )
            for session, one in tasks.items()
            if one.job is not None and not one.job.stopped_by
        }
        foreground = {
            session: SavedTask(agent=one.agent, description=one.description, isolated=one.isolated)
            for session, one in tasks.items()
            if one.job is None
        }
        running = SavedSubagents(
            sessions=tuple(tasks), background=background, foreground=foreground
        )
        self._services.journal.put(_SLOT, running if running.sessions else None)

    async def _stop(self, subagent: RunningSubagent) -> None:
        self._note_running()  # so that it stays stopped after a crash
        subagent.landing.cancel()
        await self._shut_down(subagent)

    async def _shut_down(self, subagent: RunningSubagent) -> None:
        subagent.is_ending = True
        with suppress(Refused), trio.move_on_after(_SHUTDOWN_WITHIN_S, shield=True):
            await subagent.spawned.wait()
            await self._services.mailbox.call(
                subagent.address, Shutdown(why="its task ended"), urgent=True
            )

    async def _await_end(self, subagent: RunningSubagent, job: JobHandle) -> None:
        report = await self._run_task(subagent)
        subagent.write_log(f"Report:\n{report.text}")
        done = report.outcome == "done"
        text = head_and_tail(report.text, _MAX_REPORT_CHARS, "its log has all of the report")
        self._table.finish(job, ok=done, how="finished" if done else "failed", output=text)
