"""Each check of the web server, against the real one. No browser is needed."""

import json
import os
import socket
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

import httpx
import pytest
import trio
from trio_websocket import ConnectionClosed, ConnectionRejected, wrap_client_stream

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.supervisor.launch import Launched
from reprise.ui.session.client import SessionClient
from reprise.ui.session.options import Options
from reprise.ui.session.startup import Startup
from reprise.ui.web import requests
from reprise.ui.web.server import WebServer
from reprise.ui.web.services import WebServices
from tests.support.gateway import until
from tests.support.script import call
from tests.support.web_client import PATH, WebProcess, page_of

FOREIGN_HOSTS = ["example.com", "127.0.0.1.example.com", "localhost@example.com", "localhost:x"]


@pytest.fixture
async def server(nursery, tmp_path):
    """With no supervisor behind it: one who is let in is told just that."""
    client = SessionClient(Launched(str(tmp_path / "absent"), ""), None)
    startup = Startup(Home(tmp_path / "data"), Options(str(tmp_path)))
    served = WebServer(WebServices(startup, client, lambda: None))
    nursery.start_soon(served.run)
    served.token = served.address.partition("=")[2]
    return served


async def fetch(server, path="/", method="GET", **headers):
    async with httpx.AsyncClient(trust_env=False, verify=False, timeout=60) as client:
        return await client.request(
            method, f"http://127.0.0.1:{server.port}{path}", headers=headers
        )


async def handshake(server, host, origin, protocols, path=PATH):
    """Why it was closed once it was let in, or else all that the refusal says."""
    headers = [(b"origin", origin.encode())] if origin is not None else []
    outcome = None
    try:
        async with (
            await trio.open_tcp_stream("127.0.0.1", server.port) as stream,
            trio.open_nursery() as nursery,
        ):
            line = await wrap_client_stream(
                nursery, stream, host, path, subprotocols=protocols, extra_headers=headers
            )
            await line.get_message()
    except* ConnectionClosed as closed:
        outcome = closed.exceptions[0].reason.reason
    except* ConnectionRejected as rejected:
        refusal = rejected.exceptions[0]
        outcome = (refusal.status_code, refusal.body or b"", sorted(dict(refusal.headers)))
    return outcome


async def test_it_listens_on_loopback_with_a_fresh_token_in_the_fragment(server):
    other = WebServer(None)
    with other._listener, pytest.raises(Refused, match="in use"):
        assert other._listener.getsockname()[0] == "127.0.0.1"
        WebServer(None, other.port)
    address = urlsplit(server.address)
    assert (address.path, address.query, len(server.token)) == ("/", "", 22)
    assert server.token not in other.address


async def test_the_page_comes_with_a_strict_policy_and_no_secret(server):
    page = await fetch(server)
    policy = page.headers["content-security-policy"]
    for part in ("default-src 'none'", "script-src 'self';", "frame-ancestors 'none'"):
        assert part in policy
    assert "unsafe" not in policy and "*" not in policy and "set-cookie" not in page.headers
    assert page.headers["referrer-policy"] == "no-referrer"
    assert "<title>Reprise" in page.text and server.token not in page.text
    assert (await fetch(server, "/app.js", host="localhost:9")).status_code == 200  # a tunnel


async def test_a_request_that_fails_a_check_gets_the_same_empty_answer(server):
    answers = [await fetch(server, host=host) for host in FOREIGN_HOSTS]
    answers += [await fetch(server, origin=one) for one in ("null", "http://127.0.0.1:9")]
    answers += [await fetch(server, path) for path in ("/%2e%2e/server.py", "/static/app.js", PATH)]
    answers.append(await fetch(server, method="POST"))
    assert {(one.status_code, one.content, *sorted(one.headers)) for one in answers} == {
        (403, b"", "connection", "content-length")
    }


async def test_a_socket_needs_the_host_the_origin_and_the_token(server):
    here, right = f"127.0.0.1:{server.port}", ["reprise", f"token.{server.token}"]
    for host in (here, "localhost:9", "[::1]:9"):
        assert await handshake(server, host, f"http://{host}", right) == "the supervisor has ended"
    wrong = [(host, f"http://{host}", right) for host in FOREIGN_HOSTS]
    origins = (None, "null", "http://example.com", "http://127.0.0.1:9", f"https://{here}")
    wrong += [(here, origin, right) for origin in origins]
    tokens = ([], ["reprise"], ["reprise", "token."], ["reprise", right[1][:-1]])
    wrong += [(here, f"http://{here}", offered) for offered in tokens]
    wrong.append((here, f"http://{here}", ["reprise"], f"{PATH}?token={server.token}"))
    for attempt in wrong:
        refusal = (403, b"", [b"connection", b"content-length"])
        assert await handshake(server, *attempt) == refusal, attempt


@pytest.mark.parametrize(
    "garbage",
    [
        b"\x16\x03\x01\x02\x00\x01\r\n\r\n",
        b"GET / HTTP/1.1\r\nHost: localhost\r\nX: " + b"x" * 70_000,
        b"GET / HTTP/1.1\r\nHost: localhost\r\nConnection: upgrade\r\nUpgrade: websocket\r\n"
        b"Sec-WebSocket-Protocol: \xff\r\n\r\n",
    ],
    ids=["tls", "endless", "not ascii"],
)
async def test_a_malformed_request_costs_no_other_page_its_connection(server, garbage):
    async with echoing(server) as line:
        async with await trio.open_tcp_stream("127.0.0.1", server.port) as stream:
            with suppress(trio.BrokenResourceError):
                await stream.send_all(garbage)
                assert b" 200 " not in await stream.receive_some()
        assert (await fetch(server)).status_code == 200
        await line.send_message("still here")
        assert await line.get_message() == "still here"


@asynccontextmanager
async def echoing(server):
    async def echo(_, line):
        while text := await line.get_message():
            await line.send_message(text)

    await fetch(server)  # by now it runs
    server._tabs.serve = echo
    async with page_of(server) as page:
        yield page.line


async def test_it_ends_though_a_browser_has_stopped_reading(monkeypatch):
    monkeypatch.setattr("reprise.ui.web.server._STALLED_MS", 0)  # so nothing else ends the write
    server, writing = WebServer(None), trio.Event()

    async def flood(_, line):
        writing.set()
        await line.send_message("x" * 20_000_000)

    with socket.create_connection(("127.0.0.1", server.port)) as browser:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(server.run)
            await fetch(server)
            server._tabs.serve = flood
            browser.sendall(
                f"GET {PATH} HTTP/1.1\r\nHost: localhost\r\nOrigin: http://localhost\r\n"
                "Connection: upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
                f"Sec-WebSocket-Key: {'A' * 22}==\r\n"
                f"Sec-WebSocket-Protocol: reprise, token.{server._token}\r\n\r\n".encode()
            )
            await writing.wait()
            await until(lambda: len(browser.recv(1000, socket.MSG_PEEK)) == 1000)
            nursery.cancel_scope.cancel()
        received = sum(map(len, iter(lambda: browser.recv(1 << 20), b"")))
    assert received < 20_000_000


@pytest.mark.parametrize(
    "asked",
    [
        {"do": "reconfigure", "session": "s"},
        {"do": "quit"},
        {"type": "read_blob", "key": "0"},
        {"do": "show", "setup": {}},
        {"do": "send", "session": "s", "text": "a", "files": ["/etc/hostname"]},
        {"do": "jobs", "session": "s", "log_file": "/etc/hostname"},
        {"do": "send", "session": "s", "text": "a" * 1_000_001},
        {"do": "sessions", "limit": 10**6},
    ],
    ids=range(8),
)
def test_only_the_listed_requests_are_understood(asked):
    with pytest.raises(Refused) as refusal:
        requests.parse(json.dumps({"id": 1, **asked}))
    assert len(refusal.value.text) <= 300


async def test_secrets_stay_on_their_own_sides_and_a_repeated_request_runs_once(reprise, model):
    model.key = "the-models-key"
    model.say(call("execute", command="env > env.txt; echo kept > secret.txt"), "Finished.")
    served = WebProcess(
        reprise, "--yolo", env={"REPRISE_API_KEY": model.key, "MINE": "my-variable"}
    )
    async with page_of(served) as first:
        session = (await first.ask(1, do="show"))["session"]
        await first.ask(2, do="send", session=session, text="Go \ud83d")
        await first.hear(lambda message: "Finished." in str(message.get("rows")))
        assert reprise.entries("user")[0]["text"] == "Go \ufffd"  # half an emoji cuts no line
        await first.hear(
            lambda m: not m.get("facts", {}).get("running", True), len(first.heard) - 1
        )
        assert await first.ask(3, do="send", session=session, text="!echo once >> ran") == {"id": 3}
        await first.ask(4, do="sessions")
        (blob,), *_ = reprise.sql("SELECT key FROM blobs")  # a file's copy, which no page shows
        assert "error" in await first.ask(5, do="image", session=session, blob=blob)
        assert "error" in await first.ask(6, do="stop", session="reprise-other")
    async with page_of(served) as second:
        await second.ask(7, do="show", session=session)
        assert await second.ask(3, do="send", session=session, text="!echo once >> ran") == {
            "id": 3
        }
        await until(lambda: reprise.entries("shell_run"))
        with pytest.raises(ConnectionClosed) as closed:
            await second.ask(8, do="sessions", words="a" * requests.MAX_MESSAGE_BYTES)
        assert closed.value.reason.code == 1009
    sent, gateway_token = (
        json.dumps(first.heard + second.heard),
        (reprise.home / "token").read_text(),
    )
    for secret in (model.key, "my-variable", gateway_token, gateway_token.encode().hex()):
        assert secret not in sent
    for process in reprise.processes():
        assert served.token not in str(process.as_dict(["cmdline", "environ"]))
    served.process.terminate()
    assert served.token not in reprise.finish(served.process).stderr
    assert served.process.returncode == 0 and (reprise.folder / "ran").read_text() == "once\n"
    for file in (one for one in reprise.root.rglob("*") if os.path.isfile(one)):
        assert served.token.encode() not in file.read_bytes(), file
    await until(lambda: not reprise.processes())
    with socket.create_server(("127.0.0.1", served.port)):  # nothing has inherited the port
        pass
