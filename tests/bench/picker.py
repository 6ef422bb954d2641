"""How soon the picker shows its rows, with 10,000 sessions in the folder.

Each figure runs from the key's write to a real terminal until the text is on that terminal.
"""

import statistics
import tempfile
import time

from tests.support.model_server import ModelServer
from tests.support.product import PATIENCE_S, Product
from tests.support.scale import scaled
from tests.support.screen import Screen
from tests.support.sessions import add_session, store_at

SESSIONS = scaled(10_000)
SOUGHT = scaled(4321)
ROUNDS = 15
TARGET_MS = 100


def fill(product):
    database = store_at(product.home / "reprise.sqlite")
    with database.writing(sync=False) as sql:
        for n in range(SESSIONS):
            prompt, reply = f"why does job{n}x fail on the build server", f"Step {n} ran. " * 30
            title = f"Topic {n % 7000}"
            add_session(sql, f"{n:08x}", product.folder, title, prompt, reply, SESSIONS - n)
    database.close()


def timed_ms(screen, keys, text):
    seen, start = len(screen.raw), time.perf_counter()
    screen.press(*keys)
    while screen.raw.find(text.encode(), seen) < 0:
        assert time.perf_counter() - start < PATIENCE_S, screen.text
        time.sleep(0.001)
    return (time.perf_counter() - start) * 1000


def main():
    with tempfile.TemporaryDirectory() as root:
        model = ModelServer()
        product = Product(root, model)
        times = {"open": [], "last page": [], "search": []}
        try:
            fill(product)
            with Screen(product) as screen:
                for _ in range(ROUNDS):
                    time.sleep(0.3)
                    times["open"].append(timed_ms(screen, ["meta s"], f"job{SESSIONS - 1}x"))
                    times["last page"].append(timed_ms(screen, ["ctrl end"], "job0x"))
                    times["search"].append(
                        timed_ms(screen, f"job{SOUGHT}x", f"Topic {SOUGHT % 7000}")
                    )
                    screen.press("esc", "esc")
                    screen.wait_gone("Sessions")
        finally:
            product.close()
            model.close()
    print(f"{SESSIONS:,} sessions; the target for opening is {TARGET_MS} ms")
    for what, all_ms in times.items():
        first, median, worst = all_ms[0], statistics.median(all_ms), max(all_ms)
        print(f"{what:>10}: first {first:.0f} ms, median {median:.0f} ms, worst {worst:.0f} ms")


if __name__ == "__main__":
    main()
