"""Starting commands so that they can be found again, and ending all that they started."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import trio

from reprise.actors.runtime import processes
from reprise.actors.runtime.processes import Process

MARKER = "REPRISE_OWNER"  # "<supervisor>/<session>", in the environment of every command
TERM_GRACE_S = 1.0
_KILL_PATIENCE_S = 3.0
_POLL_S = 0.02
# A tracer's thread must answer the child's exec. A step before exec makes Python use fork instead.
_VFORK_BLOCKS_THREADS = sys.version_info < (3, 11, 5)


def start(
    arguments: Sequence[str],
    *,
    folder: str,
    environment: Mapping[str, str],
    output: int,
    run_folder: Path,
    session: str,
    source: int = subprocess.DEVNULL,
    errors: int | None = None,
    before_exec: Sequence[Callable[[], None]] = (),
    pass_fds: Sequence[int] = (),
) -> tuple[subprocess.Popen[bytes], Path]:
    """Start a command in a new POSIX session. Returns it and its record, a file in the
    supervisor's run folder that the caller removes once all of the command has ended.
    The steps of `before_exec` run in the child."""

    def prepare() -> None:
        for step in before_exec:
            step()

    child = subprocess.Popen(
        arguments,
        cwd=folder,
        env={**environment, MARKER: f"{run_folder.name}/{session}"},
        stdin=source,
        stdout=output,
        stderr=output if errors is None else errors,
        start_new_session=True,
        preexec_fn=prepare if before_exec or _VFORK_BLOCKS_THREADS else None,
        pass_fds=pass_fds,
    )
    return child, note_leader(child.pid, run_folder, session)


def note_leader(pid: int, run_folder: Path, session: str) -> Path:
    """Have `left_by` find this process and its POSIX session. Returns the record."""
    process = processes.inspect(pid)
    record = run_folder / f"{session}.{pid}.{process.started if process else 0}.command"
    with suppress(OSError):  # on a full disk the marker alone finds it
        record.touch()
    return record


@contextmanager
def self_noted(run_folder: Path, session: str) -> Iterator[None]:
    """Have `left_by` find this very process meanwhile."""
    record = note_leader(os.getpid(), run_folder, session)
    try:
        yield
    finally:
        record.unlink(missing_ok=True)


def left_by(run_folder: Path, session: str | None = None) -> list[Process]:
    """Return what a supervisor's commands still run, for one session or all: the recorded
    commands (if pid and start time both match), whatever carries the marker, and descendants."""
    everyone = processes.everyone()
    leaders = set()
    for record in run_folder.glob("*.command"):
        owner, pid, started, _ = record.name.rsplit(".", 3)
        if session in (None, owner) and Process(int(pid), int(started)).is_alive():
            leaders.add(int(pid))

    def is_marked(process: Process) -> bool:
        supervisor, _, owner = (processes.variable(process.pid, MARKER) or "").partition("/")
        return supervisor == run_folder.name and session in (None, owner)

    roots = [one for one in everyone if leaders & {one.session, one.pid} or is_marked(one)]
    return [one for one in processes.with_descendants(roots, everyone) if one.pid != os.getpid()]


async def end(find: Callable[[], list[Process]], grace_s: float = TERM_GRACE_S) -> bool:
    """SIGTERM what `find` returns, and after `grace_s` SIGKILL, looking again each time since
    processes fork. Returns whether all have ended."""
    kill_at = trio.current_time() + grace_s
    warned: set[int] = set()
    remaining: list[Process] = []
    with trio.CancelScope(deadline=kill_at + _KILL_PATIENCE_S, shield=True), _PipeKeeper() as pipes:
        while remaining := _still_there(remaining, find()):
            # What a process starts once it is warned is its clearing up, and shares its grace.
            signalled = [one for one in remaining if one.pid in warned]
            clearing_up = set(processes.with_descendants(signalled, remaining))
            for process in remaining:
                if trio.current_time() >= kill_at:
                    process.signal(signal.SIGKILL)
                elif process not in clearing_up:
                    warned.add(process.pid)
                    pipes.keep_open(process)
                    process.signal(signal.SIGTERM)
                    process.signal(signal.SIGCONT)
            await trio.sleep(_POLL_S)
        return True
    return False


def _still_there(before: list[Process], found: list[Process]) -> list[Process]:
    """One that was seen once stays on the list, though its parent's death may hide it. The oldest
    come first: a shell whose child ended first could exit before its own signal came."""
    by_pid = {one.pid: one for one in (*filter(Process.is_alive, before), *found)}
    return sorted(by_pid.values(), key=lambda one: (one.started, one.pid))


class _PipeKeeper(ExitStack):
    """Holds commands' error pipes open. After a crash nobody reads them, so whatever a command
    printed while clearing up, even a shell's "Terminated", would end it with SIGPIPE."""

    def __init__(self) -> None:
        super().__init__()
        self._pipes: set[str] = set()

    def keep_open(self, process: Process) -> None:
        errors = f"/proc/{process.pid}/fd/2"
        with suppress(OSError):
            pipe = os.readlink(errors)
            if pipe.startswith("pipe:") and pipe not in self._pipes:
                self._pipes.add(pipe)
                self.callback(os.close, os.open(errors, os.O_RDONLY | os.O_NONBLOCK))
