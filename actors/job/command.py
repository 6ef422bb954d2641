"""A shell command, its output, and everything that it starts."""

import os
import shutil
import signal
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

import trio

from reprise.actors.job.console import Console
from reprise.actors.job.log import LogWriter
from reprise.actors.job.network import SharedNetwork
from reprise.actors.job.shell import Shell
from reprise.actors.job.wake import SignWatcher
from reprise.actors.protocol.job import JobExit, JobOutput, RunCommand, unpack_environment
from reprise.actors.protocol.network import sleep_besides_cards
from reprise.actors.runtime import child_processes, processes
from reprise.actors.runtime.mailbox import Mailbox
from reprise.actors.runtime.piped_process import descendants
from reprise.actors.runtime.processes import Process
from reprise.actors.sandbox import bounds, bubblewrap, repositories
from reprise.actors.secrets.mask import Mask
from reprise.actors.secrets.stream import MaskedStream
from reprise.actors.secrets.values import Secret
from reprise.actors.settings.paths import Home
from reprise.actors.tracing.tracer import Tracer

EndCause = Literal["timeout", "limit", "unwritable", "stopped"]

# Nothing may wait for a person. Git's editors accept the text that git proposes.
UNATTENDED = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "MANPAGER": "cat",
    "EDITOR": "false",
    "VISUAL": "false",
    "GIT_EDITOR": "true",
    "GIT_SEQUENCE_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "DEBIAN_FRONTEND": "noninteractive",
    "PYTHONUNBUFFERED": "1",
    "TERM": "dumb",
    "NO_COLOR": "1",
}
_IN_TERMINAL = {"TERM": "xterm", "GIT_TERMINAL_PROMPT": "1"}
_DRAIN_READS = 32  # more than a pipe holds, and yet an end if a survivor goes on writing
_SETTLE_S = 0.1
_REPORT_EVERY_S = 0.2
_POLL_S = 0.25
_CHECK_REPOSITORIES_EVERY_S = 2.0


class RunningCommand:
    """A shell command and every process that it starts.

    Their output is masked before it reaches the log. All of them are ended when a limit is passed.
    """

    def __init__(
        self,
        mailbox: Mailbox,
        request: RunCommand,
        home: Home,
        run_folder: Path,
        shared: SharedNetwork | None,
        tracer: Tracer | None = None,
    ) -> None:
        self._tracer = tracer
        self._mailbox = mailbox
        self._request = request
        self._shared = shared
        self._log = LogWriter(request.log_file, request.limit_bytes)
        self._stream: MaskedStream | None = None
        mask = Mask(map(Secret._make, request.masks.secrets if request.masks else ()))
        if request.masks is not None:
            self._stream = MaskedStream(mask, request.masks.shown)
        self._cause: EndCause | None = None
        self._code: int | None = None
        self._exited, self._all_ended, self._printed = trio.Event(), trio.Event(), trio.Event()
        self._overflowed = trio.Event()
        environment = unpack_environment(request.environment) | UNATTENDED
        shell = shutil.which("bash", path=environment.get("PATH")) or "/bin/sh"
        self.signs = SignWatcher(request.log_file, self._members, self._all_ended)
        self.console = Console(request.input, mask, self._members, self.signs.skip_printed)
        self._script = Shell(request.carried, reports=request.reports_changes)
        arguments = self._script.wrap(shell, request.command, environment)
        if self.console.terminal is not None:
            arguments = [*self.console.terminal.launcher(), *arguments]
            environment |= _IN_TERMINAL | self.console.terminal.size
        environment["PWD"] = request.folder
        self._disarm: Callable[[], Iterable[str]] = list
        if request.sandbox.enabled:
            arguments, environment = self._confine(arguments, environment, home, run_folder)
        try:
            spawn = partial(
                child_processes.start,
                arguments,
                folder=request.folder,
                environment=environment,
                source=self.console.source,
                output=self.console.sink,
                pass_fds=(
                    *self._script.descriptors,
                    *(shared.namespaces.descriptors if shared else ()),
                ),
                run_folder=run_folder,
                session=request.session,
                before_exec=[shared.namespaces.enter] if shared else [],
            )
            self._shell, self._record = tracer.start(spawn) if tracer else spawn()
        finally:
            self.console.close_far_ends()

    def _confine(
        self, arguments: list[str], environment: dict[str, str], home: Home, run_folder: Path
    ) -> tuple[list[str], dict[str, str]]:
        request = self._request
        temporary = bounds.temporary_folder(run_folder, request.session)
        within = bounds.find_bounds(request.sandbox, home, Path(request.workspace), temporary)
        within = replace(within, shown=(*within.shown, *map(Path, request.readable)))
        guard = repositories.RepositoryGuard(within, within.untainted(environment))
        self._disarm = guard.disarm
        if self._tracer is not None:
            self._tracer.on_change = guard.note
            self._tracer.launchers = 1
            # These are removed afterwards, and a move forward in the tree must not put them back.
            self._tracer.unrecorded.update(map(str, within.absent))
        assert self._shared is not None
        environment, namespaces = self._shared.environment(environment), self._shared.namespaces
        return bubblewrap.enclose(within, arguments, environment, request.folder, namespaces)

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._copy_output)
            nursery.start_soon(self._script.read_reports)
            nursery.start_soon(self._report_output)
            nursery.start_soon(self._enforce_limits)
            nursery.start_soon(self._enforce_timeout)
            nursery.start_soon(self._keep_checking_repositories)
            await self._reap()
            nursery.cancel_scope.cancel()

    async def outcome(self, *, include_survivors: bool) -> JobExit:
        await self._exited.wait()
        # What ends a moment after the shell, like the far side of `>(tee log)`, is no survivor.
        with trio.move_on_after(float("inf") if include_survivors else _SETTLE_S):
            await self._all_ended.wait()
        if self._cause is not None:
            await self._all_ended.wait()
        self._flush_log()
        survivors = not self._all_ended.is_set()
        self.console.ended = not survivors
        return JobExit(
            reason=self._cause or "exited",
            code=self._code,
            survivors=survivors,
            changes=self._script.changes(),
        )

    async def end(self, cause: EndCause) -> None:
        if not self._all_ended.is_set():
            self._cause = self._cause or cause
            await child_processes.end(self._members)
            self._flush_log()
            self._record.unlink(missing_ok=True)

    def close(self) -> None:
        """Give back its descriptors. It must have had no input, and all of it must have ended."""
        assert self._all_ended.is_set() and self._request.input == "none"
        os.close(self.console.output)
        self._script.close()
        self._log.close()
        if self._tracer is not None:
            self._tracer.close()
            # The tracer learns of a process's end a moment before that process can be reaped.
            with suppress(ChildProcessError):
                while True:
                    os.wait()
        if self._shared is not None:
            self._shared.namespaces.close()

    def _members(self) -> list[Process]:
        return descendants(None if processes.LINUX else self._shell.pid)

    async def _reap(self) -> None:
        with trio.open_signal_receiver(signal.SIGCHLD) as deaths:
            while self._collect():
                await anext(deaths)
        while not processes.LINUX and self._members():  # noqa: ASYNC110 - orphans send no signal
            await trio.sleep(_POLL_S)
        self._flush_log()
        self._record.unlink(missing_ok=True)
        self._all_ended.set()

    def _collect(self) -> bool:
        """Reap the dead, and say whether any child is left."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:  # the tracer's standby is a child too, but no part of the command
                return not (self._exited.is_set() and self._tracer and self._tracer.has_ended())
            if pid == self._shell.pid:
                self._code = self._shell.returncode = os.waitstatus_to_exitcode(status)
                self._exited.set()

    async def _copy_output(self) -> None:
        while True:
            await trio.lowlevel.wait_readable(self.console.output)
            if self._copy_once() == b"":
                return

    def _flush_log(self) -> None:
        self._drain()
        if self._stream is not None:
            with suppress(OSError):
                self._log.write(self._stream.feed(b"", final=True))
        if self._tracer is not None:
            with suppress(OSError):
                self._log.write(os.fsencode(self._tracer.new_notes()))
        self._check_repositories()

    def _check_repositories(self) -> None:
        for note in self._disarm():
            with suppress(OSError):
                self._log.write(os.fsencode(f"[{note}]\n"))

    async def _keep_checking_repositories(self) -> None:
        while self._request.sandbox.enabled:
            await trio.sleep(_CHECK_REPOSITORIES_EVERY_S)
            self._check_repositories()

    def _drain(self) -> None:
        for _ in range(_DRAIN_READS):
            if not self._copy_once():
                return

    def _copy_once(self) -> bytes | None:
        """Return what was read: empty at the end of the output, None if there is none yet."""
        if (data := self.console.read()) is None:
            return None
        cause: EndCause | None
        try:
            masked = self._stream.feed(data, final=not data) if self._stream else data
            self.console.logged(masked)
            cause = None if self._log.write(masked) else "limit"
        except OSError:
            cause = "unwritable"
        if cause is not None:
            self._cause = self._cause or cause
            self._overflowed.set()
        if data:
            self._printed.set()
        return data

    async def _report_output(self) -> None:
        while True:
            await self._printed.wait()
            await trio.sleep(_REPORT_EVERY_S)
            self._printed = trio.Event()
            printed = JobOutput(
                job=self._mailbox.address, tail=self._log.tail.decode(errors="replace")
            )
            await self._mailbox.cast(self._request.owner, printed)

    async def _enforce_limits(self) -> None:
        await self._overflowed.wait()
        await self.end("limit")

    async def _enforce_timeout(self) -> None:
        mailbox, request = self._mailbox, self._request
        network, seconds = request.sandbox.network_actor, request.timeout_s or float("inf")
        await sleep_besides_cards(mailbox, network, mailbox.address, seconds)
        if not self._exited.is_set():  # the timeout was the command's, not that of what it left
            await self.end("timeout")
