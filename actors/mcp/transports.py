"""The SDK's two streams of messages, over a program's pipes or over HTTP."""

import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import httpx2
import trio
from mcp import types
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from reprise.actors.mcp.server_process import (
    MAX_MESSAGE_BYTES,
    TOO_LARGE,
    ServerFailed,
    ServerProcess,
)
from reprise.actors.runtime.errors import first_cause
from reprise.actors.settings.plugins import McpServer
from reprise.actors.text.safe_text import clean_json


@asynccontextmanager
async def over_pipes(process: ServerProcess) -> AsyncIterator[tuple[Any, Any]]:
    inbound_send, inbound_receive = anyio.create_memory_object_stream[SessionMessage | Exception](0)
    outbound_send, outbound_receive = anyio.create_memory_object_stream[SessionMessage](0)

    async def read() -> None:
        with suppress(anyio.BrokenResourceError):
            while True:
                if message := _parse(await process.receive()):
                    await inbound_send.send(message)

    async def write() -> None:
        async for one in outbound_receive:
            text = one.message.model_dump_json(by_alias=True, exclude_unset=True)
            await process.send(text.encode())

    with inbound_send, inbound_receive, outbound_send, outbound_receive:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(read)
            nursery.start_soon(write)
            yield inbound_receive, outbound_send
            nursery.cancel_scope.cancel()


def _parse(line: bytes) -> SessionMessage | None:
    """None for a stray line, such as a banner. Text that is not Unicode is mended."""
    try:
        value = clean_json(json.loads(line.decode("utf-8-sig", errors="replace")))
        return SessionMessage(types.jsonrpc_message_adapter.validate_python(value, by_name=False))
    except (ValueError, RecursionError):
        return None


@asynccontextmanager
async def over_http(server: McpServer) -> AsyncIterator[tuple[Any, Any]]:
    assert server.url is not None
    headers = {"accept-encoding": "identity", **server.headers}
    if server.token_env is not None:
        if not (token := os.environ.get(server.token_env, "").strip()):
            raise ServerFailed(
                f"has no token: {server.token_env} is not set, or is the model's key"
            )
        headers["authorization"] = f"Bearer {token}"
    if not all(text.isascii() and text.isprintable() for pair in headers.items() for text in pair):
        # The value is not quoted, since it may be a secret.
        raise ServerFailed("has a header or token that is not one line of ASCII")
    timeout = httpx2.Timeout(server.start_timeout_s, read=None)  # each call has its own limit
    hooks = {"response": [_inspect]}
    try:
        async with (
            httpx2.AsyncClient(headers=headers, timeout=timeout, event_hooks=hooks) as http,
            streamable_http_client(
                server.url, http_client=http, max_sse_event_size=MAX_MESSAGE_BYTES
            ) as streams,
        ):
            yield streams
    except* httpx2.TransportError as group:
        raise ServerFailed(f"could not be reached: {first_cause(group)}") from None


async def _inspect(response: httpx2.Response) -> None:
    if response.status_code == 401 and response.request.method == "POST":
        raise ServerFailed("refused the credentials (HTTP 401); set its token_env or headers")
    is_of_session = "mcp-session-id" in response.request.headers
    if response.status_code == 400 and response.request.method == "POST" and is_of_session:
        raise ServerFailed("no longer knows its session")  # it should say 404, but many say this
    if "text/event-stream" not in response.headers.get("content-type", ""):
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Bounded(response.stream)


class _Bounded(httpx2.AsyncByteStream):
    """The SDK bounds an event, but reads a plain body whole."""

    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for data in self._stream:
            if (size := size + len(data)) > MAX_MESSAGE_BYTES:
                raise ServerFailed(TOO_LARGE)
            yield data

    async def aclose(self) -> None:
        await self._stream.aclose()
