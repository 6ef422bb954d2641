"""The main path in Firefox. Playwright drives only its own build, so this speaks WebDriver BiDi."""

import json
import re
import subprocess
from contextlib import contextmanager
from shutil import which

import pytest
import trio
from trio_websocket import open_websocket_url

from tests.support.product import PATIENCE_S, wait_for
from tests.support.remote import Certificate, RelayProcess
from tests.support.screen import Screen
from tests.support.script import call

FIREFOX = which("firefox-esr") or which("firefox")
pytestmark = [
    pytest.mark.programs,
    pytest.mark.long,
    pytest.mark.skipif(not FIREFOX, reason="needs Firefox on PATH"),
]


@contextmanager
def firefox(product):
    """Yields the address at which it is driven. It can look up no name."""
    profile = product.root / "firefox"
    profile.mkdir()
    (profile / "user.js").write_text('user_pref("network.dns.disabled", true);')
    command = [FIREFOX, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env=product.environment, stdout=quiet, stderr=quiet) as process:
        try:
            file = profile / "WebDriverBiDiServer.json"
            port = json.loads(wait_for(lambda: file.exists() and file.read_text()))["ws_port"]
            yield f"ws://127.0.0.1:{port}/session"
        finally:
            process.terminate()


class Tab:
    def __init__(self, socket):
        self._socket = socket

    async def open(self, address):
        await self._call("session.new", capabilities={"alwaysMatch": {"acceptInsecureCerts": True}})
        self._id = (await self._call("browsingContext.create", type="tab"))["context"]
        await self.do("browsingContext.setViewport", viewport={"width": 390, "height": 760})
        await self.do("browsingContext.navigate", url=address, wait="complete")

    async def do(self, method, **params):
        return await self._call(method, context=self._id, **params)

    async def find(self, selector, text=""):
        """Waits for an element that holds the text."""
        script = f"""[...document.querySelectorAll({selector!r})]
            .find((one) => one.checkVisibility() && (one.value || one.innerText).includes({text!r}))
        """
        with trio.fail_after(PATIENCE_S):
            while True:
                found = await self._call(
                    "script.evaluate",
                    expression=script,
                    target={"context": self._id},
                    awaitPromise=False,
                )
                if found["result"]["type"] == "node":
                    return {"sharedId": found["result"]["sharedId"]}
                await trio.sleep(0.1)

    async def click(self, selector, text=""):
        origin = {"type": "element", "element": await self.find(selector, text)}
        steps = [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}]
        steps += [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        await self._perform("pointer", steps)

    async def type(self, text):
        await self.click("#text")
        steps = [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]
        await self._perform("key", steps)

    async def _perform(self, kind, steps):
        source = {"type": kind, "id": kind, "actions": steps}
        await self.do("input.performActions", actions=[source])

    async def _call(self, method, **params):
        await self._socket.send_message(json.dumps({"id": 1, "method": method, "params": params}))
        reply = json.loads(await self._socket.get_message())
        assert reply["type"] == "success", reply
        return reply["result"]


def test_firefox_answers_a_card_and_undoes_the_turn_through_a_relay(reprise, model):
    model.say(call("execute", command="echo marmalade > pantry.txt"), "Stocked.")
    certificate = Certificate(reprise.root)
    reprise.environment["SSL_CERT_FILE"] = certificate.authority
    relay = RelayProcess(reprise, "--cert", certificate.file)
    reprise.configure(f'remote.relay = "{relay.address}"')

    async def use(driver, address):
        async with open_websocket_url(driver) as socket:
            tab = Tab(socket)
            await tab.open(address)
            await tab.find("#title:not(:empty)")
            await tab.type("Stock it")
            await tab.click("#send")
            await tab.click(".card .primary:enabled")
            await tab.find("#rows .prose", "Stocked.")
            await tab.type("a draft")
            await tab.do("browsingContext.reload", wait="complete")
            await tab.find("#text", "a draft")
            await tab.click("#outcome .file")
            await tab.find("#panel .diff .add", "marmalade")
            await tab.click("#panel .icon[data-close]")
            assert (reprise.folder / "pantry.txt").exists()
            await tab.click("#outcome button", "Undo")
            await tab.click("#panel [data-agreed]:enabled")
            await tab.find("#welcome")

    with Screen(reprise, columns=100, rows=40) as screen, firefox(reprise) as driver:
        screen.submit("/remote")
        address = screen.until(lambda: re.search(r"http\S+#key=[\w-]{22}", screen.text))[0]
        trio.run(use, driver, address)
        screen.wait("remote: Firefox on Linux")
    assert not (reprise.folder / "pantry.txt").exists()
