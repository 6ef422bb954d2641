"""Parking a turn until its model's server takes requests again, or going to a fallback."""

import random
import time
from collections import Counter
from collections.abc import Sequence

import trio

from reprise.actors.conversation.feature import Feature, Slash, built_in
from reprise.actors.conversation.holds import route_of
from reprise.actors.conversation.model_connection import ModelConnection
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery
from reprise.actors.conversation.turn.fallbacks import describe, fallback_endpoints
from reprise.actors.conversation.turn.wait_reports import WaitReports
from reprise.actors.protocol.content import AssistantMessage
from reprise.actors.protocol.conversation import Reconfigure
from reprise.actors.protocol.entries import Halt
from reprise.actors.protocol.waits import (
    WAIT_SLOT,
    Hold,
    SavedWaits,
    Setback,
    ShowFallback,
    ShowWait,
)
from reprise.actors.providers import retries
from reprise.actors.providers.address import Address
from reprise.actors.providers.model import Model
from reprise.actors.providers.request import ModelError
from reprise.actors.runtime import addresses
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Handlers
from reprise.actors.settings.endpoint import Endpoint
from reprise.actors.text.figures import clock_time

_LOOK_AGAIN_S = 1.0  # trio's clock stands still in a suspend, so no sleep is longer
_STAGGER_S = (0.3, 3.0)  # how long after the first one each of the others tries


class Waits(Feature):
    """Decides where and when a turn's next request goes. No request goes to a route that has a
    hold, whoever placed it, until the wall clock says that it is over or the user lifts it."""

    def __init__(self, services: Services, connection: ModelConnection) -> None:
        self._services = services
        self._connection = connection
        self._holds = connection.holds
        self._stagger_s = random.uniform(*_STAGGER_S)
        self._changed = trio.Event()  # the settings did, or the user lifted a hold
        self._fallbacks: tuple[str, list[Endpoint]] | None = None  # after the route they are for
        self._skipped: set[str] = set()  # fallbacks that failed for good during this wait
        self._failed: Counter[str] = Counter()  # attempts at each route since its last answer
        self._cut = 0  # parked attempts whose answers were cut, and so paid for
        self._reached: set[str] = set()
        self._fallback_used: Endpoint | None = None  # by the request in hand
        self._since: float | None = None  # when the wait for the next answer began
        self._was_ended = False  # the last turn ended in a wait, so the next one tries at once
        self._reports = WaitReports(services, self._in_force)

    def handlers(self) -> Handlers:
        return {
            ShowWait: self._show_for_subagent,
            ShowFallback: lambda message: self._services.warn_once(message.text),
        }

    async def commands(self) -> Sequence[Slash]:
        return [built_in("retry", self._try_now)] if self._services.publisher.state.waiting else []

    async def load(self) -> None:
        journal = self._services.journal
        if (saved := journal.get(WAIT_SLOT, SavedWaits)) is None:
            return
        journal.put(WAIT_SLOT, SavedWaits(holds=saved.holds))
        for hold in saved.holds:
            self._reached.add(hold.route)
            if self._holds.get(hold.route) is None:
                self._holds.put(hold)

    def configure(self) -> None:
        before, self._fallbacks = self._fallbacks, None
        self._skipped.clear()
        if (fallback := self._connection.fallback) is not None:
            has_moved = before is None or before[0] != self._own_route
            if has_moved or fallback not in self._routes().values():
                self._connection.use_fallback(None)
        self._wake()

    def turn_started(self) -> None:
        if self._was_ended:
            self._was_ended = False
            self._lift()

    async def answered(self, answer: AssistantMessage) -> None:
        self._since, self._cut = None, 0
        if self._failed:
            del self._failed[route_of(self._used)]

    def turn_interrupted(self, halt: Halt) -> None:
        """It may have been a subagent that waited."""
        self._was_ended = self._connection.fallback is None and bool(self._in_force())

    def turn_ended(self) -> None:
        self._since, self._cut = None, 0
        self._failed.clear()
        self._reports.save()
        if self._connection.fallback is not None:
            self._services.nursery.start_soon(self._return_while_idle)

    async def until_clear(self) -> None:
        """Return once a route is open, with the connection set to it. Raises `Refused` if a script
        would have to wait for too long."""
        services = self._services
        self._fallback_used = None
        if not self._holds:
            return
        if (own := self._connection.own_endpoint()) is not None and not own.model:
            await (await self._connection.model()).limits()  # a route includes the chosen model
        try:
            while (hold := self._choose_route()) is not None:
                self._was_ended = True
                self._since = self._since or time.time()
                shown = self._reports.own
                if shown is None or abs(shown.until - hold.wait.until) > _LOOK_AGAIN_S:
                    self._check_patience(hold)
                    self._reports.show_own(hold.wait, self._own_route, self._failed[hold.route])
                with trio.move_on_after(max(0, min(_LOOK_AGAIN_S, self._left_s(hold)))):
                    await self._changed.wait()
                services.made_progress()
            self._was_ended = False
        finally:
            self._reports.show_own(None)

    def request_to(self, model: Model) -> None:
        """Call before each request. Its failure belongs to it, even if the user moves on."""
        self._model, self._fallback_used = model, self._connection.fallback

    def takes_over(self, delay_s: float | None) -> bool:
        """Whether the request's quick retries should end, for a wait or for another model."""
        if self._services.settings.local:
            return False
        route = route_of(self._used)
        is_spent = self._failed[route] >= self._services.settings.retry.attempts
        is_left = route not in self._routes() or self._hold_on(route) is not None
        return (delay_s or 0) > retries.QUICK_WAIT_S or is_spent or is_left

    def postpones(self, setback: Setback) -> bool:
        """Whether the request will be made again, after a wait or at another model."""
        services, route, routes = self._services, route_of(self._used), self._routes()
        retry = services.settings.retry
        if route not in routes:
            return bool(routes)
        self._failed[route] += setback.attempts
        self._cut += setback.kind == "cut" and setback.delay_s is None
        if setback.kind != "unreachable":
            self._reached.add(route)
        if self._cut >= retry.attempts or not self._has_answered(route, routes[route]):
            return False
        wait = retries.wait_after(setback, self._failed[route], retry, time.time())
        is_plain_script = not services.capabilities.waits_long and retry.max_wait_s is None
        is_spent = not wait.stated or self._failed[route] >= retry.attempts
        if is_plain_script and is_spent and len(routes) == 1:
            return False
        held = self._hold_on(route)
        if held is None or (wait.stated and (wait.until > held.wait.until or not held.wait.stated)):
            lost = setback.kind == "unreachable"
            self._holds.put(Hold(route=route, wait=wait, first=services.session, unreachable=lost))
        return True

    def skips_fallback(self, error: ModelError | Refused) -> bool:
        """After a failure that no wait can cure: whether it was only a fallback's."""
        fallback = self._fallback_used
        if fallback is None or (isinstance(error, ModelError) and error.cause == "budget"):
            return False
        self._skipped.add(route_of(fallback))
        self._reports.tell(f"the fallback {describe(fallback)} failed: {error.text}")
        return True

    @property
    def _used(self) -> Endpoint:
        return self._fallback_used or self._model.endpoint

    @property
    def _own_route(self) -> str:
        return next(iter(self._routes()), "")

    def _in_force(self) -> tuple[Hold, ...]:
        return (*filter(None, map(self._hold_on, self._routes())),) if self._holds else ()

    def _routes(self) -> dict[str, Endpoint]:
        """The session's own and then its fallbacks. The local model has none."""
        if (own := self._connection.own_endpoint()) is None:
            return {}
        if self._fallbacks is None or self._fallbacks[0] != route_of(own):
            self._fallbacks = route_of(own), fallback_endpoints(self._services, own)
        usable = (one for one in self._fallbacks[1] if route_of(one) not in self._skipped)
        return {route_of(one): one for one in (own, *usable)}

    def _hold_on(self, route: str) -> Hold | None:
        hold = self._holds.get(route)
        return hold if hold is not None and self._left_s(hold) > 0 else None

    def _left_s(self, hold: Hold) -> float:
        follows = self._reports.own is not None and hold.first != self._services.session
        return hold.wait.until + (self._stagger_s if follows else 0) - time.time()

    def _has_answered(self, route: str, endpoint: Endpoint) -> bool:
        """An address that has never answered is more likely wrong than down."""
        services, plain = self._services, Address(endpoint.base_url).plain
        if route in self._reached or (services.delegation and route == self._own_route):
            return True
        answers = (entry.body for entry in services.journal.entries)
        origins = (one.origin for one in answers if isinstance(one, AssistantMessage))
        return any(origin is not None and origin.base_url == plain for origin in origins)

    def _choose_route(self) -> Hold | None:
        """Take the first open route. If there is none, return the hold that ends first."""
        connection, held = self._connection, list[Hold]()
        for route, endpoint in self._routes().items():
            hold = self._hold_on(route)
            if hold is not None and (not hold.unreachable or self._has_answered(route, endpoint)):
                held.append(hold)
                continue
            if held and connection.fallback != endpoint:
                wait = f"waiting until {clock_time(held[0].wait.until)}"
                self._reports.tell(
                    f"{held[0].wait.reason}; using {describe(endpoint)} instead of {wait}"
                )
            elif not held and connection.fallback is not None:
                self._reports.tell(
                    f"the wait is over, so the work goes back to {describe(endpoint)}"
                )
            if not held:
                self._skipped.clear()
            connection.use_fallback(endpoint if held else None)
            return None
        connection.use_fallback(None)
        return min(held, key=self._left_s, default=None)

    def _check_patience(self, hold: Hold) -> None:
        services, now = self._services, time.time()
        if not services.capabilities.waits_long:
            waited_s, failed = now - (self._since or now), self._failed[hold.route]
            if why := retries.too_long(hold.wait, services.settings.retry, failed, waited_s, now):
                raise Refused("busy", why)

    async def _show_for_subagent(self, message: ShowWait) -> None:
        """A subagent that waits also follows the session to another model."""
        services, key = self._services, object()
        self._reports.show(key, message.wait)
        try:
            while True:
                changed = self._changed
                if self._own_route != message.route and not services.unroutable:
                    setup = services.setup.model_copy(update={"moves_session": True})
                    subagent = addresses.conversation(message.session)
                    await services.mailbox.call(subagent, Reconfigure(setup=setup))
                services.made_progress()
                await changed.wait()
        finally:
            self._reports.show(key, None)

    async def _return_while_idle(self) -> None:
        """Keep the published model true between turns."""
        while self._connection.fallback and recovery.TURN not in self._services.journal.slots:
            self._choose_route()
            await trio.sleep(_LOOK_AGAIN_S)

    async def _try_now(self, _words: str) -> str:
        self._lift()
        return "Trying again now."

    def _lift(self) -> None:
        for hold in self._in_force():
            over = hold.wait.model_copy(update={"until": time.time()})
            self._holds.put(hold.model_copy(update={"wait": over, "first": self._services.session}))
        self._wake()

    def _wake(self) -> None:
        self._changed.set()
        self._changed = trio.Event()
