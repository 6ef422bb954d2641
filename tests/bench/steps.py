"""Whether a step costs more late in a turn than early: python -m tests.bench.steps [API]

In one turn, in a window of a million tokens, a scripted model reads 2,000 short files. It has not
answered, so all of them stay in the request until the window is full, which takes about 3,600. The
CPU time is that of all the product's processes.
"""

import itertools
import sys
import tempfile

from tests.support.model_server import ModelServer, Seen
from tests.support.product import Product
from tests.support.scale import scaled
from tests.support.script import Reply, call

PARTS = 10
MOST_GROWTH = 1.5
_ASKS_FOR_SUMMARY = b"Reply with the summary alone"


class HastyServer(ModelServer):
    """It does not parse requests, which would take far longer than the product does."""

    def answer(self, api, data, headers):
        body = {"model": "scripted", "messages": [], "stream_options": {"include_usage": True}}
        asks_for_summary = b'"tools"' not in data or _ASKS_FOR_SUMMARY in data[-50_000:]
        reply = Reply("Files were read. " * 50) if asks_for_summary else self.otherwise()
        return self._speech(Seen(body, headers, api, tokens=len(data) // 4), reply)


def main(api="chat"):
    steps, server, cpu_s, numbers = scaled(2000), HastyServer(), [], itertools.count()

    def step():
        done = next(numbers)
        if done % (steps // PARTS) == 0:
            cpu_s.append(sum(sum(one.cpu_times()[:2]) for one in product.processes()))
        return call("read_file", path=f"{done}.py") if done < steps else Reply("Done.")

    with tempfile.TemporaryDirectory() as root:
        product, server.otherwise = Product(root, server), step
        for number in range(steps):
            lines = (f"value_{number}_{line} = measure(sample, {line})\n" for line in range(20))
            (product.folder / f"{number}.py").write_text("".join(lines))
        try:
            settings = {"REPRISE_CONTEXT_WINDOW": "1000000", "REPRISE_API": api}
            process = product.start("-p", "Read them.", env=settings)
            assert process.wait() == 0, process.stderr.read()
        finally:
            product.close()
            server.close()
    step_ms = [(cpu_s[at + 1] - cpu_s[at]) * 1000 * PARTS / steps for at in range(PARTS)]
    print(f"CPU for a step, by tenth of {steps:,} steps:", *(f"{ms:.1f}" for ms in step_ms), "ms")
    return int(step_ms[-1] > step_ms[0] * MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
