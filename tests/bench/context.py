"""A long conversation in a small window: python -m tests.bench.context [WINDOW]

The product reads files for a scripted model whose server enforces the window. Results have a
median of about 250 tokens and a long tail, and the user speaks every 20 steps.
"""

import json
import os
import random
import statistics
import sys
import tempfile
import time
from collections import Counter

import trio

from reprise.actors.conversation.context import planner
from reprise.actors.conversation.context.budget import CALIBRATION_SLOT, Budget, TokenCalibration
from reprise.actors.conversation.context.projection import Projector
from reprise.actors.protocol.context import Compaction, MeasureWindow
from reprise.actors.settings.schema import Context
from reprise.actors.store import branches
from reprise.actors.store.read_only import read_only
from tests.support.gateway import terminal
from tests.support.model_server import ModelServer
from tests.support.product import Product
from tests.support.scale import scaled
from tests.support.script import Call, Reply

STEPS_A_TURN = 20
FILES = 400


class Agent:
    """The scripted model, which measures each request against the one before."""

    def __init__(self, server, folder):
        self.steps = self.sent = self.repeated = self.summarised = 0
        self._server = server
        self._random = random.Random(1)
        self._previous = b""
        for number in range(FILES):
            lines = min(400, max(2, int(self._random.lognormvariate(3.0, 1.0))))
            text = "".join(f"    value_{number}_{n} = measure(sample, {n})\n" for n in range(lines))
            (folder / f"module_{number}.py").write_text(text)

    def step(self, seen):
        prompt = json.dumps([seen.body["tools"], seen.body["messages"]]).encode()
        self.sent += len(prompt)
        self.repeated += len(os.path.commonprefix([prompt, self._previous]))  # noqa: RUF071
        self._previous = prompt
        self._server.requests.clear()
        self.steps += 1
        if self.steps % STEPS_A_TURN == 0:
            return Reply("That part is done, and this is what I found. " * 8, piece_chars=1000)
        path = f"module_{self._random.randrange(FILES)}.py"
        return Reply("I will look at the next one.", [Call("read_file", {"path": path})])

    def summarise(self, seen):
        self.summarised += seen.size
        self._server.asides.clear()
        return Reply("The modules were read, and each has its values. " * 60, piece_chars=4000)


async def converse(product, steps, window):
    async with terminal(product) as opened:
        talk = await opened.open(context_window=window)
        for turn in range(steps // STEPS_A_TURN):
            ended = await talk.ask(f"Now go through part {turn} and tell me what you find.")
            assert ended.outcome == "done", ended.reason
            opened.seen.clear()
        shares = (await talk.call(MeasureWindow())).shares
        return talk.view.tip, shares["system prompt"] + shares["tool definitions"]


def planning_ms(entries, budget):
    """The planner's CPU time for each request of the saved conversation, played again."""
    projector, live, times, settings = Projector(), [], [], Context()
    for entry in entries:
        if entry.body.type == "assistant":
            began = time.process_time()
            planner.next_move(projector.project(live), budget, settings)
            times.append((time.process_time() - began) * 1000)
        live.append(entry)
        if isinstance(entry.body, Compaction):
            del live[: [one.id for one in live].index(entry.body.covers) + 1]
    return times


def main(window=32_768):
    steps = scaled(2000)
    server = ModelServer()
    server.window = window
    with tempfile.TemporaryDirectory() as root:
        product = Product(root, server)
        product.configure("auto_title = false\n")
        agent = Agent(server, product.folder)
        server.otherwise, server.aside = agent.step, agent.summarise
        try:
            tip, fixed = trio.run(converse, product, steps, window)
            with read_only(product.home / "reprise.sqlite") as sql:
                entries = branches.page(sql, tip)
            ((gauge,),) = product.sql("SELECT value FROM slots WHERE key = ?", CALIBRATION_SLOT)
        finally:
            product.close()
            server.close()
    scale = TokenCalibration.model_validate_json(gauge).scale
    times = planning_ms(entries, Budget(window, fixed=int(fixed / scale), scale=scale))
    quarters = [times[len(times) * n // 4 : len(times) * (n + 1) // 4] for n in range(4)]
    kinds = Counter(entry.body.type for entry in entries)
    ahead = sum(getattr(entry.body, "trigger", "") == "ahead" for entry in entries)
    share, mean_ms = agent.repeated / agent.sent, statistics.mean(times)
    print(f"{agent.steps:,} steps in a window of {window:,} tokens")
    print(f"batches cleared: {kinds['clearing']}")
    print(f"compactions: {kinds['compaction']}, of which written ahead: {ahead}")
    print(f"overflow errors: {len(server.overflows)}; malformed requests: {len(server.refused)}")
    print(f"bytes that repeat the previous request's prefix: {share:.1%}")
    print(
        f"  counting requests for summaries: {agent.repeated / (agent.sent + agent.summarised):.1%}"
    )
    print(f"planning: mean {mean_ms:.2f} ms, p99 {statistics.quantiles(times, n=100)[-1]:.2f} ms")
    print("  mean by quarter:", ", ".join(f"{statistics.mean(one):.2f}" for one in quarters))
    return int(bool(server.overflows or server.refused) or share < 0.9 or mean_ms >= 2)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
