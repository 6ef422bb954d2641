"""The loop that answers a filter's paused calls. Whatever goes wrong, each call goes on."""

import errno
import math
import os
import select
import socket
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from reprise.actors.protocol.tracing import SpoolSpec, SwitchSpool
from reprise.actors.tools.git_undo.watch import GitWatch
from reprise.actors.tracing import calls, files, seccomp
from reprise.actors.tracing.recorder import Recorder
from reprise.actors.tracing.tracks import Track

MAX_MESSAGE_BYTES = 1 << 16
_FIRST_LOOK_MS, _LAST_LOOK_MS = 1, 64
_MOST_OPEN = 1000


class Listener:
    """Serves one filter until its last process has ended.

    Each message on `control` is a `SwitchSpool`, and is answered with one byte when it is done.
    `on_program` is given the path of each program that is about to start, and must not block.
    """

    def __init__(
        self,
        descriptor: int,
        spec: SpoolSpec | None,
        control: socket.socket | None = None,
        on_program: Callable[[str], None] = lambda _: None,
        decode: Callable[[seccomp.Notification], calls.Call | None] = calls.decode,
    ) -> None:
        self._descriptor = descriptor
        self._control = control
        self._decoder = decode
        self._on_program = on_program
        self._recorder: Recorder | None = None
        self._git: GitWatch | None = None
        self._opened: set[str] = set()  # while recording is paused
        self.switch(spec)

    def run(self, within_s: float = math.inf) -> bool:
        """Returns whether the last process has ended."""
        deadline = time.monotonic() + within_s
        poll, wait_ms = select.poll(), _FIRST_LOOK_MS
        poll.register(self._descriptor, select.POLLIN)
        if self._control is not None:
            poll.register(self._control, select.POLLIN)
        while time.monotonic() < deadline:
            is_waiting = deadline < math.inf or bool(self._recorder and self._recorder.is_waiting)
            events = dict(poll.poll(wait_ms if is_waiting else None))
            if not events and self._recorder:
                with self._guarded():
                    self._recorder.settle()
            wait_ms = _FIRST_LOOK_MS if events else min(2 * wait_ms, _LAST_LOOK_MS)
            if self._control and self._control.fileno() in events and not self._obey(self._control):
                poll.unregister(self._control)
            if events.get(self._descriptor, 0) & select.POLLIN:
                self._answer()
            elif self._descriptor in events:
                return True
        return False

    def _answer(self) -> None:
        if (paused := seccomp.receive(self._descriptor)) is None:
            return
        with self._guarded():
            if self._recorder:
                self._recorder.settle(paused.thread)
            call = self._decode(paused)
            if call and call.operation == "run":
                self._on_program(call.path)
            if call and self._recorder:
                with suppress(OSError):
                    self._recorder.before(call)
            elif call and call.operation in ("write", "create"):
                self._opened.add(call.path)
                if len(self._opened) % _MOST_OPEN == 0:
                    self._opened = {call.path, *self._still_open()}
        seccomp.resume(self._descriptor, paused)

    def _decode(self, paused: seccomp.Notification) -> calls.Call | None:
        try:
            return self._decoder(paused)
        except OSError as error:  # otherwise the process is gone, or its call is malformed
            is_hidden = error.errno in (errno.EACCES, errno.EPERM)
            if is_hidden and self._recorder and paused.name != "execve":
                self._recorder.spool.gap(
                    "a program that could not be inspected may have changed files"
                )
            return None

    def _obey(self, control: socket.socket) -> bool:
        with suppress(OSError):
            if message := control.recv(MAX_MESSAGE_BYTES):
                self.switch(SwitchSpool.model_validate_json(message).spool)
                return control.send(b".") > 0
        return False

    def switch(self, spec: SpoolSpec | None) -> None:
        """Complete the spool, and go on in another."""
        still_open: Sequence[Track | str] = []
        with self._guarded():
            finished, self._recorder = self._recorder, None
            still_open = finished.finish() if finished else self._still_open()
        self._opened = {one if isinstance(one, str) else one.path for one in still_open}
        if spec is not None:
            with self._guarded():
                workspace = spec.parent_workspace or spec.workspace
                self._git = self._git or GitWatch(workspace, spec.git_folder)
                self._git.spool = spec.git_folder
                self._recorder = Recorder(spec, self._git)
                self._recorder.inherit(still_open)

    def _still_open(self) -> list[str]:
        return [one for one in self._opened if os.path.isfile(one) and files.is_being_written(one)]

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # a bug here must not hang the command
            traceback.print_exception(error)
            if self._recorder:
                self._recorder.spool.gap("Reprise failed to record a change; see its log")


def _stand_in(order: str) -> None:
    """Take over from an actor that has died. The listener is this process's standard output."""
    if spec := SwitchSpool.model_validate_json(order).spool:
        names = {"file": f"{spec.file}-late", "git_folder": f"{spec.file}-late.git"}
        spec = spec.model_copy(update=names)
    listener = Listener(1, spec)
    listener.run()
    listener.switch(None)


if __name__ == "__main__":
    _stand_in(sys.argv[1])
