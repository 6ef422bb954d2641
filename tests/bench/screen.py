"""How the full screen feels: python -m tests.bench.screen

Each delay runs from a key's write to a real terminal until its echo has been read from it.
"""

import os
import select
import statistics
import tempfile
import threading
import time
from contextlib import suppress

import psutil

from tests.support.model_server import ModelServer
from tests.support.product import PATIENCE_S, Product
from tests.support.scale import scaled
from tests.support.screen import Screen
from tests.support.script import Reply, call
from tests.support.sessions import add_long_session, exchange

LAUNCHES = 7
KEYS = 400
IDLE_S = 15
PROBE = "ж"  # in nothing else that is drawn


class Wire(Screen):
    """Emulating the terminal would cost more than what is measured, so this only reads."""

    def __init__(self, product, *arguments):
        self._arrived = threading.Condition()
        super().__init__(product, *arguments, columns=120, rows=40, ready=False)

    def _read(self):
        with suppress(OSError):
            while not self._closed:
                if select.select([self._master], [], [], 0.05)[0]:
                    data = os.read(self._master, 1 << 16)
                    with self._arrived:
                        self.raw += data
                        self._arrived.notify_all()

    def shows(self, text, after=0):
        with self._arrived:
            found = self._arrived.wait_for(
                lambda: self.raw.find(text.encode(), after) >= 0, PATIENCE_S
            )
        assert found, f"{text!r} was never drawn"

    def echo_ms(self):
        after, start = len(self.raw), time.perf_counter()
        self.type(PROBE)
        self.shows(PROBE, after)
        return (time.perf_counter() - start) * 1000

    def echoes_ms(self, going_on):
        delays = []
        while len(delays) < KEYS and going_on():
            delays.append(self.echo_ms())
            after = len(self.raw)
            self.press("backspace")
            self.shows("›", after)  # else a frame that is on its way would pass for the next echo
            time.sleep(0.02)
        return delays


def report(what, delays_ms, target):
    p99 = statistics.quantiles(delays_ms, n=100, method="inclusive")[98]
    median, count = statistics.median(delays_ms), len(delays_ms)
    print(f"{what}: median {median:.0f} ms, p99 {p99:.0f} ms, of {count} (target: {target})")


def launches(product):
    typing_ms, drawn_ms = [], []
    for _ in range(LAUNCHES):
        start = time.perf_counter()
        with Wire(product, "-c") as screen:
            screen.shows("›")
            screen.echo_ms()
            typing_ms.append((time.perf_counter() - start) * 1000)
            screen.shows("Resumed")
            drawn_ms.append((time.perf_counter() - start) * 1000)
            screen.leave()
    report("launch until a key is echoed", typing_ms, "1,000 ms")
    report("launch until the session is drawn", drawn_ms, "none")


def cpu_percent(product):
    def used_s():
        return {one.pid: sum(one.cpu_times()[:2]) for one in product.processes()}

    before = used_s()
    time.sleep(IDLE_S)
    return 100 * sum(now - before.get(pid, 0) for pid, now in used_s().items()) / IDLE_S


def streaming(product, model, screen):
    text = "".join(map(exchange, range(1, 600, 2))) + "THE-END"
    model.say(Reply(text, piece_chars=16, pause_s=0.008))  # about 500 tokens a second
    screen.submit("go on")
    screen.shows("Writing")
    delays = screen.echoes_ms(lambda: b"THE-END" not in screen.raw)
    report("key echo while an answer streams", delays, "p99 30 ms")
    screen.shows("THE-END")
    time.sleep(2)
    print(f"CPU when idle, all processes: {cpu_percent(product):.2f}% (target: 1%)")


def waiting(product, model, screen):
    model.say(call("execute", command=f"sleep {IDLE_S + 2}"), "SLEPT")
    screen.submit("wait")
    screen.shows("Running")
    print(f"CPU while a command runs, all processes: {cpu_percent(product):.2f}%")
    screen.shows("SLEPT")


def flooding(product, model, screen):
    """1 GiB, spread over some seconds so that there are keys enough to count."""
    flood = "for i in $(seq 64); do yes 'a line of output' | head -c 16700000; sleep 0.1; done"
    model.say(call("execute", command=f"{flood}; touch over", background=True), "FLOODING")
    screen.submit("flood")
    screen.shows("FLOODING")
    ours = [one for one in product.processes() if one.name().startswith("reprise")]
    largest = 0

    def going_on():
        nonlocal largest
        with suppress(psutil.Error):
            largest = max(largest, *(one.memory_info().rss for one in ours))
        return not (product.folder / "over").exists()

    report("key echo while a job prints 1 GiB", screen.echoes_ms(going_on), "p99 30 ms")
    print(f"largest process meanwhile: {largest / 1e6:.0f} MB (target: 100 MB)")


def main():
    messages = scaled(100_000)
    with tempfile.TemporaryDirectory() as root:
        model = ModelServer()
        model.advertise(1_000_000)
        product = Product(root, model)
        try:
            add_long_session(product, messages)
            print(f"a session of {messages:,} messages, at 120 columns and 40 rows")
            launches(product)
            with Wire(product, "-c", "--yolo") as screen:
                screen.shows("Resumed")
                for measure in (streaming, waiting, flooding):
                    measure(product, model, screen)
        finally:
            product.close()
            model.close()


if __name__ == "__main__":
    main()
