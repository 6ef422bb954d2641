"""What a command costs, how soon a notice arrives, and what a flood of output does to memory."""

import statistics
import time
from contextlib import suppress
from itertools import pairwise

import psutil
import trio

from reprise.actors.protocol.conversation import Prompt
from tests.support.gateway import terminal, until
from tests.support.scale import scaled
from tests.support.scratch import scratch_product
from tests.support.script import call, calls

ROUNDS = scaled(40)
FLOOD_GIB = scaled(1)


def spread(name, seconds):
    ms = sorted(1000 * one for one in seconds)
    print(f"{name}: median {statistics.median(ms):.1f} ms, worst {ms[-1]:.1f} ms of {len(ms)}")


async def command_cost(product, talk):
    """From the model's reply to its next request, so with both commits and the fsync."""
    asked = []

    def reply(_):
        asked.append(time.monotonic())
        return call("execute", command=f"true {len(asked)}") if len(asked) <= ROUNDS else "done"

    product.model.otherwise = reply
    await talk.ask("go")
    spread('a whole step with execute("true")', [b - a for a, b in pairwise(asked)])
    spread("the call alone", [one["seconds"] for one in product.entries("tool_result")])


async def notice_delay(product, talk):
    """From a job's last instruction to the request that carries its notice, in a sleeping turn."""
    delays = []

    def reply(seen):
        if "Job j" in seen.last:
            delays.append(time.time() - float(seen.last.split("\n")[-2]))
        if len(delays) == ROUNDS // 2:
            return "done"
        # It outlasts the wait for a new job's first output.
        job = {"command": f"sleep 0.9{len(delays)}; echo $EPOCHREALTIME", "background": True}
        return calls(("execute", job), ("execute", {"command": f"sleep 6{len(delays)}"}))

    product.model.otherwise = reply
    await talk.call(Prompt(text="go"))
    await until(lambda: talk.state.last_turn, patience_s=10 * ROUNDS)
    spread("from a job's exit to its notice reaching the model", delays)


async def flood_memory(product, talk):
    flood = f"yes 'a line of output' | head -c {FLOOD_GIB << 30}"
    product.model.say(call("execute", command=flood))
    peaks, began = {}, time.monotonic()
    await talk.call(Prompt(text="go"))
    while not talk.state.last_turn:
        for process in product.processes():
            with suppress(psutil.Error), open(f"/proc/{process.pid}/status") as status:
                peak_kb = next((int(x.split()[1]) for x in status if x.startswith("VmHWM")), 0)
                peaks[process.name()] = max(peaks.get(process.name(), 0), peak_kb * 1024)
        await trio.sleep(0.2)
    await until(lambda: not talk.state.running)
    ours = {name: f"{peak / 1e6:.0f} MB" for name, peak in peaks.items() if "reprise" in name}
    seconds = time.monotonic() - began
    print(f"{FLOOD_GIB} GiB of output in {seconds:.1f} s; peak resident memory: {ours}")


async def main():
    for measure in (command_cost, notice_delay, flood_memory):
        with scratch_product() as product:
            async with terminal(product) as screen:
                limit = {"output_limit_mb": 1024 * FLOOD_GIB}
                talk = await screen.open(permissions="auto", auto_title=False, jobs=limit)
                await measure(product, talk)


if __name__ == "__main__":
    trio.run(main)
