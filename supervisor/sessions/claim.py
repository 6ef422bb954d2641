"""Taking leases: the I/O around `leases`."""

from contextlib import suppress

import trio

from reprise.actors.protocol.gateway import HandOver
from reprise.actors.protocol.store import FindSession, Found, SwapLease
from reprise.actors.protocol.view import Holder
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.processes import Process
from reprise.supervisor.gateway import client
from reprise.supervisor.leases import cleanup, runs, terminal_pids
from reprise.supervisor.leases.rules import LeaseState, LeaseWatch, holder_of
from reprise.supervisor.services import SupervisorServices

LOOK_EVERY_S = 0.25
_ANSWER_WITHIN_S = 1.0
_HAND_OVER_WITHIN_S = 20.0
_RETURN_WITHIN_S = 15.0


class Claim:
    """An attempt, perhaps a long one, to own one session."""

    def __init__(self, services: SupervisorServices, session: str) -> None:
        self._services = services
        self._session = session
        self._watch = LeaseWatch(services.run.id)
        self._last: Holder | None = None
        self._terminals: list[Process] = []  # its terminals, noted before its folder is swept
        self._wait_until: float | None = None

    async def try_once(self, *, tactful: bool = False) -> tuple[Found, Holder | None]:
        """Take the lease if it may be taken; otherwise say who holds it. A viewer is `tactful`:
        it leaves a screen whose supervisor has died the time to come back with another."""
        services = self._services
        while True:
            found = await services.store(FindSession(reference=self._session, exact=True))
            owner = found.lease.owner
            seen = runs.status_of(services.home, owner) if owner else None
            verdict = self._watch.judge(found.lease, seen, trio.current_time())
            if verdict is LeaseState.HELD:
                assert owner is not None and seen is not None
                self._last, self._wait_until = holder_of(owner, seen), None
                self._terminals = terminal_pids.of(services.home.runs / owner)
                return found, self._last
            if tactful and verdict is LeaseState.DEAD and self._is_coming_back(owner):
                return found, self._last
            try:
                # Even a lease that is ours gets a new epoch, which fences whatever held it here.
                found = await services.store(self._swap_for(found))
            except Refused as refusal:
                if refusal.code != "fenced":
                    raise
                continue
            if owner is not None and verdict is not LeaseState.MINE:
                await cleanup.end_commands(services.home, owner, self._session)
            return found, None

    async def settle(self, *, forced: bool) -> tuple[Found, Holder | None]:
        """Ask the holder for it. One that does not answer is watched until it proves frozen."""
        warned = False
        while True:
            found, holder = await self.try_once()
            if holder is None:
                return found, None
            if await self._answers(found, forced):
                return await self.try_once()
            if not warned and not forced:
                self._services.warn(
                    f"waiting for {holder.description} to let go of {self._session}"
                )
                warned = True
            await trio.sleep(LOOK_EVERY_S)

    def _is_coming_back(self, dead: str | None) -> bool:
        if self._last is None or self._last.supervisor != dead:
            return False
        self._wait_until = self._wait_until or trio.current_time() + _RETURN_WITHIN_S
        lives = any(terminal.is_alive() for terminal in self._terminals)
        return lives and trio.current_time() < self._wait_until

    async def _answers(self, found: Found, forced: bool) -> bool:
        """Whether the holder said that it keeps the session, or has handed it over."""
        run = self._services.run
        request = HandOver(session=self._session, to=run.id, socket=run.socket, forced=forced)
        with suppress(Refused), trio.move_on_after(_HAND_OVER_WITHIN_S if forced else 3.0):
            address = found.lease.socket or ""
            async with client.connect(address, self._services.token, _ANSWER_WITHIN_S) as peer:
                try:
                    await peer.call(request)
                except Refused as refusal:
                    return refusal.code == "locked"
                return True
        return False

    def _swap_for(self, found: Found) -> SwapLease:
        run = self._services.run
        return SwapLease(
            session=self._session, seen_epoch=found.lease.epoch, owner=run.id, socket=run.socket
        )
