"""Deciding when a session's lease may be taken. This does no I/O and reads no clock."""

import enum
from pathlib import Path

from reprise.actors.protocol.sessions import Lease
from reprise.actors.protocol.view import Holder
from reprise.actors.runtime.stall_timer import StallTimer
from reprise.supervisor.leases.runs import RunStatus

FROZEN_OWNER_S = 15.0


class LeaseState(enum.Enum):
    MINE = enum.auto()
    FREE = enum.auto()
    DEAD = enum.auto()
    FROZEN = enum.auto()
    HELD = enum.auto()


class LeaseWatch:
    """Judges one lease from repeated readings of its owner's heartbeat."""

    def __init__(self, me: str) -> None:
        self._me = me
        self._stall_timer = StallTimer()

    def judge(self, lease: Lease, status: RunStatus | None, now: float) -> LeaseState:
        """`status` is the owner's, and `now` is on the watcher's monotonic clock."""
        if lease.owner is None or status is None:
            return LeaseState.FREE
        if lease.owner == self._me:
            return LeaseState.MINE
        if not status.alive:
            return LeaseState.DEAD
        still_s = self._stall_timer.observe(
            (lease.owner, status.heartbeat and status.heartbeat.beat), now
        )
        return LeaseState.FROZEN if still_s >= FROZEN_OWNER_S else LeaseState.HELD


def holder_of(owner: str, status: RunStatus) -> Holder:
    if status.heartbeat is None:
        return Holder(supervisor=owner, pid=0, description="another Reprise")
    pid, terminal = status.heartbeat.pid, status.heartbeat.terminal
    place = f"on {terminal}" if terminal else "with no terminal"
    description = f"another Reprise (pid {pid}, {place})"
    return Holder(supervisor=owner, pid=pid, description=description, detached=not terminal)


def other_version_text(session: str, holder: Holder) -> str:
    return (
        f"{session} is open in {holder.description}, which is another version and can neither "
        f"show it live nor hand it over; close it there, or run: reprise stop {holder.supervisor}"
    )


def other_token_text(session: str, holder: Holder, token: Path) -> str:
    return (
        f"{session} is open in {holder.description}, which cannot be reached because {token} was "
        f"replaced after it started; close it there, or run: reprise stop {holder.supervisor}"
    )


def locked_text(session: str, holder: Holder, *, forkable: bool = True) -> str:
    way = "close it there"
    if holder.detached:
        way = f"`reprise attach {session}` joins it and `reprise stop {session}` ends it"
    copy = f", or go on with a copy: reprise --fork {session}" if forkable else ""
    return f"{session} is open in {holder.description}; {way}{copy}"
