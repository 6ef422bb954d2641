"""Opening a session: which one is meant, and giving it a room."""

import json
import shutil
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

import trio

from reprise.actors.protocol import sessions
from reprise.actors.protocol.conversation import Amend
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


class Opener:
    def __init__(self, services: SupervisorServices, rooms: SessionRegistry) -> None:
        self._services = services
        self._rooms = rooms
        self._tidied: set[str] = set()

    async def open(self, client: ClientConnection, request: Open) -> Snapshot:
        info, lease = await locate(self._services, request)
        await sandbox.check(self._services, request.setup, info.folder)
        async with self._entered(client, info, request) as room:
            setup = room.confined(request.setup)
            room.users.add(client)
            room.followers.add(client)
            client.follow(room.id, room.feed, room.feed.number)
            room.move_here = request.how == "latest"
            if room.lease is not None:
                await room.rejoin(setup)
                client.follow(room.id, room.feed)
            elif lease is not None:
                await room.host(info, lease)
            else:
                room.setup = setup
                viewed = room.feed.view.holder is not None
                holder = await room.acquire(patient=not request.view_if_locked)
                if holder is not None and not request.view_if_locked:
                    raise Refused("locked", locked_text(room.id, holder))
                if viewed:
                    client.follow(room.id, room.feed)
        if (given := self._rooms.unsaved.pop(room.id, None)) and lease is not None:
            await room.send(Amend(amendment=given))
        if request.name is not None and room.lease is not None:
            await room.send(Amend(amendment=Amendment(title=request.name, named=True)))
        if info.folder not in self._tidied:
            self._tidied.add(info.folder)
            await trio.to_thread.run_sync(
                cleanup.remove_old_job_logs, self._services.home, info.folder
            )
        return room.feed.view

    async def spawn_subagent(self, request: SpawnSubagent) -> Spawned:
        parent = self._rooms.get(request.delegation.parent)
        now, run = time.time(), self._services.run
        info = SessionInfo(request.session, parent.feed.view.info.folder, now, now)
        info = replace(info, parent=parent.id)
        room = OpenSession(
            self._services, info, request.setup, self._rooms.lost, request.delegation
        )
        self._rooms.open_now[room.id] = room
        await room.host(info, Lease(run.id, 1, run.socket))
        return Spawned(address=room.address)

    async def mend_record(self, request: MendRecord) -> None:
        await self._rooms.close(request.session, "its process died")
        found = await self._services.store(FindSession(reference=request.session, exact=True))
        room = OpenSession(
            self._services, found.info, request.setup, self._rooms.lost, request.delegation
        )
        self._rooms.open_now[room.id] = room
        try:
            async with room.changing:
                await room.acquire()
        finally:
            self._rooms.lost(room, "its task ended")

    @asynccontextmanager
    async def _entered(
        self, client: ClientConnection, info: SessionInfo, request: Open
    ) -> AsyncIterator[OpenSession]:
        """The session's room, made if need be, while nothing else changes it."""
        while True:
            if self._rooms.closing:
                raise Refused("gone", "the supervisor is ending")
            if info.id not in self._rooms.open_now:
                self._rooms.open_now[info.id] = OpenSession(
                    self._services, info, request.setup, self._rooms.lost
                )
            room = self._rooms.open_now[info.id]
            try:
                async with room.changing:
                    if self._rooms.open_now.get(info.id) is room:
                        yield room
                        return
            except Refused:
                self._rooms.leave(client, room.id)
                raise
            finally:
                self._rooms.review(room)


async def locate(services: SupervisorServices, request: Open) -> tuple[SessionInfo, Lease | None]:
    """The session, and its lease if it is a new one, which nobody else can hold."""
    first_lease = Lease(services.run.id, 1, services.run.socket)
    now = time.time()
    match request.how:
        case "new":
            return SessionInfo(sessions.new_id(), request.setup.folder, now, now), first_lease
        case "latest":
            listing = await services.store(ListSessions(folder=request.setup.folder, limit=1))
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
            session = sessions.checked_id(request.reference)
            try:
                return await _find(services, session, exact=True), None
            except Refused as refusal:
                if refusal.code != "missing":
                    raise
            return SessionInfo(session, request.setup.folder, now, now), first_lease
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
