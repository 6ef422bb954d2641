"""Sessions that change hands: taken from another supervisor, given to one, or found lost."""

from contextlib import suppress

from reprise.actors.protocol.events import Warned
from reprise.actors.protocol.gateway import HandOver
from reprise.actors.protocol.store import FindSession
from reprise.actors.protocol.supervisor import GiveUp
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime.errors import Refused
from reprise.supervisor.services import SupervisorServices
from reprise.supervisor.sessions.open_session import OpenSession
from reprise.supervisor.sessions.registry import SessionRegistry

_FINISH_STEP_S = 3.0


class Handovers:
    """Moves leases between supervisors. A session's work is stopped and saved before its lease is
    given away, and its users stay on as viewers if their front end can."""

    def __init__(self, services: SupervisorServices, registry: SessionRegistry) -> None:
        self._services = services
        self._registry = registry

    async def acquire(self, session_id: str, *, forced: bool) -> Snapshot:
        session = self._registry.get(session_id)
        async with session.ownership_lock:
            if session.lease is None:
                await session.acquire(forced=forced, asks_owner=forced)
        return session.feed.view

    async def hand_over(self, request: HandOver) -> None:
        registry = self._registry
        session = registry.sessions.get(request.session)
        if session is not None and (registry.closing or not session.users):
            async with session.ownership_lock:  # it may be on its way out already
                session = registry.sessions.get(request.session)
        if session is None or session.lease is None:
            await registry.release_stale(request.session)
            return
        if session.delegation or (not request.forced and (session.users or session.busy)):
            raise Refused("locked", f"{session.id} is in use")
        await self._services.run_to_completion(self._hand_over, session, request)

    async def verify_leases(self) -> None:
        """Let go of the sessions that others took while this process was stopped or asleep."""
        for session in list(self._registry.sessions.values()):
            with suppress(Refused):
                found = await self._services.store(FindSession(reference=session.id, exact=True))
                if session.lease is not None and found.lease.owner != self._services.run.id:
                    await self._services.run_to_completion(self._become_viewer, session)

    def give_up(self, message: GiveUp) -> None:
        if session := self._registry.sessions.get(message.session):
            if message.fenced:
                self._services.nursery.start_soon(self._become_viewer, session)
            else:
                self._registry.close_soon(session, message.reason)

    async def _hand_over(self, session: OpenSession, request: HandOver) -> None:
        async with session.ownership_lock:
            if session.lease is not None:
                if lease := await session.stop("another terminal took it over", _FINISH_STEP_S):
                    await session.release(lease, request.to, request.socket)
                await self._view_or_forget(session)

    async def _become_viewer(self, session: OpenSession) -> None:
        async with session.ownership_lock:
            if await session.abandon():
                await self._view_or_forget(session)

    async def _view_or_forget(self, session: OpenSession) -> None:
        why = f"{session.id} was taken over by another Reprise"
        try:
            await self._services.store(FindSession(reference=session.id, exact=True))
        except Refused as refusal:
            if refusal.code == "missing":
                why = f"{session.id} is no longer in {self._services.home.database}: not saved"
        if session.users and session.setup.capabilities.can_view and session.delegation is None:
            with suppress(Refused):
                for follower in session.followers - session.users:
                    follower.unfollow(session.id, why)
                await session.acquire()
                session.feed.publish(Warned(text=why))
                self._registry.close_if_unused(session)
                return
        self._registry.forget(session, why)
