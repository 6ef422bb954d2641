"""Gives a session its title: a short one at once, and a model's when the first turn is over.

The request waits for the turn so that it never queues ahead of it on a server with one slot, and
so that the title can allow for work that was rejected. Nothing waits for the request.
"""

from __future__ import annotations

import sys
from contextlib import aclosing, suppress

import trio

from reprise.actors.conversation import route
from reprise.actors.conversation.connection import Connection
from reprise.actors.conversation.core import Core
from reprise.actors.conversation.titles import asking, rules
from reprise.actors.protocol import recall, routes, titles
from reprise.actors.protocol.content import AssistantMessage, UserMessage
from reprise.actors.protocol.store import Amendment
from reprise.actors.providers.model import Model
from reprise.actors.providers.request import Request
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.insist import insist
from reprise.actors.runtime.mailbox import Handlers
from reprise.actors.settings.endpoint import Endpoint, resolve

PATIENCE_S = 60.0


class Namer:
    def __init__(self, core: Core, connection: Connection) -> None:
        self._core = core
        self._connection = connection
        self._settled = False  # the model was asked, or need not be
        self._reviewing = trio.Lock()

    def handlers(self) -> Handlers:
        return {titles.SuggestTitle: self._suggest}

    def opened(self) -> None:
        """The session was loaded."""
        journal = self._core.journal
        if journal.exists and not journal.info.named and rules.is_debris(journal.info.title):
            self._retitle(rules.short_title(journal.info.gist))
        if journal.exists and self._asks_unprompted:
            self._core.nursery.start_soon(self._review, False)

    def prompted(self, message: UserMessage) -> None:
        """Called with no `await` between it and the message's entry, so they are saved together."""
        if not self._core.journal.info.title:
            names = [file.name for file in message.attachments] + [m.name for m in message.media]
            self._retitle(rules.short_title(message.text) or rules.short_title(" ".join(names)))

    def turn_ended(self) -> None:
        """However it ended."""
        if self._asks and not self._settled:
            self._core.nursery.start_soon(self._review, True)

    @property
    def _asks(self) -> bool:
        core = self._core
        wanted = core.settings.auto_title and core.setup.front == "screen"
        return wanted and core.delegation is None and core.floor.closing is None

    @property
    def _asks_unprompted(self) -> bool:
        """Merely opening a session must not download or load a local model."""
        return self._asks and self._core.setup.connected and not self._core.settings.local

    def _retitle(self, title: str | None) -> None:
        if title and title != self._core.journal.info.title:
            self._core.journal.amend(Amendment(title=title))

    async def _review(self, after_turn: bool) -> None:
        core = self._core
        async with self._reviewing:
            if self._settled or core.journal.info.named:
                return
            await core.journal.saved()
            with suppress(Refused):  # the journal is the one to report a failing store
                if core.unroutable or await self._route_of(core.session) is None:
                    return  # the user has not sent it to any provider that is set up
                opening = await insist(core.mailbox, titles.ReadOpening(session=core.session))
                if opening.replied or (
                    after_turn and opening.unfinished and not core.settings.local
                ):
                    self._settled = any(map(rules.deserves_title, opening.prompts))
                    title = await self._better_title(opening)
                    if core.floor.closing is None:
                        self._retitle(title)

    async def _suggest(self, command: titles.SuggestTitle) -> titles.Suggestion:
        if not self._asks_unprompted or not (endpoint := await self._endpoint_of(command.session)):
            return titles.Suggestion(title=None)
        opening = await insist(self._core.mailbox, titles.ReadOpening(session=command.session))
        info = opening.info
        scope = recall.Scope(
            home=str(self._core.home.root), session=info.id, folder=info.folder, everywhere=False
        )
        if (await insist(self._core.mailbox, recall.CheckSensitive(scope=scope))).mark:
            return titles.Suggestion(title=None)  # nobody asked for its words to be sent
        title = await self._better_title(opening, endpoint) if opening.replied else None
        return titles.Suggestion(title=None if title == info.title else title)

    async def _route_of(self, session: str) -> routes.Route | None:
        return (await insist(self._core.mailbox, routes.ReadKept(session=session))).route

    async def _endpoint_of(self, session: str) -> Endpoint | None:
        """Another session is titled by its own provider and model, or not at all."""
        core, kept = self._core, await self._route_of(session)
        settings = route.settings_for(core, core.settings, kept) if kept else None
        return resolve(settings, core.environment) if settings and not settings.local else None

    async def _better_title(
        self, opening: titles.Opening, endpoint: Endpoint | None = None
    ) -> str | None:
        info, prompts = opening.info, opening.prompts
        if info.named or not prompts:
            return None
        broken = rules.is_debris(info.title) or rules.is_glued(info.title, prompts)
        if not broken and not rules.is_provisional(info.title, prompts):
            return None
        fallback = rules.short_title(prompts[0]) if broken else None
        message = next(filter(rules.deserves_title, prompts), None)
        if message is None:
            if self._core.environment.get("REPRISE_DEBUG"):
                print(f"{info.id}: too short to title", file=sys.stderr, flush=True)
            return fallback
        verdict = await self._ask(message, opening.unfinished, endpoint)
        if isinstance(verdict, str):
            return verdict
        if self._core.floor.closing is None:
            whose = "" if info.id == self._core.session else f" ({info.id})"
            self._core.publisher.warn(f"title failed: {verdict.reason}{whose}")
        return fallback

    async def _ask(
        self, message: str, unfinished: bool, endpoint: Endpoint | None
    ) -> str | rules.Rejected:
        core = self._core

        async def complete(request: Request) -> AssistantMessage:
            answer = await model.complete(request)
            if core.floor.closing is None:
                core.journal.pay_for(answer)
            return answer

        with trio.move_on_after(PATIENCE_S):
            try:
                endpoint = endpoint or await self._connection.endpoint()
            except Refused as refusal:
                return rules.Rejected(refusal.text)
            # A client of its own, since a title is not worth the conversation's many retries.
            once = core.settings.retry.model_copy(update={"attempts": 1})
            async with aclosing(Model(endpoint, once, core.environment)) as model:
                return await asking.ask(complete, message, unfinished=unfinished)
        return rules.Rejected(f"no reply within {PATIENCE_S:.0f} s")
