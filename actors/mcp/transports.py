"""The SDK's two streams of messages, over a program's pipes or over HTTP."""

import json
import os
import shlex
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import anyio
import httpx2
import trio
from mcp import types
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from reprise.actors.mcp.server_process import (
    MAX_MESSAGE_BYTES,
    TOO_LARGE,
    ServerFailed,
    ServerProcess,
)
from reprise.actors.protocol.plugins import StartServer
from reprise.actors.runtime.errors import first_cause
from reprise.actors.secrets.oauth import sign_in_for
from reprise.actors.text.safe_text import clean_json, one_line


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
async def over_http(request: StartServer) -> AsyncIterator[tuple[Any, Any]]:
    server = request.server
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
    try:
        auth = sign_in_for(server, Path(request.token_file))
        hooks = {"response": [_inspect] if auth else [_check_credentials, _inspect]}
        client = partial(
            httpx2.AsyncClient, headers=headers, timeout=timeout, event_hooks=hooks, auth=auth
        )
        async with AsyncExitStack() as stack:
            if server.transport == "sse":
                connect = partial(sse_client, httpx_client_factory=lambda *_, **__: client())
            else:
                http = await stack.enter_async_context(client())
                connect = partial(streamable_http_client, http_client=http)
            async with connect(server.url, max_sse_event_size=MAX_MESSAGE_BYTES) as streams:
                yield streams
    except* (httpx2.TransportError, OAuthError) as group:
        if isinstance(cause := first_cause(group), OAuthError):
            raise ServerFailed(sign_in_problem(cause, request.name)) from None
        raise ServerFailed(f"could not be reached: {cause}") from None


def sign_in_problem(error: OAuthError, server: str) -> str:
    if isinstance(error, AuthorizationRequiredError):
        command = f"reprise mcp login {shlex.quote(server)}"
        if error.reason == "insufficient_scope" and error.challenge:
            scopes = one_line(" ".join(error.challenge.scopes), 300)
            return f"needs more scopes ({scopes}): add them to its settings, and run `{command}`"
        return f"needs you to sign in: run `{command}`, or set its token_env or headers"
    return f"could not be signed in to: {one_line(str(error), 300)}"


async def _check_credentials(response: httpx2.Response) -> None:
    is_first = "mcp-session-id" not in response.request.headers
    if response.status_code == 401 and (is_first or response.request.method == "POST"):
        raise ServerFailed("refused the credentials (HTTP 401); check its token_env or headers")


async def _inspect(response: httpx2.Response) -> None:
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
