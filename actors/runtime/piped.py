"""Someone else's program on three pipes, for an actor that is a subreaper and runs only that."""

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
        """Its exit code, negative for a signal. Orphans that end meanwhile are reaped too."""
        with trio.open_signal_receiver(signal.SIGCHLD) as deaths:
            while self._child.returncode is None:
                pid, status = os.waitpid(-1, os.WNOHANG)
                if pid == self._child.pid:
                    self._child.returncode = os.waitstatus_to_exitcode(status)
                elif pid == 0:
                    await anext(deaths)
        return self._child.returncode

    async def end(self) -> None:
        """With all that it started. It cannot be cancelled."""
        await child_processes.end(partial(descendants, self._child.pid))
        self._record.unlink(missing_ok=True)


def descendants(leader: int | None = None) -> list[Process]:
    """Of this process. Where there is no subreaper, orphans are known by their session's leader."""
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
