"""The manual's settings, against the protocol's reference server, over each transport."""

import json
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from reprise.actors.protocol.conversation import ONE_PROMPT, AnswerCard, Interrupt, Prompt
from reprise.actors.protocol.events import Warned
from reprise.actors.protocol.plugins import ListResources
from reprise.actors.protocol.slash_commands import ListSlashCommands
from tests.support.gateway import terminal, until
from tests.support.manual import examples
from tests.support.product import wait_for
from tests.support.script import call, calls
from tests.support.stdio_clients import Editor

pytestmark = pytest.mark.programs

# It would listen on every interface, and has no way to say which port it was given.
ON_LOOPBACK = """
const { prototype } = require("net").Server, listen = prototype.listen;
prototype.listen = function (port) {
    return listen.call(this, Number(port), "127.0.0.1", () => console.log(this.address().port));
};
"""


@contextmanager
def over_http(reprise, port=0, transport="streamableHttp"):
    program = shutil.which("mcp-server-everything")
    assert program, "npm install @modelcontextprotocol/server-everything, and put it on PATH"
    (preload := reprise.root / "loopback.cjs").write_text(ON_LOOPBACK)
    environment = {"PATH": reprise.environment["PATH"], "PORT": str(port)}
    command = ["node", "--require", preload, program, transport]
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


STDIO = "[mcp_servers.all]\ncommand = 'mcp-server-everything'\nargs = ['stdio']\n"
DOCUMENT = "all:demo://resource/static/document/features.md"
FORM = "mcp__all__trigger-elicitation-request"


@pytest.mark.long
def test_prompts_resources_and_forms_in_a_script_over_sse(reprise, model):
    with over_http(reprise, transport="sse") as port:
        reprise.run("mcp", "add", "all", "http://127.0.0.1:${PORT}/sse", "--transport", "sse")
        reprise.environment["PORT"] = str(port)
        model.say(call(FORM), "done")
        done = reprise.run("-p", "--yolo", '/all:args-prompt "New York" NY')
        assert "What's weather in New York, NY?" in model.requests[0].last
        assert "all was declined, since nobody can answer" in done.stderr
        assert "declined" in model.requests[-1].results[0]

        reprise.run("-p", "/mcp__all__args_prompt Oslo")
        assert "What's weather in Oslo?" in model.requests[-1].last

        reprise.run("-p", f"Compare @{DOCUMENT}, @all:demo://resource/dynamic/blob/2.")
        sent = model.requests[-1].last
        assert f'<file name="@{DOCUMENT}">' in sent and "Resource 2: This is a base64 blob" in sent
        assert "not found" in reprise.run("-p", "Read @all:demo://nothing", status=1).stderr

        editor = Editor(reprise)
        own = {"type": "sse", "name": "own", "url": f"http://127.0.0.1:{port}/sse", "headers": []}
        text = "Read @own:demo://resource/dynamic/text/3, and not @own:file:///a or @loopback.cjs"
        assert editor.prompt(editor.new(reprise.root, [own]), text) == "end_turn"
        sent = model.requests[-1].last
        assert "Resource 3: This is a plaintext" in sent and sent.count("<file ") == 1
        editor.end()


async def test_forms_are_cards_and_lists_complete(reprise, model):
    reprise.configure(STDIO)
    async with terminal(reprise) as screen:
        talk = await screen.open(permissions="auto")
        model.say(call(FORM), "done", call(FORM))
        await talk.call(Prompt(text="ask me"))
        card = await talk.card()
        assert (card.asker, card.call) == ("the MCP server all", None)
        answers = ("Ada", "yes", *["-"] * (len(card.questions) - 2))
        await talk.call(AnswerCard(card=card.id, answers=answers))
        await talk.turns(1)
        (result,) = model.requests[-1].results
        assert '"name": "Ada"' in result and '"check": true' in result

        await talk.call(Prompt(text="again"))
        await talk.card()
        await talk.call(Interrupt())
        await until(lambda: not talk.state.cards and not talk.state.running)

        titles = (await talk.call(ListResources())).titles
        assert {DOCUMENT, "all:demo://resource/dynamic/text/{resourceId}"} <= titles.keys()
        usages = {one.name: one.usage for one in (await talk.call(ListSlashCommands())).commands}
        assert usages["all:args-prompt"] == "city [state]"
