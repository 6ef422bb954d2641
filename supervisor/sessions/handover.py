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
    def __init__(self, services: SupervisorServices, rooms: SessionRegistry) -> None:
        self._services = services
        self._rooms = rooms

    async def acquire(self, session: str, *, forced: bool) -> Snapshot:
        room = self._rooms.get(session)
        async with room.changing:
            if room.lease is None:
                await room.acquire(forced=forced, patient=forced)
        return room.feed.view

    async def hand_over(self, request: HandOver) -> None:
        rooms = self._rooms
        room = rooms.open_now.get(request.session)
        if room is not None and (rooms.closing or not room.users):
            async with room.changing:  # it may be on its way out already
                room = rooms.open_now.get(request.session)
        if room is None or room.lease is None:
            await rooms.release_stale(request.session)
            return
        if room.delegation or (not request.forced and (room.users or room.busy)):
            raise Refused("locked", f"{room.id} is in use")
        await rooms.apart(self._hand_over, room, request)

    async def verify_leases(self) -> None:
        """After this process was stopped or asleep, when others may have taken its sessions."""
        for room in list(self._rooms.open_now.values()):
            with suppress(Refused):
                found = await self._services.store(FindSession(reference=room.id, exact=True))
                if room.lease is not None and found.lease.owner != self._services.run.id:
                    await self._rooms.apart(self._become_viewer, room)

    def give_up(self, message: GiveUp) -> None:
        if room := self._rooms.open_now.get(message.session):
            if message.fenced:
                self._services.nursery.start_soon(self._become_viewer, room)
            else:
                self._rooms.lost(room, message.reason)

    async def _hand_over(self, room: OpenSession, request: HandOver) -> None:
        async with room.changing:
            if room.lease is not None:
                if lease := await room.wind("another terminal took it over", _FINISH_STEP_S):
                    await room.release(lease, request.to, request.socket)
                await self._view_or_forget(room)

    async def _become_viewer(self, room: OpenSession) -> None:
        async with room.changing:
            if await room.abandon():
                await self._view_or_forget(room)

    async def _view_or_forget(self, room: OpenSession) -> None:
        why = f"{room.id} was taken over by another Reprise"
        try:
            await self._services.store(FindSession(reference=room.id, exact=True))
        except Refused as refusal:
            if refusal.code == "missing":
                why = f"{room.id} is no longer in {self._services.home.database}: not saved"
        if room.users and room.setup.front == "screen" and room.delegation is None:
            with suppress(Refused):
                for follower in room.followers - room.users:
                    follower.unfollow(room.id, why)
                await room.acquire()
                room.feed.publish(Warned(text=why))
                self._rooms.review(room)
                return
        self._rooms.forget(room, why)
