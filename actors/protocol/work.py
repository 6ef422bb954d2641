"""What is saved of work that is under way, so that another process can go on with it."""

from typing import Any, Literal

from reprise.actors.protocol.command import Command
from reprise.actors.protocol.console import InputKind
from reprise.actors.protocol.events import Undone
from reprise.actors.protocol.sessions import Totals
from reprise.actors.protocol.status import Status
from reprise.actors.runtime.message import Message, Returns, Value
from reprise.actors.settings.schema import Mode, Sandbox, Settings, ThinkingLevel

WORK_SLOT = "work"
CUT_OFF_SLOT = "cut_off"  # holds the `SavedWork` of a session that was only opened since
MAX_CRASHES = 8  # in a row, with no progress between them

# What the user has stopped: the turn alone, as with esc, or all of a session's work.
Stopped = Literal["turn", "all"]


class SavedCommand(Value):
    """A job's command, and how it was confined. It holds no secret and no variable."""

    command: str
    is_masked: bool = False  # a secret was taken out of it, so it cannot be run
    call: str | None = None  # None: the user's own
    shared: bool = True
    folder: str | None = None  # None: the workspace
    input: InputKind = "none"
    timeout_s: float | None = None
    is_server: bool = False
    confined: bool = False
    asks: bool = False  # as in `Confinement`
    secrets: tuple[str, ...] = ()  # the names of the hidden things that it was granted


class Restarts(Message):
    failures: tuple[str | None, ...]  # for each job, why it did not start


class ListRestarts(Command, Returns[Restarts]):
    """Ask what became of the jobs that were to start again when the session opened."""

    read_only = True  # a turn that waits on its card stays as it is


class SavedWork(Value):
    """It is in its slot while a turn or a job runs, or a message waits for its turn. Stopping the
    session removes it, so one whose owner is dead was cut off. Forks and bundles leave it out."""

    socket: str | None  # of its supervisor, and of any that replaces that one
    mode: Mode
    status: Status | None = None  # None: only servers run, or what the user has stopped
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    thinking: ThinkingLevel | None = None
    max_iterations: int | None = None
    undone: tuple[Undone, ...] = ()
    paused: bool = False  # the user stopped the turn, and has sent no message since
    notice_due: bool = False
    steps: int = 0  # of this turn; counted only under `max_iterations`
    totals_before: Totals = Totals()  # the session's, when this turn began
    crashes: int = 0  # since it last made progress
    cut_calls: str = ""  # a digest of the calls that were last cut off
    sandbox: Sandbox = Sandbox()
    key_source: str | None = None  # the name of the variable or setting that held the model's key
    commands: tuple[SavedCommand, ...] = ()  # of its running jobs
    # Set when it moves to `CUT_OFF_SLOT`.
    tip: str | None = None
    has_turn: bool = False

    def choices(self, settings: Settings) -> dict[str, Any]:
        """What this work changes in the settings of the day. Its sandbox never gets wider."""
        return {
            "allow": tuple(dict.fromkeys((*settings.allow, *self.allow))),
            "deny": tuple(dict.fromkeys((*settings.deny, *self.deny))),
            "thinking": self.thinking,
            "max_iterations": self.max_iterations,
            "sandbox": self.sandbox.narrowed(settings.sandbox),
        }


# It replaces work that was stopped with no conversation there to end its turn. The next one does.
STOPPED_WORK = SavedWork(socket=None, mode="manual", status=Status("stopped"))
