"""The MCP session with one server: the handshake, its list of tools, and calls."""

import base64
import io
import json
import math
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import trio
from mcp import Client, types
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from reprise.actors.mcp import manifests
from reprise.actors.mcp.server_process import MessageRateLimit, ServerFailed, ServerProcess
from reprise.actors.mcp.transports import over_http, over_pipes
from reprise.actors.protocol.content import Media
from reprise.actors.protocol.plugins import (
    MAX_RESULT_CHARS,
    CallPluginTool,
    Manifest,
    PluginToolResult,
    StartServer,
)
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import head_and_tail, one_line
from reprise.actors.tools.base import ToolError
from reprise.actors.tools.media import read_media

_MAX_PAGES = 50
_BETWEEN_LISTS_S = 0.5
_LISTEN_AGAIN_S = 5.0
_MAX_MEDIA = 8


class McpSession:
    """Keeps one server's list of tools up to date, and calls them within their time limit.

    `on_manifest` is called each time the tools have been listed, changed or not. It must not block
    or raise.
    """

    def __init__(
        self,
        request: StartServer,
        process: ServerProcess | None,
        rate_limit: MessageRateLimit,
        on_manifest: Callable[[Manifest], None],
    ) -> None:
        self._server = request.server
        self._folder = Path(request.process_context.folder)
        self._process = process
        self._rate_limit = rate_limit
        self._on_manifest = on_manifest
        self._client: Client | None = None
        self._stale = trio.Event()
        self._listing = trio.Lock()
        self._failure = ""
        self._scope = trio.CancelScope()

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

    async def use(self, request: CallPluginTool) -> PluginToolResult | None:
        """None if the server is lost. Cancelling this tells the server to stop."""
        assert self._client is not None
        limit_s = self._server.call_timeout_s
        try:
            with trio.move_on_after(limit_s) as limit:
                result = await self._client.call_tool(request.name, request.arguments)
        except (ConnectionClosedError, SessionNotFoundError) as error:
            # What closed the connection is on its way out of `run`, and says more.
            self._failure = f"lost its connection: {one_line(str(error), 200)}"
            self._scope.relative_deadline = 1.0
            return None
        except Exception as error:  # an error reply, or one that is not what the protocol says
            return PluginToolResult(
                text=f"The server failed: {one_line(str(error), 2000)}", failed=True
            )
        if limit.cancelled_caught:
            raise Refused("busy", f"gave no answer within {limit_s:g}s, and was told to stop")
        await self._list_if_stale()  # so that a tool which this call added is there for the next
        return await trio.to_thread.run_sync(convert, result)

    async def _connect(self, mode: Literal["legacy", "auto"]) -> None:
        """Returns only if the server refused the older handshake."""
        client = Client(
            over_pipes(self._process) if self._process else over_http(self._server),
            mode=mode,
            client_info=types.Implementation(name="reprise", version=version("reprise-agent")),
            message_handler=self._on_message,
            list_roots_callback=self._roots,
            validate_tool_results=False,  # the model can use a result that a schema would refuse
            cache=None,
        )
        try:
            async with client, trio.open_nursery() as nursery:
                self._client = client
                nursery.start_soon(self._listen, client)
                await self._list()
                self._scope.deadline = math.inf
                while True:
                    await self._stale.wait()
                    await self._list_if_stale()
                    await trio.sleep(_BETWEEN_LISTS_S)
        except* MCPError:
            if mode != "legacy" or self._client is not None:
                raise

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._stale.set()
        if self._process is None:  # a program's lines are counted as they are read
            try:
                self._rate_limit.count()
            except ServerFailed as flood:
                self._failure = str(flood)
                self._scope.cancel()

    async def _listen(self, client: Client) -> None:
        """Since the protocol of 2026, changes are sent only to a client that subscribes."""
        with suppress(ListenNotSupportedError, MCPError):
            while True:
                with suppress(SubscriptionLost):
                    async with client.listen(tools_list_changed=True) as changes:
                        self._stale.set()  # what changed while nobody listened is not sent again
                        async for _ in changes:
                            self._stale.set()
                await trio.sleep(_LISTEN_AGAIN_S)

    async def _roots(self, context: Any) -> types.ListRootsResult:
        root = {"uri": self._folder.as_uri(), "name": self._folder.name}
        return types.ListRootsResult.model_validate({"roots": [root]})

    async def _list_if_stale(self) -> None:
        """If the server will not say, the list that it gave before stays."""
        with trio.move_on_after(self._server.start_timeout_s), suppress(MCPError, ValueError):
            async with self._listing:
                if self._stale.is_set():
                    await self._list()

    async def _list(self) -> None:
        client, cursor = self._client, None
        assert client is not None
        if self._stale.is_set():
            self._stale = trio.Event()
        tools: list[types.Tool] = []
        for _ in range(_MAX_PAGES if client.server_capabilities.tools is not None else 0):
            page = await client.list_tools(cursor=cursor)
            tools += page.tools
            if not (cursor := page.next_cursor):
                break
        self._on_manifest(manifests.make(tools, client.instructions or "", self._server))


def convert(result: types.CallToolResult) -> PluginToolResult:
    """Blocks, since an image may have to be shrunk."""
    found: list[tuple[Media, bytes]] = []
    lines = [_text_of(block, found) for block in result.content]
    data = result.structured_content
    if data is not None and not _is_repeated(data, lines):
        lines.append(json.dumps(data, ensure_ascii=False))
    return PluginToolResult(
        text=head_and_tail("\n".join(lines), MAX_RESULT_CHARS, "they were not kept"),
        failed=result.is_error,
        media=tuple(media for media, _ in found),
        blobs={media.blob: content for media, content in found},
    )


def _text_of(block: types.ContentBlock, found: list[tuple[Media, bytes]]) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.ImageContent():
            return _attach(block.data, f"image {len(found) + 1}", block.mime_type, found)
        case types.ResourceLink():
            about = f": {block.description}" if block.description else ""
            return f"[a link to {block.uri} ({block.name}){about}]"
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"[{resource.uri}]\n{resource.text}"
        case types.EmbeddedResource(resource=types.BlobResourceContents() as blob):
            return _attach(blob.blob, one_line(str(blob.uri), 200), blob.mime_type, found)
        case _:
            return f"[{block.type} was left out: it cannot be sent to the model]"


def _attach(encoded: str, name: str, mime: str | None, found: list[tuple[Media, bytes]]) -> str:
    try:
        data = base64.b64decode(encoded)
        if (mime or "").startswith("text/"):
            return f"[{name}]\n{data.decode(errors='replace')}"
        if len(found) == _MAX_MEDIA:
            return f"[{name} was left out: a result may hold {_MAX_MEDIA} images]"
        read = read_media(io.BytesIO(data), name)
    except (ToolError, ValueError) as error:
        return f"[{name} was left out: {error}]"
    if read is None:
        return f"[{name} was left out: {len(data):,} bytes of {mime or 'an unknown type'}]"
    found.append(read[:2])
    return f"[{name}: {read[2]}]"


def _is_repeated(data: Any, texts: list[str]) -> bool:
    """Servers are asked to send structured content as text too, and some wrap a plain value."""
    for text in texts:
        values = [text]
        with suppress(ValueError, RecursionError):
            values.append(json.loads(text))
        if any(data in (value, {"result": value}) for value in values):
            return True
    return False
