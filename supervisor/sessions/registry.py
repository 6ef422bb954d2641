"""The sessions that are open in this supervisor, and when each is released."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

import trio

from reprise.actors.protocol.command import Command
from reprise.actors.protocol.conversation import Amend, Delegation, Reconfigure, Setup
from reprise.actors.protocol.gateway import Follow
from reprise.actors.protocol.retention import Relist
from reprise.actors.protocol.sessions import Lease, SessionInfo
from reprise.actors.protocol.store import (
    Amendment,
    Commit,
    FindSession,
    Found,
    SwapLease,
    commit_id,
)
from reprise.actors.protocol.supervisor import Publish
from reprise.actors.protocol.work import CUT_OFF_SLOT, STOPPED_WORK, WORK_SLOT
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Done, Message
from reprise.supervisor.gateway.server import ClientConnection
from reprise.supervisor.leases.rules import locked_text
from reprise.supervisor.services import SupervisorServices
from reprise.supervisor.sessions.claim import LeaseClaim
from reprise.supervisor.sessions.open_session import OpenSession
from reprise.supervisor.sessions.terminals import AttachedTerminals

_RELIST_WITHIN_S = 2.0


class SessionRegistry:
    """The open sessions by id. One that has no user and no work is stopped and released."""

    def __init__(self, services: SupervisorServices, terminals: AttachedTerminals) -> None:
        self.sessions: dict[str, OpenSession] = {}
        self.closing = False
        # The names and tags of sessions that were left before their first message saved them.
        self.unsaved: dict[str, Amendment] = {}
        self._services = services
        self._terminals = terminals

    def add(
        self, info: SessionInfo, setup: Setup, delegation: Delegation | None = None
    ) -> OpenSession:
        """List a session as open. The caller then runs it, views it or closes it."""
        session = OpenSession(self._services, info, setup, self.close_soon, delegation)
        self.sessions[session.id] = session
        return session

    def get(self, session_id: str | None) -> OpenSession:
        if session_id not in self.sessions:
            raise Refused("missing", f"{session_id or 'the session'} is not open here")
        assert session_id is not None
        return self.sessions[session_id]

    async def command(self, session_id: str | None, command: Command) -> Message:
        if isinstance(command, Amend) and (closing := self.sessions.get(session_id or "")):
            async with closing.ownership_lock:  # one that was just left may be on its way out
                pass
        if (
            isinstance(command, Amend)
            and session_id is not None
            and session_id not in self.sessions
        ):
            async with self.borrowed(session_id) as found:
                await self._services.store(_commit(found, amendments=(command.amendment,)))
            return Done()
        session = self.get(session_id)
        if isinstance(command, Reconfigure):
            command = Reconfigure(setup=await session.reconfigure(command.setup))
        try:
            return await session.send(command)
        finally:
            self.close_if_unused(session)

    def follow(self, client: ClientConnection, request: Follow) -> None:
        session = self.get(request.session)
        if session.lease is None:
            raise Refused("missing", f"{session.id} is not running here")
        session.followers.add(client)
        client.follow(session.id, session.feed, request.after)

    def leave(self, client: ClientConnection, session_id: str) -> None:
        client.unfollow(session_id)
        if session := self.sessions.get(session_id):
            if session.users == {client} and session.busy:
                self._services.nursery.start_soon(session.release_notices)
            session.users.discard(client)
            session.followers.discard(client)
            self.close_if_unused(session)

    async def stop(self, session_id: str) -> None:
        """Close a session for a user who waits to hear that its work is stopped for good."""
        if (session := self.sessions.get(session_id)) is None:
            await self.release_stale(session_id)  # its release may still be waiting for the store
            return
        await self.close(session_id, "it was stopped")
        if session.has_unsaved_stop:
            raise Refused("busy", f"the stop of {session_id} could not be saved; try again")

    async def close(self, session_id: str, why: str) -> None:
        if session := self.sessions.get(session_id):
            await self._services.run_to_completion(self._close, session, why)

    async def close_all(self, why: str, *, keeps_work: bool = False) -> None:
        """With `keeps_work`, sessions that have work are cut off instead of stopped."""

        async def close(session: OpenSession) -> None:
            if keeps_work and session.busy and (lease := await session.abandon()):
                await session.release(lease)
            await self._close(session, why)

        self.closing = True
        async with trio.open_nursery() as nursery:
            for session in self.sessions.values():
                if session.delegation is None:
                    nursery.start_soon(close, session)

    async def drop_work(self, session_id: str) -> None:
        slots = {WORK_SLOT: STOPPED_WORK.model_dump_json(), CUT_OFF_SLOT: None}
        async with self.borrowed(session_id) as found:
            await self._services.store(_commit(found, slots=slots))

    def publish(self, message: Publish) -> None:
        session = self.sessions.get(message.session)
        if session is not None and session.lease is not None:
            for event in message.events:
                session.feed.publish(event)
            session.note_life()
            self.close_if_unused(session)

    @asynccontextmanager
    async def borrowed(self, session_id: str, *, asks_owner: bool = True) -> AsyncIterator[Found]:
        """Hold a lease for one write to a session that is not running here."""
        claim = LeaseClaim(self._services, session_id)
        found, holder = await (claim.negotiate(forced=False) if asks_owner else claim.try_once())
        if holder is not None:
            raise Refused("locked", locked_text(session_id, holder, forkable=False))
        try:
            yield found
        finally:
            with trio.move_on_after(2, shield=True):
                await self.release_stale(session_id)

    async def release_stale(self, session_id: str) -> None:
        """Free a lease that names this supervisor though the session is not open here."""
        with suppress(Refused):
            found = await self._services.store(FindSession(reference=session_id, exact=True))
            if found.lease.owner == self._services.run.id and session_id not in self.sessions:
                swap = SwapLease(session=session_id, seen_epoch=found.lease.epoch, owner=None)
                await self._services.store(swap)

    def close_if_unused(self, session: OpenSession) -> None:
        self._terminals.report(session)
        if self._is_unused(session) and not session.ownership_lock.locked():
            close = partial(self._close, only_if_unused=True)
            self._services.nursery.start_soon(close, session, "it is idle")

    def _is_unused(self, session: OpenSession) -> bool:
        return not (session.users or session.busy or session.delegation)

    def close_soon(self, session: OpenSession, why: str) -> None:
        """Close one that cannot go on. Nobody asked for that, so its work can be restored."""
        self._services.nursery.start_soon(partial(self._close, by_user=False), session, why)

    async def _close(
        self, session: OpenSession, why: str, *, only_if_unused: bool = False, by_user: bool = True
    ) -> None:
        async with session.ownership_lock:
            if only_if_unused and not self._is_unused(session):
                return
            if self.sessions.get(session.id) is session:
                if lease := await session.stop(why, by_user=by_user):
                    await self._list_unseen_failure(session)
                    await self._release(session, lease)
                info = session.feed.view.info
                if only_if_unused and session.feed.view.tip is None and (info.named or info.tags):
                    title = info.title if info.named else None
                    self.unsaved[session.id] = Amendment(
                        title=title, named=info.named, add_tags=info.tags
                    )
                self.forget(session, why)
                if lease is None:  # its client may have left just as the lease was taken
                    self._services.nursery.start_soon(self.release_stale, session.id)

    async def _release(self, session: OpenSession, lease: Lease) -> None:
        """A detached supervisor ends with its last session, so that stays open until its stop is
        saved. A user who is quitting is not kept waiting for a store that is in trouble."""
        if session.has_unsaved_stop and not self.closing:
            await session.release(lease, wait_s=self._services.database_wait_s)
        else:
            await session.release(lease)

    async def _list_unseen_failure(self, session: OpenSession) -> None:
        """A session whose only turn was refused is not listed, but detached work must be found."""
        ended = session.state.last_turn
        if self._terminals.detached and ended is not None and ended.outcome == "failed":
            with suppress(Refused):
                await self._services.store(Relist(session=session.id), _RELIST_WITHIN_S)

    def forget(self, session: OpenSession, why: str) -> None:
        session.stop_viewing()
        if self.sessions.get(session.id) is session:
            del self.sessions[session.id]
        for follower in session.followers:
            follower.unfollow(session.id, why)
        self._terminals.report(session)


def _commit(found: Found, **changes: Any) -> Commit:
    return Commit(
        id=commit_id(found.lease),
        session=found.info.id,
        lease=found.lease,
        expected_tip=found.info.tip,
        tip=found.info.tip,
        **changes,
    )
