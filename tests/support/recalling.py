"""The recall actor's logic over a real database, in this process."""

from pathlib import Path

from reprise.actors.protocol import excerpts, recall
from reprise.actors.protocol.job import pack_environment
from reprise.actors.recall.actor import Recaller
from reprise.actors.settings.retrieval import SessionRecall
from reprise.actors.store.queries import QUERIES
from reprise.actors.store.writes import WRITES
from tests.support.sessions import store_at


class Rig:
    def __init__(self, home, environment=None, **settings):
        self.home = Path(home)
        self.database = store_at(None)
        self.sql = self.database.sql
        self.settings = settings
        self.environment = environment or {}
        self._recaller = None

    async def store(self, request):
        return {**QUERIES, **WRITES}[type(request)](self.sql, request)

    @property
    def recaller(self):
        self._recaller = self._recaller or Recaller(self.store)
        return self._recaller

    def asker(self, folder="/", session="asker", **more):
        settings = SessionRecall(**{**self.settings, **more})
        everywhere = settings.scope != "project"
        scope = recall.Scope(
            home=str(self.home), session=session, folder=str(folder), everywhere=everywhere
        )
        environment = pack_environment(self.environment)
        return recall.Asker(scope=scope, settings=settings, environment=environment)

    async def text(self, prompt, known=(), backfill=True, **asker):
        asker = self.asker(**asker)
        await self.recaller.warm(recall.Warm(asker=asker))
        if backfill:
            await self.recaller.backfill(recall.Backfill(asker=asker))
        request = recall.Recall(asker=asker, prompt=prompt, known=frozenset(known))
        return (await self.recaller.recall(request)).text

    async def sessions(self, prompt, **more):
        return [source[0] for source in excerpts.sources(await self.text(prompt, **more))]
