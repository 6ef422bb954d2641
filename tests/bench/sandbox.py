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

ROUNDS = scaled(40)


async def step_ms(mode):
    """From the model's reply to its next request, so with all that judges and confines the call."""
    asked = []

    def reply(_):
        asked.append(time.monotonic())
        return call("execute", command=f"true {len(asked)}") if len(asked) <= ROUNDS else "done"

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
            await (await screen.open(permissions=mode, auto_title=False)).ask("go")
        assert {one["status"] for one in product.entries("tool_result")} == {"ok"}
    return 1000 * statistics.median(after - before for before, after in pairwise(asked))


async def main():
    plain, confined = await step_ms("auto"), await step_ms("sandboxed")
    print(f"a step with a command: {plain:.1f} ms in auto, {confined:.1f} ms in sandboxed")
    print(f"the sandbox adds {confined - plain:.1f} ms (median of {ROUNDS}; the target is 25)")


if __name__ == "__main__":
    trio.run(main)
