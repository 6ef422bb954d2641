"""The first program inside a sandbox. It gives up what namespaces leave, and becomes the command.

A read-only mount still lets a process write to a named pipe and connect to a Unix socket, and
through one (Docker's, D-Bus, tmux) it could have anything run outside. Landlock and a seccomp
filter close those ways.

It is run as a script for every command, so it imports next to nothing:
`python -I -S lockdown.py WRITABLE... -- PROGRAM ARGUMENT...`
"""

import ctypes
import errno
import os
import struct
import sys

LATER = "REPRISE_CONFINED_"  # before a variable's name: it is passed on to the command only
LEAST_ABI = 2  # Linux 5.19. Under the first, no file could be moved to another folder
SOCKETS_ABI = 9  # from here on, Landlock tells a command's own Unix sockets from others'

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_WRITE_FILE = 1 << 1
_CHANGE_FOLDER = sum(1 << bit for bit in range(4, 14))  # remove, make and move
_RESOLVE_UNIX = 1 << 16
_SCOPE_ABSTRACT_UNIX = 1

_AF_UNIX, _AF_INET, _AF_INET6, _AF_NETLINK = 1, 2, 10, 16
_SOCK_STREAM, _SOCK_SEQPACKET = 1, 5
_IO_URING_SETUP = 425  # it can make sockets without the calls below
_X32 = 0x40000000
# Machine -> its audit number, socket, socketpair, and the calls that reach the kernel's keyrings.
MACHINES = {
    "x86_64": (0xC000003E, 41, 53, (248, 249, 250)),
    "aarch64": (0xC00000B7, 198, 199, (217, 218, 219)),
}
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER_AT, _MACHINE_AT, _FIRST_AT, _SECOND_AT = 0, 4, 16, 24
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000
_SIGPIPE, _SIGXFSZ = 13, 25  # importing `signal` would cost each command about 10 ms
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 22, 38

_Step = tuple[int, int, int, int]  # an operation, steps to skip if true and if false, an operand
_libc = ctypes.CDLL(None, use_errno=True)


def landlock_abi() -> int:
    """0 where Landlock is missing or switched off."""
    return max(0, int(_libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1)))


def lock(writable: list[str], abi: int) -> None:
    """For this process and all that it starts. Raises `OSError`."""
    if abi < LEAST_ABI:
        raise OSError(errno.ENOSYS, "this kernel has no Landlock")
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _restrict_files(writable, own_sockets=abi >= SOCKETS_ABI)
    steps = _filter(own_sockets=abi >= SOCKETS_ABI)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    _call("prctl", _PR_SET_SECCOMP, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0)


def _restrict_files(writable: list[str], *, own_sockets: bool) -> None:
    handled = (_WRITE_FILE | _CHANGE_FOLDER, 0, 0)
    if own_sockets:
        handled = (handled[0] | _RESOLVE_UNIX, 0, _SCOPE_ABSTRACT_UNIX)
    attributes = struct.pack("QQQ", *handled)
    ruleset = _call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    for path in writable:
        place = os.open(path, os.O_PATH)
        rights = _WRITE_FILE | (_CHANGE_FOLDER if os.path.isdir(path) else 0)
        _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, place), 0)
        os.close(place)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _filter(*, own_sockets: bool) -> list[_Step]:
    machine, socket, socketpair, keyrings = MACHINES[os.uname().machine]

    def load(offset: int) -> _Step:
        return (_LOAD, 0, 0, offset)

    def when(value: int, *steps: _Step) -> list[_Step]:
        return [(_IF_EQUAL, 0, len(steps), value), *steps]

    def only(*values: int) -> list[_Step]:
        allowed = (step for value in values for step in when(value, allow))
        return [*allowed, (_RETURN, 0, 0, _FAIL | errno.EACCES)]

    allow, missing = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _FAIL | errno.ENOSYS)
    # Another machine's calls, such as a 32-bit program's, have other numbers.
    steps = [load(_MACHINE_AT), (_IF_EQUAL, 1, 0, machine), missing]
    steps += [load(_NUMBER_AT), (_IF_AT_LEAST, 0, 1, _X32), missing]
    for number in (_IO_URING_SETUP, *keyrings):
        steps += when(number, missing)
    families = (_AF_INET, _AF_INET6, _AF_NETLINK, *([_AF_UNIX] if own_sockets else []))
    steps += when(socket, load(_FIRST_AT), *only(*families))
    if not own_sockets:  # either end of a pair for datagrams can send to any address
        kind = (load(_SECOND_AT), (_AND, 0, 0, 0xF))
        steps += when(socketpair, *kind, *only(_SOCK_STREAM, _SOCK_SEQPACKET))
    return [*steps, allow]


def _call(name: str, *arguments: int | bytes) -> int:
    words = (ctypes.c_long(one) if isinstance(one, int) else one for one in arguments)
    result: int = getattr(_libc, name)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _environment() -> dict[bytes, bytes]:
    """As it was given: Python has added to its own copy."""
    with open("/proc/self/environ", "rb") as file:
        pairs = [pair.partition(b"=") for pair in file.read().split(b"\0") if pair]
    pairs.sort(key=lambda pair: pair[0].startswith(LATER.encode()))
    return {name.removeprefix(LATER.encode()): value for name, _, value in pairs if name}


if __name__ == "__main__":
    _split = sys.argv.index("--")
    try:
        lock(sys.argv[1:_split], landlock_abi())
        for _ignored in (_SIGPIPE, _SIGXFSZ):  # Python ignores them, and the command must not
            _libc.signal(_ignored, None)
        os.execve(sys.argv[_split + 1], sys.argv[_split + 1 :], _environment())
    except OSError as _error:
        sys.exit(f"the sandbox could not be set up, so nothing was run: {_error}")
