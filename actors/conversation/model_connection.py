"""The model that a conversation's settings name, connected when it is first needed."""

import time
from contextlib import suppress
from functools import cached_property

import trio

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.holds import Holds, route_of
from reprise.actors.conversation.local_model import LocalModel
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.content import AssistantMessage, Origin
from reprise.actors.providers.channel import Channel
from reprise.actors.providers.dialects.catalog import DIALECTS
from reprise.actors.providers.model import Model
from reprise.actors.providers.profile import LimitCache
from reprise.actors.providers.quirks import Quirks
from reprise.actors.providers.request import Listener, Meter, ModelError, ModelRequest
from reprise.actors.providers.servers import LOCAL_ORIGIN
from reprise.actors.providers.thinking import Traits
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.endpoint import Endpoint, resolve
from reprise.actors.settings.schema import Retry, ThinkingLevel

_LOOK_AGAIN_S = 0.5
_NAMED_WITHIN_S = 3.0


class _Shared(Model):
    """A model that knows whether anyone is waiting for it."""

    under_way = 0

    async def complete(
        self, request: ModelRequest, listener: Listener | None = None
    ) -> AssistantMessage:
        self.under_way += 1
        try:
            return await super().complete(request, listener)
        finally:
            self.under_way -= 1


class _Served(_Shared):
    """A model of our own. When its server dies we know why, and that no retry can reach it."""

    def __init__(self, endpoint: Endpoint, retry: Retry, local: LocalModel, meter: Meter) -> None:
        super().__init__(endpoint, retry, {}, meter=meter)  # no proxy stands before loopback
        self._served_at = endpoint
        self._local = local

    def _origin(self, channel: Channel) -> Origin:
        return super()._origin(channel).model_copy(update={"base_url": LOCAL_ORIGIN})

    async def complete(
        self, request: ModelRequest, listener: Listener | None = None
    ) -> AssistantMessage:
        outcome: AssistantMessage | ModelError

        async def watch() -> None:
            nonlocal outcome
            why = await self._local.until_stopped(self._served_at)
            text = f"the local model stopped: {why}; the next message starts it again"
            outcome = ModelError("other", text)
            nursery.cancel_scope.cancel()

        async with trio.open_nursery() as nursery:
            nursery.start_soon(watch)
            try:
                outcome = await super().complete(request, listener)
            except ModelError as error:
                outcome = error
            nursery.cancel_scope.cancel()
        if isinstance(outcome, ModelError):
            raise outcome
        return outcome


class ModelConnection(Feature):
    """Keeps one client for the model that the settings name. A client that is replaced is closed
    only when nothing uses it."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._local = LocalModel(services)
        self._current: tuple[tuple[Endpoint, Retry], _Shared] | None = None
        self._naming: trio.Event | None = None
        self.fallback: Endpoint | None = None  # takes every request in place of the session's own
        self._fallback_model: _Shared | None = None

    def configure(self) -> None:
        self.announce()

    def announce(self) -> None:
        """Publish the name of the model that the next request will go to, and how it will think.
        One that is still to be chosen from the server's list is published once it has been."""
        services, name, level = self._services, "", self._services.settings.thinking
        is_usable = services.setup.connected and not services.unroutable
        if is_usable and self._fallback_model is not None:
            name = self._fallback_model.origin.model
            level = self._fallback_model.thinking_in_force(level)
        elif is_usable and services.settings.local:
            name = services.settings.local_model or "local"
        elif is_usable:
            with suppress(Refused):  # the next request says what is wrong
                endpoint = self._configured()
                name, level = self._as_found(endpoint).model, self._thinking_at(endpoint)
                if not name:
                    self._naming = trio.Event()
                    services.nursery.start_soon(self._name_model, self._naming)
        services.publisher.update(model=name, thinking=level)

    async def until_named(self) -> None:
        """Wait, but not for long, until the choice of a model has been published."""
        if self._naming is not None:
            with trio.move_on_after(_NAMED_WITHIN_S):
                await self._naming.wait()

    def use_fallback(self, endpoint: Endpoint | None) -> None:
        """The session's own client is kept meanwhile, with all that it has learnt."""
        if endpoint != self.fallback:
            if self._fallback_model is not None:
                self._services.nursery.start_soon(self._retire, self._fallback_model)
            self.fallback = endpoint
            self._fallback_model = None if endpoint is None else self._client(endpoint)
            self.announce()

    def own_endpoint(self) -> Endpoint | None:
        """The session's own server, unless it has none or uses the local model."""
        services = self._services
        if services.setup.connected and not (services.unroutable or services.settings.local):
            with suppress(Refused):
                return self._as_found(self._configured())
        return None

    @cached_property
    def holds(self) -> Holds:
        return Holds(self._services.home.runs / self._services.run)

    @property
    def must_wait(self) -> bool:
        """Whether the next request would go to a server that has asked for a wait."""
        endpoint = self.fallback or self.own_endpoint()
        hold = self.holds.get(route_of(endpoint)) if endpoint else None
        return hold is not None and hold.wait.until > time.time()

    async def endpoint(self) -> Endpoint:
        """Where the next request goes. Raises `Refused` if there is no such place."""
        own = self._as_found(await self._wanted())
        return own if self._fallback_model is None else self._fallback_model.endpoint

    async def model(self) -> Model:
        """Raises `Refused` if there is none. A request under way keeps the one that it has."""
        services, settings = self._services, self._services.settings
        wanted = (await self._wanted(), settings.retry)
        if self._current is None or self._current[0] != wanted:
            if self._current is not None:
                services.nursery.start_soon(self._retire, self._current[1])
            if settings.local:
                self._current = (wanted, _Served(*wanted, self._local, services.meter))
            else:
                self._current = (wanted, self._client(wanted[0]))
        return self._fallback_model or self._current[1]

    def _client(self, endpoint: Endpoint) -> _Shared:
        services = self._services
        limit_cache = LimitCache(services.home.root / "limits")
        return _Shared(
            endpoint, services.settings.retry, services.environment, limit_cache, services.meter
        )

    async def _wanted(self) -> Endpoint:
        if not self._services.setup.connected:
            raise Refused("usage", "you are signed out: connect a model to go on")
        if self._services.unroutable:
            raise Refused("usage", self._services.unroutable)
        return await self._local.endpoint() if self._services.settings.local else self._configured()

    def _as_found(self, endpoint: Endpoint) -> Endpoint:
        """With the model and dialect that the conversation uses, so that others use them too."""
        if self._current is not None and self._current[0][0] == endpoint:
            return self._current[1].endpoint
        return endpoint

    async def _name_model(self, done: trio.Event) -> None:
        with suppress(Refused):
            if not self._services.settings.local:
                model = await self.model()
                await model.limits()
                if model.origin.model:
                    self.announce()
        done.set()

    def _configured(self) -> Endpoint:
        endpoint = resolve(self._services.settings, self._services.environment)
        if endpoint is None:
            raise Refused("usage", "no model is connected")
        return endpoint

    def _thinking_at(self, endpoint: Endpoint) -> ThinkingLevel | None:
        """Before a model's first request, only its name tells which levels it has."""
        wanted = self._services.settings.thinking
        if self._current is not None and self._current[0][0] == endpoint:
            return self._current[1].thinking_in_force(wanted)
        dialect = DIALECTS[endpoint.api]
        return dialect.choose_thinking(wanted, endpoint.model, Traits(), Quirks()).level

    async def _retire(self, model: _Shared) -> None:
        """Whoever holds the turn lock may keep a model from one request to the next."""
        await self._services.turn_lock.until_free()
        while model.under_way:  # noqa: ASYNC110
            await trio.sleep(_LOOK_AGAIN_S)
        await model.aclose()
