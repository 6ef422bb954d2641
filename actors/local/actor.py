"""The local model actor. All of a supervisor's conversations share it, and it serves one model at
a time, since a laptop has no memory for two."""

from pathlib import Path

import trio

from reprise.actors.local import server, sources
from reprise.actors.local.children import ProcessLauncher
from reprise.actors.local.library import ModelLibrary
from reprise.actors.local.status import PreparationStatus
from reprise.actors.protocol.job import unpack_environment
from reprise.actors.protocol.local import (
    AwaitServerEnd,
    ModelServed,
    ReadPreparation,
    ServeModel,
    ServerEnded,
)
from reprise.actors.protocol.supervisor import BootChild
from reprise.actors.runtime.mailbox import Handlers, Mailbox

ModelSource = Path | sources.Repository | None


class LocalModelActor:
    """Prepares and serves one model at a time. The old server runs on until the new model's file is
    ready."""

    def __init__(self, nursery: trio.Nursery, boot: BootChild) -> None:
        self._nursery = nursery
        self._boot = boot
        self._status = PreparationStatus()
        self._preparing = trio.Lock()
        self._server: server.LlamaServer | None = None
        self._serves: tuple[ModelSource, int | None] | None = None

    def handlers(self) -> Handlers:
        return {
            ServeModel: self.serve,
            ReadPreparation: lambda _: self._status.read(),
            AwaitServerEnd: self.await_end,
        }

    async def serve(self, request: ServeModel) -> ModelServed:
        source = sources.interpret(request.model, request.folders) if request.model else None
        wanted = (source, request.window)
        async with self._preparing:
            if self._server is None or not self._server.child.is_alive or self._serves != wanted:
                self._status = PreparationStatus()
                try:
                    self._server, self._serves = await self._prepare(source, request), wanted
                finally:
                    self._status.progress = None
            return ModelServed(endpoint=self._server.endpoint, warnings=self._status.warnings)

    async def await_end(self, request: AwaitServerEnd) -> ServerEnded:
        running = self._server
        if running is not None and running.endpoint.base_url == request.base_url:
            await running.child.ended.wait()
            if running is self._server:
                return ServerEnded(reason=running.child.failure_reason)
        return ServerEnded(reason="another model took its place")

    async def _prepare(self, source: ModelSource, request: ServeModel) -> server.LlamaServer:
        environment = unpack_environment(request.environment)
        server.find_program(environment)  # its absence should not come to light after a download
        launcher = ProcessLauncher(self._nursery, Path(self._boot.run_folder), environment)
        library = ModelLibrary(Path(self._boot.home, "models"), launcher, self._status)
        if source is None:
            source, path = await library.default()
        else:
            path = source if isinstance(source, Path) else await library.obtain(source)
        if self._server is not None:
            replaced, self._server = self._server, None
            await replaced.child.stop()
            replaced.mark.close()
        name = source.name if isinstance(source, Path) else str(source)
        return await server.start(launcher, self._status, path, name, request.window)


async def main(mailbox: Mailbox, boot: BootChild) -> None:
    async with trio.open_nursery() as nursery:
        await mailbox.serve(LocalModelActor(nursery, boot).handlers())
