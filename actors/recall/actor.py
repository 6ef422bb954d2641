"""The recall actor. A supervisor's conversations share it, and it ends when none has needed it for
a while, since a loaded model is most of a terminal's memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import trio

from reprise.actors.protocol.job import unpack_environment
from reprise.actors.protocol.recall import Asker, Backfill, Recall, Recollection, Warm
from reprise.actors.protocol.supervisor import BootChild
from reprise.actors.recall import embedders, floors
from reprise.actors.recall.finder import Finder, Store
from reprise.actors.runtime.mailbox import Handlers, Mailbox
from reprise.actors.runtime.store_calls import call_store
from reprise.actors.settings.retrieval import DEFAULT_MODEL

IDLE_S = 180.0


class Recaller:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._finders: dict[tuple[str, str | None], Finder] = {}
        self._loading = trio.Lock()
        self._working = 0
        self._last_used = trio.current_time()

    def handlers(self) -> Handlers:
        return {Warm: self.warm, Backfill: self.backfill, Recall: self.recall}

    async def warm(self, request: Warm) -> None:
        with self._at_work():
            await (await self._finder(request.asker)).prepare(request.asker.scope)

    async def backfill(self, request: Backfill) -> None:
        with self._at_work():
            await (await self._finder(request.asker)).backfill(request.asker.scope)

    async def recall(self, request: Recall) -> Recollection:
        finder = self._finders.get(_key(request.asker))
        if finder is None or not finder.is_ready(request.asker.scope):
            return Recollection(cold=True)
        with self._at_work():
            return Recollection(text=await finder.find(request))

    async def until_idle(self) -> None:
        while self._working or trio.current_time() < self._last_used + IDLE_S:  # noqa: ASYNC110
            await trio.sleep(IDLE_S / 3)

    async def _finder(self, asker: Asker) -> Finder:
        settings = asker.settings
        async with self._loading:
            if _key(asker) not in self._finders:
                home, environment = Path(asker.scope.home), unpack_environment(asker.environment)
                embedder = await embedders.load(settings, home, environment)
                floor = floors.known(settings.model or DEFAULT_MODEL)
                # Even where the floor is known, one request has a server load its model.
                probes = await embedder.embed(floors.PROBES[: 1 if floor else None])
                floor = floor or floors.estimated(probes)
                self._finders[_key(asker)] = Finder(
                    self._store, embedder, settings.model_key, floor
                )
        return self._finders[_key(asker)]

    @contextmanager
    def _at_work(self) -> Iterator[None]:
        self._working += 1
        try:
            yield
        finally:
            self._working -= 1
            self._last_used = trio.current_time()


def _key(asker: Asker) -> tuple[str, str | None]:
    return asker.settings.model_key, asker.settings.base_url


async def main(mailbox: Mailbox, _: BootChild) -> None:
    recaller = Recaller(partial(call_store, mailbox))
    async with trio.open_nursery() as nursery:
        nursery.start_soon(mailbox.serve, recaller.handlers())
        await recaller.until_idle()
        nursery.cancel_scope.cancel()
