"""The browser view, as a page meets it: the server's address, and a line to it that can be cut."""

import json
import socket
import threading
from contextlib import asynccontextmanager, contextmanager, suppress
from shutil import which
from urllib.parse import urlsplit

from trio_websocket import open_websocket

from tests.support.product import PATIENCE_S

PATH = "/socket/" + "a" * 24
_QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


class WebProcess:
    """`reprise web`, once it has printed its address."""

    def __init__(self, product, *arguments, **more):
        self.process = product.start("web", *arguments, **more)
        self.address = self.process.stdout.readline().decode().strip()
        assert self.address, self.process.stderr.read()
        self.port = urlsplit(self.address).port
        self.token = self.address.partition("#token=")[2]


@contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    program = which("chromium")
    assert program, "these tests need chromium on PATH"
    expect.set_options(timeout=PATIENCE_S * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_QUIET.split())


def send(page, text, key="Enter"):
    page.wait_for_selector("#title:not(:empty)")
    page.fill("#text", text)
    page.keyboard.press(key)


def fits(page):
    return page.evaluate(
        "[document.documentElement, ...document.querySelectorAll('#scroller, #dock')]"
        ".every((one) => one.scrollWidth <= one.clientWidth)"
    )


class Page:
    """The requests and frames of a page, with no browser."""

    def __init__(self, line):
        self.line = line
        self.heard = []

    async def ask(self, number, **request):
        start = len(self.heard)
        await self.line.send_message(json.dumps({"id": number, **request}))
        return await self.hear(lambda message: message.get("id") == number, start)

    async def hear(self, condition, start=0):
        while not (found := [one for one in self.heard[start:] if condition(one)]):
            self.heard.append(json.loads(await self.line.get_message()))
        return found[0]


@asynccontextmanager
async def page_of(served):
    async with open_websocket(
        "127.0.0.1",
        served.port,
        PATH,
        use_ssl=False,
        subprotocols=["reprise", f"token.{served.token}"],
        extra_headers=[(b"origin", f"http://127.0.0.1:{served.port}".encode())],
    ) as line:
        yield Page(line)


class Tunnel:
    """Another local port that leads to the server, as `ssh -L` makes one."""

    def __init__(self, port):
        self.open = True  # False turns new connections away
        self.deaf = False  # True loses all that the server sends
        self.mute = False  # True loses all that the page sends
        self._target = port
        self._ends = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self.open = False
        while self._ends:
            with suppress(OSError), self._ends.pop() as end:
                end.shutdown(socket.SHUT_RDWR)

    def mend(self):
        self.deaf, self.mute, self.open = False, False, True

    def close(self):
        self.cut()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                if not self.open:
                    near.close()
                    continue
                far = socket.create_connection(("127.0.0.1", self._target))
                self._ends += [near, far]
                for way in ((near, far, False), (far, near, True)):
                    threading.Thread(target=self._carry, args=way, daemon=True).start()

    def _carry(self, source, sink, from_server):
        with suppress(OSError):
            while data := source.recv(65536):
                if not (self.deaf if from_server else self.mute):
                    sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)
