"""The sessions that are open in this supervisor, and when each is released."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import trio

from reprise.actors.protocol.command import Command
from reprise.actors.protocol.conversation import Amend, Reconfigure
from reprise.actors.protocol.gateway import Follow
from reprise.actors.protocol.retention import Relist
from reprise.actors.protocol.store import (
    Amendment,
    Commit,
    FindSession,
    Found,
    SwapLease,
    commit_id,
)
from reprise.actors.protocol.supervisor import Publish
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Done, Message
from reprise.supervisor.gateway.server import ClientConnection
from reprise.supervisor.leases.rules import locked_text
from reprise.supervisor.services import SupervisorServices
from reprise.supervisor.sessions.claim import Claim
from reprise.supervisor.sessions.open_session import OpenSession
from reprise.supervisor.sessions.terminals import AttachedTerminals

_RELIST_WITHIN_S = 2.0


class SessionRegistry:
    def __init__(self, services: SupervisorServices, attendance: AttachedTerminals) -> None:
        self.open_now: dict[str, OpenSession] = {}
        self.closing = False
        # The names and tags of sessions that were left before their first message saved them.
        self.unsaved: dict[str, Amendment] = {}
        self._services = services
        self._attendance = attendance

    def get(self, session: str | None) -> OpenSession:
        if session not in self.open_now:
            raise Refused("missing", f"{session or 'the session'} is not open here")
        assert session is not None
        return self.open_now[session]

    async def command(self, session: str | None, command: Command) -> Message:
        if isinstance(command, Amend) and (closing := self.open_now.get(session or "")):
            async with closing.changing:  # one that was just left may be on its way out
                pass
        if isinstance(command, Amend) and session is not None and session not in self.open_now:
            async with self.borrowed(session) as found:
                await self._services.store(_amending(found, command))
            return Done()
        room = self.get(session)
        if isinstance(command, Reconfigure):
            command = Reconfigure(setup=await room.reconfigure(command.setup))
        try:
            return await room.send(command)
        finally:
            self.review(room)

    def follow(self, client: ClientConnection, request: Follow) -> None:
        room = self.get(request.session)
        if room.lease is None:
            raise Refused("missing", f"{room.id} is not running here")
        room.followers.add(client)
        client.follow(room.id, room.feed, request.after)

    def leave(self, client: ClientConnection, session: str) -> None:
        client.unfollow(session)
        if room := self.open_now.get(session):
            if room.users == {client} and room.busy:
                self._services.nursery.start_soon(room.lift_hold)
            room.users.discard(client)
            room.followers.discard(client)
            self.review(room)

    async def close(self, session: str, why: str) -> None:
        if room := self.open_now.get(session):
            await self.apart(self._close, room, why)

    async def close_all(self, why: str) -> None:
        self.closing = True
        async with trio.open_nursery() as nursery:
            for room in self.open_now.values():
                if room.delegation is None:
                    nursery.start_soon(self._close, room, why)

    def publish(self, message: Publish) -> None:
        room = self.open_now.get(message.session)
        if room is not None and room.lease is not None:
            for event in message.events:
                room.feed.publish(event)
            self.review(room)

    @asynccontextmanager
    async def borrowed(self, session: str, *, patient: bool = True) -> AsyncIterator[Found]:
        """A lease for one write to a session that is not running here."""
        claim = Claim(self._services, session)
        found, holder = await (claim.settle(forced=False) if patient else claim.try_once())
        if holder is not None:
            raise Refused("locked", locked_text(session, holder, forkable=False))
        try:
            yield found
        finally:
            with trio.move_on_after(2, shield=True):
                await self.release_stale(session)

    async def release_stale(self, session: str) -> None:
        """Free a lease that names this supervisor though no room here holds it."""
        with suppress(Refused):
            found = await self._services.store(FindSession(reference=session, exact=True))
            if found.lease.owner == self._services.run.id and session not in self.open_now:
                swap = SwapLease(session=session, seen_epoch=found.lease.epoch, owner=None)
                await self._services.store(swap)

    async def apart(self, change: Callable[..., Awaitable[None]], *arguments: object) -> None:
        """Run a change of hands to its end, even if the client that asked for it goes away."""
        done = trio.Event()

        async def run() -> None:
            await change(*arguments)
            done.set()

        self._services.nursery.start_soon(run)
        await done.wait()

    def review(self, room: OpenSession) -> None:
        self._attendance.report(room)
        if self._is_unwanted(room) and not room.changing.locked():
            self._services.nursery.start_soon(self._close, room, "it is idle", True)

    def _is_unwanted(self, room: OpenSession) -> bool:
        return not (room.users or room.busy or room.delegation)

    def lost(self, room: OpenSession, why: str) -> None:
        self._services.nursery.start_soon(self._close, room, why)

    async def _close(self, room: OpenSession, why: str, only_if_unwanted: bool = False) -> None:
        async with room.changing:
            if only_if_unwanted and not self._is_unwanted(room):
                return
            if self.open_now.get(room.id) is room:
                if lease := await room.wind(why):
                    await self._list_unseen_failure(room)
                    await room.release(lease)
                info = room.feed.view.info
                if only_if_unwanted and room.feed.view.tip is None and (info.named or info.tags):
                    title = info.title if info.named else None
                    self.unsaved[room.id] = Amendment(
                        title=title, named=info.named, add_tags=info.tags
                    )
                self.forget(room, why)
                if lease is None:  # its client may have left just as the lease was taken
                    self._services.nursery.start_soon(self.release_stale, room.id)

    async def _list_unseen_failure(self, room: OpenSession) -> None:
        """A session whose only turn was refused is not listed, but detached work must be found."""
        ended = room.state.last_turn
        if self._attendance.detached and ended is not None and ended.outcome == "failed":
            with suppress(Refused):
                await self._services.store(Relist(session=room.id), _RELIST_WITHIN_S)

    def forget(self, room: OpenSession, why: str) -> None:
        room.stop_viewing()
        if self.open_now.get(room.id) is room:
            del self.open_now[room.id]
        for follower in room.followers:
            follower.unfollow(room.id, why)
        self._attendance.report(room)


def _amending(found: Found, command: Amend) -> Commit:
    return Commit(
        id=commit_id(found.lease),
        session=found.info.id,
        lease=found.lease,
        expected_tip=found.info.tip,
        tip=found.info.tip,
        amendments=(command.amendment,),
    )
