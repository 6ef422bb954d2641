"""One model's view of the store: embedding what is new, and finding what is close."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import trio

from reprise.actors.protocol import recall
from reprise.actors.protocol.recall import Exchange, Scope, Stretch
from reprise.actors.recall import block, debug, vectors
from reprise.actors.recall.embedders import Embedder
from reprise.actors.recall.locks import exclusively
from reprise.actors.runtime.errors import first_cause

Store = Callable[[Any], Awaitable[Any]]

_SHORTLIST = 1000
_RESCORED = 80
_GIVE_WAY_S = 0.5
_FULL_SPEED_BATCHES = 20


@dataclass
class _Shelved:
    shelf: vectors.Shelf = field(default_factory=vectors.Shelf)
    last: int = 0
    filling: trio.Lock = field(default_factory=trio.Lock)


class Finder:
    def __init__(self, store: Store, embedder: Embedder, model: str, floor: float) -> None:
        self._store = store
        self._embedder = embedder
        self._model = model
        self._floor = floor
        self._shelves: dict[str | None, _Shelved] = {}
        self._filled: set[str | None] = set()
        self._asked_at = -math.inf

    def is_ready(self, scope: Scope) -> bool:
        return _key(scope) in self._filled

    async def prepare(self, scope: Scope) -> None:
        shelf = await self._shelf(scope)
        if not self.is_ready(scope):  # the first search of a large shelf imports numpy
            shelf.nearest(vectors.signature(vectors.packed([1.0])), _SHORTLIST)
            self._filled.add(_key(scope))

    async def find(self, request: recall.Recall) -> str:
        self._asked_at = trio.current_time()
        scope, settings = request.asker.scope, request.asker.settings
        if (await self._store(recall.CheckSensitive(scope=scope))).mark:
            return ""  # before the prompt goes to any endpoint
        floor = self._floor if settings.min_score is None else settings.min_score
        scored = await self._closest(scope, request.prompt)
        close = [stretch for stretch, score in scored if score >= floor]
        found = await self._exchanges(request, close, settings.top_k)
        text, injected = block.compose(found, settings.max_bytes)
        if settings.debug:
            every = [stretch for stretch, _ in scored]
            wider = await self._exchanges(request, every, settings.top_k + debug.CANDIDATES)
            scores = {stretch.entry: score for stretch, score in reversed(scored)}
            debug.note(request, floor, [(one, scores[one.hit]) for one in wider], injected)
        return text

    async def backfill(self, scope: Scope) -> None:
        """The newest sessions first. It stands back while a turn starts, and a long one works only
        half of the time."""
        backlog = await self._store(recall.FindUnembedded(scope=scope, model=self._model))
        batches = 0
        for session in backlog.sessions:
            more = True
            while more:
                await trio.sleep_until(self._asked_at + _GIVE_WAY_S)
                async with exclusively(Path(scope.home, "recall.lock")):
                    began = trio.current_time()
                    more = await self._embed_batch(scope.home, session)
                if (batches := batches + more) > _FULL_SPEED_BATCHES:
                    await trio.sleep(trio.current_time() - began)

    async def _embed_batch(self, home: str, session: str) -> bool:
        model = self._model
        batch = await self._store(recall.ReadUnembedded(home=home, session=session, model=model))
        if batch.up_to == batch.after:
            return False
        texts = [one.text for one in batch.stretches if one.vector is None]
        fresh = map(vectors.packed, await self._embedder.embed(texts) if texts else ())
        saved = [one.vector or next(fresh) for one in batch.stretches]
        done = tuple(
            Stretch(entry=one.entry, start=one.start, vector=vector)
            for one, vector in zip(batch.stretches, saved, strict=True)
        )
        batch = batch.model_copy(update={"stretches": done})
        signs = b"".join(map(vectors.signature, saved))
        await self._store(
            recall.SaveVectors(session=session, model=model, batch=batch, signs=signs)
        )
        return True

    async def _shelf(self, scope: Scope) -> vectors.Shelf:
        """With all that any terminal has embedded so far."""
        shelved = self._shelves.setdefault(_key(scope), _Shelved())
        async with shelved.filling:
            while True:
                query = recall.ReadSketches(scope=scope, model=self._model, after=shelved.last)
                page = await self._store(query)
                shelved.shelf.add(page.entries, page.signs)
                shelved.last = page.last
                if not page.more:
                    return shelved.shelf

    async def _closest(self, scope: Scope, prompt: str) -> list[tuple[Stretch, float]]:
        shelf = self._shelves.setdefault(_key(scope), _Shelved()).shelf
        if not shelf and not await self._shelf(scope):
            return []
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._shelf, scope)  # the store works while the model does
                (query,) = await self._embedder.embed([prompt])
        except ExceptionGroup as group:
            raise first_cause(group) from None
        near = tuple(shelf.nearest(vectors.signature(vectors.packed(query)), _SHORTLIST))
        saved = await self._store(
            recall.ReadVectors(
                session=scope.session, model=self._model, entries=near, limit=_RESCORED
            )
        )
        scored = (
            (Stretch(entry=one.entry, start=one.start), vectors.cosine(query, one.vector))
            for one in saved.stretches
        )
        return sorted(scored, key=lambda pair: (pair[1], pair[0].entry), reverse=True)

    async def _exchanges(
        self, request: recall.Recall, found: list[Stretch], limit: int
    ) -> tuple[Exchange, ...]:
        if not found:
            return ()
        query = recall.ReadExchanges(
            scope=request.asker.scope, stretches=tuple(found), known=request.known, limit=limit
        )
        reply: recall.Exchanges = await self._store(query)
        return reply.exchanges


def _key(scope: Scope) -> str | None:
    return None if scope.everywhere else scope.folder
