"""The manual's settings, against the protocol's reference server, over both transports."""

import json
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from reprise.actors.protocol.conversation import ONE_PROMPT, Interrupt, Prompt
from reprise.actors.protocol.events import Warned
from tests.support.gateway import terminal, until
from tests.support.manual import examples
from tests.support.product import wait_for
from tests.support.script import call, calls

pytestmark = pytest.mark.programs

# It would listen on every interface, and has no way to say which port it was given.
ON_LOOPBACK = """
const { prototype } = require("net").Server, listen = prototype.listen;
prototype.listen = function (port) {
    return listen.call(this, Number(port), "127.0.0.1", () => console.log(this.address().port));
};
"""


@contextmanager
def over_http(reprise, port=0):
    program = shutil.which("mcp-server-everything")
    assert program, "npm install @modelcontextprotocol/server-everything, and put it on PATH"
    (preload := reprise.root / "loopback.cjs").write_text(ON_LOOPBACK)
    environment = {"PATH": reprise.environment["PATH"], "PORT": str(port)}
    command = ["node", "--require", preload, program, "streamableHttp"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield next(int(line) for line in server.stdout if line.strip().isdigit())
        finally:
            server.kill()


def test_the_example_in_the_manual(reprise, model):
    each = [
        ("get-sum", {"a": 2, "b": 40}),
        ("get-sum", {"a": "two"}),
        ("get-tiny-image", {}),
        ("get-structured-content", {"location": "Chicago"}),
        ("get-resource-reference", {}),
    ]
    model.say(
        *(
            calls(*((f"mcp__{s}__{n}", given) for n, given in each))
            for s in ("everything", "tracker")
        ),
        call("mcp__everything__echo", message="café 名"),
        call("mcp__everything__get-env"),
        "done",
    )
    with over_http(reprise) as port:
        reprise.configure(
            examples("mcp.md", "toml")[0].replace("localhost:3001", f"127.0.0.1:{port}")
        )
        variables = {
            "TRACKER_TOKEN": "t",
            "REPRISE_API": "anthropic",
            "REPRISE_API_KEY": "model-key",
        }
        done = reprise.run("-p", "--allow", "mcp(*/get-*)", "go", env=variables)
    assert (done.stdout, done.stderr) == ("done\n", "")
    last = model.requests[-1]
    for total, wrong, _, weather, resource in (last.results[:5], last.results[5:10]):
        assert "42" in total and "expected number" in wrong and "Resource 1" in resource
        assert "temperature" in json.loads(weather)
    assert "image/png" in dict(last.media) and "café 名" in last.results[10]
    assert "TRACKER_TOKEN" in last.results[11] and "model-key" not in last.results[11]
    assert "mcp__everything__echo" in last.tools and "mcp__tracker__echo" not in last.tools
    wait_for(lambda: not reprise.processes())


async def test_an_http_server_that_comes_back_is_found_again(reprise, model):
    async with terminal(reprise) as screen:
        with over_http(reprise) as port:
            reprise.configure(f"mcp_servers.far.url = 'http://127.0.0.1:{port}/mcp'")
            talk = await screen.open(permissions="auto", capabilities=ONE_PROMPT)
            model.say(call("mcp__far__trigger-long-running-operation", duration=600))
            await talk.call(Prompt(text="wait"))
            await until(lambda: talk.state.calls)
            await talk.call(Interrupt())
            model.say(call("mcp__far__echo", message="first"), "done")
            await talk.ask("echo")
            assert model.requests[-1].results[-1] == "Echo: first"
        with over_http(reprise, port):
            model.say(*[call("mcp__far__echo", message="again")] * 2, "done")
            await talk.ask("echo")
            assert model.requests[-1].results[-1] == "Echo: again"
            assert "the MCP server far" in talk.events(Warned)[0].text
