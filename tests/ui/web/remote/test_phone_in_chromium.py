"""A phone's browser, through a real relay with TLS and a line that stalls and is cut."""

import base64
import re
import threading
from contextlib import ExitStack, closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.pictures import png
from tests.support.product import PATIENCE_S, wait_for
from tests.support.remote import Certificate, RelayProcess, Tap, key_of
from tests.support.screen import Screen
from tests.support.script import Reply, call
from tests.support.web_client import Tunnel, chromium

pytestmark = pytest.mark.programs


@pytest.fixture
def page():
    faults = []
    with chromium() as browser:
        opened = browser.new_page(viewport={"width": 390, "height": 760}, ignore_https_errors=True)
        opened.set_default_timeout(PATIENCE_S * 1000)
        opened.on("pageerror", faults.append)
        opened.on("console", lambda one: "Policy" in one.text and faults.append(one.text))
        yield opened
    assert not faults


def pair(screen):
    screen.submit("/remote")
    return screen.until(lambda: re.search(r"http\S+#key=[\w-]{22}\S*", screen.text))[0]


def send(page, text):
    page.wait_for_selector("#title:not(:empty)")
    page.fill("#text", text)
    page.keyboard.press("Enter")


def test_a_phone_follows_a_turn_and_undoes_it_and_the_relay_sees_none_of_it(reprise, model, page):
    from playwright.sync_api import expect

    hold, picture = threading.Event(), png(40, 30)
    model.say(
        call("execute", command="echo marmalade > pantry.txt"),
        Reply("Quince jelly, " + "and more " * 20, hold=hold),
        "Rhubarb noted.",
    )
    certificate = Certificate(reprise.root)
    reprise.environment["SSL_CERT_FILE"] = certificate.authority
    relay = RelayProcess(reprise, "--cert", certificate.file)
    with ExitStack() as stack:
        stack.callback(hold.set)
        tap = stack.enter_context(closing(Tap(relay.port, certificate)))
        tunnel = stack.enter_context(closing(Tunnel(tap.port)))  # the phone's line
        reprise.configure(f'remote.relay = "https://127.0.0.1:{tap.port}"')
        screen = stack.enter_context(Screen(reprise, columns=100, rows=40))
        address = pair(screen).replace(f":{tap.port}/", f":{tunnel.port}/")
        for wrong, told in (
            ("A" * 22, "the key in this address is wrong"),
            ("A", "needs its full"),
        ):
            page.goto(re.sub("key=.*", f"key={wrong}", address))
            expect(page.get_by_text(told)).to_be_visible()
        page.goto(address)
        screen.wait("Chrome on Linux has connected", "remote: Chrome on Linux")
        page.wait_for_selector("#title:not(:empty)")
        assert "key" not in page.url

        page.set_input_files(
            "#picker", {"name": "a.png", "mimeType": "image/png", "buffer": picture}
        )
        expect(page.locator("#files")).to_contain_text("a.png")
        send(page, "Stock the gooseberries")
        page.wait_for_function("() => document.querySelector('#rows img')?.naturalWidth === 40")
        expect(page.locator("#mismatch")).to_be_hidden()
        page.locator(".card button").first.click()
        expect(page.locator("#draft")).to_contain_text("Quince jelly")

        tunnel.deaf = True  # so the page never hears that the next message arrived
        send(page, "Then the rhubarb")
        screen.wait("steering: Then the rhubarb")
        tunnel.cut()
        expect(page.locator("#offline")).to_be_visible()
        relay.process.terminate()
        assert reprise.finish(relay.process).stderr == ""
        hold.set()
        wait_for(lambda: len(reprise.entries("assistant")) == 3)
        RelayProcess(reprise, "--cert", certificate.file, port=relay.port)
        tunnel.mend()
        expect(page.locator("#rows .prose").last).to_have_text("Rhubarb noted.")
        expect(page.locator("#rows .user")).to_have_count(2)
        texts = [one["text"] for one in reprise.entries("user")]
        assert texts == ["Stock the gooseberries", "Then the rhubarb"]

        for width in (320, 1280, 390):
            page.set_viewport_size({"width": width, "height": 760})
            page.click("#outcome .file")
            expect(page.locator("#panel .diff .add")).to_contain_text("marmalade")
            page.click("#panel .icon[data-close]")
        page.click("#outcome :text('Undo')")
        page.click("#panel [data-agreed]")
        wait_for(lambda: not (reprise.folder / "pantry.txt").exists())

        screen.submit("/remote stop")
        expect(page.locator("#locked")).to_be_visible()
        page.reload()
        expect(page.locator("#offline")).to_contain_text("this pairing has ended")
        screen.leave()

    seen, key = b"".join(tap.seen), address.partition("=")[2]
    assert b"What shall we work on?" in seen and b"GET /computer/" in seen
    words = ["gooseberries", "marmalade", "pantry", "Quince", "and more and", "hubarb", key]
    secrets = [*map(str.encode, words), key_of(address), picture, base64.b64encode(picture)]
    assert [one for one in secrets if one in seen] == []
    assert key not in str([vars(one) for one in model.requests])


@pytest.mark.long
def test_a_page_from_another_host_refuses_frames_that_are_out_of_place(reprise, model, page):
    from playwright.sync_api import expect

    faults = ["changed", "repeated", "dropped", "reflected"]

    def meddle(near):
        """Spoil the computer's second encrypted frame, in another way on each connection."""
        far, fault = near.connect_to_server(), faults.pop(0) if faults else None
        theirs, ours = [], []

        def from_page(frame):
            ours.append(frame)
            far.send(frame)

        def from_computer(frame):
            theirs.append(frame)
            if len(theirs) != 3 or fault is None:
                near.send(frame)
            elif fault != "dropped":
                changed = frame[:-20] + bytes([frame[-20] ^ 1]) + frame[-19:]
                near.send({"changed": changed, "repeated": theirs[1], "reflected": ours[2]}[fault])

        near.on_message(from_page)
        far.on_message(from_computer)

    model.say("Whole.")
    reprise.run("relay", "--write-page", str(reprise.root / "site/phone"))
    handler = partial(SimpleHTTPRequestHandler, directory=reprise.root / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as host:
        threading.Thread(target=host.serve_forever, daemon=True).start()
        site = f"http://127.0.0.1:{host.server_port}/phone/"
        reprise.configure(f'[remote]\nrelay = "{RelayProcess(reprise).address}"\npage = "{site}"')
        with Screen(reprise, columns=120, rows=40) as screen:
            page.route_web_socket(re.compile("/page/"), meddle)
            page.goto(pair(screen))
            expect(page.locator("#offline")).to_contain_text("changed on its way")
            send(page, "Go")
            expect(page.locator("#rows .prose").last).to_have_text("Whole.")
            expect(page.locator("#mismatch")).to_be_hidden()
            (reprise.root / "site/phone/version.js").write_text('export const VERSION = "other";')
            page.reload()
            expect(page.locator("#mismatch")).to_be_visible()
            assert not faults and page.url.startswith(site) and "key" not in page.url
            screen.leave()
        host.shutdown()
