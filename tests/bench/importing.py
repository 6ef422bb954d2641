"""How fast `reprise sessions import` is, how much memory it takes, and how long it keeps another
writer waiting.

    python -m tests.bench.importing [MESSAGES [TOOL...]]

A message is a prompt, an answer or a tool's result. The full size is 1,000,000.
"""

import random
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil

from reprise.actors.store.bundles import write_bundle
from reprise.actors.store.read_only import read_only
from reprise.actors.store.write_lock import WriteLock
from tests.support import other_agents
from tests.support.other_agents import Turn, Use
from tests.support.product import Product
from tests.support.scale import scaled

SESSION_MESSAGES = 100
_TURN_MESSAGES = 4
_NOBODY = SimpleNamespace(url="http://127.0.0.1:9/v1")  # an import asks no model
_random = random.Random(1)
_WORDS = ["".join(_random.choices("etaoinshrdlucmfw", k=2 + n % 8)) for n in range(20_000)]
_PROSE = _random.choices(_WORDS, [1 / rank for rank in range(1, 20_001)], k=500_000)


def prose(words):
    start = _random.randrange(len(_PROSE) - words)
    return " ".join(_PROSE[start : start + words])


def turns(messages):
    for _ in range(messages // _TURN_MESSAGES):
        use = Use("Bash", {"command": prose(6)}, prose(120))
        yield Turn(prose(25), ((use,),), prose(70))


def measure(label, product, messages, *arguments):
    product.home.mkdir(exist_ok=True)
    largest, waits, cpu_s, family = 0, [], {}, []
    began = time.monotonic()
    with (
        tempfile.TemporaryFile() as out,
        closing(WriteLock(product.home / "reprise.sqlite")) as lock,
    ):
        process = product.start("sessions", "import", *arguments, stdout=out, stderr=out)
        while process.poll() is None:
            asked = time.monotonic()
            with lock.held():  # the queue in which another terminal's write would wait
                waits.append(time.monotonic() - asked)
            if len(waits) in (1, 10, 30, 100):
                family = product.processes()
            for one in family:
                with suppress(psutil.Error):
                    largest = max(largest, one.memory_info().rss)
                    cpu_s[one.pid] = sum(one.cpu_times()[:2])
            time.sleep(0.1)
        seconds = time.monotonic() - began
        out.seek(0)
        assert process.returncode == 0, out.read()[-2000:].decode() + product.log()
    [(saved,)] = product.sql("SELECT total(messages + tool_calls) FROM sessions WHERE listed")
    assert saved == messages, saved
    print(
        f"{label:<38} {seconds:6.1f} s {messages / seconds:9,.0f} messages/s"
        f" ({messages / max(cpu_s.values()):,.0f} per CPU-second of the busiest process)"
        f"   largest process {largest >> 20} MB   longest wait to write {max(waits) * 1000:.0f} ms",
        flush=True,
    )


def whole_history(tool, messages):
    with tempfile.TemporaryDirectory() as root, closing(Product(root, _NOBODY)) as product:
        sessions = messages // SESSION_MESSAGES
        for number in range(sessions):
            began = other_agents.BEGAN + 1000 * number
            other_agents.in_home(
                tool, product.root, turns(SESSION_MESSAGES), f"s{number}", began=began
            )
        measure(f"{tool}, {sessions:,} sessions", product, messages, "--from", tool)
        measure(f"{tool}, the same again", product, messages, "--from", tool)


def one_session(messages):
    with tempfile.TemporaryDirectory() as root:
        log, bundle = Path(root, "large.jsonl"), Path(root, "bundle.jsonl")
        other_agents.as_file("claude", log, turns(messages))
        with closing(Product(Path(root, "first"), _NOBODY)) as product:
            measure(f"claude, one session of {messages:,}", product, messages, str(log))
            [info] = product.sessions()
            with read_only(product.home / "reprise.sqlite") as sql, open(bundle, "wb") as file:
                write_bundle(sql, info["id"], file)
        with closing(Product(Path(root, "second"), _NOBODY)) as product:
            measure("the same as a bundle", product, messages, str(bundle))


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else scaled(100_000)
    for name in sys.argv[2:] or (*other_agents.TOOLS, "large"):
        one_session(size) if name == "large" else whole_history(name, size)
