"""What is saved of work that is under way, so that another process can go on with it."""

from typing import Literal

from reprise.actors.protocol.events import Undone
from reprise.actors.protocol.sessions import Totals
from reprise.actors.protocol.status import Status
from reprise.actors.runtime.message import Value
from reprise.actors.settings.schema import Mode, ThinkingLevel

WORK_SLOT = "work"
MAX_CRASHES = 8  # in a row, with no progress between them

# What the user has stopped: the turn alone, as with esc, or all of a session's work.
Stopped = Literal["turn", "all"]


class SavedWork(Value):
    """It is in its slot while a turn or a job runs, or a message waits for its turn. Stopping the
    session removes it, so one whose owner is dead was cut off. Forks and bundles leave it out."""

    socket: str | None  # of its supervisor, and of any that replaces that one
    mode: Mode
    status: Status | None = None  # None: only servers run, or what the user has stopped
    allow: tuple[str, ...] = ()
    thinking: ThinkingLevel | None = None
    max_iterations: int | None = None
    undone: tuple[Undone, ...] = ()
    paused: bool = False  # the user stopped the turn, and has sent no message since
    notice_due: bool = False
    steps: int = 0  # of this turn; counted only under `max_iterations`
    totals_before: Totals = Totals()  # the session's, when this turn began
    crashes: int = 0  # since it last made progress
    cut_calls: str = ""  # a digest of the calls that were last cut off
