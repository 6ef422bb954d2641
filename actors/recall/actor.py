"""The recall actor. A supervisor's conversations share it, and it ends when none has needed it for
a while, since a loaded model is most of a terminal's memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import trio

from reprise.actors.protocol.job import unpack_environment
from reprise.actors.protocol.recall import (
    Backfill,
    Candidates,
    LoadRecall,
    Recall,
    RecallRequester,
)
from reprise.actors.protocol.supervisor import BootChild
from reprise.actors.recall import embedders, thresholds
from reprise.actors.recall.retriever import Retriever, StoreCall
from reprise.actors.runtime.mailbox import Handlers, Mailbox
from reprise.actors.runtime.store_calls import call_store
from reprise.actors.settings.schema import DEFAULT_RECALL_MODEL

IDLE_S = 180.0


class RecallActor:
    """Keeps one `Retriever` for each embedding model. A recall never waits for a model to load."""

    def __init__(self, store: StoreCall) -> None:
        self._store = store
        self._retrievers: dict[tuple[str, str | None], Retriever] = {}
        self._loading = trio.Lock()
        self._working = 0
        self._last_used = trio.current_time()

    def handlers(self) -> Handlers:
        return {LoadRecall: self.warm, Backfill: self.backfill, Recall: self.recall}

    async def warm(self, request: LoadRecall) -> None:
        with self._in_use():
            await (await self._retriever(request.requester)).prepare(request.requester.scope)

    async def backfill(self, request: Backfill) -> None:
        with self._in_use():
            await (await self._retriever(request.requester)).backfill(request.requester.scope)

    async def recall(self, request: Recall) -> Candidates:
        retriever = self._retrievers.get(_key(request.requester))
        if retriever is None or not retriever.is_ready(request.requester.scope):
            return Candidates(cold=True)
        with self._in_use():
            return await retriever.find(request)

    async def until_idle(self) -> None:
        while self._working or trio.current_time() < self._last_used + IDLE_S:  # noqa: ASYNC110
            await trio.sleep(IDLE_S / 3)

    async def _retriever(self, requester: RecallRequester) -> Retriever:
        settings = requester.settings
        async with self._loading:
            if _key(requester) not in self._retrievers:
                environment = unpack_environment(requester.environment)
                embedder = await embedders.load(settings, Path(requester.scope.home), environment)
                threshold = thresholds.known(settings.model or DEFAULT_RECALL_MODEL)
                # Even where the threshold is known, one request has a server load its model.
                probes = await embedder.embed(thresholds.PROBES[: 1 if threshold else None])
                threshold = threshold or thresholds.estimated(probes)
                self._retrievers[_key(requester)] = Retriever(
                    self._store, embedder, settings.model_key, threshold
                )
        return self._retrievers[_key(requester)]

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        self._working += 1
        try:
            yield
        finally:
            self._working -= 1
            self._last_used = trio.current_time()


def _key(requester: RecallRequester) -> tuple[str, str | None]:
    return requester.settings.model_key, requester.settings.base_url


async def main(mailbox: Mailbox, _: BootChild) -> None:
    recaller = RecallActor(partial(call_store, mailbox))
    async with trio.open_nursery() as nursery:
        nursery.start_soon(mailbox.serve, recaller.handlers())
        await recaller.until_idle()
        nursery.cancel_scope.cancel()
