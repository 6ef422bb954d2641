"""A session stays with its provider, its model and its sandbox until the user moves it."""

from collections.abc import Iterator
from contextlib import suppress

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.model_connection import ModelConnection
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn.approvals import Approvals, CardOrigin
from reprise.actors.protocol.actions import Question
from reprise.actors.protocol.content import AssistantMessage
from reprise.actors.protocol.conversation import Setup
from reprise.actors.protocol.routes import (
    LOCAL,
    ROUTE_SLOT,
    SANDBOX_SLOT,
    ModelRoute,
    ReadSavedChoices,
    SandboxChoice,
)
from reprise.actors.protocol.work import CUT_OFF_SLOT, WORK_SLOT
from reprise.actors.providers import servers
from reprise.actors.providers.address import Address
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Value
from reprise.actors.settings import loader
from reprise.actors.settings.endpoint import resolve
from reprise.actors.settings.schema import ConnectionSettings, Settings

_OWN_TABLE = "this session"  # for a server that has no table; no user's name has a space
_STAY, _MOVE = "No, send nothing", "Yes, send it there"
_BORROWED_SLOT = "borrowed_models"


class _Borrowed(Value):
    """The models that answered only a command's turn, and so are not the session's own."""

    names: frozenset[str] = frozenset()


class Routing(Feature):
    """Adjusts each setup that a front end brings to what the session has kept, so that every
    other feature reads the right settings. If the session's provider is not among them, or it is
    unclear which server the user means, it sets `services.unroutable`, and nothing is sent until
    the user moves the session."""

    def __init__(
        self, services: Services, connection: ModelConnection, approvals: Approvals
    ) -> None:
        self._connection = connection
        self._approvals = approvals
        self._services = services
        self._offered = services.setup
        self._route: ModelRoute | None = None  # None until its first turn
        self._sandboxed = False
        self._turn_model = ""

    async def load(self) -> None:
        services = self._services
        if services.delegation is not None:  # after a crash, its parent may have another model
            self._route = services.journal.get(ROUTE_SLOT, ModelRoute)
            services.setup = services.setup.model_copy(update={"moves_session": False})
        elif services.journal.exists:
            kept = await services.call_store(ReadSavedChoices(session=services.session))
            self._route, self._sandboxed = kept.route, kept.sandboxed
            # The answers of a server at this bare address look like the local model's.
            default = route_of(services, services.settings)
            is_bare = default is not None and default.server == servers.LOCAL_ORIGIN
            is_guess = (
                kept.route == ModelRoute(server=LOCAL) and ROUTE_SLOT not in services.journal.slots
            )
            if is_bare and is_guess:
                self._route = default
        if self._sandboxed and services.setup.leaves_sandbox:
            self._sandboxed = False
            services.journal.put(SANDBOX_SLOT, SandboxChoice(enabled=False))
        elif self._sandboxed and not services.settings.sandbox.enabled:
            services.publisher.warn("this session keeps its sandbox; --no-sandbox lets it out")

    def configure(self) -> None:
        self._turn_model = ""  # the new settings may name another server
        self._take(self._services.setup)

    def _take(self, offered: Setup) -> None:
        """Make `offered` the conversation's setup, less what the session has kept."""
        services, settings = self._services, offered.settings
        before = route_of(services, self._offered.settings)
        self._offered = services.setup = offered
        default = route_of(services, settings)
        services.unroutable = None
        if (old := self._route) and default and self._follows(old, before, default):
            if _is_ambiguous(services, old, default):
                services.unroutable = _ambiguous(old, default)
            else:
                if old.server != default.server:
                    here, there = servers.describe(old.server), servers.describe(default.server)
                    services.publisher.warn(f"this session moves from {here} to {there}")
                self._save(default)
        if self._route is not None and not services.unroutable:
            route = self._with_model(self._route, default)
            if (kept := settings_for(services, settings, route)) is None:
                services.unroutable = _unroutable(route, default)
            elif kept is not settings and self._route != default and offered.connected:
                services.warn_once(_keeps(route, kept))
            settings = kept or settings
        if self._sandboxed or settings.sandbox.enabled:
            self._sandboxed = True
            services.journal.put(SANDBOX_SLOT, SandboxChoice(enabled=True))
            sandbox = settings.sandbox.model_copy(update={"enabled": True})
            settings = settings.model_copy(update={"sandbox": sandbox})
        if self._turn_model:
            settings = settings.model_copy(update={"model": self._turn_model})
        services.setup = offered.model_copy(update={"settings": settings})
        now = self._route if services.unroutable else route_of(services, settings)
        services.publisher.update(server=now.server if now else "", provider=now and now.provider)

    def turn_started(self) -> None:
        """The first turn ties the session to its provider."""
        services = self._services
        if services.setup.connected and (
            route := self._route or route_of(services, services.settings)
        ):
            self._save(route)

    def use_for_turn(self, model: str) -> None:
        """Have another model of the session's server answer the running turn."""
        services = self._services
        own, self._turn_model = services.publisher.state.model, model
        self._take_again()
        if (name := services.publisher.state.model) != own:
            services.journal.put(_BORROWED_SLOT, _Borrowed(names=self._borrowed | {name}))

    def turn_ended(self) -> None:
        if self._turn_model:
            self._turn_model = ""
            self._take_again()

    @property
    def _borrowed(self) -> frozenset[str]:
        return (self._services.journal.get(_BORROWED_SLOT, _Borrowed) or _Borrowed()).names

    def _take_again(self) -> None:
        self._take(self._offered)
        self._connection.announce()
        self._services.refresh()

    async def before_resume(self) -> None:
        await self.before_turn()

    async def before_turn(self) -> None:
        """Ask the user whether to move a session that has nowhere certain to go."""
        services, old = self._services, self._route
        new = route_of(services, services.settings) if services.unroutable else None
        if (
            old is None
            or new is None
            or not (services.capabilities.shows_cards and services.setup.connected)
        ):
            return
        gone = (
            "" if settings_for(services, services.settings, old) else ", which is no longer set up"
        )
        text = (
            f"This session was held with {_describe(old)}{gone}. "
            f"Send all of it to {_describe(new)}?"
        )
        question = Question(question=text, options=(_STAY, _MOVE))
        decision = await self._approvals.ask((question,), CardOrigin())
        if decision.answers == (_MOVE,) and self._route == old:
            self._save(new)
            self._take_again()

    def _follows(self, route: ModelRoute, before: ModelRoute | None, default: ModelRoute) -> bool:
        """Whether the session takes the model that the settings now name. On its own server it also
        follows a reload, and the correction of a model that has never answered."""
        if self._services.delegation is not None:
            return self._offered.moves_session
        is_same_server = (route.server, route.provider) == (default.server, default.provider)
        journal = self._services.journal
        is_cut_off = WORK_SLOT in journal.slots or CUT_OFF_SLOT in journal.slots
        is_unproven = not (journal.info.model or is_cut_off)
        return self._offered.moves_session or (is_same_server and (route == before or is_unproven))

    def _save(self, route: ModelRoute) -> None:
        self._route = route
        self._services.journal.put(ROUTE_SLOT, route)

    def _with_model(self, route: ModelRoute, default: ModelRoute | None) -> ModelRoute:
        """A model that was left to the server is the one that last answered. A server of the
        user's own goes on choosing, since it has only what they have loaded."""
        if route.model or route.server == LOCAL:
            return route
        if route == default and Address(route.server).is_self_hosted:
            return route
        others = (*self._services.settings.fallback_models, *self._borrowed)
        for entry in reversed(self._services.journal.entries):
            if isinstance(entry.body, AssistantMessage) and (origin := entry.body.origin):
                if any(origin.model in (name, name.partition("/")[2]) for name in others):
                    continue
                if origin.base_url and servers.of_origin(origin.base_url) == route.server:
                    return route.model_copy(update={"model": origin.model})
                break
        return route


def route_of(services: Services, settings: Settings) -> ModelRoute | None:
    """Where these settings would send a new session."""
    if settings.local:
        return ModelRoute(server=LOCAL, model=settings.local_model or "")
    with suppress(Refused):  # the first request says what is wrong
        if endpoint := resolve(settings, services.environment):
            name = (settings.model or "").partition("/")[0]
            provider = name if name in settings.providers and name != _OWN_TABLE else None
            server = servers.identity(endpoint.base_url)
            return ModelRoute(server=server, model=endpoint.model, provider=provider)
    return None


def settings_for(services: Services, settings: Settings, route: ModelRoute) -> Settings | None:
    """`settings` changed to follow `route`, or None if its server is not set up."""
    default = route_of(services, settings)
    is_default = default and (route.server, route.model) == (default.server, default.model)
    if default and is_default and route.provider in (None, default.provider):
        return settings
    if route.server == LOCAL:
        local_model = route.model or settings.local_model
        if settings.local and local_model == settings.local_model:
            return settings
        return settings.model_copy(update={"local": True, "local_model": local_model})
    for name, connection in _connections(services, settings, route):
        table = connection.model_copy(update={"model": route.model or None})
        model = f"{name}/{route.model}" if route.model else name
        changes = {"local": False, "model": model, "providers": {**settings.providers, name: table}}
        candidate = settings.model_copy(update=changes)
        if (found := route_of(services, candidate)) and found.server == route.server:
            return candidate
    return None


def _is_ambiguous(services: Services, held: ModelRoute, named: ModelRoute) -> bool:
    """Whether a model's bare name, which means the default server, may have been meant for the
    session's own provider. The name of the default model itself leaves no doubt."""
    is_bare = named.provider is None and named.server not in (LOCAL, held.server)
    if not is_bare or not (held.server == LOCAL or held.provider in services.settings.providers):
        return False
    if settings_for(services, services.settings, held) is None:
        return False
    with suppress(Refused):
        unflagged = loader.load(services.home, services.folder, services.environment, {}).settings
        return route_of(services, unflagged) != named
    return True


def _connections(
    services: Services, settings: Settings, route: ModelRoute
) -> Iterator[tuple[str, ConnectionSettings]]:
    """Every server that is set up, with its table's name, the likeliest first."""
    if route.provider in settings.providers:
        yield route.provider, settings.providers[route.provider]
    yield (
        _OWN_TABLE,
        ConnectionSettings(
            **{key: getattr(settings, key) for key in ConnectionSettings.model_fields}
        ),
    )
    yield from settings.providers.items()
    with suppress(Refused):  # a file that has been spoilt since the start sets nothing up
        for connection in loader.outranked(services.home, services.folder, services.environment):
            yield _OWN_TABLE, connection


def _describe(route: ModelRoute) -> str:
    where = servers.describe(route.server)
    return f"{route.model} at {where}" if route.model and route.server != LOCAL else where


def _keeps(route: ModelRoute, settings: Settings) -> str:
    table = (settings.model or "").partition("/")[0]
    name = f"{table}/MODEL" if table != _OWN_TABLE and not settings.local else "MODEL"
    return f"this session stays with {_describe(route)}; for another model there, use -m {name}"


def _ambiguous(held: ModelRoute, named: ModelRoute) -> str:
    name = named.model
    stay = f"--local -m {name}" if held.server == LOCAL else f"-m {held.provider}/{name}"
    return (
        f"this session is held with {_describe(held)}, but {name} alone means the default server; "
        f"pass {stay} to keep the session where it is, or also set REPRISE_MODEL={name} to send "
        f"it to {named.server}"
    )


def _unroutable(route: ModelRoute, default: ModelRoute | None) -> str:
    text = f"this session was held with {_describe(route)}, which is no longer set up"
    if default is None:
        return f"{text}; set it up again, or name another provider with -m"
    name = "/".join(filter(None, (default.provider, default.model))) or "MODEL"
    flag = "--local" if default.server == LOCAL else f"-m {name}"
    where = servers.describe(default.server)
    return f"{text}; set it up again, or pass {flag} to send the session to {where}"
