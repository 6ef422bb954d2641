"""What tracing adds to a command: `python -m tests.bench.tracing`.

A step is timed in the real product, from the model's reply to its next request, so the saving is
counted too. A short command is compared with one that only reads, which is not traced. A long one
is compared with the same command run by itself.
"""

import shlex
import shutil
import statistics
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

import trio

from reprise.actors.protocol.conversation import Prompt
from tests.support.gateway import terminal, until
from tests.support.scale import scaled
from tests.support.scratch import scratch_product
from tests.support.script import call

PROJECT = Path(__file__).parents[2]
SHORT_ROUNDS, LONG_ROUNDS = scaled(40), scaled(5)
SMALL_FILES = scaled(10_000)
C_HEADERS = "".join(f"#include <{name}.h>\n" for name in ("stdio", "stdlib", "string", "math"))


def fill(folder, count):
    for number in range(count):
        path = folder / f"package{number // 1000}" / f"part{number // 20}" / f"file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n" * 40)


async def steps(product, talk, commands):
    """The seconds that each command's step took, all in one turn."""
    asked, last_turn = [], talk.state.last_turn

    def reply(_):
        asked.append(time.monotonic())
        if len(asked) > len(commands):
            return "done"
        return call("execute", command=commands[len(asked) - 1], timeout=600)

    product.model.otherwise = reply
    await talk.call(Prompt(text="go"))
    await until(lambda: talk.state.last_turn != last_turn, patience_s=3600)
    assert {one["status"] for one in product.entries("tool_result")} == {"ok"}
    return [later - earlier for earlier, later in pairwise(asked)]


async def one_file(product, talk, count):
    fill(product.folder, count)
    commands = [f"echo {n}{tail}" for n in range(SHORT_ROUNDS) for tail in ("", " > written")]
    seconds = await steps(product, talk, commands)
    reads, writes = (1000 * statistics.median(seconds[side::2]) for side in (0, 1))
    assert len(product.entries("file_changes")) == SHORT_ROUNDS
    print(f"one file of {count:,}: adds {writes - reads:.1f} ms to {reads:.1f} (target under 10)")


async def compare(product, talk, name, command, clean):
    def run(script):
        began = time.monotonic()
        subprocess.run(["bash", "-c", script], capture_output=True, check=True, **place)
        return time.monotonic() - began

    place, alone, traced = {"cwd": product.folder, "env": product.environment}, [], []
    run(command)
    for _ in range(LONG_ROUNDS):
        run(clean)
        alone.append(run(command))
        run(clean)
        traced += await steps(product, talk, [command])
    before, after = statistics.median(alone), statistics.median(traced)
    print(f"{name}: {before:.2f} s alone, {after:.2f} s traced, {after / before:.2f} times")


async def test_suite(product, talk):
    shutil.copytree(PROJECT / "tests", product.folder / "tests")
    shutil.copy(PROJECT / "pyproject.toml", product.folder)
    tests = "-q -m 'not thorough' tests/actors/text tests/actors/tools/test_*edits*.py"
    command = f"{shlex.quote(sys.executable)} -m pytest --basetemp=../pytest {tests}"
    await compare(product, talk, "a test suite (target under 1.1)", command, ":")


async def build(product, talk):
    if not shutil.which("cc"):
        print("a build: there is no C compiler")
        return
    body = 'int f{0}_{1}(int n) {{ while (n-- % 7) printf("%f", sqrt(n * {1})); return n; }}\n'
    for unit in range(40):
        functions = "".join(body.format(unit, number) for number in range(20))
        (product.folder / f"unit{unit}.c").write_text(C_HEADERS + functions)
    command = "ls *.c | xargs -P2 -n1 cc -O2 -fPIC -c && cc -shared *.o -o library.so"
    await compare(product, talk, "a build (target under 1.1)", command, "rm -f *.o *.so")


async def unpacking(product, talk):
    fill(product.root / "many", SMALL_FILES)
    shutil.make_archive(product.root / "many", "tar", product.root, "many")
    name = f"unpacking {SMALL_FILES:,} small files"
    await compare(product, talk, name, "tar xf ../many.tar", "rm -rf many")
    into = "mkdir node_modules && tar xf ../many.tar -C node_modules"
    await compare(product, talk, f"{name} as dependencies", into, "rm -rf node_modules")


async def main():
    measures = [(one_file, scaled(10_000)), (one_file, scaled(100_000))]
    for measure, *arguments in [*measures, (test_suite,), (build,), (unpacking,)]:
        with scratch_product() as product:
            async with terminal(product) as screen:
                talk = await screen.open(permissions="auto", auto_title=False)
                await measure(product, talk, *arguments)


if __name__ == "__main__":
    trio.run(main)
