"""What the relay and its encryption add to an event, and the relay's memory with 200 channels."""

import json
import os
import statistics
import tempfile
import time
from contextlib import AsyncExitStack
from functools import partial

import psutil
import trio
from trio_websocket import open_websocket, serve_websocket

from reprise.actors.settings.remote import Remote
from reprise.ui.web.remote.cipher import Kind
from reprise.ui.web.remote.pairing import Pairing, RelayClient
from reprise.ui.web.remote.relay import MAX_CHANNELS
from tests.support.model_server import ModelServer
from tests.support.product import Product
from tests.support.remote import Certificate, RelayProcess, phone
from tests.support.scale import scaled

CHANNELS = min(scaled(200), MAX_CHANNELS)
EVENT = json.dumps({"draft": "word " * 400})


async def delays_ms(computer, page):
    delays = []
    for _ in range(scaled(500)):
        await trio.sleep(0.005)
        began = time.perf_counter()
        await computer.send_message(EVENT)
        assert await page.get_message() == EVENT
        delays.append(1000 * (time.perf_counter() - began))
    return statistics.median(delays), statistics.quantiles(delays, n=100)[98]


async def measure(relay, tls):
    offer, offered = trio.open_memory_channel(0)

    async def keep(_, socket):
        await offer.send(socket)
        await socket.get_message()

    async def accept(request):
        await offer.send(await request.accept())
        await trio.sleep_forever()

    async with trio.open_nursery() as nursery, AsyncExitStack() as stack:
        server = await nursery.start(partial(serve_websocket, accept, "127.0.0.1", 0, None))
        direct = open_websocket("127.0.0.1", server.port, "/", use_ssl=False)
        page = await stack.enter_async_context(direct)
        plain = await delays_ms(await offered.receive(), page)
        for _ in range(CHANNELS):
            pairing = Pairing(Remote(relay=relay.address))
            nursery.start_soon(RelayClient(pairing, lambda: None).run, keep)
            page = await stack.enter_async_context(phone(pairing.address, tls))
            computer = await offered.receive()
            await computer.send_message("x" * 200_000)
            await page.get_message()
            nursery.start_soon(stay, page)
        relayed = await delays_ms(computer, page)
        memory_mb = psutil.Process(relay.process.pid).memory_info().rss / 1e6
        print(f"direct: median {plain[0]:.2f} ms, 99th percentile {plain[1]:.2f} ms")
        print(f"relayed with TLS: median {relayed[0]:.2f} ms, 99th percentile {relayed[1]:.2f} ms")
        print(f"added to an event: {relayed[0] - plain[0]:.2f} ms (target: under 10)")
        print(f"{CHANNELS} channels, each with a page: {memory_mb:.0f} MB (target: under 100)")
        nursery.cancel_scope.cancel()


async def stay(page):
    while True:
        await trio.sleep(10)
        await page.signal(Kind.BEAT)


def main():
    with tempfile.TemporaryDirectory() as root:
        model = ModelServer()
        product = Product(root, model)
        certificate = Certificate(product.root)
        os.environ["SSL_CERT_FILE"] = certificate.authority
        try:
            trio.run(measure, RelayProcess(product, "--cert", certificate.file), certificate.client)
        finally:
            product.close()
            model.close()


if __name__ == "__main__":
    main()
