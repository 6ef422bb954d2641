"""A command that is to be run, and what is known of it while it runs."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import trio

from reprise.actors.conversation import job_logs
from reprise.actors.conversation.features.jobs import virtual_paths
from reprise.actors.conversation.features.jobs.shell_state import ShellStart, ShellState
from reprise.actors.conversation.features.jobs.table import JobHandle, LogPath
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery
from reprise.actors.conversation.turn.approvals import CardOrigin
from reprise.actors.permissions import git_guard
from reprise.actors.protocol.console import InputKind
from reprise.actors.protocol.job import (
    Confinement,
    JobExit,
    Masks,
    RunCommand,
    pack_environment,
)
from reprise.actors.protocol.network import NetworkReport
from reprise.actors.protocol.tracing import SpoolSpec
from reprise.actors.protocol.work import SavedCommand
from reprise.actors.runtime.piped_process import how_it_ended
from reprise.actors.settings import trust
from reprise.actors.settings.endpoint import without_keys
from reprise.actors.settings.paths import repository_root, worktree_around
from reprise.actors.text.safe_text import one_line
from reprise.actors.worktrees.environment import in_worktree, with_main_venv

MAX_RESULT_BYTES = 4 * 1024 * 1024  # a longer output stays in its log, and is not saved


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
    journaled: bool = True  # whether a call's changes to files are
    until: trio.Event | None = None  # ends it early
    # Makes it a goal's check, which never becomes a job and leaves no process or shell state.
    on_exit: Callable[[JobExit], None] | None = None


@dataclass(eq=False)
class ActiveCommand:
    """A command or a watch that has a job actor. It has a `job` once nobody waits for it."""

    address: str
    log: LogPath
    shell: ShellRequest | None = None  # None: a watch
    started: float = field(default_factory=time.time)
    job: JobHandle | None = None
    spool: SpoolSpec | None = None
    sandbox: Confinement = field(default_factory=Confinement)
    connections: NetworkReport = field(default_factory=NetworkReport)
    is_reusable: bool = False  # its actor, since it ended by itself and left no process or log
    to_background: trio.Event = field(default_factory=trio.Event)

    def request(self, services: Services, shell: ShellRequest) -> RunCommand:
        """What its job actor is sent."""
        command = virtual_paths.in_command(shell.command, shell.paths)
        folder = shell.start.actual_folder or shell.start.folder or str(services.folder)
        environment = without_keys(services.environment, services.settings)
        if top := worktree_around(Path(folder)):
            environment = in_worktree(environment, top)
            command = with_main_venv(command, top) if shell.on_exit else command
        if shell.call is not None:
            root = repository_root(services.folder)
            trusted = root if trust.covering(services.settings.trusted_folders, root) else None
            command, environment = git_guard.guard(
                command, environment, trusted, [*services.unreadable().globs]
            )
        return RunCommand(
            owner=services.mailbox.address,
            session=services.top_session,
            command=command,
            folder=folder,
            workspace=str(services.folder),
            environment=pack_environment(environment),
            masks=masks_for(services, shell.call) if shell.shared else None,
            log_file=self.log.file,
            spool=self.spool,
            limit_bytes=int(services.settings.jobs.output_limit_mb * 1024 * 1024),
            timeout_s=shell.timeout_s,
            sandbox=self.sandbox,
            input=shell.input,
            carried=shell.state.carried(shell.start, confined=self.sandbox.enabled),
            reports_changes=not shell.background,
            readable=tuple(shell.paths.values()),
        )

    def saved(self, services: Services) -> SavedCommand | None:
        """What `reprise restore` needs to start it again. A watch is never started again."""
        if (shell := self.shell) is None:
            return None
        command = services.mask.text(shell.command)
        decision = services.decisions.get(shell.call or "")
        return SavedCommand(
            command=command,
            is_masked=command != shell.command,
            call=shell.call,
            shared=shell.shared,
            folder=shell.start.folder,
            input=shell.input,
            timeout_s=shell.timeout_s,
            confined=self.sandbox.enabled,
            asks=self.sandbox.asks,
            secrets=decision.secrets if decision else (),
        )

    def underway(self) -> recovery.RunningCall:
        """What is saved so that its output can be found after a crash."""
        assert self.shell is not None
        shell = self.shell
        command = "" if shell.call else shell.command
        return recovery.RunningCall(command=command, shared=shell.shared, log_file=self.log.file)

    def card_origin(self) -> CardOrigin:
        """It names no call: a call whose card was waiting is run again when its session resumes."""
        if self.shell is None:
            return CardOrigin()
        name = one_line(self.shell.command, 40)
        if self.job is None:
            return CardOrigin(name=name)
        return CardOrigin(name=f"{self.job.info.id} {name}", background=True)

    def output(self, most_bytes: int = MAX_RESULT_BYTES) -> str:
        return job_logs.read_output(self.log.file, most_bytes, f"see {self.log.name}")

    def ending(self, services: Services, exit_: JobExit) -> str:
        shell = self.shell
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
                limit_mb = services.settings.jobs.output_limit_mb
                return f"was ended for writing more than {limit_mb:g} MiB of output"
            case "unwritable":
                return "was ended because its output could not be saved: the disk is too full"
            case "stopped":
                return "was stopped"
            case "lost":
                return "was ended, effects unknown, because the process that watched it died"


def masks_for(services: Services, call: str | None = None) -> Masks:
    shown = services.shown_secrets.get(call or "", ())
    return Masks(secrets=tuple(services.mask.secrets), shown=tuple(shown))
