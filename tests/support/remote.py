"""A relay, a phone without a browser, and a record of all that passes through the relay."""

import base64
import json
import os
import ssl
import threading
from contextlib import asynccontextmanager, suppress
from urllib.parse import parse_qs, urlsplit

import trio
import trustme
from trio_websocket import open_websocket_url

from reprise.ui.web import site
from reprise.ui.web.remote.cipher import SALT_BYTES, EncryptedSocket, channel_of
from reprise.ui.web.remote.relay import Relay

HELLO = json.dumps({"tab": "a" * 24, "agent": "Mozilla/5.0 (iPhone) Safari/604.1"})


class Certificate:
    """For 127.0.0.1, from an authority of its own."""

    def __init__(self, folder):
        authority = trustme.CA()
        self.authority, self.file = str(folder / "authority.pem"), str(folder / "relay.pem")
        authority.cert_pem.write_to_path(self.authority)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(self.file)
        self.client = ssl.create_default_context(cafile=self.authority)
        self.server = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.server.load_cert_chain(self.file)


class RelayProcess:
    """`reprise relay`, once it has printed its address."""

    def __init__(self, product, *arguments, port=0):
        self.process = product.start("relay", "--port", str(port), *arguments)
        self.address = self.process.stdout.readline().decode().strip()
        assert self.address, self.process.stderr.read()
        self.port = urlsplit(self.address).port


async def serve_relay(port=0, task_status=trio.TASK_STATUS_IGNORED):
    """A relay in this process. It is started with its port."""
    listener = trio.SocketListener(trio.socket.from_stdlib_socket(site.listen("127.0.0.1", port)))
    task_status.started(listener.socket.getsockname()[1])
    await trio.serve_listeners(Relay().attend, [listener])


def key_of(address):
    return base64.urlsafe_b64decode(parse_qs(urlsplit(address).fragment)["key"][0] + "==")


def page_socket(address, tls=None):
    relay = address.partition("#")[0].removeprefix("http")
    return open_websocket_url(f"ws{relay}page/{channel_of(key_of(address))}", tls)


async def greet(socket, key):
    await socket.send_message(ours := os.urandom(SALT_BYTES))
    return EncryptedSocket(socket, key, ours + await socket.get_message(), "page", "computer")


@asynccontextmanager
async def phone(address, tls=None):
    async with page_socket(address, tls) as socket:
        line = await greet(socket, key_of(address))
        await line.send_message(HELLO)
        yield line


class Tap:
    """Stands before a relay with the relay's own certificate, and keeps all that is inside the TLS.
    A client masks its frames, but the relay passes each on unmasked."""

    def __init__(self, port, certificate):
        self.seen = []  # what went each way on each connection
        self._target, self._certificate = port, certificate
        self._socket = site.listen("127.0.0.1", 0)
        self.port = self._socket.getsockname()[1]
        self._closing = threading.Event()
        threading.Thread(target=trio.run, args=[self._run], daemon=True).start()

    def close(self):
        self._closing.set()

    async def _run(self):
        plain = trio.SocketListener(trio.socket.from_stdlib_socket(self._socket))
        listener = trio.SSLListener(plain, self._certificate.server, https_compatible=True)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(trio.serve_listeners, self._attend, [listener])
            await trio.to_thread.run_sync(self._closing.wait)
            nursery.cancel_scope.cancel()

    async def _attend(self, near):
        async def carry(source, sink):
            self.seen.append(record := bytearray())
            async for data in source:
                record += data
                await sink.send_all(data)
            nursery.cancel_scope.cancel()

        with suppress(Exception):
            far = await trio.open_ssl_over_tcp_stream(
                "127.0.0.1", self._target, ssl_context=self._certificate.client
            )
            async with far, trio.open_nursery() as nursery:
                await far.do_handshake()
                await near.do_handshake()
                nursery.start_soon(carry, near, far)
                nursery.start_soon(carry, far, near)
