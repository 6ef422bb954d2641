"""Running commands and watches. Each runs in a job actor from its start; "foreground" only means
that somebody waits for it."""

import math
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import trio

from reprise.actors.conversation import job_logs
from reprise.actors.conversation.features.jobs import virtual_paths
from reprise.actors.conversation.features.jobs.active_command import (
    MAX_RESULT_BYTES,
    ActiveCommand,
    ShellRequest,
    masks_for,
)
from reprise.actors.conversation.features.jobs.command_secrets import learn_secrets
from reprise.actors.conversation.features.jobs.confinement import CommandSandboxes
from reprise.actors.conversation.features.jobs.consoles import input_hint
from reprise.actors.conversation.features.jobs.job_actors import JobActors
from reprise.actors.conversation.features.jobs.table import JobHandle, JobTable, LogPath
from reprise.actors.conversation.features.network import NetworkFeature, explain
from reprise.actors.conversation.features.rewind.recorded_calls import RecordedCalls
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn.approvals import CardOrigin
from reprise.actors.permissions import git_credentials
from reprise.actors.permissions.commands import is_read_only
from reprise.actors.protocol.actions import in_folder
from reprise.actors.protocol.console import AwaitSign, Sign
from reprise.actors.protocol.conversation import JobStarted, StartWatch
from reprise.actors.protocol.events import OutputGrew
from reprise.actors.protocol.job import (
    AwaitExit,
    AwaitSurvivors,
    EndCommand,
    JobExit,
    JobKind,
    JobOutput,
    RunWatch,
)
from reprise.actors.protocol.network import (
    HostAnswer,
    RequestHost,
    await_answers,
    sleep_besides_cards,
)
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.figures import short_path
from reprise.actors.text.safe_text import as_printed
from reprise.actors.tools.base import ToolOutput

_END_WITHIN_S = 5.0
_LAST_SCREEN_S = 1.0  # for which an open page can still fetch it


class ShellRunner:
    """Runs commands and watches. A command that nobody waits for is either a job or ended."""

    def __init__(
        self, services: Services, table: JobTable, network: NetworkFeature, recorded: RecordedCalls
    ) -> None:
        self._recorded = recorded
        self._services = services
        self._table = table
        self._network = network
        self._sandboxes = CommandSandboxes(services)
        self.actors = JobActors(services)
        self._running: dict[str, ActiveCommand] = {}

    async def run(self, shell: ShellRequest) -> ToolOutput:
        services = self._services
        if shell.background:
            self._table.check_limit("command")
        running = await self._spawn(shell)
        try:
            may_write = shell.start.variables or not is_read_only(shell.command)
            if shell.call is not None and shell.journaled and may_write:  # `!` is the user's edit
                running.spool = await self._recorded.begin(
                    running.address,
                    shell.call,
                    shell.command,
                    str(services.folder),
                    confined=services.sandbox_for(shell.call).enabled,
                )
            shell.save_progress(running.underway())
            await services.journal.saved(sync=True)
            await learn_secrets(services, shell)
            running.sandbox = await self._network.joined(await self._sandboxes.around(shell.call))
            await trio.lowlevel.checkpoint_if_cancelled()
            await services.mailbox.call(running.address, running.request(services, shell))
            if shell.background:
                job = self._add_job(running, "command", self._label(shell))
                text = f"Started job {job.info.id}. {_notice_hint(running.log)}"
                return ToolOutput(text, job=job.info.id)
            return await self._wait(running, shell)
        except BaseException:  # ended first, so that all of its output is there to be saved
            with trio.move_on_after(_END_WITHIN_S, shield=True):
                await self._end(running)
            raise
        finally:
            if running.job is None:
                await self._collect_changes(running)
                self._release(running)

    async def start_watch(self, command: StartWatch) -> JobStarted:
        self._table.check_limit("watch")
        running = await self._spawn(None)
        try:
            await self._services.current_mask()
            request = RunWatch(
                watch=command.watch, log_file=running.log.file, masks=masks_for(self._services)
            )
            await self._services.mailbox.call(running.address, request)
        except BaseException:
            self._release(running)
            raise
        return JobStarted(job=self._add_job(running, "watch", command.watch.label).info)

    def move_to_background(self) -> bool:
        waited_for = [one for one in self._running.values() if one.shell and one.job is None]
        waited_for = [one for one in waited_for if one.shell and not one.shell.on_exit]
        if waited_for:
            self._table.check_limit("command")
        for running in waited_for:
            running.to_background.set()
        return bool(waited_for)

    def printed(self, message: JobOutput) -> None:
        running = self._running.get(message.job)
        if running is None or running.shell is None or running.shell.on_exit:
            return
        tail = as_printed(message.tail).rstrip()
        if running.shell.shared:  # again, since colours may have stood within a value
            shown = self._services.shown_secrets.get(running.shell.call or "", ())
            tail = self._services.mask.text(tail, shown)
        if running.job is not None:
            line = job_logs.last_line(tail)
            at_prompt = running.job.info.at_prompt and line == running.job.info.last_line
            self._table.update(running.job, last_line=line, at_prompt=at_prompt)
        elif not running.to_background.is_set():
            running.shell.save_progress(running.underway().model_copy(update={"tail": tail}))
            self._services.publisher.emit(OutputGrew(call=running.shell.call, tail=tail))

    async def _spawn(self, shell: ShellRequest | None) -> ActiveCommand:
        address = await self.actors.take()
        log = self._table.log(f"run-{address.partition(':')[2]}")
        running = self._running[address] = ActiveCommand(address, log, shell)
        return running

    def _label(self, shell: ShellRequest) -> str:
        folder = shell.start.folder and short_path(shell.start.folder, str(self._services.folder))
        return in_folder(shell.command, folder)

    async def _with_blocks(self, running: ActiveCommand, output: ToolOutput) -> ToolOutput:
        if running.shell is None or not running.sandbox.enabled:
            return output
        shell = running.shell
        output = explain(output, running.connections, running.sandbox)
        return await self._sandboxes.explain(
            running.sandbox, shell.command, shell.start.folder, output
        )

    async def request_host(self, request: RequestHost) -> HostAnswer:
        """Its card names the command that wants the connection."""
        running = self._running.get(request.job)
        return await self._network.ask(request, running.card_origin() if running else CardOrigin())

    async def _wait(self, running: ActiveCommand, shell: ShellRequest) -> ToolOutput:
        wait_s = math.inf if shell.timeout_s else self._services.settings.jobs.foreground_s
        exit_: JobExit | None = None
        mailbox, network = self._services.mailbox, running.sandbox.network_actor
        patience = partial(sleep_besides_cards, mailbox, network, running.address, wait_s)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(_cancel_after, patience, nursery.cancel_scope)
            for event in (running.to_background, shell.until):
                if event is not None:
                    nursery.start_soon(_cancel_after, event.wait, nursery.cancel_scope)
            exit_ = await self._exit_of(running, AwaitExit())
            nursery.cancel_scope.cancel()
        running.to_background.set()  # nobody waits for its output any more
        await self._services.current_mask()  # it may have written a credential file
        if exit_ is not None and shell.on_exit:
            await self._end(running)
            shell.on_exit(exit_ := exit_.model_copy(update={"survivors": False}))
        if exit_ is not None:
            return await self._with_blocks(running, self._result(running, shell, exit_))
        if shell.until is not None and shell.until.is_set():
            await self._end(running)
            return ToolOutput("The sleep ended early, because a job has ended.")
        try:
            self._table.check_limit("command")
        except Refused as refusal:
            await self._end(running)
            note = f"[ended after {wait_s:g}s, and not kept as a job: {refusal.text}]"
            return ToolOutput(f"{running.output()}\n{note}".lstrip("\n"), failed=True)
        job = self._add_job(running, "command", self._label(shell))
        hint = f". {_notice_hint(running.log)}" if shell.call else ""
        note = f"[still running, as job {job.info.id}{hint}]"
        return ToolOutput(f"{job_logs.last_lines(running.log.file)}\n{note}".lstrip("\n"))

    def _result(self, running: ActiveCommand, shell: ShellRequest, exit_: JobExit) -> ToolOutput:
        lines = [virtual_paths.in_output(running.output(), shell.paths)]
        failed = exit_.reason != "exited" or exit_.code != 0
        if failed:
            lines.append(f"[{running.ending(self._services, exit_)}]")
        if shell.call and (withheld := git_credentials.hint(lines[0])):
            lines.append(withheld)
        if shell.call and (unanswered := input_hint(shell.command, lines[0], failed=failed)):
            lines.append(unanswered)
        confined = running.sandbox.enabled
        if not shell.on_exit:
            notes = shell.state.update(shell.command, shell.start, exit_.changes, confined=confined)
            lines += (f"[{note}]" for note in notes)
        if exit_.survivors:
            job = self._add_job(running, "left_running", self._label(shell))
            lines.append(f"[it left processes running, as job {job.info.id}: {running.log.name}]")
        else:
            with suppress(OSError):
                if os.path.getsize(running.log.file) <= MAX_RESULT_BYTES:
                    os.unlink(running.log.file)
                    is_step = shell.call is not None and shell.on_exit is None
                    running.is_reusable = is_step and exit_.reason == "exited"
        return ToolOutput("\n".join(lines).lstrip("\n"), failed=failed)

    def _add_job(self, running: ActiveCommand, kind: JobKind, label: str) -> JobHandle:
        end = partial(self._end, running)
        so_far = job_logs.last_line(job_logs.last_lines(running.log.file))
        wakes = running.shell is None or running.shell.call is not None
        saved = running.saved(self._services)
        job = running.job = self._table.add(
            kind, label, running.log, end, wakes, saved, started=running.started, last_line=so_far
        )
        if running.shell is not None and running.shell.call is not None:
            job.address, job.confined = running.address, running.sandbox.enabled
            self._table.update(job, input=running.shell.input)
        self._services.nursery.start_soon(self._await_end, running, job)
        if kind == "command":
            self._services.nursery.start_soon(self._recognize_server, running.address, job)
        return job

    async def _recognize_server(self, address: str, job: JobHandle) -> None:
        """Mark a job that turns out to be a server, so that the work can end while it runs."""
        with suppress(Refused):
            seen = await self._services.mailbox.call(address, AwaitSign(sign=Sign(serving=True)))
            if seen.outcome == "listening" and job.info.state == "running":
                self._table.update(job, is_server=True)

    async def _await_end(self, running: ActiveCommand, job: JobHandle) -> None:
        shell = running.shell
        left = job.info.kind == "left_running"
        exit_ = await self._exit_of(running, AwaitSurvivors() if left else AwaitExit())
        await self._services.current_mask()
        tail = job_logs.last_lines(running.log.file)
        if shell is None:
            tail = running.output(8000)
        if tail:
            self._table.update(job, last_line=job_logs.last_line(tail))
        tail = (await self._with_blocks(running, ToolOutput(tail, failed=exit_.code != 0))).text
        survive = exit_.survivors and not left and self._services.turn_lock.closing is None
        await self._collect_changes(running, final=not survive)
        with trio.move_on_after(0 if survive else _END_WITHIN_S):
            while job.requests:  # its last lines may hold what they wait for
                await job.requests[0].wait()
        if survive:
            job.unmet = ""  # the search goes on among them
            survivors = self._add_job(running, "left_running", job.info.label)
            tail = f"{tail}\n[it left processes running, as job {survivors.info.id}]".lstrip("\n")
        self._table.finish(
            job,
            ok=exit_.reason == "exited" and (left or exit_.code == 0),
            how="ended"
            if left and exit_.reason == "exited"
            else running.ending(self._services, exit_),
            output=tail,
            code=None if left or shell is None or exit_.reason != "exited" else exit_.code,
            shared=shell is None or shell.shared,
        )
        if not survive:
            await trio.sleep(_LAST_SCREEN_S if job.info.input == "terminal" else 0)
            self._release(running)

    async def _collect_changes(self, running: ActiveCommand, *, final: bool = True) -> None:
        if running.shell is not None and running.shell.call is not None:
            await self._recorded.collect(running.address, running.shell.call, final=final)

    async def _exit_of(
        self, running: ActiveCommand, request: AwaitExit | AwaitSurvivors
    ) -> JobExit:
        mailbox = self._services.mailbox
        try:
            exit_ = await mailbox.call(running.address, request)
        except Refused:
            return JobExit(reason="lost")
        if network := running.sandbox.network_actor:  # a card stays up after its client gave up
            running.connections = await await_answers(mailbox, network, running.address)
        return exit_

    async def _end(self, running: ActiveCommand) -> None:
        running.is_reusable = False
        with suppress(Refused):
            await self._services.mailbox.call(running.address, EndCommand(), urgent=True)

    def _release(self, running: ActiveCommand) -> None:
        del self._running[running.address]
        if running.is_reusable:
            self.actors.keep(running.address)
        else:
            self._services.dismiss_soon(running.address)


def _notice_hint(log: LogPath) -> str:
    return f"Its output goes to {log.name}; you will get a notice when it ends."


async def _cancel_after(wait: Callable[[], Awaitable[None]], scope: trio.CancelScope) -> None:
    await wait()
    scope.cancel()
