"""The actor's own processes, the server and the converter. They end when it does; if it is
killed, the supervisor ends them, and if that is killed too, the next one to start does."""

import os
import re
import signal
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import trio

from reprise.actors.runtime import child_processes, processes
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import one_line

INSTALL_EXTRA = "install Reprise with its `local` extra, as in: pipx install --force '.[local]'"
_OWNER = "+local"  # no session can have this id
_KEPT_LINES = 60
_MAX_LINE_BYTES = 4096
_ERROR_LINE = re.compile(r"error|failed|exception", re.IGNORECASE)
_LOG_PREFIX = re.compile(r"^[\d.]+ [A-Z] +")


class ChildProcess:
    """A process, and the last lines of its output.

    `on_line` is called with each line that it prints. It must not block or raise.
    """

    def __init__(self, on_line: Callable[[str], None] | None) -> None:
        self.status: int | None = None
        self.ended = trio.Event()
        self._on_line = on_line
        self._lines: deque[str] = deque(maxlen=_KEPT_LINES)
        self._scope = trio.CancelScope()
        self._process: processes.Process | None = None

    @property
    def is_alive(self) -> bool:
        return self._process is not None and self._process.is_alive()

    @property
    def failure_reason(self) -> str:
        """Why it ended. The first of llama.cpp's error lines names the cause."""
        if self.status is not None and self.status < 0:
            hint = ", perhaps for lack of memory" if self.status == -signal.SIGKILL else ""
            return f"it was ended by signal {-self.status}{hint}"
        last = self._lines[-1] if self._lines else f"exit status {self.status}"
        errors = (line for line in self._lines if _ERROR_LINE.search(line))
        return one_line(_LOG_PREFIX.sub("", next(errors, last)), 300)

    def forget_output(self) -> None:
        self._lines.clear()

    async def stop(self) -> None:
        self._scope.cancel()
        with trio.move_on_after(5, shield=True):
            await self.ended.wait()

    async def run(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        run_folder: Path,
        task_status: trio.TaskStatus[None],
    ) -> None:
        reading, writing = os.pipe()
        with closing(trio.lowlevel.FdStream(reading)) as output:
            try:
                popen, record = child_processes.start(
                    command,
                    folder="/",
                    environment=environment,
                    output=writing,
                    run_folder=run_folder,
                    session=_OWNER,
                )
            except OSError as error:
                raise Refused("invalid", f"cannot start {command[0]}: {error.strerror}") from None
            finally:
                os.close(writing)
            self._process = processes.inspect(popen.pid)
            task_status.started()
            try:
                with self._scope:
                    await self._read(output)
                    await trio.to_thread.run_sync(popen.wait, abandon_on_cancel=True)
            finally:
                # Neither has anything to save, and a server that is loading ignores SIGTERM.
                await child_processes.end(lambda: _family(self._process), grace_s=0)
                self.status = popen.wait()
                record.unlink(missing_ok=True)
                self.ended.set()

    async def _read(self, output: trio.lowlevel.FdStream) -> None:
        rest = b""
        async for data in output:
            *lines, rest = (rest[-_MAX_LINE_BYTES:] + data).split(b"\n")
            for line in filter(None, (one.decode(errors="replace").strip() for one in lines)):
                self._lines.append(line)
                if self._on_line is not None:
                    self._on_line(line)


def _family(leader: processes.Process | None) -> list[processes.Process]:
    """`llama-server` may be a script that starts the real one."""
    if leader is None or not leader.is_alive():
        return []
    return [one for one in processes.everyone() if one.session == leader.pid]


@dataclass(frozen=True)
class ProcessLauncher:
    nursery: trio.Nursery
    run_folder: Path
    environment: Mapping[str, str]

    async def start(
        self,
        command: Sequence[str],
        variables: Mapping[str, str] | None = None,
        on_line: Callable[[str], None] | None = None,
    ) -> ChildProcess:
        child, environment = ChildProcess(on_line), {**self.environment, **(variables or {})}
        with trio.CancelScope(shield=True):  # the caller must get hold of whatever was started
            await self.nursery.start(child.run, command, environment, self.run_folder)
        return child
