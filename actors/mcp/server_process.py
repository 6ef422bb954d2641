"""A server that is a local program, and the limits on what any server may send.

The SDK can start a program too, but it does not bound a line, and it loses processes that leave the
process group.
"""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path

import trio

from reprise.actors.protocol.plugins import StartServer
from reprise.actors.runtime.piped_process import PipedProcess, StreamTail, how_it_ended
from reprise.actors.text.safe_text import one_line
from reprise.actors.tracing.tracer import Tracer

MAX_MESSAGE_BYTES = 32 << 20
TOO_LARGE = "sent a message of more than 32 MiB"
_MAX_MESSAGES = 5000
_PERIOD_S = 10.0
_EXIT_WITHIN_S = 0.5  # once its input is closed
_LAST_OUTPUT_S = 0.2


class ServerFailed(Exception):
    """The server cannot be used. The text follows its name: "ended with exit code 1"."""


class ServerLost(Exception):
    """The connection went during a request. The session is about to end with the reason."""


class MessageRateLimit:
    def __init__(self) -> None:
        self._since = trio.current_time()
        self._count = 0

    def count(self) -> None:
        """Count one message. Raises `ServerFailed` if too many have come too fast."""
        if trio.current_time() - self._since > _PERIOD_S:
            self._since, self._count = trio.current_time(), 0
        self._count += 1
        if self._count > _MAX_MESSAGES:
            raise ServerFailed(f"sent more than {_MAX_MESSAGES:,} messages in {_PERIOD_S:g}s")


class ServerProcess:
    """A server's process and its pipes. Nothing that it started outlives `run`."""

    def __init__(
        self,
        request: StartServer,
        run_folder: Path,
        rate_limit: MessageRateLimit,
        tracer: Tracer | None,
    ) -> None:
        server, where = request.server, request.process_context
        self._rate_limit = rate_limit
        self._errors = StreamTail()
        self._unread = bytearray()
        self._searched = 0  # this much of `_unread` holds no newline
        assert server.command is not None
        try:
            spawn = partial(
                PipedProcess,
                [os.path.expanduser(server.command), *server.args],
                folder=os.path.join(where.folder, os.path.expanduser(server.cwd or "")),
                environment={**os.environ, **server.env},
                run_folder=run_folder,
                session=where.session,
            )
            self._process = tracer.start(spawn) if tracer else spawn()
        except OSError as error:
            raise ServerFailed(f"could not start: {error.strerror}: {error.filename}") from None

    @property
    def stderr_tail(self) -> str:
        return one_line("\n".join(self._errors.text.strip().splitlines()[-6:])[-400:], 400)

    async def run(self) -> None:
        """Raises `ServerFailed` when the program ends, and ends it when cancelled."""
        process = self._process
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._errors.follow, process.stderr)
                code = await process.exited()
                nursery.cancel_scope.relative_deadline = _LAST_OUTPUT_S
            await trio.sleep(_LAST_OUTPUT_S)  # for an answer that it wrote just before
            raise ServerFailed(how_it_ended(code))
        finally:
            process.stdin.close()
            with trio.move_on_after(_EXIT_WITHIN_S, shield=True):
                await process.exited()
            await process.end()

    async def send(self, line: bytes) -> None:
        with suppress(trio.BrokenResourceError, trio.ClosedResourceError):  # `run` says why
            await self._process.stdin.send_all(line + b"\n")

    async def receive(self) -> bytes:
        while (end := self._unread.find(b"\n", self._searched)) < 0:
            self._searched = len(self._unread)
            if self._searched > MAX_MESSAGE_BYTES:
                raise ServerFailed(TOO_LARGE)
            if not (data := await self._process.stdout.receive_some()):
                await trio.sleep(5 * _LAST_OUTPUT_S)  # how it ended would say more
                raise ServerFailed("closed its standard output")
            self._unread += data
        line, self._searched = bytes(self._unread[:end]), 0
        del self._unread[: end + 1]
        self._rate_limit.count()
        return line
