"""The network actor. It holds the namespaces that a conversation's confined commands share, and
stays outside them, so that it can carry connections in and out."""

import socket
from collections import defaultdict
from contextlib import ExitStack, suppress
from functools import partial

import trio

from reprise.actors.network import proxy
from reprise.actors.network.forwarder import Forwarder
from reprise.actors.network.routes import Question, Router
from reprise.actors.protocol.job import unpack_environment
from reprise.actors.protocol.network import (
    AwaitAnswers,
    AwaitStop,
    CheckForward,
    Joined,
    JoinNetwork,
    NetworkReport,
    RequestHost,
    ReservePorts,
    RunNetwork,
)
from reprise.actors.protocol.supervisor import BootChild
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Mailbox
from reprise.actors.sandbox.namespaces import Holder, hold

_POLL_S = 0.1


class NetworkActor:
    """Gives each command a proxy port of its own, so that every connection has a known sender.
    Commands that want one host at the same time share one card and its answer."""

    def __init__(self, mailbox: Mailbox, nursery: trio.Nursery) -> None:
        self._mailbox = mailbox
        self._nursery = nursery
        self._started = trio.Event()
        self._failure = "it has ended"
        self._holder: Holder | None = None
        self._forwarder: Forwarder | None = None
        self._routers: dict[str, Router] = {}
        self._has_commands = trio.Event()
        self._asking: dict[Question, trio.Lock] = defaultdict(trio.Lock)

    async def run(self, request: RunNetwork) -> None:
        try:
            async with hold(request.bubblewrap, has_network=request.is_private) as holder:
                self._holder = holder
                if request.is_private:
                    announce = partial(self._mailbox.cast, request.owner)
                    self._forwarder = Forwarder(holder, self._nursery, announce)
                    self._nursery.start_soon(self._forward_ports, self._forwarder)
                self._started.set()
                await holder.ended()
        except OSError as error:
            self._failure = error.strerror or str(error)
        self._holder = None
        self._started.set()

    async def reserve(self, request: ReservePorts) -> None:
        await self._started.wait()
        if self._forwarder is not None:
            self._forwarder.reserve(request.ports)

    def check_forward(self, request: CheckForward) -> None:
        if self._forwarder is None or not self._forwarder.leads_inside(request.outside):
            raise Refused("missing", f"port {request.outside} does not lead into the sandbox")

    async def join(self, request: JoinNetwork) -> Joined:
        await self._started.wait()
        if (holder := self._holder) is None:
            raise Refused("invalid", f"the sandbox's network cannot be used: {self._failure}")
        port = None
        if self._forwarder is not None:
            try:
                port = await self._nursery.start(self._attend, request, holder, self._forwarder)
            except OSError as error:
                raise Refused("invalid", f"the sandbox's proxy cannot start: {error}") from None
        return Joined(holder=holder.process[:2], proxy_port=port)

    async def report(self, request: AwaitAnswers) -> NetworkReport:
        router = self._routers.get(request.job)
        report = await router.report() if router else NetworkReport()
        is_held = self._holder is not None and self._holder.is_holding()
        return report.model_copy(update={"is_lost": not is_held})

    async def _attend(
        self,
        request: JoinNetwork,
        holder: Holder,
        forwarder: Forwarder,
        task_status: trio.TaskStatus[int | None],
    ) -> None:
        """Serve a command until its job actor lets go of it."""
        port = None
        with ExitStack() as stack:
            if request.has_proxy:
                sock = stack.enter_context(holder.new_socket(socket.AF_INET))
                await sock.bind(("127.0.0.1", 0))
                sock.listen(socket.SOMAXCONN)
                forwarder.proxy_ports.add(port := sock.getsockname()[1])
                stack.callback(forwarder.proxy_ports.discard, port)
            async with trio.open_nursery() as nursery:
                ask, environment = partial(self._ask, request), request.environment
                router = self._routers[request.job] = Router(
                    ask, nursery, forwarder, holder.new_socket, unpack_environment(environment)
                )
                stack.callback(self._forget, request.job, router)
                self._has_commands.set()
                if port is not None:
                    listeners = [trio.SocketListener(sock)]
                    nursery.start_soon(
                        trio.serve_listeners, partial(proxy.serve, router), listeners
                    )
                task_status.started(port)
                with suppress(Refused):
                    await self._mailbox.call(request.job, AwaitStop())
                nursery.cancel_scope.cancel()

    def _forget(self, job: str, router: Router) -> None:
        if self._routers.get(job) is router:  # else the actor's next command has joined already
            del self._routers[job]

    async def _ask(self, command: JoinNetwork, question: Question) -> str | None:
        router = self._routers[command.job]
        async with self._asking[question]:
            if question in router.refused:
                return router.refused[question]
            request = RequestHost(job=command.job, target=str(question[0]), address=question[1])
            try:
                refusal = (await self._mailbox.call(command.owner, request)).refusal
            except Refused as error:
                return f"Nobody could be asked: {error.text}."
            for other in self._routers.values():
                if refusal is not None and question in other.waiting:
                    other.refused[question] = refusal
            return refusal

    async def _forward_ports(self, forwarder: Forwarder) -> None:
        """The kernel gives no notice of a new listener, so this looks while commands run."""
        while True:
            await self._has_commands.wait()
            await trio.sleep(_POLL_S)
            if self._routers:
                forwarder.poll()
            else:
                self._has_commands = trio.Event()
                forwarder.update()


async def main(mailbox: Mailbox, _: BootChild) -> None:
    async with trio.open_nursery() as nursery:
        network = NetworkActor(mailbox, nursery)
        await mailbox.serve(
            {
                RunNetwork: network.run,
                ReservePorts: network.reserve,
                CheckForward: network.check_forward,
                JoinNetwork: network.join,
                AwaitAnswers: network.report,
            }
        )
