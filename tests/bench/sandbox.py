"""What the sandboxed mode adds to a command, in a repository of 10,000 files with a `.env`."""

import statistics
import subprocess
import time
from itertools import pairwise

import trio

from tests.support.gateway import terminal
from tests.support.scale import scaled
from tests.support.scratch import scratch_product
from tests.support.script import call

TURNS, STEPS = scaled(8), 6


async def main():
    """A step runs from the model's reply to its next request, so it includes judging
    the call. The modes take turns, so that a change in the machine's load falls on both."""
    asked, steps_ms = [], {"auto": [], "sandboxed": []}

    def reply(_):
        asked.append(time.monotonic())
        return call("execute", command=f"true {asked[-1]}") if len(asked) <= STEPS else "done"

    with scratch_product() as product:
        for number in range(scaled(10_000)):
            folder = product.folder / f"d{number // 50}"
            folder.mkdir(exist_ok=True)
            (folder / f"f{number}").touch()
        (product.folder / ".env").write_text("API_TOKEN=q8Zr2LmX7vB4nK9p\n")
        script = "git init -q && git add d*"
        await trio.run_process(
            script,
            shell=True,
            cwd=product.folder,
            env=product.environment,
            stdin=subprocess.DEVNULL,
        )
        product.model.otherwise = reply
        async with terminal(product) as screen:
            talks = {one: await screen.open(permissions=one, auto_title=False) for one in steps_ms}
            for mode in [*steps_ms] * TURNS:
                asked.clear()
                await talks[mode].ask("go")
                steps_ms[mode] += (1000 * (after - before) for before, after in pairwise(asked))
        assert {one["status"] for one in product.entries("tool_result")} == {"ok"}
    for name, figure in {"fastest": min, "median": statistics.median}.items():
        plain, confined = map(figure, steps_ms.values())
        added = f"the sandbox adds {confined - plain:.1f} ms"
        print(f"{name} step: {plain:.1f} ms in auto, {confined:.1f} ms in sandboxed; {added}")


if __name__ == "__main__":
    trio.run(main)
