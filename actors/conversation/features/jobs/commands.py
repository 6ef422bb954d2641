"""Running commands and watches. Each runs in a job actor from its start; "foreground" only means
that somebody waits for it."""

import math
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import trio

from reprise.actors.conversation import job_logs
from reprise.actors.conversation.context.messages import HISTORY_FOLDER
from reprise.actors.conversation.features import sandbox
from reprise.actors.conversation.features.jobs.table import Job, JobTable, Kind, Log
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery
from reprise.actors.conversation.turn.mounts import SPILLED
from reprise.actors.permissions import git_credentials, git_guard
from reprise.actors.protocol.actions import in_folder
from reprise.actors.protocol.conversation import JobStarted, StartWatch
from reprise.actors.protocol.events import OutputGrew
from reprise.actors.protocol.job import (
    AwaitExit,
    AwaitSurvivors,
    EndCommand,
    Exit,
    Masks,
    Printed,
    RunCommand,
    RunWatch,
    pack_environment,
)
from reprise.actors.protocol.supervisor import Dismiss
from reprise.actors.runtime import addresses
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.piped import how_it_ended
from reprise.actors.settings import trust
from reprise.actors.settings.endpoint import without_keys
from reprise.actors.settings.paths import repository_root
from reprise.actors.settings.sandbox import Sandbox
from reprise.actors.text.cleaning import as_printed
from reprise.actors.text.figures import short_path
from reprise.actors.tools.base import ToolOutput

_MAX_RESULT_BYTES = 4 * 1024 * 1024  # a longer output stays in its log, and is not saved
_END_WITHIN_S = 5.0


@dataclass(frozen=True)
class Order:
    command: str
    note: Callable[[recovery.Underway], None]  # saves where its output can be found
    call: str | None = None  # None: the user's own
    folder: str | None = None  # None: the workspace
    timeout_s: float | None = None
    background: bool = False
    shared: bool = True
    until: trio.Event | None = None  # ends it early


@dataclass(eq=False)
class _Running:
    address: str
    log: Log
    order: Order | None = None
    started: float = field(default_factory=time.time)
    job: Job | None = None
    to_background: trio.Event = field(default_factory=trio.Event)


class Commands:
    def __init__(self, services: Services, table: JobTable) -> None:
        self._services = services
        self._table = table
        self._running: dict[str, _Running] = {}

    async def run(self, order: Order) -> ToolOutput:
        services = self._services
        if order.background:
            self._table.check_room("command")
        running = await self._spawn(order)
        try:
            order.note(self._underway(running))
            await services.journal.saved(sync=True)
            await services.current_mask()
            await trio.lowlevel.checkpoint_if_cancelled()
            await services.mailbox.call(running.address, self._request(running, order))
            if order.background:
                job = self._keep(running, "command", self._label(order))
                text = f"Started job {job.info.id}. {_will_tell(running.log)}"
                return ToolOutput(text, job=job.info.id)
            return await self._wait(running, order)
        except BaseException:  # ended first, so that all of its output is there to be saved
            with trio.move_on_after(_END_WITHIN_S, shield=True):
                await self._end(running)
            raise
        finally:
            if running.job is None:
                services.nursery.start_soon(self._dismiss, running)

    async def start_watch(self, command: StartWatch) -> JobStarted:
        self._table.check_room("watch")
        running = await self._spawn(None)
        try:
            await self._services.current_mask()
            request = RunWatch(watch=command.watch, log_file=running.log.file, masks=self._masks())
            await self._services.mailbox.call(running.address, request)
        except BaseException:
            self._services.nursery.start_soon(self._dismiss, running)
            raise
        return JobStarted(job=self._keep(running, "watch", command.watch.label).info)

    def move_to_background(self) -> bool:
        waited_for = [one for one in self._running.values() if one.order and one.job is None]
        if waited_for:
            self._table.check_room("command")
        for running in waited_for:
            running.to_background.set()
        return bool(waited_for)

    def printed(self, message: Printed) -> None:
        running = self._running.get(message.job)
        if running is None or running.order is None:
            return
        tail = as_printed(message.tail).rstrip()
        if running.order.shared:  # again, since colours may have stood within a value
            shown = self._services.shown_secrets.get(running.order.call or "", ())
            tail = self._services.mask.text(tail, shown)
        if running.job is not None:
            self._table.update(running.job, last_line=job_logs.last_line(tail))
        elif not running.to_background.is_set():
            running.order.note(self._underway(running).model_copy(update={"tail": tail}))
            self._services.publisher.emit(OutputGrew(call=running.order.call, tail=tail))

    async def _spawn(self, order: Order | None) -> _Running:
        address = await self._services.spawn("job")
        log = self._table.log(f"run-{address.partition(':')[2]}")
        running = self._running[address] = _Running(address, log, order)
        return running

    def _request(self, running: _Running, order: Order) -> RunCommand:
        services = self._services
        command, environment = order.command, without_keys(services.environment, services.settings)
        if order.call is not None:
            root = repository_root(services.folder)
            trusted = root if trust.covering(services.settings.trusted_folders, root) else None
            command, environment = git_guard.guard(command, environment, trusted)
        return RunCommand(
            owner=services.mailbox.address,
            session=services.top_session,
            command=command,
            folder=order.folder or str(services.folder),
            workspace=str(services.folder),
            environment=pack_environment(environment),
            masks=self._masks(order.call) if order.shared else None,
            log_file=running.log.file,
            limit_bytes=int(services.settings.jobs.output_limit_mb * 1024 * 1024),
            timeout_s=order.timeout_s,
            sandbox=self._sandbox(order),
        )

    def _masks(self, call: str | None = None) -> Masks:
        shown = self._services.shown_secrets.get(call or "", ())
        return Masks(secrets=tuple(self._services.mask.secrets), shown=tuple(shown))

    def _label(self, order: Order) -> str:
        folder = order.folder and short_path(order.folder, str(self._services.folder))
        return in_folder(order.command, folder)

    def _sandbox(self, order: Order) -> Sandbox:
        """The user's own commands are how they do what the sandbox forbids."""
        return Sandbox() if order.call is None else self._services.settings.sandbox

    def _underway(self, running: _Running) -> recovery.Underway:
        assert running.order is not None
        order = running.order
        command = "" if order.call else order.command
        return recovery.Underway(command=command, shared=order.shared, log_file=running.log.file)

    async def _wait(self, running: _Running, order: Order) -> ToolOutput:
        patience_s = math.inf if order.timeout_s else self._services.settings.jobs.foreground_s
        exit_: Exit | None = None
        with trio.move_on_after(patience_s):
            async with trio.open_nursery() as nursery:
                for event in (running.to_background, order.until):
                    if event is not None:
                        nursery.start_soon(_cancel_after, event.wait, nursery.cancel_scope)
                exit_ = await self._exit_of(running, AwaitExit())
                nursery.cancel_scope.cancel()
        running.to_background.set()  # nobody waits for its output any more
        await self._services.current_mask()  # it may have written a credential file
        if exit_ is not None:
            return self._result(running, order, exit_)
        if order.until is not None and order.until.is_set():
            await self._end(running)
            return ToolOutput("The sleep ended early, because a job has ended.")
        try:
            self._table.check_room("command")
        except Refused as refusal:
            await self._end(running)
            note = f"[ended after {patience_s:g}s, and not kept as a job: {refusal.text}]"
            return ToolOutput(f"{self._output(running)}\n{note}".lstrip("\n"), failed=True)
        job = self._keep(running, "command", self._label(order))
        told = f". {_will_tell(running.log)}" if order.call else ""
        note = f"[still running, as job {job.info.id}{told}]"
        return ToolOutput(f"{job_logs.last_lines(running.log.file)}\n{note}".lstrip("\n"))

    def _result(self, running: _Running, order: Order, exit_: Exit) -> ToolOutput:
        lines = [self._output(running)]
        failed = exit_.reason != "exited" or exit_.code != 0
        if failed:
            lines.append(f"[{self._describe(exit_, order)}]")
            if self._sandbox(order).enabled and (hint := sandbox.hint(lines[0])):
                lines.append(hint)
        if order.call and (withheld := git_credentials.hint(lines[0])):
            lines.append(withheld)
        if order.call and (mount := _missed_mount(order.command, lines[0])):
            lines.append(f"[commands cannot see {mount}: use the read_file or grep tool]")
        if exit_.survivors:
            job = self._keep(running, "left_running", self._label(order))
            lines.append(f"[it left processes running, as job {job.info.id}: {running.log.name}]")
        else:
            with suppress(OSError):
                if os.path.getsize(running.log.file) <= _MAX_RESULT_BYTES:
                    os.unlink(running.log.file)
        return ToolOutput("\n".join(lines).lstrip("\n"), failed=failed)

    def _output(self, running: _Running) -> str:
        return job_logs.read_output(running.log.file, _MAX_RESULT_BYTES, f"see {running.log.name}")

    def _keep(self, running: _Running, kind: Kind, label: str) -> Job:
        halt = partial(self._end, running)
        so_far = job_logs.last_line(job_logs.last_lines(running.log.file))
        job = running.job = self._table.add(
            kind, label, running.log, halt, started=running.started, last_line=so_far
        )
        job.wakes = running.order is None or running.order.call is not None
        self._services.nursery.start_soon(self._see_out, running, job)
        return job

    async def _see_out(self, running: _Running, job: Job) -> None:
        order = running.order
        left = job.info.kind == "left_running"
        exit_ = await self._exit_of(running, AwaitSurvivors() if left else AwaitExit())
        await self._services.current_mask()
        tail = job_logs.last_lines(running.log.file)
        if order is None:
            tail = job_logs.read_output(running.log.file, 8000, f"see {running.log.name}")
        if tail:
            self._table.update(job, last_line=job_logs.last_line(tail))
        survive = exit_.survivors and not left and self._services.turn_lock.closing is None
        if survive:
            survivors = self._keep(running, "left_running", job.info.label)
            tail = f"{tail}\n[it left processes running, as job {survivors.info.id}]".lstrip("\n")
        self._table.finish(
            job,
            ok=exit_.reason == "exited" and (left or exit_.code == 0),
            how="ended" if left and exit_.reason == "exited" else self._describe(exit_, order),
            output=tail,
            code=None if left or order is None or exit_.reason != "exited" else exit_.code,
            shared=order is None or order.shared,
        )
        if not survive:
            await self._dismiss(running)

    async def _exit_of(self, running: _Running, request: AwaitExit | AwaitSurvivors) -> Exit:
        try:
            return await self._services.mailbox.call(running.address, request)
        except Refused:
            return Exit(reason="lost")

    async def _end(self, running: _Running) -> None:
        with suppress(Refused):
            await self._services.mailbox.call(running.address, EndCommand(), urgent=True)

    async def _dismiss(self, running: _Running) -> None:
        del self._running[running.address]
        await self._services.mailbox.cast(addresses.SUPERVISOR, Dismiss(address=running.address))

    def _describe(self, exit_: Exit, order: Order | None) -> str:
        match exit_.reason:
            case "exited" if order is None:
                return "failed" if exit_.code else "has its result"
            case "exited":
                return how_it_ended(exit_.code or 0)
            case "timeout":
                if order is None:
                    return "passed its deadline"
                return f"timed out at {order.timeout_s:g}s and was ended"
            case "limit":
                limit_mb = self._services.settings.jobs.output_limit_mb
                return f"was ended for writing more than {limit_mb:g} MiB of output"
            case "unwritable":
                return "was ended because its output could not be saved: the disk is too full"
            case "stopped":
                return "was stopped"
            case "lost":
                return "was ended, effects unknown, because the process that watched it died"


def _missed_mount(command: str, output: str) -> str | None:
    """A path that only the file tools know, if the command seems to have complained of it."""
    named = (
        mount for mount in (job_logs.JOB_LOGS, SPILLED, HISTORY_FOLDER) if f" {mount}" in command
    )
    return next((mount for mount in named if mount in output), None)


def _will_tell(log: Log) -> str:
    return f"Its output goes to {log.name}; you will get a notice when it ends."


async def _cancel_after(wait: Callable[[], Awaitable[None]], scope: trio.CancelScope) -> None:
    await wait()
    scope.cancel()
