"""How soon a turn's next request is sent after its process is killed."""

import queue
import statistics
import threading
import time

from tests.support.scratch import scratch_product
from tests.support.script import Reply, call

KILLS = 10


def delays(victim):
    """Each kill lands in a request, after one step of progress."""
    arrivals = queue.Queue()

    def held(_):
        arrivals.put(time.monotonic())
        return Reply("thinking it over", hold=threading.Event())

    def step(_):
        arrivals.put(time.monotonic())
        return call("ls")

    with scratch_product() as product:
        product.model.say(*[held, step] * KILLS)
        product.run("--detach", "go")
        for _ in range(KILLS):
            arrivals.get(timeout=60)
            (process,) = product.processes(victim)
            killed = time.monotonic()
            process.kill()
            yield arrivals.get(timeout=60) - killed


if __name__ == "__main__":
    for name, victim in (("conversation's actor", "conversation"), ("supervisor", "super")):
        times = list(delays(victim))
        print(
            f"from the death of the {name} to the next request: "
            f"median {statistics.median(times):.2f} s, worst of {KILLS} {max(times):.2f} s"
        )
