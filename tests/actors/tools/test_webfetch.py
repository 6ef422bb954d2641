import gzip
import socket
import sys
from contextlib import suppress
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest
import trio

from reprise.actors.conversation.turn.addresses import pick_address
from reprise.actors.tools import webfetch
from reprise.actors.tools.base import ToolError
from tests.support.stand_ins import QuietHandler, serving


class Pages(QuietHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        status, headers, body = self.server.pages[self.path]
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(self.rfile.read(1) if body is None else body)  # None: it stalls


@pytest.fixture
def site():
    with serving(Pages) as server:
        server.pages, server.asked = {}, []
        yield server


async def test_a_page_becomes_markdown(bench, site):
    html = (
        "<head><meta charset=koi8-r><title>Мир</title></head><script>no()</script><h1>Head</h1>"
        "<p>a_b <a href=/x>link</a></p><pre>if a:\n  b</pre>"
    )
    site.pages["/old"] = 301, {"Location": "/new"}, b""
    headers = {"Content-Type": "text/html", "Content-Encoding": "gzip"}
    site.pages["/new"] = 200, headers, gzip.compress(html.encode("koi8-r"))
    assert await bench.text("webfetch", url=f"{site.url}/old") == (
        f"Title: Мир\n\n# Head\n\na_b [link]({site.url}/x)\n\n```\nif a:\n  b\n```"
    )


@pytest.mark.parametrize("charset", ["iso-8859-1", "utf-8", "nonsense", "hex"])
async def test_a_wrong_charset_is_got_past(bench, site, charset):
    text = "Le café coûte 2 € à la gare"
    site.pages["/"] = 200, {"Content-Type": f"text/plain; charset={charset}"}, text.encode("cp1252")
    assert await bench.text("webfetch", url=site.url) == text


async def test_a_redirect_to_another_host_is_reported(bench, site):
    elsewhere = f"http://localhost:{site.server_port}/there"
    site.pages["/"] = 302, {"Location": elsewhere}, b""
    assert f"redirects to {elsewhere}." in await bench.text("webfetch", url=site.url)
    assert site.asked == ["/"]


async def test_a_name_for_a_private_address_is_judged_by_it_and_looked_up_once(bench, site):
    looked_up, judged, answers = [], [], ["No.", None]

    class Resolver(trio.abc.HostnameResolver):
        getnameinfo = None

        async def getaddrinfo(self, host, port, *_):
            looked_up.append(host)
            return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", ("127.0.0.1", port))]

    async def authorize(action, _origin):
        judged.append((action.url, action.address))
        return SimpleNamespace(refusal=answers.pop(0))

    trio.socket.set_custom_hostname_resolver(Resolver())
    site.pages |= {"/": (302, {"Location": "/new"}, b""), "/new": (200, {}, b"inside")}
    target = f"a.invalid:{site.server_port}"
    pick = partial(pick_address, SimpleNamespace(authorize=authorize))
    context = replace(bench.workspace(), pick_address=pick)
    fetch = await webfetch.TOOL.prepare(webfetch.WebFetch(url=f"http://{target}/"), context)
    with pytest.raises(ToolError, match=r"was not fetched\. No"):
        await fetch.run()
    assert not site.asked and (await fetch.run()).text == "inside"
    assert judged == [(target, "localhost")] * 2 and len(looked_up) == 2


async def test_size_and_time_are_bounded(bench, site, monkeypatch):
    monkeypatch.setattr(webfetch, "MAX_BYTES", 2048)
    site.pages["/bomb"] = 200, {"Content-Encoding": "gzip"}, gzip.compress(b"x" * 1_000_000)
    text = await bench.text("webfetch", url=f"{site.url}/bomb")
    assert text == "x" * 2048 + "\n[Only the first 2 KB were fetched.]"
    monkeypatch.setattr(webfetch, "MAX_SECONDS", 0.2)
    site.pages["/stall"] = 200, {}, None
    assert "within 0.2 s" in await bench.error("webfetch", url=f"{site.url}/stall")


@pytest.mark.parametrize(
    ("page", "message"),
    [
        ((404, {}, b"No such page"), "answered 404 Not Found. No such page"),
        ((302, {"Location": "/"}, b""), "redirects more than 5 times"),
        ((200, {"Content-Type": "application/zip"}, bytes(9)), "not text: application/zip"),
        ((200, {"Content-Length": "99"}, b"cut"), "could not be fetched"),
    ],
)
async def test_a_failure_names_its_cause(bench, site, page, message):
    site.pages["/"] = page
    assert message in await bench.error("webfetch", url=site.url)


async def test_only_plain_web_addresses_are_taken(bench, site):
    for url in (bench.put("f").as_uri(), "f", "http://", site.url.replace("//", "//me:pw@")):
        assert "URL" in await bench.error("webfetch", url=url)
    assert site.asked == []


async def test_a_proxy_needs_no_scheme(bench, site):
    bench.environment["HTTP_PROXY"] = site.url.removeprefix("http://")
    site.pages[f"{site.url}/far"] = 200, {}, b"relayed"  # only a proxy is asked for a whole URL
    assert await bench.text("webfetch", url=f"{site.url}/far") == "relayed"


async def test_a_variable_that_cannot_be_used_is_named(bench, site, monkeypatch):
    monkeypatch.setitem(sys.modules, "socksio", None)
    place = site.url.removeprefix("http://")
    for variables, message in (
        ({"all_proxy": f"socks5://{place}"}, "needs the socksio package"),
        ({"all_proxy": f"ftp://me:pw@{place}"}, "does not hold a usable address."),
        ({"SSL_CERT_FILE": str(bench.folder / "absent")}, "SSL_CERT_FILE cannot be used"),
    ):
        bench.environment = variables
        assert message in await bench.error("webfetch", url=site.url)
