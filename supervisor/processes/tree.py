"""The supervision tree. Children are declared as data, as in OTP."""

import os
import signal
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

import trio

from reprise.actors.runtime import child_processes, installation, processes
from reprise.actors.runtime.link import Frame, FrameKind, FrameLink
from reprise.actors.runtime.message import Message
from reprise.actors.runtime.processes import Process
from reprise.actors.runtime.stall_timer import StallTimer
from reprise.supervisor.processes.fork_server import ForkServer
from reprise.supervisor.processes.router import ActorRoute, Router, ended_text


@dataclass(frozen=True)
class ChildSpec:
    restarts: int  # how many within `RESTART_PERIOD_S` before giving up; 0 is never
    grace_s: float  # from closing its mailbox to SIGKILL


SPECS = {
    "store": ChildSpec(restarts=20, grace_s=3.0),
    "conversation": ChildSpec(restarts=5, grace_s=2.0),
    "job": ChildSpec(restarts=0, grace_s=5.0),
    "compaction": ChildSpec(restarts=0, grace_s=1.0),
    "local": ChildSpec(restarts=0, grace_s=5.0),
    "recall": ChildSpec(restarts=0, grace_s=1.0),
    "index": ChildSpec(restarts=0, grace_s=1.0),
    "network": ChildSpec(restarts=0, grace_s=1.0),
    "probe": ChildSpec(restarts=0, grace_s=1.0),
    "lsp": ChildSpec(restarts=0, grace_s=5.0),
    "mcp": ChildSpec(restarts=0, grace_s=5.0),
    "extension": ChildSpec(restarts=0, grace_s=2.0),
}
RESTART_PERIOD_S = 10.0
FROZEN_ACTOR_S = 20.0
_FAILED_STARTS = 5  # in a row, however slowly they come


@dataclass(eq=False)
class ChildActor:
    """An actor under supervision. Whoever starts it gives the first six fields, and the tree keeps
    the others. Neither callback may raise."""

    kind: str
    address: str
    boot: Message
    owner: str | None = None  # the address of the actor whose end also ends this one
    # Returns the boot message for a restart, or None to leave the actor dead.
    reboot: Callable[[], Awaitable[Message | None]] | None = None
    # Called once when it is gone for good, unless it has no owner and was dismissed.
    on_lost: Callable[[], None] | None = None

    process: Process | None = None
    link: FrameLink | None = None
    route: ActorRoute | None = None
    silence: StallTimer = field(default_factory=StallTimer)
    dismissed: bool = False
    cause: str | None = None  # of its last death, if that is known
    deaths: list[float] = field(default_factory=list)  # cleared by whoever sees it work well
    gone: trio.Event = field(default_factory=trio.Event)


class SupervisionTree:
    """Starts actors, restarts them within their budgets, and kills those that stop answering.
    No actor outlives its owner."""

    def __init__(self, nursery: trio.Nursery, router: Router, fork_server: ForkServer) -> None:
        self.children: dict[str, ChildActor] = {}
        self.spared: int | None = None  # the pid of a child that is meant to outlive this process
        self._nursery = nursery
        self._router = router
        self._fork_server = fork_server
        self._forking = trio.Lock()
        self._adopted = trio.Event()

    def start(self, child: ChildActor) -> None:
        """Its address works at once: messages wait in the socket until it has been forked."""
        assert child.address not in self.children
        self.children[child.address] = child
        self._nursery.start_soon(self._supervise, child, self._connect(child))

    async def dismiss(self, address: str) -> None:
        """End a child and all that it owns."""
        child = self.children.get(address)
        if child is None:
            return
        child.dismissed = True
        if child.link is not None:
            child.link.hang_up()
        with trio.move_on_after(SPECS[child.kind].grace_s):
            await child.gone.wait()
        self.kill(address)
        await child.gone.wait()

    def kill(self, address: str) -> None:
        child = self.children.get(address)
        if child is not None and child.process is not None:
            child.process.signal(signal.SIGKILL)

    async def shut_down(self) -> None:
        """The store goes last, having been started first."""
        first, *others = list(self.children) or [""]
        await self._dismiss_all(others)
        await self.dismiss(first)
        self._fork_server.close()
        await child_processes.end(self._orphans)
        _reap()

    def ping_children(self) -> None:
        for child in self.children.values():
            if child.link is not None and child.route is not None:
                if child.silence.observe(child.route.pongs, trio.current_time()) >= FROZEN_ACTOR_S:
                    self.kill(child.address)
                child.link.send(Frame(FrameKind.PING))

    async def end_adopted(self) -> None:
        """As a subreaper, the supervisor inherits the commands of a job actor that was killed."""
        with trio.open_signal_receiver(signal.SIGCHLD) as deaths:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._end_orphans)
                async for _ in deaths:
                    _reap()

    async def _end_orphans(self) -> None:
        while True:
            await self._adopted.wait()
            self._adopted = trio.Event()
            await trio.sleep(0.05)  # a dying process closes its socket before it loses its children
            await child_processes.end(self._orphans, grace_s=0.2)

    def _orphans(self) -> list[Process]:
        """Return the adopted processes that are not actors. No command shares the supervisor's
        POSIX session. All actors do except extensions, which are adopted too
        if the fork server dies."""
        actors = {one.process.pid for one in self.children.values() if one.process and one.link}
        adopted = [
            one
            for one in processes.children()
            if one.session != os.getpid() and one.pid not in (*actors, self.spared)
        ]
        return processes.with_descendants(adopted, processes.everyone()) if adopted else []

    def _connect(self, child: ChildActor) -> tuple[socket.socket, socket.socket]:
        ours, theirs = socket.socketpair()
        child.link, child.process, child.silence = FrameLink(ours), None, StallTimer()
        child.link.send(
            Frame(FrameKind.BOOT, 0, child.address, child.boot.tag, child.boot.encode())
        )
        child.route = self._router.add(child.address, child.link.send)
        return ours, theirs

    async def _supervise(
        self, child: ChildActor, sockets: tuple[socket.socket, socket.socket]
    ) -> None:
        failed_starts = 0
        while True:
            route = child.route
            assert route is not None
            await self._run_once(child, *sockets)
            has_failed = not route.has_replied and (route.has_failed_calls or child.cause)
            failed_starts = failed_starts + 1 if has_failed else 0
            owned = [one.address for one in self.children.values() if one.owner == child.address]
            await self._dismiss_all(owned)
            now = trio.current_time()
            if child.kind == "store" and route.has_replied and child.cause is None:
                child.deaths.clear()  # it worked, and was killed from outside
            child.deaths = [*(then for then in child.deaths if now - then < RESTART_PERIOD_S), now]
            if child.dismissed or child.reboot is None:
                break
            if len(child.deaths) > SPECS[child.kind].restarts or failed_starts >= _FAILED_STARTS:
                self._router.give_up(child.address, ended_text(child.address, child.cause))
                break
            boot = await child.reboot()
            if boot is None or child.dismissed:
                break
            child.boot = boot
            sockets = self._connect(child)
        del self.children[child.address]
        child.gone.set()
        if child.on_lost is not None and (child.owner is not None or not child.dismissed):
            child.on_lost()

    async def _run_once(
        self, child: ChildActor, ours: socket.socket, theirs: socket.socket
    ) -> None:
        link, route = child.link, child.route
        assert link is not None and route is not None
        with ours:
            with theirs:
                child.process = await self._fork(child.kind, theirs)
            if child.process is not None:
                await link.run(lambda frame: self._router.route(route, frame))
                child.process.signal(signal.SIGKILL)
            elif installation.is_replaced():
                route.cause = installation.REPLACED
            else:
                route.cause = "no process could be started for it"
            child.cause = route.cause
            child.link = child.route = None
            self._router.remove(route)
        self._adopted.set()

    async def _fork(self, kind: str, mailbox: socket.socket) -> Process | None:
        async with self._forking:
            process = await self._fork_server.fork(kind, mailbox)
            if process is None:
                self._fork_server.replace()
                process = await self._fork_server.fork(kind, mailbox)
            return process

    async def _dismiss_all(self, addresses: list[str]) -> None:
        async with trio.open_nursery() as nursery:
            for address in addresses:
                nursery.start_soon(self.dismiss, address)


def _reap() -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
