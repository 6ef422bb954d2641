"""Asking each supervisor of a data folder what it holds."""

from dataclasses import dataclass

import trio

from reprise.actors.protocol.gateway import Overview, Owned, ReadOverview
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.supervisor.gateway.client import connect
from reprise.supervisor.leases import cleanup, runs

_ANSWER_WITHIN_S = 3.0


@dataclass(frozen=True)
class RunningSupervisor:
    id: str
    heartbeat: runs.Heartbeat
    overview: Overview | None  # None: it does not answer, or is of another version
    is_other_version: bool = False

    @property
    def sessions(self) -> tuple[Owned, ...]:
        return self.overview.sessions if self.overview else ()

    @property
    def state(self) -> str:
        if self.overview is None:
            return "another version" if self.is_other_version else "not answering"
        return "attached" if self.overview.attached else "detached"


async def survey(home: Home) -> list[RunningSupervisor]:
    """Return the live supervisors, oldest first, and clear up after those that died."""
    found: list[RunningSupervisor] = []

    async def ask(run: str, heartbeat: runs.Heartbeat) -> None:
        overview, is_other_version = None, False
        with trio.move_on_after(_ANSWER_WITHIN_S):
            try:
                async with connect(heartbeat.socket, runs.token(home)) as client:
                    overview = await client.call(ReadOverview())
            except Refused as refusal:
                is_other_version = refusal.code == "incompatible"
        if overview is not None or runs.status_of(home, run).alive:
            found.append(RunningSupervisor(run, heartbeat, overview, is_other_version))

    async with trio.open_nursery() as nursery:
        nursery.start_soon(cleanup.sweep_dead_runs, home)
        for run, status in runs.statuses(home).items():
            if status.alive and status.heartbeat is not None:
                nursery.start_soon(ask, run, status.heartbeat)
    return sorted(found, key=lambda one: one.heartbeat.started)
