"""A conversation's side of the sandbox's network: its actor, its cards and its remarks."""

import re
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlsplit

import trio

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.inbox import InboxItem
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn.approvals import Approvals, CardOrigin
from reprise.actors.protocol.actions import Action
from reprise.actors.protocol.content import Blocked, ToolCall
from reprise.actors.protocol.entries import Note
from reprise.actors.protocol.job import Confinement
from reprise.actors.protocol.network import (
    CheckForward,
    FindNetwork,
    HostAnswer,
    NetworkAddress,
    NetworkReport,
    PortForwarded,
    RequestHost,
    ReservePorts,
    RunNetwork,
)
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Handlers
from reprise.actors.runtime.proxies import is_proxy_variable
from reprise.actors.tools.base import ToolOutput

_MODEL_SERVER_PORTS = (1234, 11434)  # where LM Studio and Ollama are looked for
_LOCAL_PORT = re.compile(r"(?:localhost\.?|127[.\d]+|0\.0\.0\.0|\[::1?\]):(\d{1,5})\b", re.I)
_NO_ROUTE = re.compile(
    "network is unreachable|could not resolve host|failure in name resolution|service not known"
    r"|\b(ENETUNREACH|EAI_AGAIN|ENOTFOUND)\b|TypeError: fetch failed",
    re.IGNORECASE,
)
_NO_SERVER = re.compile(
    "connection refused|connection reset|ECONNREFUSED|ECONNRESET|(not|n't) connect to server",
    re.IGNORECASE,
)
_IGNORES_PROXY = (
    "[the sandbox has no DNS, and no way out but the proxy in $HTTPS_PROXY, which this program "
    "seems to ignore. Point it at that proxy, or ask to run it unconfined]"
)
_OWN_LOCALHOST = (
    "[either nothing listens there, or the server is outside the sandbox, which has a localhost of "
    "its own: only a program that uses the proxy in $HTTP_PROXY reaches the user's]"
)


class NetworkFeature(Feature):
    """Starts the network actor when a confined command first needs it, and again after it dies.
    A subagent uses its parent's."""

    def __init__(self, services: Services, approvals: Approvals) -> None:
        self._services = services
        self._approvals = approvals
        self._actors: dict[bool, str] = {}  # by whether its network is private
        self._starting = trio.Lock()

    def handlers(self) -> Handlers:
        return {FindNetwork: self._find, PortForwarded: self._forwarded}

    async def before_tool(self, call: ToolCall, action: Action) -> str | None:
        """`webfetch` needs no card for a server of the commands' own."""
        if action.kind == "fetch" and action.url and (actor := self._actors.get(True)):
            self._approvals.own_pages.discard(action.url)
            url = urlsplit(action.url)
            if url.hostname in ("localhost", "127.0.0.1", "::1") and url.port:
                with suppress(Refused):
                    await self._services.mailbox.call(actor, CheckForward(outside=url.port))
                    self._approvals.own_pages.add(action.url)
        return None

    def after_tools(self) -> None:
        self._approvals.own_pages.clear()

    def turn_ended(self) -> None:
        self._approvals.own_pages.clear()

    def refusal(self, action: Action) -> str | None:
        """Under `--sandbox`, a change of mode must not open the network to a running job."""
        services = self._services
        is_closed = services.settings.sandbox.enabled and not services.is_sandboxed
        if action.kind == "connect" and is_closed:
            return "Outside the sandboxed mode, this session's sandbox has no network."
        return None

    def refresh(self) -> None:
        for address in self._actors.values():
            self._services.nursery.start_soon(
                self._services.mailbox.cast, address, self._reserved()
            )

    async def joined(self, sandbox: Confinement) -> Confinement:
        """Give a command's sandbox its network. Raises `Refused` where there can be no sandbox."""
        if not sandbox.enabled:
            return sandbox
        found = await self._find(FindNetwork(is_private=not sandbox.network))
        hidden = sandbox.hidden_variables
        if not sandbox.network:  # the user's proxy variables are replaced by the sandbox's
            hidden = tuple(name for name in hidden if not is_proxy_variable(name))
        return sandbox.model_copy(
            update={"network_actor": found.address, "hidden_variables": hidden}
        )

    async def _find(self, request: FindNetwork) -> NetworkAddress:
        services = self._services
        if services.delegation is not None:
            return await services.call_parent(request)
        async with self._starting:
            if request.is_private not in self._actors:
                from reprise.actors.sandbox.bubblewrap import find_program

                run = RunNetwork(
                    owner=services.mailbox.address,
                    bubblewrap=find_program(services.bounds().untainted(services.environment)),
                    is_private=request.is_private,
                )
                address = self._actors[run.is_private] = await services.spawn("network")
                services.nursery.start_soon(self._keep, address, run)
                self.refresh()
            return NetworkAddress(address=self._actors[request.is_private])

    async def _keep(self, address: str, run: RunNetwork) -> None:
        with suppress(Refused):
            await self._services.mailbox.call(address, run)
        del self._actors[run.is_private]
        self._services.dismiss_soon(address)

    def _reserved(self) -> ReservePorts:
        """Every local port that the settings or the variables name: the model's, an MCP server's,
        a proxy's, a database's, or one that a rule allows."""
        services = self._services
        texts = [
            services.settings.model_dump_json(exclude={"allow"}),
            *services.environment.values(),
        ]
        texts += [one for one in services.settings.allow if one.startswith("network")]
        named = {int(port) for text in texts for port in _LOCAL_PORT.findall(text)}
        return ReservePorts(ports=frozenset((*named, *_MODEL_SERVER_PORTS)))

    async def ask(self, request: RequestHost, origin: CardOrigin) -> HostAnswer:
        action = Action(tool="network", kind="connect", url=request.target, address=request.address)
        decision = await self._approvals.authorize(action, origin)
        return HostAnswer(refusal=decision.refusal)

    def _forwarded(self, news: PortForwarded) -> None:
        text = f"The sandbox's port {news.inside} is open at http://localhost:{news.outside}"
        if news.outside != news.inside:
            text += f", because port {news.inside} of this machine is in use or kept for a service"
            note = f"{text}. That is the user's address; commands still use port {news.inside}."
            self._services.inbox.add(InboxItem(body=Note(text=note)))
        self._services.publisher.warn(f"{text}.")


def explain(output: ToolOutput, report: NetworkReport, sandbox: Confinement) -> ToolOutput:
    """Add to an ended command's output what became of its connections."""
    blocked = [one for one in report.unreached if one.is_blocked]
    lines = [f"[{one.target} was blocked. {one.why}]" for one in blocked]
    if output.failed:
        failures = (one for one in report.unreached if not one.is_blocked)
        lines += [f"[{one.target} could not be reached: {one.why}]" for one in failures]
        if report.is_lost:
            lines.append("[the sandbox's network died, which ended it; a new one will be made]")
        if hosts := ", ".join(report.waited_for):
            lines.append(f"[the user has allowed {hosts}; if it gave up waiting, run it again]")
    if output.failed and not (lines or sandbox.network):
        if _NO_ROUTE.search(output.text[-4000:]):
            lines.append(_IGNORES_PROXY if sandbox.asks else "[the sandbox has no network]")
        elif sandbox.asks and _NO_SERVER.search(output.text[-4000:]):
            lines.append(_OWN_LOCALHOST)
    return replace(
        output,
        text="\n".join(filter(None, (output.text, *lines))),
        blocked=(*output.blocked, *(Blocked(kind="host", name=one.target) for one in blocked)),
    )
