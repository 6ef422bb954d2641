"""Embeds new messages, and finds those that are close to a prompt."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import trio

from reprise.actors.protocol import recall
from reprise.actors.protocol.recall import Candidate, Candidates, RecallScope, Stretch
from reprise.actors.recall import vectors
from reprise.actors.recall.embedders import Embedder, exclusively
from reprise.actors.runtime.errors import first_cause

StoreCall = Callable[[Any], Awaitable[Any]]

_SHORTLIST = 1000
_RESCORED = 80
_GIVE_WAY_S = 0.5
_FULL_SPEED_BATCHES = 20


@dataclass
class _LoadedIndex:
    index: vectors.SignatureIndex = field(default_factory=vectors.SignatureIndex)
    last: int = 0
    filling: trio.Lock = field(default_factory=trio.Lock)


class Retriever:
    """Searches the saved conversations with one embedding model.

    `store` sends a request to the store and returns the reply, or raises `Refused`. The store
    decides what may be embedded and recalled.
    """

    def __init__(self, store: StoreCall, embedder: Embedder, model: str, threshold: float) -> None:
        self._store = store
        self._embedder = embedder
        self._model = model
        self._threshold = threshold
        self._indexes: dict[str | None, _LoadedIndex] = {}
        self._filled: set[str | None] = set()
        self._asked_at = -math.inf

    def is_ready(self, scope: RecallScope) -> bool:
        return _key(scope) in self._filled

    async def prepare(self, scope: RecallScope) -> None:
        index = await self._index(scope)
        if not self.is_ready(scope):  # the first search of a large index imports numpy
            index.nearest(vectors.signature(vectors.packed([1.0])), _SHORTLIST)
            self._filled.add(_key(scope))

    async def find(self, request: recall.Recall) -> Candidates:
        self._asked_at = trio.current_time()
        scope, settings = request.requester.scope, request.requester.settings
        if (await self._store(recall.CheckSensitive(scope=scope))).mark:
            return Candidates()  # before the prompt goes to any endpoint
        threshold = self._threshold if settings.min_score is None else settings.min_score
        return Candidates(
            found=tuple(await self._closest(scope, request.prompt)), min_score=threshold
        )

    async def backfill(self, scope: RecallScope) -> None:
        """Embed the newest sessions first. This pauses while a turn starts, and a long backfill
        works only half of the time."""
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

    async def _index(self, scope: RecallScope) -> vectors.SignatureIndex:
        """The scope's index, with all that any terminal has embedded so far."""
        loaded = self._indexes.setdefault(_key(scope), _LoadedIndex())
        async with loaded.filling:
            while True:
                query = recall.ReadSignatures(scope=scope, model=self._model, after=loaded.last)
                page = await self._store(query)
                loaded.index.add(page.entries, page.signs)
                loaded.last = page.last
                if not page.more:
                    return loaded.index

    async def _closest(self, scope: RecallScope, prompt: str) -> list[Candidate]:
        index = self._indexes.setdefault(_key(scope), _LoadedIndex()).index
        if not index and not await self._index(scope):
            return []
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._index, scope)  # the store works while the model does
                (query,) = await self._embedder.embed([prompt])
        except ExceptionGroup as group:
            raise first_cause(group) from None
        near = tuple(index.nearest(vectors.signature(vectors.packed(query)), _SHORTLIST))
        saved = await self._store(
            recall.ReadVectors(
                session=scope.session, model=self._model, entries=near, limit=_RESCORED
            )
        )
        scored = (
            Candidate(
                stretch=Stretch(entry=one.entry, start=one.start),
                score=vectors.cosine(query, one.vector),
            )
            for one in saved.stretches
        )
        return sorted(scored, key=lambda one: (one.score, one.stretch.entry), reverse=True)


def _key(scope: RecallScope) -> str | None:
    return None if scope.everywhere else scope.folder
