"""The MCP session with one server: the handshake, its lists, and requests."""

import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, TypeVar

import trio
from mcp import Client, types
from mcp.client.oauth import OAuthError
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from reprise.actors.mcp import content, elicitation, manifests, prompts
from reprise.actors.mcp.listings import ListFilter, every_page
from reprise.actors.mcp.server_process import (
    MessageRateLimit,
    ServerFailed,
    ServerLost,
    ServerProcess,
)
from reprise.actors.mcp.transports import over_http, over_pipes, sign_in_problem
from reprise.actors.protocol import plugins
from reprise.actors.protocol.content import Upload
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Handlers
from reprise.actors.text.safe_text import one_line

T = TypeVar("T")

_BETWEEN_LISTS_S = 0.5
_LISTEN_AGAIN_S = 5.0
_PROMPTS_WITHIN_S = 5.0
_MAX_RESOURCES = 5000
_LIST_ERRORS = (MCPError, OAuthError, ValueError)
_LIST_CHANGES = (types.ToolListChangedNotification, types.PromptListChangedNotification)


class _ErrorReply(Refused):
    """The server refused a request, or its reply is not what the protocol says."""


class McpSession:
    """Keeps one server's tools and prompts up to date, and sends it requests within their time
    limit. A request raises `Refused` or `ServerLost`. Cancelling it tells the server to stop.

    `on_manifest` is called each time the tools have been listed, changed or not. It must not block
    or raise. `ask` puts the server's questions to the user.
    """

    def __init__(
        self,
        request: plugins.StartServer,
        process: ServerProcess | None,
        rate_limit: MessageRateLimit,
        on_manifest: Callable[[plugins.Manifest], None],
        ask: elicitation.Ask,
    ) -> None:
        self._request = request
        self._server = request.server
        self._process = process
        self._rate_limit = rate_limit
        self._on_manifest = on_manifest
        self._ask = ask
        self._connected: Client | None = None
        self._filter = ListFilter()
        self._prompts: dict[str, types.Prompt] = {}  # by the name of its command
        self._calls: set[trio.CancelScope] = set()  # the time limits of running tool calls
        self._forms: set[trio.CancelScope] = set()  # those that wait for the user
        self._stale = trio.Event()
        self._listing = trio.Lock()
        self._failure = ""
        self._scope = trio.CancelScope()
        self.handlers: Handlers = {
            plugins.CallPluginTool: self.use,
            plugins.CallPluginCommand: self._prompt,
            plugins.ListResources: self._resources,
            plugins.ReadResource: self._read,
        }

    @property
    def _client(self) -> Client:
        assert self._connected is not None
        return self._connected

    async def run(self) -> None:
        """It ends only by raising."""
        limit_s = self._server.start_timeout_s
        self._scope.relative_deadline = limit_s
        with self._scope:
            # Some older programs exit on any request that comes before `initialize`, so only one
            # that refuses it is asked which protocol it speaks.
            if self._process is not None:
                await self._connect("legacy")
            await self._connect("auto")
        raise ServerFailed(self._failure or f"did not start within {limit_s:g}s")

    async def use(self, request: plugins.CallPluginTool) -> plugins.PluginToolResult:
        call = partial(self._client.call_tool, request.name, request.arguments)
        self._calls.add(limit := trio.CancelScope())
        try:
            result = await self._send(call, limit)
        except _ErrorReply as reply:
            return plugins.PluginToolResult(text=f"The server {reply.text}", failed=True)
        finally:
            self._calls.remove(limit)
            for form in () if self._calls else self._forms:
                form.cancel()
        await self._list_if_stale()  # so that a tool which this call added is there for the next
        return await trio.to_thread.run_sync(content.convert, result)

    async def _prompt(self, request: plugins.CallPluginCommand) -> plugins.PluginCommandResult:
        if (prompt := self._prompts.get(request.name)) is None:
            raise Refused("invalid", "no longer has that prompt")
        arguments, rest = prompts.arguments_of(prompt, request.words)
        result = await self._send(partial(self._client.get_prompt, prompt.name, arguments))
        return await trio.to_thread.run_sync(content.prompt_message, result, rest)

    async def _resources(self, _: plugins.ListResources) -> plugins.ResourceList:
        client, found = self._client, []
        if client.server_capabilities.resources is not None:
            fixed = await self._send(partial(every_page, client.list_resources, "resources"))
            found += [(str(one.uri), one) for one in fixed]
            with suppress(_ErrorReply):  # many servers lack this list
                pages = partial(every_page, client.list_resource_templates, "resource_templates")
                found += [(one.uri_template, one) for one in await self._send(pages)]
        return plugins.ResourceList(
            titles={
                f"{self._request.name}:{uri}": one_line(one.title or one.name, 200)
                for uri, one in found[:_MAX_RESOURCES]
            }
        )

    async def _read(self, request: plugins.ReadResource) -> plugins.Resource:
        async def uploads() -> tuple[Upload, ...]:
            return tuple(
                Upload(name=f"@{self._request.name}:{part.uri}", data=content.resource_data(part))
                for part in (await self._client.read_resource(request.uri)).contents
            )

        return plugins.Resource(uploads=await self._send(uploads))

    async def _send(
        self, request: Callable[[], Awaitable[T]], limit: trio.CancelScope | None = None
    ) -> T:
        limit_s, limit = self._server.call_timeout_s, limit or trio.CancelScope()
        limit.relative_deadline = limit_s
        try:
            with limit:
                return await request()
        except (ConnectionClosedError, SessionNotFoundError) as error:
            # What closed the connection is on its way out of `run`, and says more.
            self._failure = f"lost its connection: {one_line(str(error), 200)}"
            self._scope.relative_deadline = 1.0
            raise ServerLost from None
        except OAuthError as error:
            raise Refused("busy", sign_in_problem(error, self._request.name)) from None
        except Exception as error:
            raise _ErrorReply("invalid", f"failed: {one_line(str(error), 2000)}") from None
        raise Refused("busy", f"gave no answer within {limit_s:g}s, and was told to stop")

    async def _elicit(self, context: Any, params: types.ElicitRequestParams) -> types.ElicitResult:
        """A server may ask only during a call, and the user's time does not count against that."""
        if not self._calls:
            return types.ElicitResult(action="decline")
        self._forms.add(form := trio.CancelScope())
        for call in self._calls:
            call.deadline = math.inf
        try:
            with form:
                return await elicitation.elicit(params, self._ask)
            return types.ElicitResult(action="cancel")
        finally:
            self._forms.remove(form)
            for call in () if self._forms else self._calls:
                call.relative_deadline = self._server.call_timeout_s

    async def _connect(self, mode: Literal["legacy", "auto"]) -> None:
        """Returns only if the server refused the older handshake."""
        client = Client(
            over_pipes(self._process) if self._process else over_http(self._request),
            mode=mode,
            client_info=types.Implementation(name="reprise", version=version("reprise-agent")),
            message_handler=self._on_message,
            list_roots_callback=self._roots,
            elicitation_callback=self._elicit,
            middleware=[self._filter],
            validate_tool_results=False,  # the model can use a result that a schema would refuse
            cache=None,
        )
        try:
            async with client, trio.open_nursery() as nursery:
                self._connected = client
                nursery.start_soon(self._listen, client)
                await self._list()
                self._scope.deadline = math.inf
                while True:
                    await self._stale.wait()
                    await self._list_if_stale()
                    await trio.sleep(_BETWEEN_LISTS_S)
        except* MCPError:
            if mode != "legacy" or self._connected is not None:
                raise

    async def _on_message(self, message: object) -> None:
        if isinstance(message, _LIST_CHANGES):
            self._stale.set()
        if self._process is None:  # a program's lines are counted as they are read
            try:
                self._rate_limit.count()
            except ServerFailed as flood:
                self._failure = str(flood)
                self._scope.cancel()

    async def _listen(self, client: Client) -> None:
        """Since the protocol of 2026, changes are sent only to a client that subscribes."""
        with suppress(ListenNotSupportedError, MCPError, OAuthError):
            while True:
                with suppress(SubscriptionLost):
                    listening = client.listen(tools_list_changed=True, prompts_list_changed=True)
                    async with listening as changes:
                        self._stale.set()  # what changed while nobody listened is not sent again
                        async for _ in changes:
                            self._stale.set()
                await trio.sleep(_LISTEN_AGAIN_S)

    async def _roots(self, context: Any) -> types.ListRootsResult:
        folder = Path(self._request.process_context.folder)
        root = {"uri": folder.as_uri(), "name": folder.name}
        return types.ListRootsResult.model_validate({"roots": [root]})

    async def _list_if_stale(self) -> None:
        """If the server will not say, the list that it gave before stays."""
        with trio.move_on_after(self._server.start_timeout_s), suppress(*_LIST_ERRORS):
            async with self._listing:
                if self._stale.is_set():
                    await self._list()

    async def _list(self) -> None:
        client, name = self._client, self._request.name
        if self._stale.is_set():
            self._stale = trio.Event()
        self._filter.problems.clear()
        has = client.server_capabilities
        tools = await every_page(client.list_tools, "tools") if has.tools is not None else []
        if has.prompts is not None:
            problem = ["did not list its prompts"]
            with trio.move_on_after(_PROMPTS_WITHIN_S), suppress(*_LIST_ERRORS):
                listed, problem = await every_page(client.list_prompts, "prompts"), []
                self._prompts = {plugins.prompt_command(name, one.name): one for one in listed}
            self._filter.problems += problem
        manifest = manifests.make(
            tools, client.instructions or "", self._server, self._filter.problems
        )
        commands = tuple(prompts.declared(*pair) for pair in sorted(self._prompts.items()))
        self._on_manifest(manifest.model_copy(update={"commands": commands}))
