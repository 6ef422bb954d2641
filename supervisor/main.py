"""The supervisor's process. It starts, watches, restarts and routes; it knows nothing of turns."""

import os
import signal
import socket
import time
from typing import Any, cast

import trio

from reprise.actors.protocol import gateway as api
from reprise.actors.protocol.command import Command
from reprise.actors.protocol.imports import EndImport, Import
from reprise.actors.protocol.previews import PreviewSaved
from reprise.actors.protocol.probe import ReadServerModels, TryModel
from reprise.actors.protocol.retention import PruneSessions
from reprise.actors.protocol.store import BootStore, StoreMoved, StoreQuery
from reprise.actors.protocol.supervisor import (
    Dismiss,
    GiveUp,
    MendRecord,
    Publish,
    Spawn,
    Spawned,
    SpawnSubagent,
)
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime import addresses, installation
from reprise.actors.runtime.mailbox import Handlers, Mailbox, dispatch
from reprise.actors.runtime.message import Message, Returns
from reprise.actors.settings.paths import Home
from reprise.supervisor.gateway import server
from reprise.supervisor.gateway.server import ClientConnection
from reprise.supervisor.leases import cleanup, runs
from reprise.supervisor.leases.rules import FROZEN_OWNER_S
from reprise.supervisor.options import SupervisorOptions
from reprise.supervisor.processes.fork_server import ForkServer
from reprise.supervisor.processes.router import MessageLog, Router, ended_text
from reprise.supervisor.processes.tree import ChildActor, SupervisionTree
from reprise.supervisor.services import SupervisorServices
from reprise.supervisor.sessions import imports
from reprise.supervisor.sessions.deletion import SessionDeleter
from reprise.supervisor.sessions.handover import Handovers
from reprise.supervisor.sessions.keeper_link import KeeperLink
from reprise.supervisor.sessions.opener import SessionOpener
from reprise.supervisor.sessions.registry import SessionRegistry
from reprise.supervisor.sessions.terminals import AttachedTerminals
from reprise.supervisor.spawner import Spawner

_ATTACH_WITHIN_S = 20.0


class Supervisor:
    """Serves the gateway and the actors' requests until no terminal or detached work needs it.
    It then stops every session, and ends every process that it started."""

    def __init__(
        self,
        services: SupervisorServices,
        router: Router,
        terminals: AttachedTerminals,
        options: SupervisorOptions,
        keeper: socket.socket | None,
    ) -> None:
        self._services = services
        self._router = router
        self._options = options
        self._terminals = terminals
        self._registry = SessionRegistry(services, self._terminals)
        self._opener = SessionOpener(services, self._registry)
        self._handovers = Handovers(services, self._registry)
        self._deleter = SessionDeleter(services, self._registry, in_memory=options.in_memory)
        self._spawner = Spawner(services)
        self._keeper = KeeperLink(services, options, self._registry.sessions, keeper)
        self._clients: set[ClientConnection] = set()
        self._ending = trio.CancelScope()
        self._why_ending = "Reprise was closed"
        self._keeps_work = False
        self._beaten_at = time.monotonic()

    async def run(self, listener: socket.socket) -> None:
        services, nursery = self._services, self._services.nursery
        if self._options.in_memory:
            cleanup.keep_nothing(services.run.folder)
        else:
            nursery.start_soon(imports.clear_abandoned, services)
        self._start_store()
        nursery.start_soon(services.mailbox.serve, self._from_actors())
        nursery.start_soon(services.tree.end_adopted)
        nursery.start_soon(self._beat)
        nursery.start_soon(self._watch_installation)
        nursery.start_soon(self._handle_signals)
        nursery.start_soon(self._expect_terminal)
        async with trio.open_nursery() as sweep:
            sweep.start_soon(cleanup.sweep_dead_runs, services.home)
            with self._ending:
                await self._take_up_sessions()
                nursery.start_soon(server.serve, listener, services.token, self)
                await self._terminals.until_unneeded(self._registry.sessions, self._keeper.review)
            services.run.succession.note_end()
            await self._registry.close_all(self._why_ending, keeps_work=self._keeps_work)
        await services.tree.shut_down()
        cleanup.remove_run(services.run.folder, services.run.socket)
        with trio.move_on_after(1):
            for client in list(self._clients):
                await client.flushed()

    async def handle(
        self, client: ClientConnection, session_id: str | None, request: Message
    ) -> Message:
        self._clients.add(client)
        if isinstance(request, Command):
            return await self._registry.command(session_id, request)
        if isinstance(request, StoreQuery):
            reply: Message = await self._services.store(cast(Returns[Any], request))
            return reply
        return await dispatch(self._from_client(client), request)

    def disconnected(self, client: ClientConnection) -> None:
        self._clients.discard(client)
        for session_id in list(self._registry.sessions):
            self._registry.leave(client, session_id)
        self._terminals.disconnected(client)

    def _from_client(self, client: ClientConnection) -> Handlers:
        registry, handovers = self._registry, self._handovers
        return {
            api.Open: lambda request: self._open(client, request),
            api.Follow: lambda request: registry.follow(client, request),
            api.Leave: lambda request: registry.leave(client, request.session),
            api.CheckLock: lambda request: handovers.acquire(request.session, forced=False),
            api.TakeOver: lambda request: handovers.acquire(request.session, forced=True),
            api.HandOver: handovers.hand_over,
            api.DeleteSession: lambda request: self._deleter.delete(request.session),
            PruneSessions: lambda request: self._deleter.prune(request.sessions, request.more),
            api.CloseSession: lambda request: registry.stop(request.session),
            api.DropWork: lambda request: registry.drop_work(request.session),
            api.Attach: lambda request: self._terminals.attach(client, request),
            api.Detach: lambda _: self._detach(client),
            api.Quit: lambda request: self._quit(client, request),
            api.ReadOverview: self._overview,
            PreviewSaved: self._spawner.preview,
            ReadServerModels: self._spawner.probe,
            TryModel: self._spawner.probe,
            Import: lambda request: imports.stage(self._services, request),
            EndImport: lambda request: imports.end(self._services, request),
        }

    def _from_actors(self) -> Handlers:
        return {
            Publish: self._registry.publish,
            GiveUp: self._handovers.give_up,
            StoreMoved: self._store_moved,
            Spawn: self._spawn,
            SpawnSubagent: self._opener.spawn_subagent,
            MendRecord: self._opener.mend_record,
            Dismiss: lambda request: self._services.tree.dismiss(request.address),
        }

    async def _take_up_sessions(self) -> None:
        """Before any client is served, so that the work keeps the settings that it had."""
        if (setups := await self._keeper.inherited_sessions()) is not None:
            async with trio.open_nursery() as nursery:
                for session, setup in setups.items():
                    nursery.start_soon(self._opener.take_up, session, setup)
            self._terminals.detached = True
            self._terminals.stop_expecting()

    async def _detach(self, client: ClientConnection) -> None:
        self._terminals.detach(client)
        if not self._terminals.attached and self._registry.sessions:
            self._keeper.review(is_needed=True)
            await self._keeper.until_told()

    def _start_store(self) -> None:
        database = None if self._options.in_memory else str(self._services.home.database)
        boot = BootStore(database=database, run=self._services.run.id)

        async def reboot() -> Message:
            return boot

        def end() -> None:
            self._why_ending = ended_text(store.address, store.cause)
            self._ending.cancel()

        store = ChildActor("store", addresses.STORE, boot, reboot=reboot, on_lost=end)
        self._services.tree.start(store)

    def _store_moved(self, moved: StoreMoved) -> None:
        services = self._services
        services.run.restore(services.token)
        saved = f"; saved there again: {', '.join(moved.sessions)}" if moved.sessions else ""
        self._services.warn(f"{services.home.database} was removed, moved or replaced{saved}")

    async def _open(self, client: ClientConnection, request: api.Open) -> Snapshot:
        if request.setup.settings.log_messages:
            self._router.log = MessageLog(self._services.home.message_log, self._services.run.id)
        view = await self._opener.open(client, request)
        self._deleter.opened(request.setup.settings.retention)
        return view

    async def _spawn(self, request: Spawn) -> Spawned:
        if self._was_stalled():  # another supervisor may have taken the session and its call
            await self._handovers.verify_leases()
        return self._spawner.spawn(request)

    async def _quit(self, client: ClientConnection, request: api.Quit) -> None:
        others = self._terminals.attended - {client}
        if request.everyone or not (others or self._options.stays):
            self._why_ending = request.why or self._why_ending
            self._ending.cancel()
            await trio.sleep_forever()
        self._services.run.succession.note_quit(False)

    def _overview(self, _: api.ReadOverview) -> api.Overview:
        return api.Overview(
            supervisor=self._services.run.id,
            pid=os.getpid(),
            terminal=self._services.run.terminal,
            attached=bool(self._terminals.attended),
            sessions=tuple(
                api.Owned(info=session.feed.view.info, state=session.state)
                for session in self._registry.sessions.values()
                if session.lease is not None and session.delegation is None
            ),
        )

    def _was_stalled(self) -> bool:
        return time.monotonic() - self._beaten_at > FROZEN_OWNER_S / 2

    async def _beat(self) -> None:
        while True:
            self._services.run.restore(self._services.token)
            self._services.run.beat()
            if self._was_stalled():
                self._services.nursery.start_soon(self._wake_up)
            else:
                self._beaten_at = time.monotonic()
            self._services.tree.ping_children()
            await trio.sleep(runs.BEAT_EVERY_S)

    async def _watch_installation(self) -> None:
        while not (installation.is_replaced() and self._terminals.attached):  # noqa: ASYNC110
            await trio.sleep(runs.BEAT_EVERY_S)
        self._services.warn(f"{installation.REPLACED} soon. Saving goes on until then.")

    async def _wake_up(self) -> None:
        await self._handovers.verify_leases()
        self._beaten_at = time.monotonic()

    async def _handle_signals(self) -> None:
        with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
            async for number in signals:
                # A machine that shuts down sends SIGTERM to all. Nobody has asked for this work to
                # stop, so it is left as a power cut would leave it, for `reprise restore`.
                is_unattended = self._options.stays or self._terminals.detached
                is_stopped = self._services.run.succession.has_ended()
                if number == signal.SIGTERM and is_unattended and not is_stopped:
                    self._keeps_work = True
                self._ending.cancel()

    async def _expect_terminal(self) -> None:
        await trio.sleep(_ATTACH_WITHIN_S)
        self._terminals.stop_expecting()


async def supervise(
    home: Home,
    run: runs.Run,
    fork_server: ForkServer,
    listener: socket.socket,
    options: SupervisorOptions,
    keeper: socket.socket | None,
) -> None:
    router = Router()
    mailbox = Mailbox(addresses.SUPERVISOR, lambda frame: router.route(route, frame))
    route = router.add(addresses.SUPERVISOR, mailbox.deliver)
    async with trio.open_nursery() as nursery:
        tree = SupervisionTree(nursery, router, fork_server)
        token = runs.token(home)
        terminals = AttachedTerminals(run, stays=options.stays)
        services = SupervisorServices(
            home, run, token, nursery, mailbox, tree, options.database_wait_s, terminals.warn
        )
        await Supervisor(services, router, terminals, options, keeper).run(listener)
        nursery.cancel_scope.cancel()
