"""Whether the mode `sandboxed` can work, when a card offers it, and when a session starts in it."""

import trio

from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn.allowed_rules import AllowedRules
from reprise.actors.settings.schema import Mode

TURNING_OFF = "/approvals revoke sandboxed turns that off"
_OFFERED_ON = (1, 5, 20)  # of the cards that the mode would have spared
_CARD_WAITS_S = 1.0


class SandboxOffer:
    """The sandbox is tried once, when a card first needs to know. A trial that hangs holds up only
    that card, and briefly."""

    def __init__(self, services: Services, rules: AllowedRules) -> None:
        self._services = services
        self._rules = rules
        self._tried: trio.Event | None = None
        self._works = False
        self._cards = 0
        self._in_order = trio.StrictFIFOLock()

    async def problem(self) -> str | None:
        """Why the mode cannot work here, or None if it can."""
        from reprise.actors.sandbox.bubblewrap import mode_problem

        services = self._services
        return await mode_problem(
            services.settings.sandbox, services.home, services.folder, services.environment
        )

    async def works(self) -> bool:
        async def try_out(tried: trio.Event) -> None:
            self._works = await self.problem() is None
            tried.set()

        async with self._in_order:
            if self._tried is None:
                self._tried = trio.Event()
                self._services.nursery.start_soon(try_out, self._tried)
                with trio.move_on_after(_CARD_WAITS_S):
                    await self._tried.wait()
        return self._works

    @property
    def is_open(self) -> bool:
        """A user who has turned the mode off for the project is not asked again."""
        is_manual = self._services.publisher.state.mode == "manual"
        is_left = self._cards < _OFFERED_ON[-1]
        return is_manual and is_left and self._rules.project().sandboxed is not False

    def count_card(self) -> bool:
        """Count a card that the mode would have spared. Returns whether it makes the offer."""
        self._cards += 1
        return self._cards in _OFFERED_ON

    async def starting_mode(self) -> Mode:
        services, mode = self._services, self._services.settings.permissions
        setup = services.setup
        is_free = setup.mode_is_default and not setup.leaves_sandbox and mode != "read-only"
        if not (is_free and self._rules.project().sandboxed):
            return mode
        if problem := await self.problem():
            services.publisher.warn(
                f"this project's sessions start sandboxed ({TURNING_OFF}), but this one is in "
                f"manual, because {problem}"
            )
            return "manual"
        if not services.capabilities.shows_notes:  # it has no footer that shows the mode
            services.publisher.warn(f"this project's sessions start sandboxed; {TURNING_OFF}")
        return "sandboxed"
