"""Keeping one plugin running: each life is an actor, and a crash earns another within a budget."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import trio

from reprise.actors.conversation.features.plugins.sources import Source, surroundings, title
from reprise.actors.conversation.services import Services
from reprise.actors.protocol import plugins
from reprise.actors.protocol.supervisor import Dismiss
from reprise.actors.runtime import addresses
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Message, Returns

R = TypeVar("R", bound=Message)

RESTART_DELAYS_S = (0.1, 1.0, 4.0)
STEADY_AFTER_S = 60.0  # a life this long fills the budget again


class Keeper:
    def __init__(self, services: Services, source: Source, on_offer: Callable[[], None]) -> None:
        self.source = source
        self.offer = plugins.Offer()  # it outlasts a crash, so the requests' tools stay the same
        self.state: plugins.PluginState = "waiting" if source.enabled else "disabled"
        self._services = services
        self._on_offer = on_offer
        self._trouble = ""
        self._actor = ""
        self._changed = trio.Event()
        self._wanted = trio.CancelScope()
        self._one_life = trio.StrictFIFOLock()  # the last must have let go of its ports and files

    @property
    def title(self) -> str:
        return title(self.source.kind, self.source.name)

    @property
    def info(self) -> plugins.PluginInfo:
        source, offer = self.source, self.offer
        return plugins.PluginInfo(
            kind=source.kind,
            name=source.name,
            origin=source.origin,
            state=self.state,
            trouble=self._trouble,
            tools=tuple(one.name for one in offer.tools),
            commands=tuple(one.name for one in offer.commands),
            agents=tuple(one.name for one in offer.agents),
        )

    def start(self) -> None:
        """Afresh, if it is running."""
        self._wanted.cancel()
        self._wanted, self._trouble = trio.CancelScope(), ""
        self._become("starting")
        self._services.nursery.start_soon(self._keep, self._wanted)

    def change(self, source: Source | None) -> None:
        """End it. It may then be started as `source` has it."""
        self._wanted.cancel()
        self.source, self.offer, self._trouble = source or self.source, plugins.Offer(), ""
        self._become("waiting" if source and source.enabled else "disabled")

    async def while_in(self, *states: plugins.PluginState) -> None:
        while self.state in states:
            await self._changed.wait()

    async def until_ready(self) -> None:
        await self.while_in("starting", "restarting")
        if self.state != "ready":
            why = f": it {self._trouble}" if self._trouble else ""
            raise Refused("invalid", f"{self.title} is not running{why}")

    async def call(self, request: Returns[R]) -> R:
        """A call is never sent twice, since it may have had its effect."""
        await self.until_ready()
        try:
            return await self._services.mailbox.call(self._actor, request)
        except Refused as refusal:
            text = f"{self.title} {_what_it_did(refusal)}"
            if refusal.code == "busy":  # a crash is reported by `_keep`
                self._services.publisher.warn(text)
            raise Refused("invalid", text) from None

    async def _keep(self, wanted: trio.CancelScope) -> None:
        async with self._one_life:
            with wanted:
                await self._lives()
            await self._dismiss()

    async def _lives(self) -> None:
        delays = iter(RESTART_DELAYS_S)
        while True:
            began = trio.current_time()
            ending = await self._live()
            await trio.lowlevel.checkpoint_if_cancelled()
            if self._services.turn_lock.closing is not None:
                return self._become("failed")
            was_ready = self.state == "ready"
            delay_s: float | None = 0.0
            if not (was_ready and ending.code == "busy"):
                if was_ready and trio.current_time() - began > STEADY_AFTER_S:
                    delays = iter(RESTART_DELAYS_S)
                # One that never started is set up wrongly, and more tries would hold up turns.
                delay_s = None if self.state == "starting" else next(delays, None)
                self._report(ending, again=delay_s is not None)
            if delay_s is None:
                return self._become("failed")
            self._become("restarting")
            await self._dismiss()
            await trio.sleep(delay_s)

    async def _live(self) -> Refused:
        services, source = self._services, self.source
        start: plugins.StartServer | plugins.LoadExtension
        if isinstance(source.of, str):
            start = plugins.LoadExtension(source=source.of, surroundings=surroundings(services))
        else:
            start = plugins.StartServer(server=source.of, surroundings=surroundings(services))
        try:
            self._actor = await services.spawn(source.kind)
            offer = await services.mailbox.call(self._actor, start)
            while True:
                await trio.lowlevel.checkpoint_if_cancelled()
                self._take(offer)
                offer = await services.mailbox.call(self._actor, plugins.AwaitOffer())
        except Refused as refusal:
            return refusal

    async def _dismiss(self) -> None:
        await self._services.mailbox.call(addresses.SUPERVISOR, Dismiss(address=self._actor))

    def _take(self, offer: plugins.Offer) -> None:
        before, self.offer = self.offer, offer
        for problem in offer.problems:
            if problem not in before.problems:
                self._services.publisher.warn(f"{self.title} {problem}")
        if offer != before:
            self._on_offer()
        self._become("ready")

    def _report(self, ending: Refused, *, again: bool) -> None:
        self._trouble = self._services.mask.text(_what_it_did(ending))
        outcome = "starting it again" if again else "going on without it"
        self._services.publisher.warn(f"{self.title} {self._trouble} ({outcome})")

    def _become(self, state: plugins.PluginState) -> None:
        self.state = state
        self._changed.set()
        self._changed = trio.Event()


def _what_it_did(refusal: Refused) -> str:
    return "ended unexpectedly" if refusal.code == "gone" else refusal.text
