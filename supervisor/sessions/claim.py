"""Taking a session's lease, by the rules in `leases.rules`."""

import trio

from reprise.actors.protocol.gateway import HandOver
from reprise.actors.protocol.store import FindSession, Found, SwapLease
from reprise.actors.protocol.view import Holder
from reprise.actors.runtime.errors import Refused
from reprise.supervisor.gateway import client
from reprise.supervisor.leases import cleanup, runs
from reprise.supervisor.leases.rules import (
    LeaseState,
    LeaseWatch,
    holder_of,
    other_token_text,
    other_version_text,
)
from reprise.supervisor.leases.succession import RETURN_WITHIN_S, Succession
from reprise.supervisor.services import SupervisorServices

POLL_EVERY_S = 0.25
_ANSWER_WITHIN_S = 1.0
_HAND_OVER_WITHIN_S = 20.0
_RESTARTING = "another Reprise, which is starting again after a crash"


class LeaseClaim:
    """An attempt to own one session. It never takes the lease of an owner that is alive and
    making progress, and it ends the last owner's commands before it reports success."""

    def __init__(self, services: SupervisorServices, session: str) -> None:
        self._services = services
        self._session = session
        self._watch = LeaseWatch(services.run.id)
        self._last: Holder | None = None
        self._wait_until: float | None = None

    async def try_once(self) -> tuple[Found, Holder | None]:
        """Take the lease if it may be taken; otherwise say who holds it. The successor of an
        owner that has died is left the time to come for it."""
        services = self._services
        while True:
            found = await services.store(FindSession(reference=self._session, exact=True))
            owner = found.lease.owner
            status = runs.status_of(services.home, owner) if owner else None
            state = self._watch.judge(found.lease, status, trio.current_time())
            if state is LeaseState.HELD:
                assert owner is not None and status is not None
                self._last, self._wait_until = holder_of(owner, status), None
                return found, self._last
            if owner and state is LeaseState.DEAD and self._is_coming_back(found.lease.socket):
                restarting = Holder(supervisor=owner, pid=0, description=_RESTARTING)
                return found, self._last or restarting
            try:
                # Even a lease that is ours gets a new epoch, which fences whatever held it here.
                found = await services.store(self._swap_for(found))
            except Refused as refusal:
                if refusal.code != "fenced":
                    raise
                continue
            if owner is not None and state is not LeaseState.MINE:
                await cleanup.end_commands(services.home, owner, self._session)
            return found, None

    async def negotiate(self, *, forced: bool) -> tuple[Found, Holder | None]:
        """Ask the holder for it. One that does not answer is watched until it proves frozen."""
        warned = False
        while True:
            found, holder = await self.try_once()
            if holder is None:
                return found, None
            if await self._answers(found, holder, forced):
                return await self.try_once()
            if not warned and not forced:
                self._services.warn(
                    f"waiting for {holder.description} to let go of {self._session}"
                )
                warned = True
            await trio.sleep(POLL_EVERY_S)

    def _is_coming_back(self, socket: str | None) -> bool:
        if socket is None or socket == self._services.run.socket:
            return False
        self._wait_until = self._wait_until or trio.current_time() + RETURN_WITHIN_S
        return trio.current_time() < self._wait_until and Succession(socket).is_coming_back()

    async def _answers(self, found: Found, holder: Holder, forced: bool) -> bool:
        """Whether the holder said that it keeps the session, or has handed it over."""
        run = self._services.run
        request = HandOver(session=self._session, to=run.id, socket=run.socket, forced=forced)
        address = found.lease.socket or ""
        with trio.move_on_after(_HAND_OVER_WITHIN_S if forced else 3.0):
            try:
                async with client.connect(address, self._services.token, _ANSWER_WITHIN_S) as peer:
                    await peer.call(request)
                    return True
            except Refused as refusal:
                if refusal.code == "incompatible":
                    raise Refused("locked", other_version_text(self._session, holder)) from None
                if refusal.code == "invalid":  # it is alive, so waiting would never end
                    text = other_token_text(self._session, holder, self._services.home.token)
                    raise Refused("locked", text) from None
                return refusal.code == "locked"
        return False

    def _swap_for(self, found: Found) -> SwapLease:
        run = self._services.run
        return SwapLease(
            session=self._session, seen_epoch=found.lease.epoch, owner=run.id, socket=run.socket
        )
