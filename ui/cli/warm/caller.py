"""What the kernel says of the process at the other end of a connection.

A warm run must be no way out of any confinement, so nothing here rests on what the caller says.
The monitor takes on what it can of the caller's state. Then the kernel must describe the two alike,
in every respect that is listed here, or the caller is left to start cold.
"""

import ctypes
import os
import resource
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from reprise.actors.runtime import processes
from reprise.actors.runtime.child_processes import MARKER
from reprise.actors.settings.mounts import parse_mounts

_SO_PEERPIDFD = 77  # since Linux 6.5
_RESOURCES = range(16)  # Python has no name for some of them
_IOPRIO_GET = {"x86_64": 252, "aarch64": 31}
_RIGHTS = (
    *("Uid", "Gid", "Groups", "CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb"),
    *("NoNewPrivs", "Seccomp", "TracerPid", "Threads"),
)


class Declined(Exception):
    """Says why a caller has to start cold."""


def can_serve() -> bool:
    """Two seccomp filters cannot be compared, so a process that has one serves nobody. Nor does a
    command of Reprise's own, whose descendants are all ended with it. An old kernel cannot name a
    caller by more than its pid, which another process may have taken since."""
    if not processes.LINUX or os.uname().machine not in _IOPRIO_GET or MARKER in os.environ:
        return False
    ours, theirs = socket.socketpair()
    with ours, theirs, suppress(OSError):
        os.close(ours.getsockopt(socket.SOL_SOCKET, _SO_PEERPIDFD))
        return _fields("/proc/self/status").get("Seccomp") == "0"
    return False


def become_like(connection: socket.socket) -> tuple[set[int], set[int]]:
    """Make this process like the caller, and return the signals that the caller ignores and those
    that it blocks. Raises `Declined` or `OSError` if the two still differ."""
    handle = connection.getsockopt(socket.SOL_SOCKET, _SO_PEERPIDFD)
    pid = _pid_of(handle)
    if processes.variable(pid, MARKER) is not None:
        raise Declined("it is a command of another session, which must be able to end all of it")
    status = _fields(f"/proc/{pid}/status")
    _compare(_rights, pid)
    _take_on(pid, status)
    _compare(_resources, pid)
    if _pid_of(handle) != pid:
        raise Declined("it has ended, so its pid may be another's")
    os.close(handle)
    return _signals(status["SigIgn"]), _signals(status["SigBlk"])


def check_proof(descriptors: list[int]) -> None:
    """Nothing in /proc shows Landlock, but a process under it cannot look into one that is not.
    So the caller has to send the server's standard input, which it can get only by looking."""
    if len(descriptors) != 1 or not os.path.sameopenfile(descriptors[0], 0):
        raise Declined("it has not shown that it may look into the server")
    os.close(descriptors[0])


def _pid_of(handle: int) -> int:
    return int(_fields(f"/proc/self/fdinfo/{handle}")["Pid"])


def _take_on(pid: int, status: dict[str, str]) -> None:
    os.chdir(f"/proc/{pid}/cwd")
    os.umask(int(status["Umask"], 8))
    _join_cgroup(pid)
    os.sched_setaffinity(0, os.sched_getaffinity(pid))
    os.setpriority(os.PRIO_PROCESS, 0, os.getpriority(os.PRIO_PROCESS, pid))
    Path("/proc/self/oom_score_adj").write_bytes(_read(f"/proc/{pid}/oom_score_adj"))
    for kind in _RESOURCES:
        resource.prlimit(0, kind, resource.prlimit(pid, kind))


def _join_cgroup(pid: int) -> None:
    """A service is stopped by killing its cgroup, and a caller's own may set limits."""
    if (group := _cgroup_of(pid)) != _cgroup_of(os.getpid()):
        for point, kind in parse_mounts(os.fsdecode(_read("/proc/self/mounts"))):
            if kind == "cgroup2":
                Path(f"{point}{group}/cgroup.procs").write_text("0")
                return


def _cgroup_of(pid: int) -> str:
    """In the unified hierarchy, whose line is the last."""
    return os.fsdecode(_read(f"/proc/{pid}/cgroup")).rpartition("0::")[2].removesuffix("\n")


def _compare(describe: Callable[[int], dict[str, object]], pid: int) -> None:
    ours, theirs = describe(os.getpid()), describe(pid)
    if different := [name for name in ours if ours[name] != theirs[name]]:
        raise Declined(f"it differs from the server in {', '.join(different)}")


def _rights(pid: int) -> dict[str, object]:
    status = _fields(f"/proc/{pid}/status")
    found: dict[str, object] = {name: status[name] for name in _RIGHTS}
    for link in ("root", *(f"ns/{kind}" for kind in os.listdir("/proc/self/ns"))):
        found[link] = os.readlink(f"/proc/{pid}/{link}")
    found["mountinfo"] = _read(f"/proc/{pid}/mountinfo")  # as seen from its root
    for name in ("attr/current", "loginuid"):  # only with SELinux or AppArmor, and with auditing
        found[name] = None
        with suppress(OSError):
            found[name] = _read(f"/proc/{pid}/{name}")
    return found


def _resources(pid: int) -> dict[str, object]:
    status = _fields(f"/proc/{pid}/status")
    return {
        **{name: status.get(name) for name in ("Cpus_allowed", "Mems_allowed")},
        **{name: _read(f"/proc/{pid}/{name}") for name in ("cgroup", "limits")},
        "scheduling": (os.sched_getscheduler(pid), os.sched_getparam(pid)),
        "I/O priority": ctypes.CDLL(None).syscall(_IOPRIO_GET[os.uname().machine], 1, pid),
    }


def _signals(mask: str) -> set[int]:
    return {number for number in signal.valid_signals() if int(mask, 16) >> (number - 1) & 1}


def _fields(path: str) -> dict[str, str]:
    pairs = (line.partition(":") for line in os.fsdecode(_read(path)).split("\n"))
    return {name: value.strip() for name, _, value in pairs}


def _read(path: str) -> bytes:
    return Path(path).read_bytes()
