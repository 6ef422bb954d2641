"""The fork server: a process with the usual actors' code loaded, which forks one on request.

It has no thread, event loop or database connection, so forking it is safe. A fork answers in
milliseconds and shares most of its memory, where a fresh interpreter would import it all again.
"""

import gc
import importlib
import os
import select
import signal
import socket
import struct
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NoReturn

import trio

from reprise.actors.runtime import processes
from reprise.actors.runtime.boot import run_actor
from reprise.actors.runtime.interpreter import python_command
from reprise.actors.runtime.processes import Process
from reprise.actors.secrets.mask import Mask
from reprise.actors.secrets.sources import from_environment
from reprise.actors.secrets.stream import mask_log

# A conversation's code, in parts. A request that comes meanwhile is served between two of them, so
# the store opens its database while the rest loads. Each conversation would otherwise load httpcore
# and the codecs for itself, at its first request.
_CONVERSATION_CODE = (
    "httpcore",
    "reprise.actors.providers.transport",
    "reprise.actors.providers.model",
    "reprise.actors.tools.catalog",
    "reprise.actors.conversation.context.manager",
    "reprise.actors.conversation.turn.runner",
    "reprise.actors.conversation.features.jobs.feature",
    "reprise.actors.conversation.actor",
    "encodings.idna",
    "encodings.utf_8_sig",
)
# These actors have processes to end or files to close when their mailbox closes.
_EXIT_WITHIN_S = {"job": 5.0, "local": 5.0, "lsp": 5.0, "mcp": 5.0, "store": 3.0}
_REQUEST_BYTES = 16
_REPLY = struct.Struct("!qq")
_REPLY_WITHIN_S = 30.0


class ForkServer:
    """The supervisor's handle on the fork server, which it replaces if that dies."""

    def __init__(self, *, preload: bool) -> None:
        """Call this before any thread or event loop exists."""
        self._control, theirs = socket.socketpair()
        self.pid = os.fork()
        if self.pid == 0:
            run_forked(partial(_serve, theirs, preload), keep=[theirs.fileno()])
        theirs.close()
        self._control.setblocking(False)

    async def fork(self, kind: str, mailbox: socket.socket) -> Process | None:
        """Start an actor on `mailbox`. None means that no child has touched it, and none will.

        The fork server could die between forking and saying so. So each child reports its own pid,
        and goes on only if it is answered before this returns."""
        reply = b""
        ours, theirs = socket.socketpair()
        with ours, theirs, suppress(OSError), trio.move_on_after(_REPLY_WITHIN_S):
            request = kind.ljust(_REQUEST_BYTES).encode()
            socket.send_fds(self._control, [request], [mailbox.fileno(), theirs.fileno()])
            theirs.close()
            await trio.lowlevel.wait_readable(ours)
            reply = ours.recv(_REPLY.size)
            ours.send(b"!")
        return Process(*_REPLY.unpack(reply)) if reply else None

    def replace(self) -> None:
        """An event loop is running by now, so the new one is a fresh interpreter."""
        self.close()
        self._control, theirs = socket.socketpair()
        with theirs, suppress(OSError):  # if Python itself is gone, the next fork fails
            self.pid = os.posix_spawn(
                sys.executable,
                python_command(__name__),
                os.environ,
                file_actions=[(os.POSIX_SPAWN_DUP2, theirs.fileno(), 0)],
            )
        self._control.setblocking(False)

    def close(self) -> None:
        self._control.close()
        with suppress(ChildProcessError):
            # Only an unreaped child is signalled, so the pid is still the server's.
            if os.waitpid(self.pid, os.WNOHANG) == (0, 0):
                os.kill(self.pid, signal.SIGKILL)
                os.waitpid(self.pid, 0)


def run_forked(main: Callable[[], object], keep: list[int]) -> NoReturn:
    """Run `main` in a forked process and exit, so as never to return into the parent's code."""
    status = 1
    try:
        processes.close_descriptors(keep)
        main()
        status = 0
    except BaseException:
        print(f"{processes.name_of(os.getpid())} (pid {os.getpid()}) crashed:", file=sys.stderr)
        traceback.print_exc()
        sys.stderr.flush()
    finally:
        os._exit(status)


def _serve(control: socket.socket, preload: bool = True) -> None:
    processes.set_name("reprise-fork")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # a death shows as a closed mailbox
    gc.disable()
    steps = _preloading_steps() if preload else []
    with suppress(ConnectionError):
        while True:
            if steps and not select.select([control], [], [], 0)[0]:
                with suppress(Exception):  # the actor that needs the code reports the error
                    steps.pop(0)()
            elif not _fork_next(control):
                return


def load_actors() -> None:
    """Load all that the store and a conversation need in order to start."""
    importlib.import_module("reprise.actors.store.actor")
    for step in _preloading_steps():
        step()


def _preloading_steps() -> list[Callable[[], object]]:
    return [*(partial(importlib.import_module, one) for one in _CONVERSATION_CODE), _prepare_tools]


def _prepare_tools() -> None:
    importlib.import_module("reprise.actors.tools.base").prepare_schemas()


def _fork_next(control: socket.socket) -> bool:
    request, descriptors, *_ = socket.recv_fds(control, _REQUEST_BYTES, 2)
    if not request:
        return False
    kind = request.decode().strip()
    with suppress(Exception):  # the child meets the error again, and reports it
        _load_shared_code(kind)
    gc.freeze()  # or each child's collector would touch, and so copy, every shared page
    if os.fork() == 0:
        run_forked(partial(_run_child, kind, *descriptors), keep=descriptors)
    for descriptor in descriptors:
        os.close(descriptor)
    return True


def _load_shared_code(kind: str) -> None:
    """There may be many conversations and jobs, so their code is loaded once, before the first."""
    if kind == "conversation":
        for module in _CONVERSATION_CODE:
            importlib.import_module(module)
    elif kind == "job":
        importlib.import_module("reprise.actors.job.actor").prepare()


def _report_pid(report_to: int) -> bool:
    """Return whether the supervisor still waits for this child."""
    me = processes.current()
    with socket.socket(fileno=report_to) as supervisor, suppress(OSError):
        supervisor.sendall(_REPLY.pack(me.pid, me.started))
        return bool(supervisor.recv(1))
    return False


def _run_child(kind: str, descriptor: int, report_to: int) -> None:
    if not _report_pid(report_to):
        return
    processes.set_name(f"reprise-{kind}")
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.set_inheritable(descriptor, False)
    gc.enable()
    try:
        main = importlib.import_module(f"reprise.actors.{kind}.actor").main
    except Exception as error:
        main = partial(_fail, error)
    trio.run(run_actor, socket.socket(fileno=descriptor), main, _EXIT_WITHIN_S.get(kind, 0.5))


async def _fail(error: Exception, *_: object) -> None:
    """Stands in for an actor whose code cannot be loaded, so that the supervisor hears why."""
    raise error


if __name__ == "__main__":
    processes.become_undumpable()
    mask_log(Mask(from_environment(os.environ)))
    _control = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    run_forked(partial(_serve, _control), keep=[_control.fileno()])
