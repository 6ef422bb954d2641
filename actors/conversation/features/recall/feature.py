"""Bringing earlier conversations into this one."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from typing import Any

import trio

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.features.recall.reminder import reminder_text
from reprise.actors.conversation.features.recall.tool import recall_tool, scope_of
from reprise.actors.conversation.prompt.history import opening_prompt
from reprise.actors.conversation.services import Services
from reprise.actors.protocol import excerpts, recall
from reprise.actors.protocol.content import ToolResult
from reprise.actors.protocol.entries import Entry, Reminder
from reprise.actors.protocol.hits import SENSITIVE_FILE
from reprise.actors.providers import servers
from reprise.actors.providers.address import Address
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Handlers
from reprise.actors.settings.schema import SessionRecall
from reprise.actors.text import stretches
from reprise.actors.tools.base import Tool

ANSWER_WITHIN_S = 2.0
PAUSE_AFTER_FAILURE_S = 120.0


class RecallFeature(Feature):
    """Adds the recall tool, and quotes related earlier conversations before a turn.

    They are found by their words, and with an embedding model by meaning too. A turn waits only a
    bounded time for either. A failure pauses the model, and never fails the turn.
    """

    def __init__(self, services: Services) -> None:
        self._services = services
        self._address: str | None = None  # of the recall actor, while it is warm
        self._warming: trio.Event | None = None
        self._backfilling = False
        self._due = False  # there may be more to embed than the running backfill knows of
        self._paused_until = 0.0
        self._turns = 0

    def tools(self) -> Sequence[Tool[Any]]:
        return [recall_tool(self._services)]

    def handlers(self) -> Handlers:
        return {recall.PrepareRecall: lambda _: self._prepare()}

    def configure(self) -> None:
        self._paused_until = 0.0
        self._services.nursery.start_soon(self._check_backlog)

    async def before_turn(self) -> None:
        services, prompt = self._services, opening_prompt(self._services.journal.entries)
        self._turns += 1
        if not self._is_on() or prompt is None or not stretches.says_enough(prompt.text):
            return
        for body in (entry.body for entry in reversed(services.journal.entries)):
            if body is prompt:
                break
            if isinstance(body, Reminder) and body.topic == excerpts.TOPIC:
                return  # the turn goes on after a crash, and has its excerpts already
        if self._address is None:
            self._prepare_unless_brief()
        if self._warming is not None and self._settings.load_wait_s:
            with trio.move_on_after(self._settings.load_wait_s):
                await self._warming.wait()
        if text := await self._recalled(stretches.gist(prompt.text)):
            masked = (await services.current_mask()).text(text)
            services.journal.append(Reminder(topic=excerpts.TOPIC, text=masked))

    def turn_ended(self) -> None:
        self._prepare_unless_brief()

    @property
    def _settings(self) -> SessionRecall:
        return self._services.settings.retrieval.session_recall

    def _is_on(self) -> bool:
        settings = self._settings
        is_wanted = settings.auto and settings.top_k > 0 and self._services.delegation is None
        return is_wanted and not self._services.unroutable

    def _embeds(self) -> bool:
        if not self._is_on() or trio.current_time() < self._paused_until:
            return False
        base_url = self._settings.base_url
        return self._may_send_to(base_url) if base_url else _has_runtime()

    def _may_send_to(self, base_url: str) -> bool:
        """Embedding is sending. An endpoint gets the sessions that are held with it anyway, and all
        if it is on this machine and is no other provider's, whose port may be a tunnel."""
        services, server = self._services, self._services.publisher.state.server
        try:
            embedder = servers.identity(base_url)
            connections = (services.settings, *services.settings.providers.values())
            others = [servers.identity(one.base_url) for one in connections if one.base_url]
        except ValueError:
            return False
        if self._settings.any_provider or servers.is_same_site(embedder, server):
            return True
        if Address(base_url).is_loopback and not any(
            servers.is_same_site(embedder, other) for other in others
        ):
            return True
        if server:
            services.warn_once(
                f"recall by meaning is off: this session is held with {servers.describe(server)}, "
                f"and embedding would send it to {embedder}; any_provider = true under "
                "[retrieval.session_recall] allows that"
            )
        return False

    def _scope(self) -> recall.RecallScope:
        server, settings = self._services.publisher.state.server, self._settings
        return scope_of(
            self._services, settings.scope != "project", server, imported=settings.imported
        )

    def _requester(self) -> recall.RecallRequester:
        environment = self._services.setup.environment
        return recall.RecallRequester(
            scope=self._scope(), settings=self._settings, environment=environment
        )

    async def _check_backlog(self) -> None:
        """Opening a session loads the model only if there is something to embed."""
        services, settings = self._services, self._settings
        if services.delegation is not None:
            return
        try:
            if mark := await self._sensitive_mark():
                services.warn_once(
                    f"{mark} is sensitive: automatic recall is closed in both directions"
                )
            elif self._embeds() and not self._is_brief():
                query = recall.FindUnembedded(scope=self._scope(), model=settings.model_key)
                if (
                    not services.capabilities.works_ahead
                    or (await services.call_store(query)).sessions
                ):
                    self._prepare()
        except Refused as refusal:
            self._fail(refusal.text)
        if settings.auto and settings.model and not settings.base_url and not _has_runtime():
            self._fail("a local model needs Reprise's `recall` extra")

    async def _sensitive_mark(self) -> str | None:
        services = self._services
        if not os.path.lexists(services.home.root / SENSITIVE_FILE):
            return None
        return (await services.call_store(recall.CheckSensitive(scope=self._scope()))).mark

    def _is_brief(self) -> bool:
        """A script with one prompt would be over before the model had loaded."""
        is_script = self._services.capabilities.one_prompt
        return is_script and self._turns < 2 and not self._settings.load_wait_s

    def _prepare_unless_brief(self) -> None:
        if not self._is_brief():
            self._prepare()

    def _prepare(self) -> None:
        self._due = True
        if self._embeds() and self._warming is None:
            self._warming = trio.Event()
            self._services.nursery.start_soon(self._warm, self._warming)

    async def _warm(self, done: trio.Event) -> None:
        services, requester, settings = self._services, self._requester(), self._settings
        try:
            try:
                await services.journal.saved()
                if await self._sensitive_mark():
                    return
                address = await services.spawn("recall")
                await services.mailbox.call(address, recall.LoadRecall(requester=requester))
                self._address = address
                if settings.load_wait_s:  # whoever chose to wait wants all of it
                    await self._backfill(address)
            finally:
                self._warming = None
                done.set()
            await self._backfill(address)
        except Refused as refusal:
            self._address = None
            # Being offline before the first download is no fault of the user's settings.
            chosen = settings.model or settings.base_url or settings.debug
            if refusal.code != "gone":  # the next prompt or turn starts another
                self._fail(refusal.text, quietly=refusal.code == "missing" and not chosen)

    async def _backfill(self, address: str) -> None:
        if self._backfilling:
            return
        self._backfilling = True
        try:
            while self._due and self._embeds():
                self._due = False
                await self._services.mailbox.call(
                    address, recall.Backfill(requester=self._requester())
                )
        finally:
            self._backfilling = False

    async def _recalled(self, prompt: str) -> str:
        services, settings, scope = self._services, self._settings, self._scope()
        by_words = by_meaning = recall.Candidates()

        async def ask_model() -> None:
            nonlocal by_meaning
            by_meaning = await self._closest(prompt)

        query = recall.FindRelated(scope=scope, prompt=prompt, limit=settings.top_k)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(ask_model)
            with trio.move_on_after(ANSWER_WITHIN_S), self._warning_if_refused():
                by_words = await services.call_store(query)
        known = frozenset(_quoted(services.journal.entries))
        with trio.move_on_after(ANSWER_WITHIN_S), self._warning_if_refused():
            return await reminder_text(
                services.call_store, scope, settings, prompt, known, by_words, by_meaning
            )
        return ""

    @contextmanager
    def _warning_if_refused(self) -> Iterator[None]:
        try:
            yield
        except Refused as refusal:
            self._services.warn_once(f"automatic recall is off for now: {refusal.text}")

    async def _closest(self, prompt: str) -> recall.Candidates:
        services = self._services
        if self._address is None or not self._embeds():
            return recall.Candidates()
        request = recall.Recall(requester=self._requester(), prompt=prompt)
        within_s = max(ANSWER_WITHIN_S, self._settings.load_wait_s)
        with trio.move_on_after(within_s) as waiting:
            try:
                reply = await services.mailbox.call(self._address, request)
                if not reply.cold:
                    return reply
            except Refused as refusal:
                if refusal.code != "gone":
                    self._fail(refusal.text)
        if waiting.cancelled_caught:
            self._fail(f"it had no answer within {within_s:g} s")
        self._address = None
        self._prepare()
        return recall.Candidates()

    def _fail(self, why: str, *, quietly: bool = False) -> None:
        self._paused_until = trio.current_time() + PAUSE_AFTER_FAILURE_S
        if not quietly:
            self._services.warn_once(f"recall by meaning is off for now: {why}")


@cache
def _has_runtime() -> bool:
    with suppress(ImportError, ValueError):
        return all(map(find_spec, ("onnxruntime", "tokenizers", "numpy")))
    return False


def _quoted(entries: Sequence[Entry]) -> set[str]:
    bodies = (entry.body for entry in entries)
    return {one.entry for body in bodies if isinstance(body, Reminder) for one in body.recalled}


class DeletedExcerpts(Feature):
    """Removes a deleted session's words from the open conversation, whichever terminal deleted it.
    The store has already removed them from the saved entries."""

    def __init__(self, services: Services) -> None:
        self._services = services

    async def before_turn(self) -> None:
        journal = self._services.journal
        if quoting := tuple(entry.id for entry in journal.entries if _quotes(entry)):
            found = await self._services.call_store(recall.ReadUnquoted(entries=quoting))
            if saved := {entry.id: entry for entry in found.entries}:
                journal.entries[:] = [saved.get(entry.id, entry) for entry in journal.entries]


def _quotes(entry: Entry) -> bool:
    match entry.body:
        case Reminder(topic=excerpts.TOPIC, text=text) | ToolResult(name=excerpts.TOOL, text=text):
            return bool(excerpts.sources(text))
    return False
