"""The seccomp filter that pauses a process before it changes a file, and the filter's listener."""

import ctypes
import errno
import fcntl
import os
import re
import struct
import sys
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from reprise.actors.runtime import bpf

_MACHINES = (bpf.X86_64, bpf.I386, bpf.ARM64, bpf.ARM)
# A call's number on each of those, in that order.
_NUMBERS: dict[str, tuple[int | None, ...]] = {
    "openat": (257, 295, 56, 322),
    "open": (2, 5, None, 5),
    "openat2": (437, 437, 437, 437),
    "creat": (85, 8, None, 8),
    "truncate": (76, 92, 45, 92),
    "truncate64": (None, 193, None, 193),
    "rename": (82, 38, None, 38),
    "renameat": (264, 302, 38, 329),
    "renameat2": (316, 353, 276, 382),
    "link": (86, 9, None, 9),
    "linkat": (265, 303, 37, 330),
    "symlink": (88, 83, None, 83),
    "symlinkat": (266, 304, 36, 331),
    "unlink": (87, 10, None, 10),
    "unlinkat": (263, 301, 35, 328),
    "mkdir": (83, 39, None, 39),
    "mkdirat": (258, 296, 34, 323),
    "rmdir": (84, 40, None, 40),
    "mknod": (133, 14, None, 14),
    "mknodat": (259, 297, 33, 324),
    "chmod": (90, 15, None, 15),
    "fchmod": (91, 94, 52, 94),
    "fchmodat": (268, 306, 53, 333),
    "fchmodat2": (452, 452, 452, 452),
    "utimensat": (280, 320, 88, 348),
    "execve": (59, 11, 221, 11),
}
_NAMES = {
    machine: {number: name for name, row in _NUMBERS.items() if (number := row[at]) is not None}
    for at, machine in enumerate(_MACHINES)
}
# Processor -> the number of seccomp(2), and the machines whose programs it runs.
_PROCESSORS = {"x86_64": (317, (bpf.X86_64, bpf.I386)), "aarch64": (277, (bpf.ARM64, bpf.ARM))}
_FLAGS_ARGUMENT = {"open": 1, "openat": 2}
_WITHOUT_X32 = bpf.X32_BIT - 1
_WITHOUT_TAG = (1 << 56) - 1  # ARM64 ignores the top byte of an address
_LEAST_KERNEL = (5, 9)  # from here on, a listener learns that its last process has ended

WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

_SET_MODE_FILTER, _PR_SET_NO_NEW_PRIVS = 1, 38
_SPEC_ALLOW, _NEW_LISTENER, _WAIT_KILLABLE_RECV = 4, 8, 32
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_CONTINUE = _SYNC_WAKE_UP = 1
_NOTIFICATION = struct.Struct("QIIiIQ6Q")

_libc = ctypes.CDLL(None, use_errno=True)


class Notification(NamedTuple):
    """A system call that waits for `resume`."""

    id: int
    thread: int
    number: int
    name: str
    arguments: tuple[int, ...]


@cache
def program() -> bytes:
    steps = [bpf.LOAD_MACHINE]
    for machine in _PROCESSORS[os.uname().machine][1]:
        rules = [bpf.LOAD_NUMBER, bpf.keep_bits(_WITHOUT_X32)]
        for number, name in _NAMES[machine].items():
            if name in _FLAGS_ARGUMENT:
                flags = bpf.load_argument(_FLAGS_ARGUMENT[name])
                if_writing = bpf.when(WRITE_FLAGS, bpf.NOTIFY, test=bpf.ANY_BIT)
                rules += bpf.when(number, flags, *if_writing, bpf.ALLOW)
            else:
                rules += bpf.when(number, bpf.NOTIFY)
        rules += bpf.when(bpf.IO_URING_SETUP, bpf.fail(errno.ENOSYS))
        steps += bpf.when(machine, *rules, bpf.ALLOW)
    return bpf.assemble(*steps, bpf.ALLOW)


def install(code: bytes) -> int:
    """Filter this thread and all that it starts, and return the listener. Raises `OSError`."""
    buffer = ctypes.create_string_buffer(code)
    header = struct.pack("HP", len(code) // 8, ctypes.addressof(buffer))
    number = _PROCESSORS[os.uname().machine][0]
    flags = _SPEC_ALLOW | _NEW_LISTENER | _WAIT_KILLABLE_RECV
    for _ in range(3):
        words = map(ctypes.c_long, (number, _SET_MODE_FILTER, flags))
        listener: int = _libc.syscall(*words, header)
        if listener >= 0:
            with suppress(OSError):  # it only saves time, and needs Linux 6.6
                fcntl.ioctl(listener, _SET_FLAGS, _SYNC_WAKE_UP)
            return listener
        cause = ctypes.get_errno()
        if cause == errno.EINVAL:  # before Linux 5.19
            flags &= ~_WAIT_KILLABLE_RECV
        elif cause == errno.EACCES:  # only root may keep the right to gain privileges
            _libc.prctl(*map(ctypes.c_long, (_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)))
    raise OSError(cause, os.strerror(cause))


def receive(listener: int) -> Notification | None:
    """Call when the listener is readable. Returns None if the process has been killed since."""
    buffer = bytearray(_NOTIFICATION.size)
    try:
        fcntl.ioctl(listener, _RECEIVE, buffer)
    except (FileNotFoundError, InterruptedError):
        return None
    key, thread, _, number, machine, _, *arguments = _NOTIFICATION.unpack(buffer)
    name = _NAMES[machine][number & _WITHOUT_X32]
    return Notification(key, thread, number, name, tuple(arguments))


def resume(listener: int, call: Notification) -> None:
    with suppress(FileNotFoundError):  # it has been killed
        fcntl.ioctl(listener, _SEND, struct.pack("QqiI", call.id, 0, 0, _CONTINUE))


def read_memory(thread: int, address: int, size: int) -> bytes:
    """Fewer bytes are returned where the mapping ends. Raises `OSError`."""
    buffer = ctypes.create_string_buffer(size)
    starts = (ctypes.addressof(buffer), address & _WITHOUT_TAG)
    ours, theirs = (struct.pack("PN", start, size) for start in starts)
    one, no_flags = ctypes.c_ulong(1), ctypes.c_ulong(0)
    if (count := _libc.process_vm_readv(thread, ours, one, theirs, one, no_flags)) < 0:
        raise OSError(ctypes.get_errno(), "its memory cannot be read")
    return buffer.raw[:count]


def _may_read_descendants() -> bool:
    with suppress(OSError):
        scope = int(Path("/proc/sys/kernel/yama/ptrace_scope").read_text())
        if scope > (2 if os.geteuid() == 0 else 1):
            return False
    with suppress(OSError):
        sample = ctypes.c_char()
        return bool(read_memory(os.getpid(), ctypes.addressof(sample), 1))
    return False


@cache
def obstacle() -> str:
    """Why nothing that this process starts can be traced, or "" if it can."""
    system = os.uname()
    if sys.platform != "linux" or system.machine not in _PROCESSORS or sys.maxsize < 1 << 32:
        return "tracing needs Linux on x86-64 or ARM64"
    if tuple(map(int, re.findall(r"\d+", system.release)[:2])) < _LEAST_KERNEL:
        return "tracing needs Linux 5.9 or later"
    if not _may_read_descendants() or not os.path.exists("/proc/self/root"):
        return "this system lets no process read another's memory"
    why = ""

    def attempt() -> None:
        nonlocal why
        try:
            os.close(install(bpf.assemble(bpf.ALLOW)))
        except OSError as error:
            why = f"the kernel refuses a seccomp listener: {error.strerror}"
            if error.errno == errno.EBUSY:
                why = "Reprise itself runs under a seccomp listener"

    thread = threading.Thread(target=attempt)  # the filter ends with its thread
    thread.start()
    thread.join()
    return why
