"""Asking each supervisor of a data folder what it holds."""

from contextlib import suppress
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
    overview: Overview | None  # None: it does not answer

    @property
    def sessions(self) -> tuple[Owned, ...]:
        return self.overview.sessions if self.overview else ()

    @property
    def state(self) -> str:
        if self.overview is None:
            return "not answering"
        return "attached" if self.overview.attached else "detached"


async def survey(home: Home) -> list[RunningSupervisor]:
    """It also clears up after supervisors that died."""
    found: list[RunningSupervisor] = []

    async def ask(run: str, heartbeat: runs.Heartbeat) -> None:
        overview = None
        with suppress(Refused), trio.move_on_after(_ANSWER_WITHIN_S):
            async with connect(heartbeat.socket, runs.token(home)) as client:
                overview = await client.call(ReadOverview())
        if overview is not None or runs.status_of(home, run).alive:
            found.append(RunningSupervisor(run, heartbeat, overview))

    async with trio.open_nursery() as nursery:
        nursery.start_soon(cleanup.sweep_dead_runs, home)
        for run, seen in runs.statuses(home).items():
            if seen.alive and seen.heartbeat is not None:
                nursery.start_soon(ask, run, seen.heartbeat)
    return sorted(found, key=lambda one: one.heartbeat.started)
