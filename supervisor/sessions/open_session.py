"""One session that is open in this supervisor: run here, or viewed while another runs it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import trio

from reprise.actors.protocol.command import Command
from reprise.actors.protocol.conversation import (
    AwaitReady,
    BootConversation,
    Delegation,
    HoldNotices,
    Interrupt,
    Reconfigure,
    Setup,
    Shutdown,
)
from reprise.actors.protocol.events import State, Warned
from reprise.actors.protocol.gateway import Closed, Follow
from reprise.actors.protocol.job import pack_environment, unpack_environment
from reprise.actors.protocol.sessions import Lease, SessionInfo
from reprise.actors.protocol.slash_commands import RunSlashCommand
from reprise.actors.protocol.store import SwapLease
from reprise.actors.protocol.view import Holder, Snapshot
from reprise.actors.protocol.work import SavedCommand
from reprise.actors.runtime import addresses
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Message, Returns
from reprise.actors.runtime.store_calls import call_store
from reprise.supervisor.gateway import client
from reprise.supervisor.gateway.server import ClientConnection, EventFeed
from reprise.supervisor.leases.rules import locked_text, other_version_text
from reprise.supervisor.processes.tree import ChildActor
from reprise.supervisor.services import SupervisorServices
from reprise.supervisor.sessions import sandbox
from reprise.supervisor.sessions.claim import POLL_EVERY_S, LeaseClaim

_STOP_WITHIN_S = 6.0
_RELEASE_WITHIN_S = 2.0
_RESTART_WITHIN_S = 10.0


class OpenSession:
    """A session that clients of this supervisor have open.

    While `lease` is set, its conversation actor runs here. Otherwise it mirrors the owner's events,
    and takes the lease when that becomes free. Clients follow the same `feed` either way.

    `on_lost` is called with the reason when the session can go on no longer. It must not wait.
    """

    def __init__(
        self,
        services: SupervisorServices,
        info: SessionInfo,
        setup: Setup,
        on_lost: Callable[["OpenSession", str], None],
        delegation: Delegation | None = None,
    ) -> None:
        self.id = info.id
        self.address = addresses.conversation(info.id)
        self.feed = EventFeed(Snapshot(info=info, tip=info.tip))
        self.setup = setup
        self.delegation = delegation
        self.lease: Lease | None = None  # set while it is owned here
        self.users: set[ClientConnection] = set()  # those who opened it
        self.followers: set[ClientConnection] = set()
        self.running_commands = 0
        self.move_here = False
        self.resumes = False  # it goes on with work that was cut off under any supervisor
        self.restarts: tuple[SavedCommand, ...] = ()
        self.has_unsaved_stop = False  # the user stopped its work, and the store does not know yet
        self.ownership_lock = trio.Lock()  # held while it changes hands
        self._services = services
        self._on_lost = on_lost
        self._viewing: trio.CancelScope | None = None
        self._claim = LeaseClaim(services, info.id)
        self._child: ChildActor | None = None
        self._state_at_death: State | None = None

    @property
    def state(self) -> State:
        return self.feed.view.state

    @property
    def busy(self) -> bool:
        return self.lease is not None and (self.state.busy or self.running_commands > 0)

    async def run_here(self, info: SessionInfo, lease: Lease) -> None:
        self.stop_viewing()
        self.lease, self.has_unsaved_stop = lease, False
        self.feed.publish(Snapshot(info=info, tip=info.tip))
        parent = addresses.conversation(self.delegation.parent) if self.delegation else None
        self._child = ChildActor(
            "conversation",
            self.address,
            self._boot(),
            owner=parent,
            reboot=None if parent else self._reboot,
            on_lost=lambda: self._on_lost(self, self._crash_text()),
        )
        self._services.tree.start(self._child)
        await self._await_ready()
        self.resumes, self.restarts = False, ()

    async def send(self, command: Command) -> Message:
        succession = self._services.run.succession
        if isinstance(command, Interrupt):
            succession.note_stop(self.id, "turn")
        self.running_commands += 1
        try:
            if self.ownership_lock.locked():
                async with self.ownership_lock:
                    pass
            if self.lease is None:
                holder = self.feed.view.holder
                raise Refused("locked", locked_text(self.id, holder) if holder else "it is closed")
            if not self._is_routed():
                await self._await_ready()
            may_start_work = not command.read_only or isinstance(command, RunSlashCommand)
            if may_start_work and not isinstance(command, Interrupt):
                succession.forget_stop(self.id)
            request = cast(Returns[Any], command)
            urgent = isinstance(command, Interrupt)
            reply: Message = await self._services.mailbox.call(self.address, request, urgent=urgent)
            return reply
        finally:
            self.running_commands -= 1

    def note_life(self) -> None:
        """While it has work, the conversation counts its own crashes, and ends work that makes no
        progress. So the tree's budget only has to catch one that dies while idle."""
        if self._child is not None and self.state.busy and self.state is not self._state_at_death:
            self._child.deaths.clear()

    def confined(self, offered: Setup) -> Setup:
        kept = self.state.sandbox if self.lease is not None else None  # perhaps from its last run
        current = kept or self.setup.settings.sandbox
        return sandbox.narrowed(self.id, current, offered, busy=self.busy)

    async def reconfigure(self, offered: Setup) -> Setup:
        """Take new settings, and return them as they will hold."""
        try:
            if not self.setup.settings.sandbox.enabled:
                await sandbox.check(self._services, offered, self.feed.view.info.folder)
            self.setup = self.confined(offered)
        except Refused as refusal:  # nobody may be left thinking that it is confined
            self.feed.publish(Warned(text=refusal.text))
            raise
        return self.setup

    async def rejoin(self, offered: Setup) -> None:
        """Work that is under way keeps its model and settings, whoever comes to look at it. It
        does take their environment, where an agent's socket may be newer, their sandbox and their
        deny rules."""
        environment = unpack_environment(self.setup.environment)
        environment |= unpack_environment(offered.environment)
        deny = tuple(dict.fromkeys((*self.setup.settings.deny, *offered.settings.deny)))
        changes = {
            "settings": self.setup.settings.model_copy(update={"deny": deny}),
            "capabilities": offered.capabilities,
            "environment": pack_environment(environment),
        }
        setup = sandbox.with_sandbox(
            self.setup.model_copy(update=changes), offered.settings.sandbox
        )
        if setup != self.setup:
            self.setup = setup
            if not self._is_routed():
                await self._await_ready()
            await self._services.mailbox.call(self.address, Reconfigure(setup=setup))

    async def release_notices(self) -> None:
        """Stop holding back job notices: the last user has left, perhaps while typing."""
        await self._services.mailbox.cast(self.address, HoldNotices(held=False))

    async def stop(
        self, why: str, finish_step_s: float = 0.0, *, by_user: bool = True
    ) -> Lease | None:
        """Stop its work and its actor. Returns the lease, for the caller to pass on or release.

        If the actor fails to save a stop that the user asked for, `release` saves it. Work that
        ends for another reason is left as cut off.
        """
        services, succession = self._services, self._services.run.succession
        if self.lease is not None and self.delegation is None:
            self.has_unsaved_stop = (by_user and self.busy) or succession.stopped(self.id) == "all"
            if self.busy:
                succession.note_stop(self.id, "all")
        if child := services.tree.children.get(self.address):
            child.dismissed = True
            with suppress(Refused), trio.move_on_after(_STOP_WITHIN_S + finish_step_s):
                request = Shutdown(why=why, finish_step_s=finish_step_s)
                await services.mailbox.call(self.address, request, urgent=True)
                self.has_unsaved_stop = False
        return await self.abandon()

    async def abandon(self) -> Lease | None:
        """End its actor, and with it all its jobs, without a last write."""
        self.stop_viewing()
        await self._services.tree.dismiss(self.address)
        lease, self.lease = self.lease, None
        return lease

    async def release(
        self,
        lease: Lease,
        to: str | None = None,
        socket: str | None = None,
        *,
        wait_s: float = _RELEASE_WITHIN_S,
    ) -> None:
        """Free the lease, or pass it `to` another. If the store is slow, this goes on in the
        background. An unsaved stop is part of the same write, so no next owner can miss it."""
        request = SwapLease(
            session=self.id,
            seen_epoch=lease.epoch,
            owner=to,
            socket=socket,
            saves_stop=self.has_unsaved_stop,
        )

        async def swap() -> None:
            try:
                await call_store(self._services.mailbox, request)
            except Refused as refusal:
                if refusal.code != "missing":  # which only means that it has no message yet
                    return
            self.has_unsaved_stop = False

        with trio.move_on_after(wait_s):
            await self._services.run_to_completion(swap)

    async def acquire(self, *, forced: bool = False, asks_owner: bool = False) -> Holder | None:
        """Run it here if the lease can be had. Otherwise view it, and return who holds it."""
        found, holder = await (
            self._claim.negotiate(forced=forced) if asks_owner else self._claim.try_once()
        )
        if holder is None:
            await self.run_here(found.info, found.lease)
        elif holder != self.feed.view.holder or self._viewing is None:
            self.stop_viewing()
            self.feed.publish(Snapshot(info=found.info, tip=found.info.tip, holder=holder))
            self._viewing = trio.CancelScope()
            self._services.nursery.start_soon(self._view, self._viewing, found.lease, holder)
        return holder

    def stop_viewing(self) -> None:
        if self._viewing is not None:
            self._viewing.cancel()
            self._viewing = None

    async def _view(self, scope: trio.CancelScope, lease: Lease, holder: Holder) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._mirror, scope, lease.socket or "", holder)
            while not scope.cancel_called:
                await trio.sleep(POLL_EVERY_S)
                async with self.ownership_lock:
                    try:
                        if not scope.cancel_called:
                            await self.acquire()
                    except Refused as refusal:
                        if refusal.code != "busy":
                            self._on_lost(self, refusal.text)
                            scope.cancel()

    async def _mirror(self, scope: trio.CancelScope, socket: str, holder: Holder) -> None:
        """Show the owner's events as this session's own."""
        with scope:
            while True:
                try:
                    await self._mirror_connection(scope, socket, holder)
                except Refused as refusal:
                    if refusal.code == "incompatible":
                        self.feed.publish(Warned(text=other_version_text(self.id, holder)))
                        return
                await trio.sleep(POLL_EVERY_S)

    async def _mirror_connection(
        self, scope: trio.CancelScope, socket: str, holder: Holder
    ) -> None:
        """Returns when the owner has closed the session or gone."""

        def publish(received: client.Received) -> None:
            event = received.event
            if isinstance(event, Closed) or scope.cancel_called or connection.cancel_called:
                connection.cancel()
            elif isinstance(event, Snapshot):
                self.feed.publish(event.model_copy(update={"holder": holder}))
            else:
                self.feed.publish(event)

        with trio.CancelScope() as connection:
            async with client.connect(socket, self._services.token, on_event=publish) as owner:
                await owner.call(Follow(session=self.id))
                await owner.closed.wait()

    def _is_routed(self) -> bool:
        child = self._services.tree.children.get(self.address)
        return child is not None and child.route is not None

    async def _await_ready(self) -> None:
        while self.address in self._services.tree.children:
            try:
                await self._services.mailbox.call(self.address, AwaitReady())
                return
            except Refused as refusal:
                if refusal.code != "gone":
                    raise
            await trio.sleep(0.02)
        raise Refused("gone", self._crash_text())

    def _boot(self) -> BootConversation:
        assert self.lease is not None
        return BootConversation(
            home=str(self._services.home.root),
            run=self._services.run.id,
            info=self.feed.view.info,
            lease=self.lease,
            setup=self.setup,
            move_here=self.move_here,
            delegation=self.delegation,
            resume=self.resumes,
            restarts=self.restarts,
            stopped=self._services.run.succession.stopped(self.id),
            crash_cause=self._child.cause if self._child else None,
        )

    async def _reboot(self) -> Message | None:
        """Take a new epoch, so that a commit that the dead actor had sent cannot land after the new
        one has loaded."""
        if self.lease is None:
            return None
        run = self._services.run
        swap = SwapLease(
            session=self.id, seen_epoch=self.lease.epoch, owner=run.id, socket=run.socket
        )
        try:
            self.lease = (await self._services.store(swap, _RESTART_WITHIN_S)).lease
        except Refused as refusal:
            if refusal.code != "missing":  # which only means that it has no message yet
                return None
        self._state_at_death = self.state
        if self.state.model:  # it had loaded, so the mode is the one last chosen
            settings = self.setup.settings.model_copy(update={"permissions": self.state.mode})
            chosen = {"settings": settings, "mode_is_default": False}
            self.setup = self.setup.model_copy(update=chosen)
            # One that never started is reported only once, when it is given up.
            text = f"the conversation's process died and was started again{self._cause()}"
            if self._cause() or not self.state.running:  # a turn says itself that it goes on
                self.feed.publish(Warned(text=text))
        return self._boot()

    def _crash_text(self) -> str:
        return f"the conversation's process has ended{self._cause()}; see {self._services.home.log}"

    def _cause(self) -> str:
        return f" ({self._child.cause})" if self._child and self._child.cause else ""
