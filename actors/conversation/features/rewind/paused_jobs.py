"""Keeps background jobs from writing while a restore is planned and made."""

import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio

from reprise.actors.conversation.services import Services
from reprise.actors.runtime import child_processes
from reprise.actors.runtime.processes import Process

_MOST_ROUNDS = 10  # one that runs as another user cannot be paused, and may fork for ever


@asynccontextmanager
async def paused_jobs(services: Services) -> AsyncIterator[None]:
    """Parents are paused first and go on last, so that no shell sees its child stop. If this
    process dies meanwhile, its jobs are ended as after any crash."""
    paused: dict[int, Process] = {}
    run_folder = services.home.runs / services.run
    try:
        for _ in range(_MOST_ROUNDS if services.publisher.state.running_jobs else 0):
            found = await trio.to_thread.run_sync(
                child_processes.left_by, run_folder, services.top_session
            )
            if not (new := [one for one in found if one.pid not in paused]):
                break
            for process in sorted(new, key=lambda one: (one.started, one.pid)):
                paused[process.pid] = process
                process.signal(signal.SIGSTOP)
        yield
    finally:
        for process in reversed(paused.values()):
            process.signal(signal.SIGCONT)
