"""Starting a supervisor, in a POSIX session of its own so that it survives its terminal."""

import gc
import importlib
import json
import os
import socket
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import trio

from reprise.actors.protocol import conversation, store, supervisor
from reprise.actors.runtime import installation, message, processes
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.files import open_log
from reprise.actors.runtime.loading import loading_code
from reprise.actors.secrets.mask import Mask
from reprise.actors.secrets.sources import from_environment
from reprise.actors.secrets.stream import mask_log
from reprise.actors.settings.mounts import network_filesystem
from reprise.actors.settings.paths import Home
from reprise.supervisor.leases import runs
from reprise.supervisor.leases.succession import Succession
from reprise.supervisor.options import SupervisorOptions
from reprise.supervisor.processes.fork_server import ForkServer, run_forked

__all__ = ["Launched", "SupervisorOptions", "launch", "relaunch"]

_MAX_LOG_BYTES = 1 << 20
_MAX_SOCKET_FOLDER_CHARS = 70  # a socket's whole path must fit in about 100 bytes
# Several processes need each of these libraries, and most of the protocol's modules.
_COMMON_LIBRARIES = ("h11", "sqlite3")
# Every turn sends these. Building them before the fork saves about 3 MB in each conversation.
_COMMON_MESSAGES = (
    *(message.Done, message.Failure, supervisor.Publish),
    *(conversation.BootConversation, conversation.AwaitReady, conversation.Prompt),
    *(store.LoadBranch, store.Commit, store.Found),
)


@dataclass(frozen=True)
class Launched:
    """How to reach a supervisor that was just started."""

    socket: str  # it accepts connections already
    token: str
    warnings: tuple[str, ...] = ()


def launch(
    home: Home,
    options: SupervisorOptions,
    *,
    preload: bool = True,
    socket_path: str = "",
    keeper: socket.socket | None = None,
) -> Launched:
    """Fork a supervisor, which shares this process's imports. Call it before starting trio or any
    thread. Unless `options.stays`, the supervisor ends if no terminal attaches to it. A command
    that may need no conversation starts sooner without `preload`. With a `socket_path`, it replaces
    the supervisor that listened there."""
    processes.become_undumpable()
    home.create()
    warnings: tuple[str, ...] = ()
    if kind := network_filesystem(home.root):
        runs.refuse_second_host(home)
        warnings = (
            f"{home.root} is on a network mount ({kind}): saving is slower there, "
            "and only one host may use it at a time",
        )
    try:
        token = runs.token(home)
        listener = _listen(socket_path)
        run = runs.Run(home, listener.getsockname())
    except OSError as error:
        text = f"cannot write in {error.filename or home.root}: {error.strerror}"
        raise Refused("unwritable", text) from None
    sys.stdout.flush()
    sys.stderr.flush()
    if preload:
        _load_common_code()
    message.build(*_COMMON_MESSAGES)
    gc.freeze()
    gc.enable()  # the command line turns it off while it imports
    if os.fork() == 0:
        keep = [listener.fileno(), run.descriptor, *([keeper.fileno()] if keeper else [])]
        run_forked(lambda: _run_supervisor(home, run, listener, options, preload, keeper), keep)
    listener.close()
    os.close(run.descriptor)
    return Launched(run.socket, token, warnings)


async def relaunch(
    home: Home,
    options: SupervisorOptions,
    environment: Mapping[str, str] = os.environ,
    socket_path: str = "",
) -> Launched:
    """`launch` for a process that already runs trio, and so must not fork: a fresh interpreter
    does it."""
    command = options.command(home.root, socket_path)
    if installation.is_replaced():  # a supervisor of another release may not understand this one
        raise Refused("gone", installation.REPLACED)
    launcher = await trio.run_process(
        command,
        capture_stdout=True,
        capture_stderr=True,
        check=False,
        start_new_session=True,
        env=environment,
    )
    reply = json.loads(launcher.stdout or "{}")
    if "socket" not in reply:
        raise Refused("gone", reply.get("error", "a new supervisor could not be started"))
    return Launched(reply["socket"], reply["token"])


def _load_common_code() -> None:
    """What is imported before the fork is loaded once, and is kept in memory once."""
    for library in _COMMON_LIBRARIES:
        importlib.import_module(library)
    message.load_all()


def _listen(path: str) -> socket.socket:
    if not path:
        base = tempfile.gettempdir()
        short = base if len(os.fsencode(base)) <= _MAX_SOCKET_FOLDER_CHARS else "/tmp"
        path = os.path.join(tempfile.mkdtemp(prefix="reprise-", dir=short), "gateway")
    elif Succession(path).is_served():
        raise Refused("locked", "the supervisor has been replaced already")
    Path(path).unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(path)
    listener.listen(128)
    return listener


def _run_supervisor(
    home: Home,
    run: runs.Run,
    listener: socket.socket,
    options: SupervisorOptions,
    preload: bool,
    keeper: socket.socket | None,
) -> None:
    os.setsid()
    os.chdir("/")
    processes.set_name("reprise-super")
    processes.become_subreaper()
    run.beat()
    _redirect_stdio(home.log)
    mask_log(Mask(from_environment(os.environ)))
    fork_server = ForkServer(preload=preload)
    # The fork server loads the actors' code on another core meanwhile.
    with loading_code():
        from reprise.supervisor.main import supervise

    trio.run(supervise, home, run, fork_server, listener, options, keeper)


def _redirect_stdio(log: Path) -> None:
    with open(os.devnull, "r+") as null:
        for descriptor in (0, 1, 2):
            os.dup2(null.fileno(), descriptor)
    with suppress(OSError), open_log(log, _MAX_LOG_BYTES) as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)


if __name__ == "__main__":
    try:
        _launched = launch(
            Home(Path(sys.argv[1])),
            SupervisorOptions(**json.loads(sys.argv[2])),
            socket_path=sys.argv[3],
            keeper=socket.socket(fileno=os.dup(0)) if sys.argv[4] else None,
        )
        print(json.dumps(asdict(_launched)))
    except Refused as _refusal:
        print(json.dumps({"error": _refusal.text}))
