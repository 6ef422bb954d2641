"""Finding and ending processes without ever hitting a stranger that reused a pid.

Linux is read through /proc; other systems go through psutil and have no subreaper.
"""

import os
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

LINUX = sys.platform == "linux"
_PR_SET_PDEATHSIG = 1
_PR_SET_DUMPABLE = 4
_PR_SET_NAME = 15
_PR_SET_CHILD_SUBREAPER = 36


class Process(NamedTuple):
    pid: int
    started: int  # with the pid, names one process for good
    parent: int = 0
    session: int = 0

    def is_alive(self) -> bool:
        now = inspect(self.pid)
        return now is not None and now.started == self.started

    def signal(self, number: signal.Signals) -> None:
        if self.is_alive():
            with suppress(ProcessLookupError, PermissionError):
                os.kill(self.pid, number)


def inspect(pid: int) -> Process | None:
    """The running process with this pid. A zombie is not running."""
    if not LINUX:
        return _inspect_portably(pid)
    try:
        with open(f"/proc/{pid}/stat", "rb") as stat:
            fields = stat.read().rpartition(b")")[2].split()
    except OSError:
        return None
    # A process whose first thread has ended reads as a zombie while its other threads run on.
    if not fields or (fields[0] in (b"Z", b"X") and int(fields[17]) <= 1):
        return None
    return Process(pid, int(fields[19]), int(fields[1]), int(fields[3]))


def current() -> Process:
    process = inspect(os.getpid())
    assert process is not None
    return process


def everyone() -> list[Process]:
    return [process for pid in _pids() if (process := inspect(pid))]


def children() -> list[Process]:
    """This process's own, found in a tenth of the time that `everyone` takes."""
    found = map(inspect, filter(_may_be_child, _pids()))
    return [one for one in found if one and one.parent == os.getpid()]


def _pids() -> list[int]:
    if LINUX:
        return [int(name) for name in os.listdir("/proc") if name.isdigit()]
    import psutil

    return list(psutil.pids())


def _may_be_child(pid: int) -> bool:
    if sys.platform == "linux":
        try:
            os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)  # it reaps nothing
        except ChildProcessError:
            return False
    return True


def with_descendants(roots: Iterable[Process], among: list[Process]) -> list[Process]:
    children: dict[int, list[Process]] = {}
    for process in among:
        children.setdefault(process.parent, []).append(process)
    found = list(roots)
    for process in found:
        found.extend(children.pop(process.pid, ()))
    return list(dict.fromkeys(found))


def variable(pid: int, name: str) -> str | None:
    """A variable of the environment that a process was started with."""
    if not LINUX:
        import psutil

        with suppress(psutil.Error, OSError):
            return str(psutil.Process(pid).environ().get(name, "")) or None
        return None
    with suppress(OSError):
        for pair in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
            if pair.startswith(name.encode() + b"="):
                return os.fsdecode(pair[len(name) + 1 :])
    return None


def become_subreaper() -> None:
    """Adopt orphaned descendants, so that neither `setsid` nor a double fork hides one."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def become_undumpable() -> None:
    """Close this process's environment and memory, which hold keys, to the user's other processes.
    Forks inherit this, and a program that is started does not."""
    _prctl(_PR_SET_DUMPABLE, 0)


def die_with_parent() -> None:
    """Have the kernel kill this process when its parent ends. Forks do not inherit this."""
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def set_name(name: str) -> None:
    """Name this process for `ps` and `top`; forks all share one command line."""
    _prctl(_PR_SET_NAME, name.encode()[:15])


def name_of(pid: int) -> str:
    try:
        return Path(f"/proc/{pid}/comm").read_text(errors="replace").strip()
    except OSError:
        return ""


def close_descriptors(keep: Iterable[int]) -> None:
    """After a fork: an inherited descriptor would keep a dead parent's lock or socket alive."""
    low = 3
    for descriptor in sorted(keep):
        if descriptor > low:
            os.closerange(low, descriptor)
        low = max(low, descriptor + 1)
    highest = max(int(name) for name in os.listdir("/proc/self/fd" if LINUX else "/dev/fd"))
    if highest >= low:
        os.closerange(low, highest + 1)


def _prctl(option: int, argument: int | bytes) -> None:
    if LINUX:
        import ctypes

        ctypes.CDLL(None).prctl(option, argument, 0, 0, 0)


def _inspect_portably(pid: int) -> Process | None:
    import psutil

    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        return Process(pid, int(process.create_time() * 100), process.ppid(), os.getsid(pid))
    except (psutil.Error, OSError):
        return None
