"""The proxy and its routing, between a client and servers of the test's own on loopback."""

import base64
import socket
import sys
from contextlib import asynccontextmanager
from functools import partial
from types import SimpleNamespace

import httpx
import pytest
import trio

from reprise.actors.network import proxy
from reprise.actors.network.routes import Router
from reprise.actors.runtime import ports
from tests.support.gateway import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")


@asynccontextmanager
async def proxied(environment=(), refusal=None):
    """Nothing is ever allowed but loopback, so no fault here can reach another machine."""
    state = SimpleNamespace(asked=[], answered=trio.Event())

    async def ask(question):
        state.asked.append((str(question[0]), question[1]))
        await state.answered.wait()
        return refusal

    forwarder = SimpleNamespace(
        servers_inside=dict, servers_outside=ports.listeners, reserved=set()
    )
    async with trio.open_nursery() as nursery:
        state.router = Router(ask, nursery, forwarder, trio.socket.socket, dict(environment))
        serve = partial(trio.serve_tcp, partial(proxy.serve, state.router), 0, host="127.0.0.1")
        state.port = (await nursery.start(serve))[0].socket.getsockname()[1]
        url = f"http://127.0.0.1:{state.port}"
        async with httpx.AsyncClient(proxy=url, trust_env=False, verify=False) as state.client:
            yield state
        nursery.cancel_scope.cancel()


async def exchange(state, text, until=None):
    async with await trio.open_tcp_stream("127.0.0.1", state.port) as stream:
        await stream.send_all(text.encode())
        answer = b""
        async for data in stream:
            answer += data
            if until and until(answer):
                break
        return answer


async def test_requests_share_a_question_and_a_connection(sites):
    site, body = sites(), bytes(range(256)) * 8000
    async with proxied() as state:
        async with trio.open_nursery() as nursery:
            for _ in range(10):
                nursery.start_soon(state.client.get, site.url)
            await until(lambda: state.asked)
            await trio.testing.wait_all_tasks_blocked(0.05)
            assert state.asked == [(f"localhost:{site.port}", None)] and not site.seen
            state.answered.set()
        assert len(site.seen) == 10
        assert (await state.client.post(site.url, content=body)).content == body
        one = f"GET {site.url}?a=b HTTP/1.1\r\nHost: other.example\r\nProxy-Connection: a\r\n\r\n"
        answer = await exchange(state, one * 2, lambda got: got.count(b"outside") == 2)
        assert answer.count(b"200 OK") == 2
        assert site.seen[-1] == ("GET", "/?a=b", {"Host": f"127.0.0.1:{site.port}"})
        tunnel = f"CONNECT localhost:{site.port} HTTP/1.0\r\n\r\nGET /t HTTP/1.0\r\n\r\n"
        assert (await exchange(state, tunnel)).endswith(b"outside\n")


async def test_a_refusal_is_named_and_not_asked_again(sites):
    site = sites()
    async with proxied(refusal="No.") as state:
        state.answered.set()
        answers = [await state.client.get(site.url) for _ in range(3)]
        assert {one.status_code for one in answers} == {403} and "blocked. No." in answers[0].text
        assert len(state.asked) == 1 and not site.seen
        (blocked,) = (await state.router.report()).unreached
        assert blocked.target == f"localhost:{site.port}" and blocked.is_blocked


async def test_what_needs_no_question(sites):
    site = sites()
    async with proxied() as state:
        with ports.mark_as_own(site.port):
            for host in ("127.0.0.1", "localhost", "[::1]", "0.0.0.0", "2130706433"):
                said = await exchange(state, f"CONNECT {host}:{site.port} HTTP/1.0\r\n\r\n")
                assert b"403" in said and b"Reprise's own servers" in said
        with socket.socket() as unused, pytest.raises(httpx.TransportError):
            unused.bind(("127.0.0.1", 0))
            await state.client.get(f"http://localhost:{unused.getsockname()[1]}")
        for line in ("GET /", "CONNECT a:b", "CONNECT *.a:1", f"TRACE {site.url}", "GET ftp://a"):
            assert b" 400 " in await exchange(state, f"{line} HTTP/1.0\r\n\r\n")
        with pytest.raises(trio.BrokenResourceError):
            await exchange(state, "\x16\x03\x01 not HTTP\r\n\r\n")
        assert not state.asked and not site.seen and not ports.is_own(site.port)


async def test_a_name_that_resolves_to_loopback_is_asked_about_again(sites):
    site = sites()

    class Resolver(trio.abc.HostnameResolver):
        getnameinfo = None

        async def getaddrinfo(self, _host, port, *_):
            assert state.asked, "the name was looked up before it was allowed"
            return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", ("127.0.0.1", port))]

    trio.socket.set_custom_hostname_resolver(Resolver())
    async with proxied() as state:
        state.answered.set()
        target = f"a.invalid:{site.port}"
        assert (await state.client.get(f"http://{target}")).text == "outside\n"
        assert state.asked == [(target, None), (target, "localhost")]
        with ports.mark_as_own(site.port):
            assert (await state.client.get(f"http://{target}")).status_code == 403


async def test_the_users_proxy_and_its_exceptions_are_honoured(sites):
    upstream, far, near = sites(), sites(), sites()
    variables = {
        "ALL_PROXY": f"http://me:p%40ss@127.0.0.1:{upstream.port}",
        "no_proxy": f"127.0.0.1:{near.port}",
    }
    async with proxied(variables) as state:
        state.answered.set()
        await state.client.get(near.url)
        await state.client.get(f"{far.url}/a")
        await exchange(
            state, f"CONNECT localhost:{far.port} HTTP/1.0\r\n\r\nGET /b HTTP/1.0\r\n\r\n"
        )
    login = f"Basic {base64.b64encode(b'me:p@ss').decode()}"
    assert [(path, headers.get("Proxy-Authorization")) for _, path, headers in upstream.seen] == [
        *((f"{far.url}/a", login), (f"localhost:{far.port}", login), ("/b", None))
    ]
    assert not far.seen and "Proxy-Authorization" not in near.seen[0][2]
    async with proxied({"ALL_PROXY": f"socks5://me:secret@127.0.0.1:{upstream.port}"}) as state:
        state.answered.set()
        answer = await state.client.get(far.url)
        assert answer.status_code == 502 and "secret" not in answer.text and not far.seen
