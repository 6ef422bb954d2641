"""A session with HTTP servers on this machine, without its actor."""

import json
import math
import socket
from contextlib import suppress
from typing import Annotated

import pytest
import trio
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from pydantic import BaseModel

from reprise.actors.mcp import server_process
from reprise.actors.mcp.session import McpSession
from reprise.actors.protocol.job import ProcessContext
from reprise.actors.protocol.plugins import CallPluginTool, StartServer
from reprise.actors.runtime.errors import first_cause
from reprise.actors.settings.plugins import McpServer
from tests.support.gateway import until
from tests.support.oauth_server import sdk_server
from tests.support.stand_ins import QuietHandler, serving

NOISE = {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


def session(url, offers, ask=None, **settings):
    where = ProcessContext(session="s", folder="/", environment=b"")
    server = McpServer(url=url, **settings)
    request = StartServer(name="far", server=server, process_context=where, token_file="/no/file")
    return McpSession(request, None, server_process.MessageRateLimit(), offers.append, ask)


async def why_it_ends(url, **settings):
    with pytest.raises((server_process.ServerFailed, ExceptionGroup)) as raised:
        await session(url, [], **settings).run()
    cause = first_cause(raised.value)
    assert isinstance(cause, server_process.ServerFailed)
    return str(cause)


class Unhelpful(QuietHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.server.tokens.add(self.headers["authorization"])
        is_noisy = self.path == "/noisy"
        self.send_response(401 if self.path == "/locked" else 200)
        self.send_header("content-type", "text/event-stream" if is_noisy else "application/json")
        self.end_headers()
        piece = f"data: {json.dumps(NOISE)}\n\n" if is_noisy else " " * 65536
        with suppress(OSError):
            while self.path != "/locked":
                self.wfile.write(piece.encode())


async def test_each_way_of_failing_is_put_in_words(monkeypatch):
    monkeypatch.setattr(server_process, "_MAX_MESSAGES", 50)
    monkeypatch.setenv("TOKEN", "t0")
    monkeypatch.setenv("SPLIT", "se\ncret")
    with serving(Unhelpful) as http, socket.socket() as deaf:
        http.tokens = set()
        deaf.bind(("127.0.0.1", 0))
        base = http.url
        assert "not be reached" in await why_it_ends(f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert "HTTP 401" in await why_it_ends(f"{base}/locked", token_env="TOKEN")
        assert "mcp login far" in await why_it_ends(f"{base}/locked")
        assert "NO_SUCH is not set" in await why_it_ends(base, token_env="NO_SUCH")
        assert "cret" not in await why_it_ends(base, token_env="SPLIT")
        assert "more than 32 MiB" in await why_it_ends(f"{base}/endless")
        assert "more than 50 messages" in await why_it_ends(f"{base}/noisy")
    assert http.tokens == {"Bearer t0", None}


class Name(BaseModel):
    name: str


def ask_name() -> Elicit[Name]:
    return Elicit("Who?", Name)


@pytest.fixture
def modern():
    def make(_):
        server = MCPServer("modern")

        @server.tool()
        async def grow(ctx: Context) -> str:
            server.add_tool(lambda: 7, name="grown")
            await ctx.notify_tools_changed()
            return ctx.request_context.protocol_version

        @server.tool()
        def greet(who: Annotated[Name, Resolve(ask_name)]) -> str:
            return f"Hello, {who.name}"

        return server

    with sdk_server(make) as url:
        yield url


async def test_the_time_that_the_user_takes_over_a_form_is_not_the_servers(modern):
    async def ask(questions):
        assert questions[0].question.startswith("Who?")
        assert [call.deadline for call in speaking._calls] == [math.inf]
        return ("Ada",)

    speaking = session(modern, offers := [], ask)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(speaking.run)
        await until(lambda: offers)
        assert (await speaking.use(CallPluginTool(name="greet", arguments={}))).text == "Hello, Ada"
        nursery.cancel_scope.cancel()


async def test_a_server_of_the_newest_protocol_is_subscribed_to(modern):
    offers = []
    speaking = session(modern, offers)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(speaking.run)
        await until(lambda: offers)
        assert (await speaking.use(CallPluginTool(name="grow", arguments={}))).text.startswith(
            "2026"
        )
        await until(lambda: [one.name for one in offers[-1].tools] == ["greet", "grow", "grown"])
        nursery.cancel_scope.cancel()
