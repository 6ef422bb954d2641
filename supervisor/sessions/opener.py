"""Opening a session: finding the one that is meant, and running or viewing it."""

import json
import shutil
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import trio

from reprise.actors.protocol import sessions
from reprise.actors.protocol.conversation import Amend, Delegation, Setup
from reprise.actors.protocol.gateway import Open
from reprise.actors.protocol.sessions import Lease, SessionInfo
from reprise.actors.protocol.store import (
    Amendment,
    Commit,
    FindSession,
    ForkSession,
    ListSessions,
    LoadBranch,
    commit_id,
)
from reprise.actors.protocol.supervisor import MendRecord, Spawned, SpawnSubagent
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime.errors import Refused
from reprise.supervisor.gateway.server import ClientConnection
from reprise.supervisor.leases import cleanup, runs
from reprise.supervisor.leases.rules import locked_text
from reprise.supervisor.services import SupervisorServices
from reprise.supervisor.sessions import sandbox
from reprise.supervisor.sessions.open_session import OpenSession
from reprise.supervisor.sessions.registry import SessionRegistry


class SessionOpener:
    """Adds sessions and subagents' records to the registry. Two who open one session share it."""

    def __init__(self, services: SupervisorServices, registry: SessionRegistry) -> None:
        self._services = services
        self._registry = registry
        self._tidied: set[str] = set()

    async def open(self, client: ClientConnection, request: Open) -> Snapshot:
        info, lease = await locate(self._services, request)
        await sandbox.check(self._services, request.setup, info.folder)
        async with self._locked(client, info, request.setup) as session:
            setup = session.confined(request.setup)
            session.users.add(client)
            session.followers.add(client)
            client.follow(session.id, session.feed, session.feed.number)
            session.move_here = request.how == "latest"
            if session.lease is not None:
                await session.rejoin(setup)
                client.follow(session.id, session.feed)
            elif lease is not None:
                await session.run_here(info, lease)
            else:
                session.setup = setup
                session.resumes, session.restarts = request.resume, request.restarts
                if request.resume:
                    self._services.run.succession.forget_stop(session.id)
                viewed = session.feed.view.holder is not None
                holder = await session.acquire(asks_owner=not request.view_if_locked)
                if holder is not None and not request.view_if_locked:
                    raise Refused("locked", locked_text(session.id, holder))
                if viewed:
                    client.follow(session.id, session.feed)
        if (given := self._registry.unsaved.pop(session.id, None)) and lease is not None:
            await session.send(Amend(amendment=given))
        if request.name is not None and session.lease is not None:
            await session.send(Amend(amendment=Amendment(title=request.name, named=True)))
        if info.folder not in self._tidied:
            self._tidied.add(info.folder)
            await trio.to_thread.run_sync(
                cleanup.remove_old_job_logs, self._services.home, info.folder
            )
        return session.feed.view

    async def take_up(self, session_id: str, setup: Setup) -> None:
        """Go on with a session of the supervisor that this one replaces, with nobody watching."""
        with suppress(Refused):
            found = await self._services.store(FindSession(reference=session_id, exact=True))
            if found.lease.socket != self._services.run.socket:
                return
            async with self._locked(None, found.info, setup) as session:
                await session.acquire()
            if self._services.run.succession.stopped(session_id) == "all":
                await self._registry.close(session_id, "it was stopped")

    async def spawn_subagent(self, request: SpawnSubagent) -> Spawned:
        """A subagent that has a record already goes on from it."""
        parent = self._registry.get(request.delegation.parent)
        await self._registry.close(request.session, "its process died")
        now, run, isolation = time.time(), self._services.run, request.delegation.isolation
        folder = isolation.folder if isolation else parent.feed.view.info.folder
        info = SessionInfo(request.session, folder, now, now, parent=parent.id)
        session = self._registry.add(info, request.setup, request.delegation)
        session.resumes = True
        run.succession.forget_stop(session.id)
        try:
            async with session.ownership_lock:
                await self._run_subagent(session, request.delegation)
        except BaseException:
            if session.lease is None:  # it has no actor, whose end would have closed it
                self._registry.close_soon(session, "it was not started")
            raise
        return Spawned(address=session.address)

    async def _run_subagent(self, session: OpenSession, delegation: Delegation) -> None:
        try:
            await session.acquire()
        except Refused as refusal:
            if refusal.code != "missing":
                raise
            info, run = session.feed.view.info, self._services.run
            lease = Lease(run.id, 1, run.socket)
            if delegation.isolation and delegation.isolation.fork_tip:
                fork = ForkSession(
                    source=delegation.parent,
                    tip=delegation.isolation.fork_tip,
                    session=info.id,
                    folder=info.folder,
                    lease=lease,
                    as_record=True,
                )
                info = (await self._services.store(fork)).info
            await session.run_here(info, lease)

    async def mend_record(self, request: MendRecord) -> None:
        await self._registry.close(request.session, "its process died")
        found = await self._services.store(FindSession(reference=request.session, exact=True))
        session = self._registry.add(found.info, request.setup, request.delegation)
        try:
            async with session.ownership_lock:
                await session.acquire()
        finally:
            self._registry.close_soon(session, "its task ended")

    @asynccontextmanager
    async def _locked(
        self, client: ClientConnection | None, info: SessionInfo, setup: Setup
    ) -> AsyncIterator[OpenSession]:
        """Yield the open session, made if need be, with its ownership lock held."""
        while True:
            if self._registry.closing:
                raise Refused("gone", "the supervisor is ending")
            session = self._registry.sessions.get(info.id) or self._registry.add(info, setup)
            try:
                async with session.ownership_lock:
                    if self._registry.sessions.get(info.id) is session:
                        yield session
                        return
            except Refused:
                if client is not None:
                    self._registry.leave(client, session.id)
                raise
            finally:
                self._registry.close_if_unused(session)


async def locate(services: SupervisorServices, request: Open) -> tuple[SessionInfo, Lease | None]:
    """Return the session, and its lease if it is a new one, which nobody else can hold."""
    first_lease = Lease(services.run.id, 1, services.run.socket)
    now = time.time()
    match request.how:
        case "new":
            return SessionInfo(sessions.new_id(), request.setup.folder, now, now), first_lease
        case "latest":
            query = ListSessions(folder=request.setup.folder, with_worktrees=False, limit=1)
            listing = await services.store(query)
            if not listing.sessions:
                raise Refused(
                    "missing",
                    f"no session to continue in {request.setup.folder}; "
                    "`reprise sessions --all` lists those of every folder",
                )
            return listing.sessions[0].info, None
        case "existing":
            return await _find(services, request.reference), None
        case "chosen":
            session_id = sessions.checked_id(request.reference)
            try:
                return await _find(services, session_id, exact=True), None
            except Refused as refusal:
                if refusal.code != "missing":
                    raise
            return SessionInfo(session_id, request.setup.folder, now, now), first_lease
        case "fork":
            source = await services.store(FindSession(reference=request.reference))
            fork = ForkSession(
                source=source.info.id,
                tip=request.fork_tip,
                session=sessions.new_id(),
                folder=request.setup.folder,
                lease=first_lease,
            )
            info = (await services.store(fork)).info
            if source.lease.owner and runs.status_of(services.home, source.lease.owner).alive:
                await _note_live_source(services, info, first_lease)
            _copy_plan(services, source.info.id, info.id)
            return info, first_lease


def _copy_plan(services: SupervisorServices, source: str, fork: str) -> None:
    try:
        shutil.copy(services.home.plan(source), services.home.plan(fork))
    except FileNotFoundError:
        pass
    except OSError as error:
        services.warn(f"the plan of {source} was not copied to its fork: {error.strerror}")


async def _note_live_source(services: SupervisorServices, fork: SessionInfo, lease: Lease) -> None:
    """A turn that the fork caught half-way was not cut off: it goes on in the source."""
    slots = (await services.store(LoadBranch(session=fork.id))).slots
    if "turn" in slots:
        turn = json.dumps({**json.loads(slots["turn"]), "goes_on_in": fork.origin})
        commit = Commit(
            id=commit_id(lease),
            session=fork.id,
            lease=lease,
            expected_tip=fork.tip,
            tip=fork.tip,
            slots={"turn": turn},
        )
        await services.store(commit)


async def _find(services: SupervisorServices, reference: str, exact: bool = False) -> SessionInfo:
    info = (await services.store(FindSession(reference=reference, exact=exact))).info
    if info.parent is not None:
        raise Refused("invalid", f"{info.id} is a subagent's record; it can be read or forked")
    return info
