"""A watch: a check that is polled until it returns a value, fails, or passes its deadline."""

import pkgutil
from contextlib import suppress
from typing import Literal

import trio

from reprise.actors.job.log import LogWriter
from reprise.actors.protocol.job import JobExit, RunWatch
from reprise.actors.secrets.mask import Mask
from reprise.actors.secrets.values import Secret

_MAX_RESULT_BYTES = 1 << 20


class RunningWatch:
    """Polls a check in a thread, and writes its masked result to the job's log."""

    def __init__(self, request: RunWatch) -> None:
        self._watch = request.watch
        self._log = LogWriter(request.log_file, _MAX_RESULT_BYTES)
        self._mask = Mask(map(Secret._make, request.masks.secrets))
        self._scope = trio.CancelScope()
        self._ended = trio.Event()
        self._exit = JobExit(reason="stopped")

    async def run(self) -> None:
        with self._scope:
            with trio.move_on_after(self._watch.deadline_s) as deadline:
                self._exit = JobExit(reason="exited", code=await self._poll())
            if deadline.cancelled_caught:
                self._exit = JobExit(reason="timeout")
        self._ended.set()

    async def outcome(self, *, include_survivors: bool) -> JobExit:
        await self._ended.wait()
        return self._exit

    async def end(self, cause: Literal["stopped"]) -> None:
        self._scope.cancel()

    async def _poll(self) -> int:
        try:
            while True:
                # A check that hangs is left behind in its thread, and goes with this process.
                value = await trio.to_thread.run_sync(self._check, abandon_on_cancel=True)
                if value is not None:
                    break
                await trio.sleep(self._watch.interval_s)
            text, code = str(value), 0
        except (Exception, SystemExit) as error:  # someone else's code may raise anything
            text, code = f"{type(error).__name__}: {error}", 1
        with suppress(OSError):
            self._log.write(self._mask.text(text).encode(errors="replace") + b"\n")
        return code

    def _check(self) -> object:
        return pkgutil.resolve_name(self._watch.check)(**self._watch.arguments)
