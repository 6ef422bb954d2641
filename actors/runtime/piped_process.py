"""Running a hook or an MCP server with its standard streams on pipes."""

import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import trio
from trio.lowlevel import FdStream

from reprise.actors.runtime import child_processes, processes
from reprise.actors.runtime.processes import Process

_TAIL_BYTES = 2048
_REST_S = 0.01


class PipedProcess:
    """A program on three pipes. Its actor must be a subreaper that runs nothing else, since all of
    the actor's descendants are ended with it."""

    def __init__(
        self,
        arguments: Sequence[str],
        *,
        folder: str,
        environment: Mapping[str, str],
        run_folder: Path,
        session: str,
    ) -> None:
        """Raises `OSError` if it cannot be started."""
        (source, feed), (out, output), (err, errors) = os.pipe(), os.pipe(), os.pipe()
        self.stdin, self.stdout, self.stderr = FdStream(feed), FdStream(out), FdStream(err)
        try:
            self._child, self._record = child_processes.start(
                arguments,
                folder=folder,
                environment={**environment, "PWD": folder},
                source=source,
                output=output,
                errors=errors,
                run_folder=run_folder,
                session=session,
            )
        finally:
            for descriptor in (source, output, errors):
                os.close(descriptor)

    async def exited(self) -> int:
        """Return its exit code, negative for a signal. Orphans that end meanwhile are reaped."""
        with trio.open_signal_receiver(signal.SIGCHLD) as deaths:
            while self._child.returncode is None:
                pid, status = os.waitpid(-1, os.WNOHANG)
                if pid == self._child.pid:
                    self._child.returncode = os.waitstatus_to_exitcode(status)
                elif pid == 0:
                    await anext(deaths)
        return self._child.returncode

    async def end(self) -> None:
        """End it and all that it started. This cannot be cancelled."""
        await child_processes.end(partial(descendants, self._child.pid))
        self._record.unlink(missing_ok=True)


def descendants(leader: int | None = None) -> list[Process]:
    """Return this process's descendants. Without a subreaper, orphans are found by `leader`."""
    everyone, me = processes.everyone(), os.getpid()
    roots = [
        one for one in everyone if one.pid != me and (one.parent == me or one.session == leader)
    ]
    return processes.with_descendants(roots, everyone)


def how_it_ended(code: int) -> str:
    if code < 0:
        return f"was ended by signal {-code} ({signal.strsignal(-code)})"
    return f"ended with exit code {code}"


class StreamTail:
    """The end of what a stream has carried. A flood is slowed down, and costs no memory."""

    def __init__(self) -> None:
        self._data = b""

    async def follow(self, stream: FdStream) -> None:
        with suppress(trio.BrokenResourceError):
            async for data in stream:
                self._data = (self._data + data[-_TAIL_BYTES:])[-_TAIL_BYTES:]
                await trio.sleep(_REST_S)

    @property
    def text(self) -> str:
        return self._data.decode(errors="replace")
