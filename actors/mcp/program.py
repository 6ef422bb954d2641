"""A server that is a program. The SDK can start one too, but it sets no bound on a line, and loses
what leaves the process group."""

import os
from contextlib import suppress
from pathlib import Path

import trio

from reprise.actors.mcp.limits import MAX_MESSAGE_BYTES, TOO_LARGE, Broken, Pace
from reprise.actors.protocol.plugins import StartServer
from reprise.actors.runtime.piped import PipedProcess, StreamTail, how_it_ended
from reprise.actors.text.cleaning import one_line

_LEAVE_WITHIN_S = 0.5  # once its input is closed
_LAST_OUTPUT_S = 0.2


class Program:
    def __init__(self, request: StartServer, run_folder: Path, pace: Pace) -> None:
        server, where = request.server, request.surroundings
        self._pace = pace
        self._errors = StreamTail()
        self._unread = bytearray()
        self._searched = 0  # so much of `_unread` holds no line's end
        assert server.command is not None
        try:
            self._process = PipedProcess(
                [os.path.expanduser(server.command), *server.args],
                folder=os.path.join(where.folder, os.path.expanduser(server.cwd or "")),
                environment={**os.environ, **server.env},
                run_folder=run_folder,
                session=where.session,
            )
        except OSError as error:
            raise Broken(f"could not start: {error.strerror}: {error.filename}") from None

    @property
    def last_words(self) -> str:
        return one_line("\n".join(self._errors.text.strip().splitlines()[-6:])[-400:], 400)

    async def run(self) -> None:
        """Raises `Broken` when the program ends, and ends it when cancelled."""
        process = self._process
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._errors.follow, process.stderr)
                code = await process.exited()
                nursery.cancel_scope.relative_deadline = _LAST_OUTPUT_S
            await trio.sleep(_LAST_OUTPUT_S)  # for an answer that it wrote just before
            raise Broken(how_it_ended(code))
        finally:
            process.stdin.close()
            with trio.move_on_after(_LEAVE_WITHIN_S, shield=True):
                await process.exited()
            await process.end()

    async def send(self, line: bytes) -> None:
        with suppress(trio.BrokenResourceError, trio.ClosedResourceError):  # `run` says why
            await self._process.stdin.send_all(line + b"\n")

    async def receive(self) -> bytes:
        while (end := self._unread.find(b"\n", self._searched)) < 0:
            self._searched = len(self._unread)
            if self._searched > MAX_MESSAGE_BYTES:
                raise Broken(TOO_LARGE)
            if not (data := await self._process.stdout.receive_some()):
                await trio.sleep(5 * _LAST_OUTPUT_S)  # how it ended would say more
                raise Broken("closed its standard output")
            self._unread += data
        line, self._searched = bytes(self._unread[:end]), 0
        del self._unread[: end + 1]
        self._pace.count()
        return line
