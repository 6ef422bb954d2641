"""Who owns a session, and when another may take it. No I/O, and no wall clock."""

import enum

from reprise.actors.protocol.sessions import Lease
from reprise.actors.protocol.view import Holder
from reprise.actors.runtime.stall_timer import StallTimer
from reprise.supervisor.leases.runs import RunStatus

FROZEN_OWNER_S = 15.0
_NO_TERMINAL = "with no terminal"


class LeaseState(enum.Enum):
    MINE = enum.auto()
    FREE = enum.auto()
    DEAD = enum.auto()
    FROZEN = enum.auto()
    HELD = enum.auto()


class LeaseWatch:
    """One supervisor's opinion of one lease, built up over repeated looks."""

    def __init__(self, me: str) -> None:
        self._me = me
        self._stillness = StallTimer()

    def judge(self, lease: Lease, seen: RunStatus | None, now: float) -> LeaseState:
        """`seen` is a look at the owner's pulse, and `now` is on the watcher's monotonic clock."""
        if lease.owner is None or seen is None:
            return LeaseState.FREE
        if lease.owner == self._me:
            return LeaseState.MINE
        if not seen.alive:
            return LeaseState.DEAD
        still_s = self._stillness.observe(
            (lease.owner, seen.heartbeat and seen.heartbeat.beat), now
        )
        return LeaseState.FROZEN if still_s >= FROZEN_OWNER_S else LeaseState.HELD


def holder_of(owner: str, seen: RunStatus) -> Holder:
    if seen.heartbeat is None:
        return Holder(supervisor=owner, pid=0, description="another Reprise")
    place = f"on {seen.heartbeat.terminal}" if seen.heartbeat.terminal else _NO_TERMINAL
    description = f"another Reprise (pid {seen.heartbeat.pid}, {place})"
    return Holder(supervisor=owner, pid=seen.heartbeat.pid, description=description)


def locked_text(session: str, holder: Holder, *, forkable: bool = True) -> str:
    way = "close it there"
    if holder.description.endswith(f"{_NO_TERMINAL})"):
        way = f"`reprise attach {session}` joins it and `reprise stop {session}` ends it"
    copy = f", or go on with a copy: reprise --fork {session}" if forkable else ""
    return f"{session} is open in {holder.description}; {way}{copy}"
