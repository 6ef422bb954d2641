"""Clearing up after supervisors that could not do it themselves."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from reprise.actors.runtime import child_processes, processes
from reprise.actors.runtime.processes import Process
from reprise.actors.settings import session_files
from reprise.actors.settings.paths import Home
from reprise.actors.store import reserve
from reprise.supervisor.leases import runs
from reprise.supervisor.leases.succession import Succession

_KEEP_JOB_LOGS_S = 24 * 3600
_SPACE_TO_DELETE_BYTES = 400_000
_KEEP_NOTHING = "keep-nothing"


async def sweep_dead_runs(home: Home) -> None:
    for run, status in runs.statuses(home).items():
        if not status.alive:
            await _sweep(home.runs / run, status.heartbeat)


async def end_run(home: Home, run: str, heartbeat: runs.Heartbeat) -> None:
    """End a supervisor that does not answer, and all that it started."""
    Succession(heartbeat.socket).note_end()
    supervisor = Process(heartbeat.pid, heartbeat.started)
    await child_processes.end(lambda: [supervisor] if supervisor.is_alive() else [], grace_s=3.0)
    await _sweep(home.runs / run, heartbeat)


async def end_commands(home: Home, run: str, session: str) -> None:
    """End the commands of a session's dead or frozen owner, before the new one starts a turn."""
    await child_processes.end(
        lambda: child_processes.left_by(home.runs / run, session), grace_s=0.2
    )


def keep_nothing(folder: Path) -> None:
    """Have this run's job logs removed with it, however it ends."""
    (folder / _KEEP_NOTHING).touch()


def remove_run(folder: Path, socket: str | None) -> None:
    if (folder / _KEEP_NOTHING).exists():
        for logs in folder.parent.parent.glob(f"projects/*/background_jobs/{folder.name}"):
            shutil.rmtree(logs, ignore_errors=True)
    for link in folder.glob("*.tmp"):
        session_files.remove_temporary(link)
    if socket is not None:
        Succession(socket).remove()
    shutil.rmtree(folder, ignore_errors=True)


def remove_old_job_logs(home: Home, folder: str) -> None:
    for logs in home.job_logs(folder).glob("*/"):
        with suppress(OSError):
            touched = max(path.stat().st_mtime for path in (logs, *logs.iterdir()))
            if (
                time.time() - touched > _KEEP_JOB_LOGS_S
                and not runs.status_of(home, logs.name).alive
            ):
                shutil.rmtree(logs)


def make_room(home: Home) -> None:
    """Free what a deletion needs in order to begin on a full disk: the store's reserve, and if
    that is not enough, the logs of jobs whose supervisors have ended."""
    reserve.release(home.database)
    for logs in home.root.glob("projects/*/background_jobs/*/"):
        if reserve.free_bytes(home.database) >= _SPACE_TO_DELETE_BYTES:
            return
        if not runs.status_of(home, logs.name).alive:
            shutil.rmtree(logs, ignore_errors=True)


async def _sweep(folder: Path, heartbeat: runs.Heartbeat | None) -> None:
    def remains() -> list[Process]:
        return child_processes.left_by(folder) + (_actors_of(heartbeat) if heartbeat else [])

    if await child_processes.end(remains):
        line = Succession(heartbeat.socket) if heartbeat else None
        is_over = line and (line.has_ended() or not (line.is_claimed() or line.is_served()))
        remove_run(folder, line.socket if line and is_over else None)


def _actors_of(heartbeat: runs.Heartbeat) -> list[Process]:
    """Actors exit when their supervisor does, unless they are stopped. They are in its POSIX
    session, whose number is not given to another while one of them lives."""
    if processes.inspect(heartbeat.pid) is not None:
        return []
    everyone = processes.everyone()
    actors = [
        one
        for one in everyone
        if one.session == heartbeat.pid
        and one.started >= heartbeat.started
        and processes.name_of(one.pid).startswith("reprise-")
    ]
    return processes.with_descendants(actors, everyone)
