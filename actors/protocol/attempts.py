"""Attempts answer one message several times, each in a fork with a worktree of its own."""

from typing import Literal

from reprise.actors.protocol.command import Command
from reprise.actors.protocol.goals import CheckFile
from reprise.actors.protocol.sessions import Totals
from reprise.actors.runtime.message import Done, Message, Returns, Value


class Attempt(Value):
    number: int  # from 1
    model: str
    record: str  # the session that holds its steps
    worktree: str | None = None  # its name, for as long as it exists
    # finished: it gave its answer, and there was no check to pass.
    status: Literal["running", "passed", "finished", "failed", "stopped"] = "running"
    summary: str = ""  # one line: its current step, the start of its answer, or why it failed
    files: int = 0
    added: int = 0
    removed: int = 0
    check_files: tuple[CheckFile, ...] = ()
    totals: Totals = Totals()
    started: float = 0.0
    seconds: float = 0.0  # set when it ends

    @property
    def succeeded(self) -> bool:
        return self.status in ("passed", "finished")


class AttemptTable(Value):
    """A conversation's latest attempts."""

    check: str | None
    rows: tuple[Attempt, ...]
    kept: int | None = None  # the number of the one that was landed
    is_latest_turn: bool = False  # no other turn has begun since theirs


class PlanAttempts(Command, Returns[Done]):
    """Have the next message attempted. It starts no turn."""

    read_only = True
    models: tuple[str, ...]  # one for each attempt, "" for the session's own; none for no attempts


class AttemptKept(Message):
    partial: bool = False  # some of its work could not land


class KeepAttempt(Command, Returns[AttemptKept]):
    """Land one, and tell the model. To keep the same one again changes nothing."""

    number: int


class DiscardAttempts(Command, Returns[Done]):
    """Remove their worktrees, without asking."""

    read_only = True
