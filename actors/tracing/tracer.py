"""Tracing as an actor uses it: for the one command that it starts, or for its own process."""

import os
import select
import signal
import socket
import subprocess
import threading
from collections.abc import Callable
from contextlib import closing, suppress

import trio

from reprise.actors.protocol.tracing import SpoolSpec, SwitchSpool
from reprise.actors.runtime.interpreter import python_command
from reprise.actors.tracing import calls, privileges, remote, seccomp
from reprise.actors.tracing.listener import Listener
from reprise.actors.tracing.spool import SpoolWriter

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
        self._spec = spec
        self._program = seccomp.program()
        self._control, self._far_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._one_switch = trio.Lock()
        self._thread: threading.Thread | None = None
        self._traces_itself = False
        self._listener: int | None = None
        self._standby: subprocess.Popen[bytes] | None = None
        self._privileged: set[str] = set()
        self._told: set[str] = set()

    def listen(self) -> Callable[[], None]:
        """Start the listener, and return the step that the command must take before exec. It is a
        thread of the command's ancestor, since many systems let no other read its memory."""
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()
        return self._install

    def _install(self) -> None:
        """Runs in the child. If the kernel refuses after all, the command runs untraced."""
        try:
            socket.send_fds(self._control, [b"."], [seccomp.install(self._program)])
        except OSError:
            self._control.send(b".")

    def trace_this_process(self) -> None:
        """Call before any thread starts. The listener is a process, since a thread would wait for
        ever behind native code that opens a file while it holds the interpreter's lock."""
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        if os.fork() == 0:
            try:
                signal.set_wakeup_fd(-1)
                self._control.close()
                ours.close()
                self._serve(remote.RemoteDecoder(theirs))
            finally:
                os._exit(0)
        self._far_end.close()
        self._traces_itself = True
        theirs.close()
        threading.Thread(target=remote.serve, args=(ours,), daemon=True).start()
        listener = seccomp.install(self._program)
        socket.send_fds(self._control, [b"."], [listener])
        os.close(listener)

    async def switch(self, order: SwitchSpool) -> bool:
        """Complete the spool. Returns whether the listener goes on."""
        if self._listener is None and not self._traces_itself:  # the command never started
            return False
        with trio.CancelScope(shield=True), suppress(OSError):  # the loop has ended
            async with self._one_switch:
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
            f"[{name} needs privileges, which it cannot gain while Reprise traces the command for "
            f"undo. To run it untraced, begin the command with {privileges.UNTRACED}=1]\n"
            for name in sorted(names)
        )

    def _serve(self, decoder: remote.RemoteDecoder | None = None) -> None:
        spec = self._spec
        with self._far_end as control:
            if not (descriptors := socket.recv_fds(control, 1, 1)[1]):
                if spec is not None:
                    with closing(SpoolWriter(spec)) as spool:
                        spool.gap("a command could not be traced, so its changes are not known")
                return
            [self._listener] = descriptors
            os.set_inheritable(self._listener, False)
            if decoder is None:
                self._start_standby(self._listener)
            decode = decoder.decode if decoder else calls.decode
            listener = Listener(self._listener, spec, control, self._note_program, decode)
            listener.run()
            self._tell_standby(b"done")
            listener.switch(None)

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
