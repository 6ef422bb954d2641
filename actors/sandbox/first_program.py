"""The first program inside a sandbox. It gives the kernel the rules that `lockdown` worked out, and
starts the command:

`python -I -S first_program.py CLONE PRCTL RULESET FILTER RIGHTS:PATH... -- PROGRAM ARGUMENT...`

A conversation's commands share their process namespace, where orphans would go to the first
process and be lost to their job. So the command's parent is a reaper that stays until all of them
have ended. The reaper is this process's sibling, so that it passes to the job when this process
and bubblewrap exit with the command's status.
"""

import ctypes
import os
import struct
import sys

_LATER = b"REPRISE_CONFINED_"
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PR_SET_SECCOMP, _PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 22, 36, 38
_CLONE_PARENT = 0x8000
# Importing `signal` would add 5 ms to every command.
_SIGHUP, _SIGINT, _SIGQUIT, _SIGKILL, _SIGPIPE, _SIGTERM, _SIGCHLD = 1, 2, 3, 9, 13, 15, 17
_SIGXFSZ = 25
_SIGNALS = (_SIGHUP, _SIGINT, _SIGQUIT, _SIGTERM, _SIGPIPE, _SIGXFSZ)
_DEFAULT, _IGNORE = ctypes.c_void_p(0), ctypes.c_void_p(1)
_libc = ctypes.CDLL(None, use_errno=True)


def _call(*arguments: int | bytes) -> int:
    words = (ctypes.c_long(one) if isinstance(one, int) else one for one in arguments)
    result: int = _libc.syscall(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _lock(prctl: int, handled: bytes, steps: bytes, rules: list[str]) -> None:
    for entry in os.scandir("/proc/self/fd"):  # bubblewrap leaves open the namespaces it joined
        if os.readlink(entry).startswith(("user:", "pid:")):
            os.close(int(entry.name))
    _call(prctl, _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    ruleset = _call(_CREATE_RULESET, handled, len(handled), 0)
    for rights, path in (rule.split(":", 1) for rule in rules):
        _call(_ADD_RULE, ruleset, 1, struct.pack("=Qi", int(rights), os.open(path, os.O_PATH)), 0)
    _call(_RESTRICT_SELF, ruleset, 0)
    code = ctypes.create_string_buffer(steps)
    _call(prctl, _PR_SET_SECCOMP, 2, struct.pack("HP", len(steps) // 8, ctypes.addressof(code)))


def _environment() -> dict[bytes, bytes]:
    """As it was given: Python has added to its own copy."""
    with open("/proc/self/environ", "rb") as file:
        pairs = [pair.partition(b"=") for pair in file.read().split(b"\0") if pair]
    pairs.sort(key=lambda pair: pair[0].startswith(_LATER))
    return {name.removeprefix(_LATER): value for name, _, value in pairs if name}


def _run(clone: int, prctl: int, command: list[str]) -> None:
    for number in _SIGNALS:
        _libc.signal(number, _IGNORE)
    status, report = os.pipe()
    if _call(clone, _CLONE_PARENT | _SIGCHLD, 0, 0, 0, 0):
        os.close(report)
        os._exit(ord(os.read(status, 1) or bytes([128 + _SIGKILL])))
    _call(prctl, _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    if not (shell := os.fork()):
        for number in _SIGNALS:
            _libc.signal(number, _DEFAULT)
        os.execve(command[0], command, _environment())
    how = ctypes.c_int()
    while (ended := _libc.wait(ctypes.byref(how))) > 0:
        if ended == shell:
            code = os.waitstatus_to_exitcode(how.value)
            os.write(report, bytes([code if code >= 0 else 128 - code]))
    os._exit(0)


if __name__ == "__main__":
    _clone, _prctl = map(int, sys.argv[1:3])
    _split = sys.argv.index("--")
    try:
        _lock(_prctl, bytes.fromhex(sys.argv[3]), bytes.fromhex(sys.argv[4]), sys.argv[5:_split])
        _run(_clone, _prctl, sys.argv[_split + 1 :])
    except OSError as _error:
        sys.exit(f"the sandbox could not be set up, so nothing was run: {_error}")
