"""A goal is a command of the user's that must succeed before the work counts as done."""

from typing import Literal

from reprise.actors.protocol.command import Command
from reprise.actors.runtime.message import Done, Returns, Value

GOAL_SLOT = "goal"


class CheckFile(Value):
    """One of the check's own files that the work has changed."""

    path: str  # relative to the workspace
    change: Literal["created", "edited", "deleted"]


class Goal(Value):
    command: str
    # active: the check runs when the model next says that it is done. stalled: several rounds
    # changed nothing. unrunnable: the check could not start. stopped: the user stopped the work.
    status: Literal["active", "met", "stalled", "unrunnable", "stopped"] = "active"
    rounds: int = 0  # how often the check has run to its end
    exit_code: int | None = None  # of the last round, unless it was ended
    changed_files: tuple[CheckFile, ...] = ()


class SetGoal(Command, Returns[Done]):
    """Answered once it is saved. It starts no turn."""

    read_only = True
    command: str
