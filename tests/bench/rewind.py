"""What untraced commands and the tree cost: `python -m tests.bench.rewind`.

It runs a conversation's own checkpoints over 10,000 files, and the real screen over 10,000
messages. CPU time is given beside the time on the clock, which other work on the machine inflates.
"""

import random
import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import trio

from tests.support.model_server import ModelServer
from tests.support.product import Product
from tests.support.rewind_harness import RewindHarness
from tests.support.scale import scaled
from tests.support.screen import Screen

FILES = MESSAGES = scaled(10_000)
ROUNDS = 5
TARGETS_MS = {
    "first baseline": 5000,
    "sweep before a command": 150,
    "sweep after it": 150,
    "undo of one file": None,
    "/tree opens": 200,
    "/tree has everything": None,
}
samples = {name: [] for name in TARGETS_MS}


@contextmanager
def timed(name, cpu_s=time.process_time):
    clock, cpu = time.perf_counter(), cpu_s()
    yield
    samples[name].append((time.perf_counter() - clock, cpu_s() - cpu))


def make_repository(folder):
    chance = random.Random(1)
    rules = [f"*.ext{number}" for number in range(50)] + [f"out{number}/" for number in range(50)]
    (folder / ".gitignore").write_text("\n".join(rules))
    for number in range(FILES):
        path = folder / f"package{number // 200}" / f"part{number // 10}" / f"file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(chance.randbytes(chance.randrange(200, 8000)).hex())


async def sweeps(site):
    async with site.open() as chat:
        for number in range(ROUNDS + 1):
            chat.prompt()
            command = chat.command("REPRISE_UNTRACED=1 make")
            with timed("sweep before a command" if number else "first baseline"):
                await command.__aenter__()
            (site.folder / "package0/part0/file0.py").write_text(str(number))
            with timed("sweep after it"):
                await command.__aexit__(None, None, None)
            with timed("undo of one file"):
                await chat.move(uncertain=True)


async def fill(site):
    async with site.open("long") as chat:
        for number in range(MESSAGES // 2):
            chat.prompt(f"question {number} " + "about the code " * 8)
            chat.answer(f"answer {number} " + "with an explanation " * 50)
    with site.database.writing(sync=False) as sql:
        sql.execute("UPDATE leases SET owner = NULL")


def tree(root):
    model = ModelServer()
    product = Product(root, model)
    site = RewindHarness(root)
    trio.run(fill, site)
    site.database.close()
    try:
        with Screen(product, "--session", "long") as screen:
            processes = product.processes()

            def cpu_s():
                return sum(sum(process.cpu_times()[:2]) for process in processes)

            for _ in range(ROUNDS):
                screen.type("/tree")
                screen.wait("/tree")
                with timed("/tree has everything", cpu_s):
                    with timed("/tree opens", cpu_s):
                        screen.press("enter")
                        screen.wait("go there")
                    screen.wait(f"↑ {MESSAGES - 100:,}"[:-2])
                screen.press("ctrl c")
                screen.wait_gone("go there")
    finally:
        product.close()
        model.close()


def main():
    with tempfile.TemporaryDirectory() as root:
        site = RewindHarness(root)
        make_repository(site.folder)
        trio.run(sweeps, site)
        size = sum(file.stat().st_size for file in (site.home.root / "baselines").iterdir())
        stored = site.database.sql.execute("SELECT total(length(data)) FROM blobs").fetchone()[0]
        site.database.close()
        tree(Path(root) / "tree")
    print(f"baseline {size / 1e6:.0f} MB; added to the store {stored / 1e3:.0f} kB")
    for name, target_ms in TARGETS_MS.items():
        clock, cpu = (1000 * statistics.median(side) for side in zip(*samples[name], strict=True))
        target = f"  (target {target_ms} ms)" if target_ms else ""
        print(f"{name:<24}{clock:8.1f} ms {cpu:8.1f} ms of CPU{target}")


if __name__ == "__main__":
    main()
