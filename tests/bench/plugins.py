"""What outside code costs: the search for extensions, many tools, and a step with each plugin."""

import json
import sys
import time
from itertools import pairwise

import trio

from reprise.actors.conversation.features.plugins.sources import entry_points
from reprise.actors.protocol.conversation import ONE_PROMPT
from reprise.actors.text.tokens import estimate
from tests.bench.jobs import spread
from tests.support import many_tools
from tests.support.gateway import terminal
from tests.support.scale import scaled
from tests.support.scratch import scratch_product
from tests.support.script import call
from tests.support.unruly_server import table

ROUNDS = scaled(40)
EXTENSION = '''
from reprise.actors.extension.api import Extension
extension = Extension()

@extension.tool(read_only=True)
def look(path: str):
    """Do nothing."""
'''
CASES = {
    "nothing set up": ("", "ls", None),
    "a tool.before hook": ('hooks = [{event = "tool.before", command = "true"}]', "ls", None),
    "an MCP tool": (table(read_only_tools=["look"]), "mcp__unruly__look", "mcp"),
    "an extension's tool": ('extensions = ["mine.py"]', "ext__mine__look", "extension"),
}


def search():
    seconds = []
    for _ in range(ROUNDS):
        began = time.process_time()
        assert not list(entry_points(sys.path))
        seconds.append(time.process_time() - began)
    spread("looking for entry points (CPU)", seconds)


async def steps(product, name, settings, tool, actor):
    product.configure(f"auto_title = false\n{settings}")
    (product.home / "mine.py").write_text(EXTENSION)
    asked = []

    def reply(_):
        asked.append(time.monotonic())
        arguments = {"to" if actor == "mcp" else "path": "./" * len(asked)}
        return call(tool, **arguments) if len(asked) <= ROUNDS else "done"

    product.model.otherwise = reply
    async with terminal(product) as screen:
        talk = await screen.open(permissions="auto", capabilities=ONE_PROMPT)
        began = time.monotonic()
        await talk.ask("go")
        assert {one["status"] for one in product.entries("tool_result")} == {"ok"}
        spread(f"a step with {name}", [b - a for a, b in pairwise(asked)])
        print(f"  its first request came after {1000 * (asked[0] - began):.0f} ms")
        for process in product.processes(actor) if actor else ():
            print(f"  its actor holds {process.memory_full_info().pss / 1e6:.0f} MB (PSS)")


def request_size():
    """Tokens are by Reprise's own estimate, which needs no model."""
    bodies = []
    for has_tools in (False, True):
        with scratch_product() as product:
            product.configure(many_tools.serving(product) if has_tools else "")
            product.run("-p", "hello")
            bodies.append(json.dumps(product.model.requests[0].body))
    added, whole = estimate(bodies[1]) - estimate(bodies[0]), estimate(json.dumps(many_tools.TOOLS))
    print(f"{len(many_tools.TOOLS)} MCP tools add {added:,} tokens; sent whole, {whole:,}")


if __name__ == "__main__":
    search()
    request_size()
    for name, case in CASES.items():
        with scratch_product() as product:
            trio.run(steps, product, name, *case)
