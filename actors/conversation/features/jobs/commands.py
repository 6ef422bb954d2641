"""Running commands and watches. Each runs in a job actor from its start; "foreground" only means
that somebody waits for it."""

import math
import os
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import trio

from reprise.actors.conversation import job_logs
from reprise.actors.conversation.features.jobs import virtual_paths
from reprise.actors.conversation.features.jobs.confinement import CommandSandboxes
from reprise.actors.conversation.features.jobs.consoles import input_hint
from reprise.actors.conversation.features.jobs.shell_state import ShellStart, ShellState
from reprise.actors.conversation.features.jobs.table import JobHandle, JobTable, LogPath
from reprise.actors.conversation.features.network import NetworkFeature, explain
from reprise.actors.conversation.features.rewind.recorded_calls import RecordedCalls
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery
from reprise.actors.conversation.turn.approvals import CardOrigin
from reprise.actors.permissions import git_credentials, git_guard
from reprise.actors.permissions.commands import is_read_only
from reprise.actors.protocol.actions import in_folder
from reprise.actors.protocol.console import AwaitSign, InputKind, Sign
from reprise.actors.protocol.conversation import JobStarted, StartWatch
from reprise.actors.protocol.events import OutputGrew
from reprise.actors.protocol.job import (
    AwaitExit,
    AwaitSurvivors,
    Confinement,
    EndCommand,
    JobExit,
    JobKind,
    JobOutput,
    Masks,
    RunCommand,
    RunWatch,
    pack_environment,
)
from reprise.actors.protocol.network import NetworkReport, await_answers, sleep_besides_cards
from reprise.actors.protocol.supervisor import Dismiss
from reprise.actors.protocol.tracing import SpoolSpec
from reprise.actors.protocol.work import SavedCommand
from reprise.actors.runtime import addresses
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.piped_process import how_it_ended
from reprise.actors.settings import trust
from reprise.actors.settings.endpoint import without_keys
from reprise.actors.settings.paths import repository_root
from reprise.actors.text.figures import short_path
from reprise.actors.text.safe_text import as_printed, one_line
from reprise.actors.tools.base import ToolOutput

_MAX_RESULT_BYTES = 4 * 1024 * 1024  # a longer output stays in its log, and is not saved
_END_WITHIN_S = 5.0
_LAST_SCREEN_S = 1.0  # for which an open page can still fetch it


@dataclass(frozen=True)
class ShellRequest:
    """A command to run.

    `save_progress` is called before it starts and as it prints. It puts its argument in the
    journal, so that the output can be found after a crash. It must not block or raise.
    """

    command: str
    save_progress: Callable[[recovery.RunningCall], None]
    state: ShellState  # which takes over what the command leaves, if it is waited for
    start: ShellStart
    call: str | None = None  # None: the user's own
    paths: Mapping[str, str] = field(default_factory=dict)  # the real ones behind those it names
    input: InputKind = "none"
    timeout_s: float | None = None
    background: bool = False
    shared: bool = True
    until: trio.Event | None = None  # ends it early
    # Makes it a goal's check, which never becomes a job and leaves no process or shell state.
    on_exit: Callable[[JobExit], None] | None = None


@dataclass(eq=False)
class _ActiveCommand:
    address: str
    log: LogPath
    shell: ShellRequest | None = None
    started: float = field(default_factory=time.time)
    job: JobHandle | None = None
    spool: SpoolSpec | None = None
    sandbox: Confinement = field(default_factory=Confinement)
    connections: NetworkReport = field(default_factory=NetworkReport)
    to_background: trio.Event = field(default_factory=trio.Event)


class ShellRunner:
    """Runs commands and watches. A command that nobody waits for is either a job or ended."""

    def __init__(
        self, services: Services, table: JobTable, network: NetworkFeature, recorded: RecordedCalls
    ) -> None:
        self._recorded = recorded
        self._services = services
        self._table = table
        self._network = network
        network.origin_of = self._card_origin
        self._sandboxes = CommandSandboxes(services)
        self._running: dict[str, _ActiveCommand] = {}

    async def run(self, shell: ShellRequest) -> ToolOutput:
        services = self._services
        if shell.background:
            self._table.check_limit("command")
        running = await self._spawn(shell)
        try:
            may_write = shell.start.variables or not is_read_only(shell.command)
            if shell.call is not None and may_write:  # `!` is the user's edit
                running.spool = await self._recorded.begin(
                    running.address,
                    shell.call,
                    shell.command,
                    str(services.folder),
                    confined=services.sandbox_for(shell.call).enabled,
                )
            shell.save_progress(self._underway(running))
            await services.journal.saved(sync=True)
            await services.current_mask()
            running.sandbox = await self._network.joined(await self._sandboxes.around(shell.call))
            await trio.lowlevel.checkpoint_if_cancelled()
            await services.mailbox.call(running.address, self._request(running, shell))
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
                services.nursery.start_soon(self._dismiss, running)

    async def start_watch(self, command: StartWatch) -> JobStarted:
        self._table.check_limit("watch")
        running = await self._spawn(None)
        try:
            await self._services.current_mask()
            request = RunWatch(watch=command.watch, log_file=running.log.file, masks=self._masks())
            await self._services.mailbox.call(running.address, request)
        except BaseException:
            self._services.nursery.start_soon(self._dismiss, running)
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
            running.shell.save_progress(self._underway(running).model_copy(update={"tail": tail}))
            self._services.publisher.emit(OutputGrew(call=running.shell.call, tail=tail))

    async def _spawn(self, shell: ShellRequest | None) -> _ActiveCommand:
        address = await self._services.spawn("job")
        log = self._table.log(f"run-{address.partition(':')[2]}")
        running = self._running[address] = _ActiveCommand(address, log, shell)
        return running

    def _request(self, running: _ActiveCommand, shell: ShellRequest) -> RunCommand:
        services = self._services
        command = virtual_paths.in_command(shell.command, shell.paths)
        environment = without_keys(services.environment, services.settings)
        if shell.call is not None:
            root = repository_root(services.folder)
            trusted = root if trust.covering(services.settings.trusted_folders, root) else None
            command, environment = git_guard.guard(command, environment, trusted)
        return RunCommand(
            owner=services.mailbox.address,
            session=services.top_session,
            command=command,
            folder=shell.start.actual_folder or shell.start.folder or str(services.folder),
            workspace=str(services.folder),
            environment=pack_environment(environment),
            masks=self._masks(shell.call) if shell.shared else None,
            log_file=running.log.file,
            spool=running.spool,
            limit_bytes=int(services.settings.jobs.output_limit_mb * 1024 * 1024),
            timeout_s=shell.timeout_s,
            sandbox=running.sandbox,
            input=shell.input,
            carried=shell.state.carried(shell.start, confined=running.sandbox.enabled),
            reports_changes=not shell.background,
            readable=tuple(shell.paths.values()),
        )

    def _masks(self, call: str | None = None) -> Masks:
        shown = self._services.shown_secrets.get(call or "", ())
        return Masks(secrets=tuple(self._services.mask.secrets), shown=tuple(shown))

    def _label(self, shell: ShellRequest) -> str:
        folder = shell.start.folder and short_path(shell.start.folder, str(self._services.folder))
        return in_folder(shell.command, folder)

    async def _with_blocks(self, running: _ActiveCommand, output: ToolOutput) -> ToolOutput:
        if running.shell is None or not running.sandbox.enabled:
            return output
        shell = running.shell
        output = explain(output, running.connections, running.sandbox)
        return await self._sandboxes.explain(
            running.sandbox, shell.command, shell.start.folder, output
        )

    def _card_origin(self, address: str) -> CardOrigin:
        """It names no call: a call whose card was waiting is run again when its session resumes."""
        running = self._running.get(address)
        if running is None or running.shell is None:
            return CardOrigin()
        name = one_line(running.shell.command, 40)
        if running.job is None:
            return CardOrigin(name=name)
        return CardOrigin(name=f"{running.job.info.id} {name}", background=True)

    def _underway(self, running: _ActiveCommand) -> recovery.RunningCall:
        assert running.shell is not None
        shell = running.shell
        command = "" if shell.call else shell.command
        return recovery.RunningCall(command=command, shared=shell.shared, log_file=running.log.file)

    async def _wait(self, running: _ActiveCommand, shell: ShellRequest) -> ToolOutput:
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
            return ToolOutput(f"{self._output(running)}\n{note}".lstrip("\n"), failed=True)
        job = self._add_job(running, "command", self._label(shell))
        hint = f". {_notice_hint(running.log)}" if shell.call else ""
        note = f"[still running, as job {job.info.id}{hint}]"
        return ToolOutput(f"{job_logs.last_lines(running.log.file)}\n{note}".lstrip("\n"))

    def _result(self, running: _ActiveCommand, shell: ShellRequest, exit_: JobExit) -> ToolOutput:
        lines = [virtual_paths.in_output(self._output(running), shell.paths)]
        failed = exit_.reason != "exited" or exit_.code != 0
        if failed:
            lines.append(f"[{self._describe(exit_, shell)}]")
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
                if os.path.getsize(running.log.file) <= _MAX_RESULT_BYTES:
                    os.unlink(running.log.file)
        return ToolOutput("\n".join(lines).lstrip("\n"), failed=failed)

    def _output(self, running: _ActiveCommand) -> str:
        return job_logs.read_output(running.log.file, _MAX_RESULT_BYTES, f"see {running.log.name}")

    def _add_job(self, running: _ActiveCommand, kind: JobKind, label: str) -> JobHandle:
        end = partial(self._end, running)
        so_far = job_logs.last_line(job_logs.last_lines(running.log.file))
        wakes = running.shell is None or running.shell.call is not None
        saved = self._saved(running, running.shell) if running.shell else None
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

    def _saved(self, running: _ActiveCommand, shell: ShellRequest) -> SavedCommand:
        command = self._services.mask.text(shell.command)
        decision = self._services.decisions.get(shell.call or "")
        return SavedCommand(
            command=command,
            is_masked=command != shell.command,
            call=shell.call,
            shared=shell.shared,
            folder=shell.start.folder,
            input=shell.input,
            timeout_s=shell.timeout_s,
            confined=running.sandbox.enabled,
            asks=running.sandbox.asks,
            secrets=decision.secrets if decision else (),
        )

    async def _await_end(self, running: _ActiveCommand, job: JobHandle) -> None:
        shell = running.shell
        left = job.info.kind == "left_running"
        exit_ = await self._exit_of(running, AwaitSurvivors() if left else AwaitExit())
        await self._services.current_mask()
        tail = job_logs.last_lines(running.log.file)
        if shell is None:
            tail = job_logs.read_output(running.log.file, 8000, f"see {running.log.name}")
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
            how="ended" if left and exit_.reason == "exited" else self._describe(exit_, shell),
            output=tail,
            code=None if left or shell is None or exit_.reason != "exited" else exit_.code,
            shared=shell is None or shell.shared,
        )
        if not survive:
            await trio.sleep(_LAST_SCREEN_S if job.info.input == "terminal" else 0)
            await self._dismiss(running)

    async def _collect_changes(self, running: _ActiveCommand, *, final: bool = True) -> None:
        if running.shell is not None and running.shell.call is not None:
            await self._recorded.collect(running.address, running.shell.call, final=final)

    async def _exit_of(
        self, running: _ActiveCommand, request: AwaitExit | AwaitSurvivors
    ) -> JobExit:
        mailbox = self._services.mailbox
        try:
            exit_ = await mailbox.call(running.address, request)
        except Refused:
            return JobExit(reason="lost")
        if network := running.sandbox.network_actor:  # a card stays up after its client gave up
            running.connections = await await_answers(mailbox, network, running.address)
        return exit_

    async def _end(self, running: _ActiveCommand) -> None:
        with suppress(Refused):
            await self._services.mailbox.call(running.address, EndCommand(), urgent=True)

    async def _dismiss(self, running: _ActiveCommand) -> None:
        del self._running[running.address]
        await self._services.mailbox.cast(addresses.SUPERVISOR, Dismiss(address=running.address))

    def _describe(self, exit_: JobExit, shell: ShellRequest | None) -> str:
        match exit_.reason:
            case "exited" if shell is None:
                return "failed" if exit_.code else "has its result"
            case "exited":
                return how_it_ended(exit_.code or 0)
            case "timeout":
                if shell is None:
                    return "passed its deadline"
                return f"timed out at {shell.timeout_s:g}s and was ended"
            case "limit":
                limit_mb = self._services.settings.jobs.output_limit_mb
                return f"was ended for writing more than {limit_mb:g} MiB of output"
            case "unwritable":
                return "was ended because its output could not be saved: the disk is too full"
            case "stopped":
                return "was stopped"
            case "lost":
                return "was ended, effects unknown, because the process that watched it died"


def _notice_hint(log: LogPath) -> str:
    return f"Its output goes to {log.name}; you will get a notice when it ends."


async def _cancel_after(wait: Callable[[], Awaitable[None]], scope: trio.CancelScope) -> None:
    await wait()
    scope.cancel()
