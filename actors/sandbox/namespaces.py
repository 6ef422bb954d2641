"""Making the namespaces that a conversation's commands share, and starting a command in them.

Bubblewrap can join a process namespace but not a network, and it cannot join the user namespace
that it is already in. So there are two user namespaces. The outer one owns the network, and both
are entered just before bubblewrap starts. The inner one owns the processes, and bubblewrap
joins it.
"""

import ctypes
import errno
import fcntl
import os
import socket
import struct
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, closing, suppress
from dataclasses import dataclass
from pathlib import Path

import trio

from reprise.actors.runtime import processes
from reprise.actors.runtime.processes import Process

_NS_GET_USERNS = 0xB701
_CREDENTIALS = struct.Struct("iII")
_ANSWER_WITHIN_S = 10.0
_EXIT_WITHIN_S = 0.3
_SCRIPT = Path(__file__).with_name("holder.py").resolve()
_libc = ctypes.CDLL(None, use_errno=True)


class Namespaces:
    """Open handles on a holder's namespaces. Raises `OSError` if the holder has ended."""

    def __init__(self, holder: Process, *, has_network: bool) -> None:
        with ExitStack() as stack:

            def with_owner(kind: str) -> tuple[int, int]:
                handle = os.open(f"/proc/{holder.pid}/ns/{kind}", os.O_RDONLY)
                stack.callback(os.close, handle)
                owner = fcntl.ioctl(handle, _NS_GET_USERNS)
                stack.callback(os.close, owner)
                return owner, handle

            self._network = with_owner("net") if has_network else ()
            self.descriptors = with_owner("pid")  # bubblewrap must inherit them
            if not holder.is_alive():  # its pid may have been reused
                raise OSError(errno.ESRCH, "the sandbox's first process has ended")
            self.close = stack.pop_all().close

    @property
    def options(self) -> list[str]:
        return ["--userns", str(self.descriptors[0]), "--pidns", str(self.descriptors[1])]

    def enter(self) -> None:
        """Call this between `fork` and the `exec` of bubblewrap."""
        for handle in self._network:
            if _libc.setns(handle, 0):
                raise OSError(ctypes.get_errno(), "the sandbox's network cannot be entered")


@dataclass(frozen=True)
class Holder:
    """The process that keeps the namespaces alive. It cannot outlive the one that started it."""

    process: Process
    control: socket.socket

    def new_socket(self, family: int) -> trio.socket.SocketType:
        """Return a TCP socket of the network inside. Raises `OSError`."""
        self.control.send(bytes([family]))
        _, descriptors, *_ = socket.recv_fds(self.control, 1, 1)
        if not descriptors:
            raise OSError(errno.EMFILE, "no socket could be made in the sandbox")
        return trio.socket.socket(fileno=descriptors[0])

    def is_holding(self) -> bool:
        """A dying holder counts as alive until all inside have been reaped, but it has left its
        namespaces before any of them is killed."""
        return self.process.is_alive() and os.path.exists(f"/proc/{self.process.pid}/ns/net")

    async def ended(self) -> None:
        await trio.lowlevel.wait_readable(self.control)  # `new_socket` leaves nothing unread


@asynccontextmanager
async def hold(bubblewrap: str, *, has_network: bool) -> AsyncIterator[Holder]:
    """Make the namespaces, and end all that runs in them on leaving. Raises `OSError`."""
    outer = None
    async with AsyncExitStack() as stack:
        if has_network:
            async with _start(bubblewrap, ["--unshare-net"], None) as maker:
                outer = stack.enter_context(closing(Namespaces(maker.process, has_network=True)))
        yield await stack.enter_async_context(_start(bubblewrap, [], outer))


@asynccontextmanager
async def _start(
    bubblewrap: str, options: list[str], outer: Namespaces | None
) -> AsyncIterator[Holder]:
    command = [bubblewrap, "--unshare-user", "--unshare-pid", "--as-pid-1", "--die-with-parent"]
    command += [*options, "--cap-drop", "ALL", "--ro-bind", "/", "/"]
    command += [os.path.realpath(sys.executable), "-I", "-S", str(_SCRIPT)]
    ours, theirs = socket.socketpair()
    with ours:
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)  # to learn its pid out here
        ours.settimeout(_ANSWER_WITHIN_S)
        with theirs:
            # Trio would start it from a thread, and `--die-with-parent` ends it with that thread.
            child = subprocess.Popen(
                command,
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=theirs.fileno(),
                cwd="/",
                env={},
                preexec_fn=outer.enter if outer else None,
            )
        try:
            await trio.lowlevel.wait_readable(ours)
            said, sender, *_ = ours.recvmsg(1000, socket.CMSG_SPACE(_CREDENTIALS.size))
            process = said == b"!" and processes.inspect(_CREDENTIALS.unpack(sender[0][2])[0])
            if not process:
                while more := ours.recv(1000):
                    said += more
                raise ChildProcessError(said.decode(errors="replace").strip() or "bwrap failed")
            ours.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 0)
            yield Holder(process, ours)
        finally:
            ours.shutdown(socket.SHUT_RDWR)
            with suppress(subprocess.TimeoutExpired):  # it exits at once, unless it is stopped
                child.wait(_EXIT_WITHIN_S)
            child.kill()
