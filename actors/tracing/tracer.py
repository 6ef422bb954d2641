"""Tracing as an actor uses it: for the one command that it starts, or for its own process."""

import os
import select
import signal
import socket
import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import TypeVar

import trio

from reprise.actors.protocol.tracing import SpoolSpec, SwitchSpool
from reprise.actors.runtime.interpreter import python_command
from reprise.actors.tracing import calls, privileges, remote, seccomp
from reprise.actors.tracing.listener import Listener
from reprise.actors.tracing.spool import SpoolWriter

T = TypeVar("T")

_STANDBY_AFTER_S = 0.05  # a short command is spared its cost
# Without a listener every filtered call fails, even those with which git removes its locks when it
# is told to stop. So a shell holds the listener too, and starts another loop if this actor dies.
_STANDBY = """trap '' TERM HUP INT
while read -r line; do [ "$line" = done ] && exit; order=$line; done
exec "$@" "$order"
"""


class Tracer:
    """Has each change that the traced processes make saved in a spool first. Use it once."""

    def __init__(self, spec: SpoolSpec | None) -> None:
        """With no `spec`, recording is paused until `switch` gives one."""
        self.unrecorded: set[str] = set()  # paths that will be removed if the command makes them
        self.launchers = 0  # how many programs, such as bubblewrap, only set the command up
        # It is given each change's operation, path and source, before that takes effect.
        self.on_change: Callable[[str, str, str], None] = lambda *_: None
        self._spec = spec
        self._control, self._far_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._one_switch = trio.Lock()
        self._thread: threading.Thread | None = None
        self._traces_itself = False
        self._started = 0  # programs
        self._spawner = 0  # the thread, whose own calls are no part of the command
        self._listener: int | None = None
        self._standby: subprocess.Popen[bytes] | None = None
        self._privileged: set[str] = set()
        self._told: set[str] = set()

    def start(self, spawn: Callable[[], T]) -> T:
        """Call `spawn`, and trace the processes that it starts. It runs in a thread of its own,
        which takes the filter with it when it ends. If the kernel refuses, they run untraced."""
        with ThreadPoolExecutor(1) as filtered:
            try:
                self._listener = filtered.submit(seccomp.install, seccomp.program()).result()
            except OSError:
                if self._spec is not None:
                    with closing(SpoolWriter(self._spec)) as spool:
                        spool.gap("a command could not be traced, so its changes are not known")
            else:
                self._spawner = filtered.submit(threading.get_native_id).result()
                # Many systems let only a process's ancestor read its memory, so this is no child.
                self._thread = threading.Thread(target=self._serve_command, daemon=True)
                self._thread.start()
            return filtered.submit(spawn).result()

    def trace_this_process(self) -> None:
        """Call before any thread starts. The listener is a process, since a thread would wait for
        ever behind native code that opens a file while it holds the interpreter's lock."""
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        if os.fork() == 0:
            try:
                signal.set_wakeup_fd(-1)
                self._control.close()
                ours.close()
                [listener] = socket.recv_fds(self._far_end, 1, 1)[1]
                decode = remote.RemoteDecoder(theirs).decode
                Listener(listener, None, self._far_end, decode=decode).run()
            finally:
                os._exit(0)
        self._far_end.close()
        self._traces_itself = True
        theirs.close()
        threading.Thread(target=remote.serve, args=(ours,), daemon=True).start()
        listener = seccomp.install(seccomp.program())
        socket.send_fds(self._control, [b"."], [listener])
        os.close(listener)

    async def switch(self, order: SwitchSpool) -> bool:
        """Complete the spool. Returns whether the listener goes on."""
        if self._listener is None and not self._traces_itself:  # the command never started
            return False
        with trio.CancelScope(shield=True), suppress(OSError):  # the loop has ended
            async with self._one_switch:
                self._spec = order.spool
                self._tell_standby(order.encode())
                with suppress(OSError):  # it is completing its last spool, so wait for that
                    self._control.send(order.encode())
                await trio.lowlevel.wait_readable(self._control)
                return bool(self._control.recv(1))
        return False

    def close(self) -> None:
        """For a process that goes on after its command has ended."""
        self._control.close()
        if self.has_ended() and self._thread and self._listener:
            self._thread.join()
            os.close(self._listener)
            if self._standby:
                self._standby.communicate()

    def has_ended(self) -> bool:
        """Whether the last traced process has ended."""
        poll = select.poll()
        if self._listener is not None:
            poll.register(self._listener, select.POLLHUP)
        return any(events & select.POLLHUP for _, events in poll.poll(0))

    def new_notes(self) -> str:
        """Lines for the command's output, about the programs that it could not run properly."""
        names, self._told = self._privileged - self._told, set(self._privileged)
        return "".join(
            f"[{name} cannot gain the privileges that it may need while Reprise traces the command "
            f"for undo. To run it untraced, begin the command with {privileges.UNTRACED}=1]\n"
            for name in sorted(names)
        )

    def _serve_command(self) -> None:
        assert self._listener is not None
        with self._far_end as control:
            loop = Listener(self._listener, self._spec, control, self._note_program, self._decode)
            if not loop.run(_STANDBY_AFTER_S):
                self._start_standby(self._listener)
                loop.run()
                self._tell_standby(b"done")
            loop.switch(None)

    def _decode(self, paused: seccomp.Notification) -> calls.Call | None:
        self._started += paused.name == "execve"
        if self._started <= self.launchers or paused.thread == self._spawner:
            return None
        if (call := calls.decode(paused)) is not None:
            self.on_change(call.operation, call.path, call.source)
        if call is None or call.path not in self.unrecorded:
            return call
        is_rename = call.operation == "rename"
        return call._replace(operation="remove", path=call.source, source="") if is_rename else None

    def _start_standby(self, listener: int) -> None:
        with suppress(OSError):
            self._standby = subprocess.Popen(
                ["/bin/sh", "-c", _STANDBY, "standby", *python_command(Listener.__module__)],
                stdin=subprocess.PIPE,
                stdout=listener,
                stderr=subprocess.DEVNULL,
                cwd="/",
                bufsize=0,
                start_new_session=True,
            )
            self._tell_standby(SwitchSpool(spool=self._spec).encode())

    def _tell_standby(self, line: bytes) -> None:
        if self._standby and self._standby.stdin:
            with suppress(OSError):
                self._standby.stdin.write(line + b"\n")

    def _note_program(self, path: str) -> None:
        if os.geteuid() != 0 and os.path.isfile(path) and privileges.needs_privileges(path):
            self._privileged = self._privileged | {os.path.basename(path)}
