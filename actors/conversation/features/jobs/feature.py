"""Joins commands, watches and subagents to a conversation."""

from collections.abc import Callable, Sequence
from typing import Any

import trio

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.features.jobs.active_command import ShellRequest
from reprise.actors.conversation.features.jobs.commands import ShellRunner
from reprise.actors.conversation.features.jobs.consoles import Consoles
from reprise.actors.conversation.features.jobs.execute import ExecuteTool
from reprise.actors.conversation.features.jobs.restart import restart
from reprise.actors.conversation.features.jobs.shell import UserShell
from reprise.actors.conversation.features.jobs.shell_state import ShellState
from reprise.actors.conversation.features.jobs.subagents import Subagents
from reprise.actors.conversation.features.jobs.table import JobHandle, JobTable
from reprise.actors.conversation.features.jobs.tools import JobTools
from reprise.actors.conversation.features.network import NetworkFeature
from reprise.actors.conversation.features.rewind.feature import RewindFeature
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery
from reprise.actors.conversation.turn.approvals import Approvals
from reprise.actors.protocol.console import UserInput
from reprise.actors.protocol.content import AssistantMessage
from reprise.actors.protocol.conversation import (
    Decision,
    MoveToBackground,
    RunShell,
    StartWatch,
    StopJob,
)
from reprise.actors.protocol.entries import Halt
from reprise.actors.protocol.job import JobExit, JobOutput
from reprise.actors.protocol.network import RequestHost
from reprise.actors.protocol.work import ListRestarts, Restarts
from reprise.actors.runtime import addresses
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Handlers
from reprise.actors.tools.base import Tool


class JobsFeature(Feature):
    """Adds the job tools and the user's shell. No job outlives the conversation.

    `on_notice` is as for `JobTable`.
    """

    def __init__(
        self,
        services: Services,
        approvals: Approvals,
        rewind: RewindFeature,
        network: NetworkFeature,
        on_notice: Callable[[], None],
    ) -> None:
        self._services = services
        self._approvals = approvals
        self._rewind = rewind
        self.table = JobTable(services, on_notice)
        self._commands = ShellRunner(services, self.table, network, rewind.recorded)
        self.subagents = Subagents(services, self.table, approvals, rewind)
        self.start_watch = self._commands.start_watch
        self._shell = UserShell(services, self._commands)
        self._state = ShellState(services)
        self._consoles = Consoles(services, self.table)
        self._execute = ExecuteTool(
            services, self.table, self._commands, self._consoles, self._state
        )
        self._tools = JobTools(services, self.table, self._consoles, self.subagents)
        self._restart_failures: list[str | None] = []

    def handlers(self) -> Handlers:
        return {
            RunShell: self._shell.start,
            StartWatch: self._commands.start_watch,
            MoveToBackground: self._move_to_background,
            StopJob: self._stop,
            UserInput: self._consoles.user_input,
            ListRestarts: lambda _: Restarts(failures=tuple(self._restart_failures)),
            JobOutput: self._commands.printed,
            RequestHost: self._commands.request_host,
            **self.subagents.requests.handlers(),
        }

    def tools(self) -> list[Tool[Any]]:
        agents = [agent for one in self._services.features for agent in one.agents()]
        return [self._execute.tool(), *self._tools.tools(agents)]

    async def load(self) -> None:
        self._state.load()

    def retried(self, *, was_idle: bool) -> None:
        self.subagents.go_on(was_idle=was_idle)

    async def before_turn(self) -> None:
        await self.subagents.give_up_cut_off()
        self._state.remind()
        await self.subagents.await_retried()

    def after_tools(self) -> None:
        self.subagents.go_on(was_idle=False)  # if a card of work that was cut off was answered
        self._state.remind()

    async def after_turn(self, ending: AssistantMessage | Halt) -> None:
        """Work that could not land is not left undone if the model has brought it over since."""
        publisher = self._services.publisher
        for undone in [one for one in publisher.state.undone if one.kind == "unlanded"]:
            if not await self.subagents.worktree(undone.about or "").is_unlanded():
                publisher.update(undone=tuple(o for o in publisher.state.undone if o != undone))

    def turn_ended(self) -> None:
        self._commands.actors.dismiss_idle()

    def compacted(self) -> None:
        self._state.remind()

    async def recover(self) -> None:
        recovery.close_shell(self._services.journal)
        await self.subagents.recover()
        for saved in self._services.restarts:  # now, so that the model's next request tells of them
            try:
                await restart(self._services, self.table, self._commands, self._state, saved)
                self._restart_failures.append(None)
            except Refused as refusal:
                self._restart_failures.append(refusal.text)

    async def before_move(self, abandoned: Sequence[str]) -> None:
        async with trio.open_nursery() as nursery:
            for job in self.table.running:
                if job.info.id in abandoned:
                    nursery.start_soon(self.table.stop, job, "the user")

    async def stop(self, why: str) -> None:
        """The supervisor ends the job actors along with their owner."""
        await self.subagents.shut_down_all()
        await self._rewind.end_recording()
        self.table.note_stopped(why)

    async def start_job(self, call: str, command: str, folder: str) -> JobHandle:
        """Start a command that the settings name. It is confined as the model's are, but is not
        journaled, and its end starts no turn. Raises `Refused` or `OSError`."""
        state = ShellState(self._services, is_users=True)
        start = state.plan(command, folder, confined=self._services.is_confined)
        shell = ShellRequest(
            command, lambda _: None, state, start, call, background=True, journaled=False
        )
        job = self.table.get((await self._commands.run(shell)).job or "")
        job.wakes = False
        self.table.update(job)
        return job

    async def run_check(
        self,
        call: str,
        command: str,
        folder: str | None = None,
        *,
        journaled: bool = True,
        sandboxed: bool = False,
        decision: Decision | None = None,
    ) -> tuple[JobExit, str]:
        """Run a command in a fresh shell, confined and journaled as the model's are, and return how
        it ended and its output. With `sandboxed`, it is confined in any mode. `decision` is for
        one that needed approval. Raises `Refused` if it cannot start."""
        services, exits = self._services, list[JobExit]()
        state = ShellState(services, is_users=True)
        start = state.plan(command, folder, confined=sandboxed or services.is_confined)
        limit_s = services.settings.jobs.check_s
        shell = ShellRequest(
            command,
            lambda _: None,
            state,
            start,
            call,
            timeout_s=limit_s,
            journaled=journaled,
            on_exit=exits.append,
        )
        services.decisions[call] = decision or self._approvals.for_check(sandboxed=sandboxed)
        try:
            output = await self._commands.run(shell)
        except OSError as error:
            raise Refused("invalid", str(error)) from None
        except Refused as refusal:
            if refusal.code != "gone":
                raise
            return JobExit(reason="lost"), refusal.text
        finally:
            services.decisions.pop(call, None)
        return exits[0], start.with_notes(output.text)

    async def _move_to_background(self, _: MoveToBackground) -> None:
        if (
            not self._commands.move_to_background()
            and not await self.subagents.move_to_background()
        ):
            raise Refused("invalid", "no command is being waited for")

    async def _stop(self, command: StopJob) -> None:
        for info in self._services.publisher.state.jobs:
            if info.id == command.job and info.owner is not None:
                theirs = StopJob(job=info.id.partition("/")[2])
                await self._services.mailbox.call(addresses.conversation(info.owner), theirs)
                return
        job = self.table.get(command.job)
        if job.info.state == "running":
            await self.table.stop(job, "the user")
        else:
            self.table.forget(job)
