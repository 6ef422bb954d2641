"""Messages for a job actor, and from one to its owner."""

import os
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field

from reprise.actors.protocol.console import InputKind
from reprise.actors.protocol.tracing import SpoolSpec
from reprise.actors.runtime.message import Done, Message, Returns, Value
from reprise.actors.settings.schema import Sandbox

JobKind = Literal["command", "left_running", "watch", "subagent"]


def pack_environment(environment: Mapping[str, str]) -> bytes:
    """An environment is bytes, and need not be valid Unicode."""
    return os.fsencode("\0".join(f"{name}={value}" for name, value in environment.items()))


def unpack_environment(packed: bytes) -> dict[str, str]:
    pairs = (pair.partition("=") for pair in os.fsdecode(packed).split("\0") if pair)
    return {name: value for name, _, value in pairs}


class JobInfo(Value):
    id: str  # j1, j2, …
    kind: JobKind
    label: str
    state: Literal["running", "done", "failed", "stopped"] = "running"
    started: float
    seconds: float = 0.0  # set when it ends
    exit_code: int | None = None
    last_line: str = ""
    waiting: bool = False  # a subagent whose card is unanswered
    log: str  # as the model names it
    log_file: str  # on disk
    record: str | None = None  # a subagent's session
    agent: str | None = None  # a subagent's type
    began_at: str | None = None  # a subagent is stopped if a move goes back over this entry
    owner: str | None = None  # the session of the subagent that started it
    input: InputKind = "none"
    at_prompt: bool = False  # its terminal waits for input
    is_server: bool = False  # it was started to become ready, rather than to end

    @property
    def is_idle(self) -> bool:
        """Whether it is unlikely to end by itself, so that nothing should wait for it."""
        return self.kind == "left_running" or self.at_prompt


class ShellChanges(Value):
    """How a shell's folder and variables differ from those that it would start with."""

    folder: bytes = b""
    exported: bytes = Field(default=b"", repr=False)  # packed
    unset: tuple[str, ...] = ()


class JobExit(Message):
    # limit: it wrote too much. unwritable: its log could not be written.
    reason: Literal["exited", "timeout", "limit", "unwritable", "stopped", "lost"]
    code: int | None = None  # negative for a signal
    survivors: bool = False  # the shell has ended, but not all that it started
    changes: ShellChanges | None = None  # if they were asked for, and the shell lived to say


class Masks(Value):
    """What a job masks in its log."""

    secrets: tuple[tuple[str, str], ...] = Field(default=(), repr=False)  # names and values
    shown: tuple[str, ...] = Field(default=(), repr=False)  # values whose read was approved


class Confinement(Sandbox):
    """The sandbox around one command."""

    asks: bool = False  # the mode `sandboxed` is in force, and not only --sandbox
    network_actor: str | None = None  # the address of the one that holds its namespaces
    stand_ins: tuple[tuple[str, str], ...] = ()  # each hidden file, and the file shown in its place
    readable: tuple[str, ...] = ()  # though inside what is hidden
    hidden_variables: tuple[str, ...] = ()
    git_settings: tuple[tuple[str, str], ...] = ()  # so that git records no stand-in


class RunCommand(Message, Returns[Done]):
    owner: str
    session: str
    command: str
    folder: str  # where it starts
    workspace: str  # what a sandbox lets it write, wherever it starts
    environment: bytes = Field(repr=False)
    masks: Masks | None = None  # None for the user's `!!`, which only they see
    log_file: str
    limit_bytes: int
    spool: SpoolSpec | None = None  # None: it runs untraced
    timeout_s: float | None = None
    input: InputKind = "none"
    carried: ShellChanges = ShellChanges()  # the variables of earlier commands
    reports_changes: bool = False
    readable: tuple[str, ...] = ()  # Reprise's own files that it names, which a sandbox must show
    sandbox: Confinement = Confinement()


class WatchSpec(Value):
    """`check` ("module:function") is called with `arguments` until it returns other than None."""

    label: str
    check: str
    arguments: dict[str, Any]
    interval_s: float = 3.0
    deadline_s: float = 3600.0


class RunWatch(Message, Returns[Done]):
    watch: WatchSpec
    log_file: str
    masks: Masks = Masks()


class ProcessContext(Value):
    """The session, folder and environment in which a hook or a plugin runs."""

    session: str
    folder: str
    environment: bytes = Field(repr=False)  # without the model's key


class HookEnded(Message):
    code: int | None  # None if it did not end by itself
    how: str  # "ended with exit code 1", "did not end within 30s"
    output: str = ""
    errors: str = ""


class RunHook(Message, Returns[HookEnded]):
    command: str
    process_context: ProcessContext
    input: bytes
    timeout_s: float
    spool: SpoolSpec | None = None


class AwaitExit(Message, Returns[JobExit]):
    """Answered when the shell has exited, or the watch is over."""


class AwaitSurvivors(Message, Returns[JobExit]):
    """Answered when everything that the command started has ended."""


class EndCommand(Message, Returns[Done]):
    """SIGTERM all of it, and a second later SIGKILL. Answered when it has all ended."""


class StandBy(Message, Returns[Done]):
    """Once all of a command has ended: let go of it, and be ready for another. Answered when the
    next one begins, or when the actor is stopped."""


class JobOutput(Message):
    """To the owner, a few times a second at most."""

    job: str  # the sender's address
    tail: str
