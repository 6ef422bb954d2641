"""The job actor. It runs one command, watch or hook at a time, and leaves nothing behind."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from subprocess import SubprocessError

import trio

from reprise.actors.job import network
from reprise.actors.job.command import RunningCommand
from reprise.actors.job.hook import run_hook
from reprise.actors.job.watch import RunningWatch
from reprise.actors.protocol.console import AwaitSign, ModelInput, UserInput
from reprise.actors.protocol.job import (
    AwaitExit,
    AwaitSurvivors,
    EndCommand,
    HookEnded,
    JobExit,
    RunCommand,
    RunHook,
    RunWatch,
    StandBy,
)
from reprise.actors.protocol.network import AwaitStop, Joined, JoinNetwork
from reprise.actors.protocol.supervisor import BootChild
from reprise.actors.protocol.tracing import SwitchSpool
from reprise.actors.runtime import processes
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Mailbox
from reprise.actors.runtime.message import build
from reprise.actors.settings.paths import Home
from reprise.actors.tracing import seccomp
from reprise.actors.tracing.spool import Record
from reprise.actors.tracing.tracer import Tracer


class JobActor:
    """Runs a command or a watch, and answers those who wait for it. After `stand_by` it can run
    another, unless it has been stopped."""

    def __init__(self, mailbox: Mailbox, boot: BootChild, nursery: trio.Nursery) -> None:
        self._mailbox = mailbox
        self._home, self._run_folder = Home(Path(boot.home)), Path(boot.run_folder)
        self._nursery = nursery
        self._is_stopped = False
        self.let_go = trio.Event()  # of the last command that began
        self._needed = trio.Event()  # it ends a stand-by
        self._job: RunningCommand | RunningWatch | None = None
        self._tracer: Tracer | None = None

    async def begin(self, request: RunCommand | RunWatch) -> None:
        assert self._job is None, "a job actor runs one thing at a time"
        self._needed.set()
        if not self._is_stopped:
            self.let_go = trio.Event()
        try:
            if isinstance(request, RunCommand):
                shared = await network.join(self._mailbox, request)
                if self._is_stopped:  # its changes would no longer be recorded
                    raise Refused("invalid", "it was stopped before it began")
                self._tracer = Tracer(request.spool) if request.spool else None
                self._job = RunningCommand(
                    self._mailbox, request, self._home, self._run_folder, shared, self._tracer
                )
            else:
                self._job = RunningWatch(request)
        except OSError as error:
            place = f": {error.filename}" if error.filename else ""
            raise Refused("invalid", f"cannot start it: {error.strerror}{place}") from None
        except (ValueError, SubprocessError) as error:
            raise Refused("invalid", f"cannot start it: {error}") from None
        self._nursery.start_soon(self._job.run)

    async def run_hook(self, request: RunHook) -> HookEnded:
        self._tracer = Tracer(request.spool) if request.spool else None
        return await run_hook(self._run_folder, request, self._tracer)

    async def switch_spool(self, order: SwitchSpool) -> None:
        if self._tracer is not None:
            await self._tracer.switch(order)

    async def wait(self, request: AwaitExit | AwaitSurvivors) -> JobExit:
        assert self._job is not None
        return await self._job.outcome(include_survivors=isinstance(request, AwaitSurvivors))

    @property
    def command(self) -> RunningCommand:
        assert isinstance(self._job, RunningCommand)
        return self._job

    async def end(self, _: EndCommand | None = None) -> None:
        if self._job is not None:
            await self._job.end("stopped")
        self._is_stopped = True
        self.let_go.set()
        self._needed.set()

    async def stand_by(self, _: StandBy) -> None:
        if not self._is_stopped:
            self.command.close()
            self._job = self._tracer = None
            self.let_go.set()
            self._needed = trio.Event()
            await self._needed.wait()


@cache
def prepare() -> None:
    """Do once in the fork server, before its first job, what each job would do for itself."""
    build(BootChild, RunCommand, RunHook, HookEnded, AwaitExit, JobExit, EndCommand)
    build(JoinNetwork, Joined, AwaitStop, SwitchSpool, Record, StandBy)
    with suppress(KeyError):  # it is a processor that cannot be traced
        seccomp.program()


async def main(mailbox: Mailbox, boot: BootChild) -> None:
    processes.become_subreaper()
    async with trio.open_nursery() as nursery:
        job = JobActor(mailbox, boot, nursery)
        try:
            await mailbox.serve(
                {
                    RunCommand: job.begin,
                    RunWatch: job.begin,
                    RunHook: job.run_hook,
                    SwitchSpool: job.switch_spool,
                    AwaitExit: job.wait,
                    AwaitSurvivors: job.wait,
                    EndCommand: job.end,
                    StandBy: job.stand_by,
                    AwaitStop: lambda _: job.let_go.wait(),
                    ModelInput: lambda request: job.command.console.model_input(request),
                    UserInput: lambda request: job.command.console.user_input(request),
                    AwaitSign: lambda request: job.command.signs.wait(request.sign),
                }
            )
        finally:
            await job.end()
