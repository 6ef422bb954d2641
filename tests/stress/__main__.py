"""The long run: `tox -e stress`, or `python -m tests.stress [--kills N] [--seed N] [PART...]`."""

import argparse
import sys
import time

import trio

from tests.stress import crowds, rewinds
from tests.stress.chaos import Chaos
from tests.stress.landings import Landings
from tests.stress.late_write import late_write, take_out_the_epoch_check
from tests.stress.task_chaos import TaskChaos
from tests.support.scratch import scratch_product


def chaos(product, given):
    run = Chaos(product, given.seed)
    return run.run(given.kills, pause_s=0.1, long_stops=True), dict(sorted(run.counts.items()))


def tasks(product, given):
    run = TaskChaos(product, given.seed)
    return run.run(given.kills), dict(sorted(run.counts.items()))


def mutant(product, _):
    take_out_the_epoch_check(product)
    found = trio.run(late_write, product)
    caught = [one for one in found if one.startswith("two writers")]
    return [] if caught else ["the checker did not notice"], {"the checker said": caught[:1]}


def landings(product, given):
    run = Landings(product, given.seed)
    return run.run(given.kills // 10), dict(sorted(run.counts.items()))


PARTS = {
    "chaos": chaos,
    "tasks": tasks,
    "landings": landings,
    "late-write": lambda product, _: (trio.run(late_write, product), {}),
    "without-epoch-check": mutant,
    "rewinds": lambda _, given: rewinds.run(given.seed, given.runs),
    "start": lambda product, _: crowds.start_at_once(product, 32),
    "stream": lambda product, _: trio.run(crowds.stream_at_once, product, 200, 8),
}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.stress")
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--kills", type=int, default=2000)
    parser.add_argument("--runs", type=int, default=1000, help="of the rewind state machine")
    parser.add_argument("--seed", type=int, default=1)
    given, failed = parser.parse_args(), False
    for name in given.parts or PARTS:
        began = time.monotonic()
        with scratch_product() as product:
            found, figures = PARTS[name](product, given)
        print(f"{name}: {len(found)} violations in {time.monotonic() - began:.0f} s; {figures}")
        print("".join(f"  {one}\n" for one in found[:20]), end="", flush=True)
        failed = failed or bool(found)
    return int(failed)


sys.exit(main())
