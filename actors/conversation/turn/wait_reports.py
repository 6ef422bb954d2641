"""Telling the user about waits and fallbacks, also those of subagents."""

import time
from collections.abc import Callable
from contextlib import suppress

import trio

from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery
from reprise.actors.protocol.events import Retrying, Wait
from reprise.actors.protocol.waits import WAIT_SLOT, Hold, SavedWaits, ShowFallback, ShowWait
from reprise.actors.runtime import addresses
from reprise.actors.runtime.errors import Refused


class WaitReports:
    """Keeps `State.waiting` and its slot true. A subagent's wait is a call to its parent that stays
    open, so the parent stops showing it however the subagent ends."""

    def __init__(self, services: Services, holds: Callable[[], tuple[Hold, ...]]) -> None:
        self._services = services
        self._holds = holds
        self._shown: dict[object, Wait] = {}
        self._parent_call = trio.CancelScope()

    @property
    def own(self) -> Wait | None:
        return self._shown.get(self)

    def show_own(self, wait: Wait | None, route: str = "", failed: int = 0) -> None:
        self.show(self, wait, failed)
        self._parent_call.cancel()
        if wait is not None and self._services.delegation is not None:
            self._parent_call = trio.CancelScope()
            message = ShowWait(session=self._services.session, route=route, wait=wait)
            self._services.nursery.start_soon(self._call_parent, message, self._parent_call)

    def show(self, waiter: object, wait: Wait | None, failed: int = 0) -> None:
        """Several who wait for the same time are announced once."""
        services, now = self._services, time.time()
        before = services.publisher.state.waiting
        self._shown.pop(waiter, None)
        if wait is not None:
            self._shown[waiter] = wait
        self.save()
        if wait is not None and wait.until > max(now, before.until + 1 if before else 0):
            attempt = max(failed, 1) + 1
            retrying = Retrying(
                reason=wait.reason,
                delay_s=wait.until - now,
                attempt=attempt,
                attempts=max(attempt, services.settings.retry.attempts),
                until=wait.until,
            )
            services.publisher.emit(retrying)

    def save(self) -> None:
        journal, waiting = self._services.journal, next(reversed(self._shown.values()), None)
        holds = self._holds() if waiting or recovery.TURN in journal.slots else ()
        journal.put(WAIT_SLOT, SavedWaits(holds=holds, waiting=waiting) if holds else None)
        self._services.publisher.update(waiting=waiting)

    def tell(self, text: str) -> None:
        services = self._services
        services.publisher.warn(text)
        if services.delegation is not None:
            parent = addresses.conversation(services.top_session)
            message = ShowFallback(text=f"in a subagent: {text}")
            services.nursery.start_soon(services.mailbox.cast, parent, message)

    async def _call_parent(self, message: ShowWait, scope: trio.CancelScope) -> None:
        with scope, suppress(Refused):
            await self._services.call_parent(message)
