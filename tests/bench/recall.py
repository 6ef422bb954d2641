"""Search and automatic recall at 10,000 sessions and 1,000,000 messages.

    python -m tests.bench.recall [SESSIONS [FOLDER]]

FOLDER keeps the store, of about 2 GB, for the next run. The text is drawn from a Zipf law, and a
fifth of the answers have a tool call and its output besides. The saved vectors are random, one for
every message; prompts are embedded by the real model, which is downloaded. `min_score` is 0, so
that every turn also reads its excerpts. It adds those that no earlier turn has quoted.
"""

import itertools
import json
import os
import random
import statistics
import struct
import sys
import tempfile
import time
from contextlib import closing, nullcontext
from pathlib import Path

import numpy
import trio

from reprise.actors.protocol.entries import Reminder
from reprise.actors.protocol.recall import ReadHits, SearchSessions
from reprise.actors.settings.schema import SessionRecall
from reprise.actors.store import text_index
from tests.support.gateway import terminal, until
from tests.support.recall_harness import hub_variables
from tests.support.scale import scaled
from tests.support.scratch import scratch_product
from tests.support.sessions import store_at

MESSAGES = 100
PROJECTS = 100
COMMON = ["the", "to", "a", "and", "of", "in", "is", "test", "file", "error", "function", "run"]
SEARCH_TARGET_MS, TURN_TARGET_MS = 100, 50
TURNS = 40


def vocabulary():
    draw = random.Random(0)
    sounds = [c + v for c in "bcdfghklmnprstvw" for v in "aeiou"]
    made = {"".join(draw.choices(sounds, k=draw.randint(2, 4))): None for _ in range(60_000)}
    words = [*COMMON, *made]
    for at in range(200, len(words), 50):
        words[at] = f"{words[at]}{words[at + 1].title()}"
        words[at + 2] = f"src/{words[at + 3]}/{words[at + 2]}.py"
        words[at + 4] = "".join(chr(0x4E00 + draw.randrange(3000)) for _ in range(4))
    return words


WORDS = vocabulary()
WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def project(home, number):
    folder = home / "workspaces" / str(number)
    folder.mkdir(parents=True, exist_ok=True)
    return str(folder)


def bodies(draw):
    def text(count):
        return " ".join(draw.choices(WORDS, cum_weights=WEIGHTS, k=count))

    for at in range(MESSAGES // 2):
        yield {"type": "user", "text": text(15)}
        if at % 5 == 0:
            call = {"type": "tool_call", "id": "c", "name": "execute"}
            yield {"type": "assistant", "blocks": [{**call, "arguments": {"command": text(6)}}]}
            yield {"type": "tool_result", "call": "c", "name": "execute", "text": text(80)}
        yield {"type": "assistant", "blocks": [{"type": "text", "text": text(45)}]}


def fill(path, sessions):
    draw, noise, model = random.Random(1), numpy.random.default_rng(1), SessionRecall().model_key
    shares = list(itertools.accumulate(1 / rank for rank in range(1, PROJECTS + 1)))
    numbers, folders = itertools.count(1), [project(path.parent, n) for n in range(PROJECTS)]
    with closing(store_at(path)) as database:
        for first in range(0, sessions, 100):
            with database.writing(sync=False) as sql:
                for n in range(first, min(first + 100, sessions)):
                    folder = draw.choices(folders, cum_weights=shares)[0]
                    rows = [(next(numbers), body) for body in bodies(draw)]
                    add(sql, f"reprise-{n:08x}", folder, rows, noise, model)


def add(sql, session, folder, rows, noise, model):
    first, last, now = rows[0][0], rows[-1][0], time.time()
    sql.execute(
        "INSERT INTO sessions (id, folder, created, updated, recency, title, messages, tip)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (session, folder, now, now, last, rows[0][1]["text"][:40], MESSAGES, f"e{last}"),
    )
    sql.execute("INSERT OR IGNORE INTO projects VALUES (?, NULL)", (folder,))
    sql.execute("INSERT OR IGNORE INTO folders VALUES (?, NULL)", (folder,))
    for seq, body in rows:
        saved, parent = json.dumps(body), f"e{seq - 1}" if seq > first else None
        values = (seq, f"e{seq}", parent, body["type"], now, saved)
        sql.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?)", values)
        text_index.add(sql, seq, body["type"], saved)
    sql.executemany("INSERT INTO reach VALUES (?, ?)", [(session, seq) for seq, _ in rows])
    said = [seq for seq, body in rows if text_index.message_text(body)]
    steps = noise.integers(-127, 128, (len(said), 384), "int8")
    scale = struct.pack("<f", 1 / 1440)
    saved = [(seq, model, scale + one.tobytes()) for seq, one in zip(said, steps, strict=True)]
    sql.executemany("INSERT INTO vectors VALUES (?, ?, 0, ?)", saved)
    signs = numpy.packbits(steps > 0, axis=1, bitorder="little")
    for at in range(0, len(said), 32):
        entries = numpy.array(said[at : at + 32], "<i8").tobytes()
        sketch = (session, model, said[at : at + 32][-1], entries, signs[at : at + 32].tobytes())
        sql.execute("INSERT INTO sketches VALUES (NULL, ?, ?, ?, ?, ?)", sketch)


def searches():
    draw = random.Random(2)
    some = draw.sample
    return {
        "common words": [*COMMON[:6], *(" ".join(some(COMMON, 2)) for _ in range(6))],
        "frequent words": [" ".join(some(WORDS[12:200], 1 + n % 2)) for n in range(12)],
        "rare words": some(WORDS[2000:], 12),
        "common and rare": [f"the {word} error" for word in some(WORDS[300:5000], 12)],
        "starts of words": [word[:4] for word in some(WORDS[12:5000], 12)],
        "whole questions": [
            " ".join(draw.choices(WORDS, cum_weights=WEIGHTS, k=10)) for _ in range(12)
        ],
        "names, paths, CJK": [WORDS[at + k] for at in range(200, 400, 50) for k in (0, 2, 4)],
    }


def p95(values):
    return sorted(values)[round(0.95 * (len(values) - 1))]


def report(what, all_ms):
    median = statistics.median(all_ms)
    print(
        f"{what:>22}: median {median:.0f} ms, p95 {p95(all_ms):.0f} ms, worst {max(all_ms):.0f} ms"
    )


async def timed_ms(client, request):
    start = time.perf_counter()
    reply = await client.call(request)
    return (time.perf_counter() - start) * 1000, reply


async def search(client, home):
    scopes = {
        "everywhere": None,
        "largest project": project(home, 0),
        "a small one": project(home, 70),
    }
    times, previews = {}, []
    for (scope, folder), (kind, texts) in itertools.product(scopes.items(), searches().items()):
        for text in texts:
            ms, reply = await timed_ms(client, SearchSessions(words=text, folder=folder))
            for group in (kind, scope, "all searches"):
                times.setdefault(group, []).append(ms)
            for match in reply.matches.sessions[:1]:
                query = ReadHits(session=match.info.id, hits=match.hits, words=text)
                previews.append((await timed_ms(client, query))[0])
    print(f"search, through the gateway; the target for p95 is {SEARCH_TARGET_MS} ms")
    for group in (*searches(), *scopes, "all searches"):
        report(group, times[group])
    report("a preview", previews)


async def turns(product, opened, settings):
    """From sending each prompt until the model server has the request."""
    usual = "[retrieval.session_recall]\nmin_score = 0\nimported = true\nload_wait_s = 50"
    product.configure(f"{usual}\n{settings}")
    talk, heard, draw = await opened.open(folder=project(product.home, 0)), [], random.Random(3)
    product.model.otherwise = lambda _: heard.append(time.perf_counter()) or "ok"

    async def turn():
        start, text = time.perf_counter(), " ".join(draw.choices(COMMON + WORDS[:40], k=16))
        await talk.ask(text)
        return (heard[-1] - start) * 1000

    ready_s = await turn() / 1000  # the first turn waits for the model to load
    before = len(await talk.bodies(Reminder))
    warm = []
    for _ in range(TURNS):
        await trio.sleep(0.8)  # the last turn is embedded meanwhile, as while a user reads
        warm.append(await turn())
    assert (len(await talk.bodies(Reminder)) > before) == ("false" not in settings)
    return warm, ready_s


async def measure(product):
    async with terminal(product) as opened:
        await search(opened.client, product.home)
        print(f"from a prompt to its request; recall may add {TURN_TARGET_MS} ms")
        off, _ = await turns(product, opened, "auto = false")
        report("without recall", off)
        for scope in ("project", "all"):
            warm, ready_s = await turns(product, opened, f'scope = "{scope}"')
            report(f'scope = "{scope}"', warm)
            (actor,) = await until(lambda: product.processes("recall"))
            added = statistics.median(warm) - statistics.median(off)
            memory = f"{actor.memory_full_info().pss / 1e6:.0f} MB (PSS)"
            print(f"{'':>24}adds {added:.0f} ms; ready in {ready_s:.1f} s; its actor has {memory}")


def main():
    sessions = int(sys.argv[1]) if sys.argv[1:] else scaled(10_000)
    keeping = nullcontext(sys.argv[2]) if sys.argv[2:] else tempfile.TemporaryDirectory()
    with keeping as home, scratch_product() as product:
        product.home = Path(home).resolve()
        product.environment |= {"REPRISE_HOME": str(product.home), **hub_variables()}
        del product.environment["REPRISE_RECALL_AUTO"]
        product.environment["REPRISE_CONTEXT_WINDOW"] = "1000000"  # so that nothing is compacted
        if not os.path.exists(path := product.home / "reprise.sqlite"):
            fill(path, sessions)
        with open(path, "rb") as file:  # the figures are for a store that the system has cached
            while file.read(1 << 24):
                pass
        size = f"{path.stat().st_size / 1e9:.1f} GB"
        print(f"{sessions:,} sessions, {sessions * MESSAGES:,} messages, {size}", flush=True)
        trio.run(measure, product)


if __name__ == "__main__":
    main()
