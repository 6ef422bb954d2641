"""The first program inside a sandbox, where there is no Perl. It gives the kernel the rules that
`lockdown` worked out, and starts the command:

`python -I -S first_program.py CLONE PRCTL RULESET FILTER RIGHTS:PATH... -- PROGRAM ARGUMENT...`

A conversation's commands share their process namespace, where orphans would go to the first
process and be lost to their job. So the command's parent is a reaper that stays until all of them
have ended. The reaper is this process's sibling, so that it passes to the job when this process
and bubblewrap exit with the command's status.
"""

import ctypes
import os
import signal
import struct
import sys
from contextlib import suppress

_LATER = b"REPRISE_CONFINED_"
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PR_SET_SECCOMP, _PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 22, 36, 38
_CLONE_PARENT = 0x8000
_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGPIPE)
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
        signal.signal(number, signal.SIG_IGN)
    status, report = os.pipe()
    if _call(clone, _CLONE_PARENT | signal.SIGCHLD, 0, 0, 0, 0):
        os.close(report)
        sys.exit(ord(os.read(status, 1) or bytes([128 + signal.SIGKILL])))
    _call(prctl, _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    if not (shell := os.fork()):
        for number in (*_SIGNALS, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execve(command[0], command, _environment())
    with suppress(ChildProcessError):
        while True:
            ended, how = os.wait()
            if ended == shell:
                code = os.waitstatus_to_exitcode(how)
                os.write(report, bytes([code if code >= 0 else 128 - code]))


if __name__ == "__main__":
    _clone, _prctl = map(int, sys.argv[1:3])
    _split = sys.argv.index("--")
    try:
        _lock(_prctl, bytes.fromhex(sys.argv[3]), bytes.fromhex(sys.argv[4]), sys.argv[5:_split])
        _run(_clone, _prctl, sys.argv[_split + 1 :])
    except OSError as _error:
        sys.exit(f"the sandbox could not be set up, so nothing was run: {_error}")
