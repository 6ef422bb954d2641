"""What a command gives up beyond its namespaces, and the first program inside, which applies it.

A read-only mount still lets a process write to a named pipe and connect to a Unix socket, and
through one (Docker's, D-Bus, tmux) it could have anything run outside. Landlock and a seccomp
filter close those ways. Landlock forbids mounting, so it must come after bubblewrap.

The rules are worked out here, and `first_program.py` only hands them to the kernel.
"""

import ctypes
import errno
import os
import struct
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from reprise.actors.runtime import bpf
from reprise.actors.runtime.bpf import ALLOW, Step, load_argument, when

LATER = "REPRISE_CONFINED_"  # before a variable's name: it is passed on to the command only
LEAST_ABI = 2  # Linux 5.19. Under the first, no file could be moved to another folder
SOCKETS_ABI = 9  # from here on, Landlock tells a command's own Unix sockets from others'

_CREATE_RULESET = 444
_WRITE_FILE = 1 << 1
_CHANGE_FOLDER = sum(1 << bit for bit in range(4, 14))  # remove, make and move
_RESOLVE_UNIX = 1 << 16
_SCOPE_ABSTRACT_UNIX = 1

_AF_UNIX, _AF_INET, _AF_INET6, _AF_NETLINK = 1, 2, 10, 16
_SOCK_STREAM, _SOCK_SEQPACKET = 1, 5
_MAKES_SOCKETS = (1, 8)  # as the first argument of `socketcall`, whose others a filter cannot read
_MISSING, _DENIED = bpf.fail(errno.ENOSYS), bpf.fail(errno.EACCES)


@dataclass(frozen=True)
class _Calls:
    """The numbers of the filtered system calls in one instruction set."""

    audit: int
    socket: int
    socketpair: int
    keyrings: range
    socketcall: int | None = None


# Machine -> its `clone` and `prctl`, and the calls of its 64-bit and 32-bit programs.
MACHINES = {
    "x86_64": (
        (56, 157),
        (
            _Calls(bpf.X86_64, 41, 53, range(248, 251)),
            _Calls(bpf.I386, 359, 360, range(286, 289), 102),
        ),
    ),
    "aarch64": (
        (220, 167),
        (
            _Calls(bpf.ARM64, 198, 199, range(217, 220)),
            _Calls(bpf.ARM, 281, 288, range(309, 312)),
        ),
    ),
}


def landlock_abi() -> int:
    """0 where Landlock is missing or switched off."""
    return max(0, int(ctypes.CDLL(None).syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1)))


def first_program(writable: Iterable[Path], private: Iterable[Path], abi: int) -> list[str]:
    """The words to put before a command. Only commands can have made a socket in a `private`
    folder, so there they may connect to each other's."""
    numbers, instruction_sets = MACHINES[os.uname().machine]
    changes, own_sockets = _WRITE_FILE | _CHANGE_FOLDER, abi >= SOCKETS_ABI
    handled = changes | _RESOLVE_UNIX if own_sockets else changes
    ruleset = struct.pack("QQQ", handled, 0, _SCOPE_ABSTRACT_UNIX if own_sockets else 0)
    steps = [bpf.LOAD_MACHINE]
    for calls in instruction_sets:
        steps += when(calls.audit, *_filter(calls, own_sockets=own_sockets))
    code = bpf.assemble(*steps, _MISSING)
    rules = [f"{changes if path.is_dir() else _WRITE_FILE}:{path}" for path in writable]
    rules += [f"{handled}:{path}" for path in private]
    script = os.path.join(os.path.dirname(os.path.realpath(__file__)), "first_program.py")
    start = [os.path.realpath(sys.executable), "-I", "-S", script]
    return [*start, *map(str, numbers), ruleset.hex(), code.hex(), *rules, "--"]


def _filter(calls: _Calls, *, own_sockets: bool) -> list[Step]:
    steps = [bpf.LOAD_NUMBER, *when(bpf.X32_BIT, _MISSING, test=bpf.AT_LEAST)]
    for number in (bpf.IO_URING_SETUP, *calls.keyrings):
        steps += when(number, _MISSING)
    families = (_AF_INET, _AF_INET6, _AF_NETLINK, *([_AF_UNIX] if own_sockets else []))
    steps += when(calls.socket, load_argument(0), *_each(families, ALLOW), _DENIED)
    if not own_sockets:  # either end of a pair for datagrams can send to any address
        kinds = _each((_SOCK_STREAM, _SOCK_SEQPACKET), ALLOW)
        steps += when(calls.socketpair, load_argument(1), bpf.keep_bits(0xF), *kinds, _DENIED)
    if calls.socketcall is not None:
        steps += when(calls.socketcall, load_argument(0), *_each(_MAKES_SOCKETS, _DENIED), ALLOW)
    return [*steps, ALLOW]


def _each(values: Iterable[int], verdict: Step) -> list[Step]:
    return [step for value in values for step in when(value, verdict)]
