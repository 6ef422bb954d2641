"""The script's side of a warm start. It imports only what a cold run would import anyway."""

import ctypes
import marshal
import os
import signal
import socket
import sys
from contextlib import suppress

SOCKET_NAME = "scripts.socket"  # in the folder of runs, which only the user can enter

_ANSWER_WITHIN_S = 1.0
_KEYCTL = {"x86_64": 250, "aarch64": 219}
_GET_KEYRING_ID, _SESSION_KEYRING = 0, -3
# Python, the loader or a library reads these once, so a fork cannot be given other values.
_START_PREFIXES = ("LD_", "GLIBC_", "MALLOC_", "GCONV_", "OPENSSL_", "PYDANTIC_", "TRIO_")
_START_NAMES = ("HOME", "ANDROID_DATA")
_SHOWN_IN_PROC = "REPRISE_HOME"  # /proc shows the environment that the server was started with


def start_variables() -> dict[str, str]:
    """The server's whole environment. It serves only callers for whom these are the same."""
    return {
        name: value
        for name, value in os.environ.items()
        if name in (*_START_NAMES, _SHOWN_IN_PROC) or name.startswith(_START_PREFIXES)
    }


def interpreter() -> list[object]:
    """Describe this Python and this installation. Equal descriptions load the same code."""
    path = sys.path if sys.flags.safe_path else sys.path[1:]
    encoding, system = sys.getfilesystemencoding(), tuple(os.uname())
    return [__file__, sys.executable, sys.version, path, encoding, system]


def session_keyring() -> int:
    """Linux tells this to no other process, and a fork cannot join its caller's."""
    number = _KEYCTL.get(os.uname().machine, -1)
    words = map(ctypes.c_long, (number, _GET_KEYRING_ID, _SESSION_KEYRING, 0))
    return int(ctypes.CDLL(None).syscall(*words))


def runs_folder() -> str:
    """`Home.find().runs`, without the imports that it needs."""
    shared = os.environ.get("XDG_DATA_HOME", "").strip() or "~/.local/share"
    return os.path.expanduser(f"{os.environ.get('REPRISE_HOME') or f'{shared}/reprise'}/run")


def run_warm() -> int | None:
    """Have a server run this command line, and return the exit status. None means that nothing
    has been run or read, so the caller is to start cold."""
    if sys.platform != "linux" or not os.path.exists(f"{runs_folder()}/{SOCKET_NAME}"):
        return None
    try:
        descriptors = _inherited_descriptors()
        connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    except OSError:
        return None
    with connection:
        try:
            run = _offer(connection, descriptors)
            _hand_over(connection, descriptors, run)
        except OSError:
            return None
        return _end_as_the_run_does(connection)


def _inherited_descriptors() -> list[int]:
    found = []
    for name in os.listdir("/proc/self/fd"):
        with suppress(OSError):  # the listing's own is closed by now
            if os.get_inheritable(int(name)):
                found.append(int(name))
    return found


def _offer(connection: socket.socket, descriptors: list[int]) -> int:
    """Return the pid of a run that waits for the hand-over. Raises `OSError` if there is none."""
    connection.settimeout(_ANSWER_WITHIN_S)
    folder = os.open(runs_folder(), os.O_PATH)
    try:
        connection.connect(f"/proc/self/fd/{folder}/{SOCKET_NAME}")  # the real path may be too long
    finally:
        os.close(folder)
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    server, user, _ = memoryview(credentials).cast("I")
    if user != os.geteuid() or _is_stopped(server):
        raise ConnectionRefusedError
    must_agree = interpreter(), start_variables(), session_keyring()
    offer = marshal.dumps((*must_agree, sys.argv, dict(os.environb), descriptors))
    proof = os.open(f"/proc/{server}/fd/0", os.O_PATH)  # see `caller.check_proof`
    try:
        socket.send_fds(connection, [offer], [proof])
    finally:
        os.close(proof)
    if not (answer := connection.recv(64)).startswith(b"run "):
        raise ConnectionRefusedError
    connection.settimeout(None)
    return int(answer.split()[1])


def _is_stopped(pid: int) -> bool:
    with open(f"/proc/{pid}/stat", "rb") as stat:
        return stat.read().rpartition(b")")[2].split()[0] == b"T"


def _hand_over(connection: socket.socket, descriptors: list[int], run: int) -> None:
    """Raises `OSError` only if the run has got nothing.

    Signals that print mode does not handle need no passing on. They kill this process, as they
    would a cold run, and the monitor then kills the run."""

    def pass_on(number: int, _: object = None) -> None:
        with suppress(ProcessLookupError):
            os.kill(run, number)

    def suspend(number: int, _: object) -> None:
        pass_on(signal.SIGSTOP)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)  # it returns when this process is continued
        signal.signal(number, suspend)
        pass_on(signal.SIGCONT)

    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        socket.send_fds(connection, [b"go"], descriptors)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, pass_on)  # the run ignores those that this process ignored
        for number in (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, suspend)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _end_as_the_run_does(connection: socket.socket) -> int:
    from reprise.actors.runtime import processes

    processes.become_undumpable()  # only now, since the monitor had to look at this process
    status = -signal.SIGKILL.value  # which the run gets if its monitor dies
    with suppress(OSError, ValueError):
        status = int(connection.recv(64))
    if status < 0:
        if status != -signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [-status])
        signal.raise_signal(-status)
    return status
