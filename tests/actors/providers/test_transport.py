"""Silence, dead ports, proxies and certificates. Every peer is a socket that the test opened."""

import base64
import gzip
import itertools
import socket
import ssl
import threading
from contextlib import aclosing, closing

import pytest
import trio
import trio.testing
import trustme

from reprise.actors.providers.address import Address
from reprise.actors.providers.hub import Hub, Withheld
from reprise.actors.providers.request import ModelError
from reprise.actors.providers.transport import proxy_for
from reprise.actors.runtime.errors import Refused
from tests.support import model_server
from tests.support.model_client import Chat
from tests.support.script import Raw, Reply, sse

HALF = sse({"choices": [{"delta": {"content": "Half"}}]}).body
WHOLE = sse({"choices": [{"delta": {"content": "All"}, "finish_reason": "stop"}]}).body


def then_keep_alive(model, start):
    yield start
    while not model.closing.wait(0.02):
        yield ': keep-alive\n\ndata: {"choices": [{"delta": {}}]}\n\n'


@pytest.mark.parametrize("keeps_alive", [False, True])
async def test_a_stalled_stream_is_given_up(model, keeps_alive):
    silent = Reply("Half", hold=threading.Event())
    model.say(Raw(200, then_keep_alive(model, HALF)) if keeps_alive else silent)
    chat = Chat(model.url, stall_s=0.3, attempts=20)
    assert (await chat.ask()).text == "ok"
    assert chat.retries[0].reason.startswith("nothing came for")


async def test_time_spent_suspended_is_not_a_stall(model, mock_clock):
    mock_clock.rate = 1
    resumed = threading.Event()
    model.say(Reply("Half", hold=resumed))
    chat = Chat(model.url)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(chat.ask)
        while not chat.shown():  # noqa: ASYNC110
            await trio.sleep(0.005)
        mock_clock.jump(3600)
        await trio.testing.wait_all_tasks_blocked()
        resumed.set()
    assert (chat.messages[-1].text, chat.retries) == ("Half", [])


async def test_a_whole_answer_counts_though_the_stream_stays_open(model):
    model.otherwise = lambda _: Raw(200, then_keep_alive(model, WHOLE))
    assert (await Chat(model.url, stall_s=0.3, attempts=20).ask()).text == "All"


async def test_a_refused_connection():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{unheard.getsockname()[1]}/v1"
        chat = Chat(f"http://me:hunter2@{place}?key=hunter3")
        assert (await chat.model.limits()).window is None
        with pytest.raises(ModelError) as caught:
            await chat.ask()
    assert caught.value.cause == "unreachable"
    assert caught.value.text == f"cannot reach http://{place}: connection refused"
    assert "hunter" not in chat.model.origin.base_url


async def test_a_redirect_is_not_followed(model):
    model.say(Raw(307, "", {"location": f"{model.url}/chat/completions"}))
    with pytest.raises(ModelError, match="it redirects to"):
        await Chat(model.url).ask()
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("url", "no_proxy", "proxied"),
    [
        ("https://api.example.test", "", True),
        ("https://api.example.test", "other.test, .example.test", False),
        ("https://api.example.test", "ample.test", True),
        ("https://api.example.test:8443", "api.example.test:8443", False),
        ("https://api.example.test", "*", False),
        ("https://192.0.2.7", "192.0.2.0/24", False),
        ("http://api.example.test", "", False),
        *(
            (f"https://{host}:8", "", False)
            for host in ("localhost", "127.0.0.2", "[::1]", "0.0.0.0")
        ),
    ],
)
def test_which_addresses_are_proxied(url, no_proxy, proxied):
    proxy = proxy_for(Address(url), {"HTTPS_PROXY": "proxy.test:3128", "no_proxy": no_proxy})
    assert proxy == ("http://proxy.test:3128" if proxied else None)


async def test_requests_go_through_the_proxy(model, monkeypatch):
    monkeypatch.setitem(model_server.PATHS, "http://model.test/v1/chat/completions", "chat")
    chat = Chat("http://model.test/v1", environment={"http_proxy": model.url.removesuffix("/v1")})
    assert (await chat.ask()).text == "ok"
    await chat.model.aclose()
    assert model.requests[0].headers["host"] == "model.test"


async def test_a_proxy_gets_its_login_and_an_address_in_ascii(model, monkeypatch):
    asked = "http://xn--bcher-kva.test:8080/caf%C3%A9/v1/chat/completions"
    monkeypatch.setitem(model_server.PATHS, asked, "chat")
    proxy = model.url.removesuffix("/v1").replace("//", "//me:p%40ss@")
    chat = Chat("http://bücher.test:8080/café/v1", environment={"http_proxy": proxy})
    assert (await chat.ask()).text == "ok"
    await chat.model.aclose()
    headers = model.requests[0].headers
    assert headers["host"] == "xn--bcher-kva.test:8080"
    assert headers["proxy-authorization"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"


@pytest.mark.parametrize("proxy", ["ftp://me:hunter2@127.0.0.1", "me:hunter2@127.0.0.1:x"])
async def test_a_proxy_that_cannot_be_used_is_named_without_its_password(proxy):
    with pytest.raises(ModelError, match="does not hold a usable address") as caught:
        await Chat("http://model.test/v1", environment={"http_proxy": proxy}).ask()
    assert "hunter2" not in caught.value.text


async def test_an_answer_that_is_compressed_unasked_is_read(model):
    headers = {"content-type": "text/event-stream", "Content-Encoding": "gzip"}
    model.say(Raw(200, gzip.compress(WHOLE.encode()), headers))
    assert (await Chat(model.url).ask()).text == "All"


async def test_certificates_are_checked_against_the_named_authorities(tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")

    async def ask(**environment):
        return await Chat(server.url, environment=environment).ask()

    with closing(model_server.ModelServer(context)) as server:
        assert (await ask(SSL_CERT_FILE=str(tmp_path / "ca.pem"))).text == "ok"
        with pytest.raises(ModelError, match="its certificate is not trusted"):
            await ask()
        with pytest.raises(ModelError, match=r"SSL_CERT_FILE .* cannot be used"):
            await ask(SSL_CERT_FILE=str(tmp_path / "missing.pem"))

        async def download(bundle):
            variables = {"HF_ENDPOINT": server.url, "REQUESTS_CA_BUNDLE": str(tmp_path / bundle)}
            async with aclosing(Hub(variables)) as hub:
                await hub.files("some/model")

        with pytest.raises(Withheld):  # it was reached, and is no hub
            await download("ca.pem")
        with pytest.raises(Refused, match=r"REQUESTS_CA_BUNDLE .* cannot be used"):
            await download("missing.pem")


async def test_an_endless_error_page_is_not_read_to_its_end(model):
    model.say(Raw(400, itertools.repeat("No. " * 1000)))
    with pytest.raises(ModelError, match="refused the request: No") as caught:
        await Chat(model.url).ask()
    assert len(caught.value.text) < 500


@pytest.mark.thorough
async def test_many_streams_at_once(model):
    everyone = threading.Barrier(200, timeout=120)
    model.otherwise = lambda seen: (everyone.wait(), seen.last)[1]
    chats = [Chat(model.url) for _ in range(everyone.parties)]
    async with trio.open_nursery() as nursery:
        for number, chat in enumerate(chats):
            nursery.start_soon(chat.ask, str(number))
    assert [chat.shown() for chat in chats] == [str(number) for number in range(len(chats))]
