"""Automatic recall's logic over a real database, in this process."""

import os
from dataclasses import dataclass
from pathlib import Path

from reprise.actors.conversation.features.recall.reminder import reminder_text
from reprise.actors.protocol import excerpts, recall
from reprise.actors.protocol.job import pack_environment
from reprise.actors.recall.actor import RecallActor
from reprise.actors.settings.schema import SessionRecall
from reprise.actors.store.queries import QUERIES
from reprise.actors.store.writes import WRITES
from tests.support.histories import save
from tests.support.sessions import store_at


def hub_variables():
    """What a download needs of the machine's environment, and no token."""
    names = ("HF_ENDPOINT", "SSL_CERT_FILE", "SSL_CERT_DIR")
    return {name: os.environ[name] for name in names if name in os.environ}


class RecallHarness:
    def __init__(self, home, environment=None, by_words=True, by_meaning=True, **settings):
        self.by_words, self.by_meaning = by_words, by_meaning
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
        self._recaller = self._recaller or RecallActor(self.store)
        return self._recaller

    def requester(self, folder="/", session="asker", **more):
        settings = SessionRecall(**{**self.settings, **more})
        everywhere = settings.scope != "project"
        scope = recall.RecallScope(
            home=str(self.home), session=session, folder=str(folder), everywhere=everywhere
        )
        environment = pack_environment(self.environment)
        return recall.RecallRequester(scope=scope, settings=settings, environment=environment)

    async def text(self, prompt, known=(), backfill=True, **requester):
        requester, meant = self.requester(**requester), recall.Candidates()
        scope, settings = requester.scope, requester.settings
        if self.by_meaning:
            await self.recaller.warm(recall.LoadRecall(requester=requester))
            if backfill:
                await self.recaller.backfill(recall.Backfill(requester=requester))
            meant = await self.recaller.recall(recall.Recall(requester=requester, prompt=prompt))
        said = await self.store(
            recall.FindRelated(scope=scope, prompt=prompt, limit=settings.top_k)
        )
        said = said if self.by_words else recall.Candidates()
        return await reminder_text(
            self.store, scope, settings, prompt, frozenset(known), said, meant
        )

    async def sessions(self, prompt, **more):
        return [source[0] for source in excerpts.sources(await self.text(prompt, **more))]

    def close(self):
        self.database.close()


@dataclass
class Verdict:
    right: int = 0
    wrong: int = 0
    wanted: int = 0
    disturbed: int = 0  # prompts on something new that had anything recalled
    new: int = 0

    @property
    def precision(self):
        return self.right / max(self.right + self.wrong, 1)

    @property
    def recall(self):
        return self.right / self.wanted

    def __str__(self):
        return (
            f"precision {self.precision:.2f} ({self.right}/{self.right + self.wrong}), "
            f"recall {self.recall:.2f} ({self.right}/{self.wanted}); "
            f"{self.disturbed} of {self.new} prompts on something new had a recall"
        )


async def judge(rig, past, new, floor=None):
    if not rig.sql.execute("SELECT 1 FROM sessions").fetchone():
        for at, (prompt, reply, _) in enumerate(past):
            save(rig.sql, f"s{at}", prompt, reply)
    verdict = Verdict(new=len(new))
    asked = [(prompt, f"s{at}") for at, (_, _, later) in enumerate(past) for prompt in later]
    for prompt, wanted in [*asked, *((prompt, None) for prompt in new)]:
        found = set(await rig.sessions(prompt, min_score=floor))
        verdict.right += wanted in found
        verdict.wrong += len(found - {wanted})
        verdict.wanted += wanted is not None
        verdict.disturbed += wanted is None and bool(found)
    return verdict
