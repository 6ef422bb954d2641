"""Plugins, hooks, trust and the sandbox together, through RPC and in an editor."""

import base64

import pytest

from tests.support.manual import examples
from tests.support.product import wait_for
from tests.support.screen import Screen
from tests.support.script import call
from tests.support.stand_ins import failing_bubblewrap
from tests.support.stdio_clients import Editor, Rpc
from tests.support.unruly_server import table

pytestmark = pytest.mark.thorough

SETTINGS = f"""
auto_title = false
context_window = 200000
extensions = ["notes.py", "many.py"]
{table(read_only_tools=["look"])}
[[hooks]]
event = "tool.before"
name = "guard"
command = "if grep -q forbidden; then echo no >&2; exit 2; fi"
"""
MANY = '''
from reprise.actors.extension.api import Extension

extension = Extension()
for number in range(100):
    @extension.tool(name=f"t{number}")
    def nothing() -> None:
        """Do nothing."""
'''
UNTRUSTED = 'hooks = [{event = "session.start", command = "touch hooked"}]'


@pytest.fixture(autouse=True)
def plugins(reprise):
    reprise.configure(SETTINGS)
    (reprise.home / "notes.py").write_text(examples("extensions.md", "python")[0])
    (reprise.home / "many.py").write_text(MANY)
    (reprise.folder / ".reprise/commands").mkdir(parents=True)
    (reprise.folder / ".reprise/commands/review.md").write_text("Review $1")
    (reprise.folder / ".reprise/config.toml").write_text(UNTRUSTED)
    yield
    assert not (reprise.folder / "hooked").exists()


def test_a_script_is_told_why_a_server_waits_and_how_to_start_it(reprise):
    listed = reprise.run("-p", "/mcp").stdout
    assert "unruly: waiting" in listed and "restart NAME" in listed
    started = reprise.run("-p", "/mcp restart unruly").stdout
    assert "unruly: ready" in started and "restart NAME" not in started


def test_through_rpc(reprise, model):
    rpc = Rpc(reprise, "--sandbox", "--allow", "mcp(unruly/chatter)")
    assert rpc.view["state"]["sandbox"] == {"network": False, "writable": [], "hidden": []}
    model.say(
        call("task", description="delegated"),
        call("mcp__unruly__look", to="forbidden"),
        call("mcp__unruly__look", to="there"),
        "Seen.",
        call("mcp__unruly__chatter"),
        "Done.",
    )
    assert rpc.call("run_command", line="/review a.py")["prompted"]
    card = rpc.event("card_shown")["card"]
    assert (card["asker"], card["action"]["arguments"]) == ("general-purpose", {"to": "there"})
    assert model.requests[-1].results == ["Not run: the hook guard blocked it: no"]
    assert "needs 0 answers" in rpc.refused("answer", card=card["id"], answers=["no"])
    rpc.call("approve", card=card["id"])
    rpc.turn(1)

    added = [name for name in model.requests[0].tools if "__" in name]
    warned = [one["text"] for one in rpc.events("warned")]
    assert not added and "ext__many__: " in model.requests[0].system
    assert "is not trusted" in warned[0]
    bodies = [one["body"] for one in rpc.call("history")["entries"]]
    assert next(one for one in bodies if one["type"] == "user")["expansion"] == "Review a.py"
    (spilled,) = filter(None, (one.get("spilled") for one in bodies))
    assert base64.b64decode(rpc.call("blob", blob=spilled)["base64"]).count(b"long ") == 400_000

    rpc.call("restart_plugin", kind="extension", name="notes")
    assert rpc.refused("restart_plugin", kind="mcp", name="notes").startswith("missing")
    server, notes, _ = rpc.call("list_plugins")["plugins"]
    assert (server["state"], notes["state"]) == ("ready", "ready") and "look" in server["tools"]
    assert (notes["commands"], notes["subagents"]) == (["jotted"], ["proofreader"])
    assert "guard" in rpc.call("run_command", line="/hooks")["text"]

    model.say(call("ext__notes__add", text="a"), "# The plan")
    rpc.call("run_command", line="/deep-plan tidy up")
    rpc.turn(2)
    (plan,) = reprise.folder.glob(".reprise/plans/*-tidy-up.md")
    assert "plan mode" in model.requests[-1].last and plan.read_text() == "# The plan\n"
    rpc.end()
    wait_for(lambda: not reprise.processes())


@pytest.mark.long
def test_in_an_editor_and_then_taken_over(reprise, model):
    editor = Editor(reprise, "--sandbox", official=False)
    session = editor.new()
    outside = reprise.root / "outside"
    model.say(call("write_file", path=str(outside), content=""), call("ext__notes__add", text="a"))
    request = editor.begin(session, "/review a.py")
    assert "ext__notes__add" in editor.asked()["params"]["toolCall"]["title"]
    assert "read-only in the sandbox" in model.requests[-1].last
    for line, said in (("/mcp", "unruly: ready"), ("/extensions", "/jotted"), ("/hooks", "guard")):
        assert editor.prompt(session, line) == "end_turn" and said in editor.said()
    assert "ignoring hooks" in editor.said()

    rpc = Rpc(reprise, "--session", session)
    rpc.call("take_over")
    assert editor.result(request)["stopReason"] == "cancelled"
    card = rpc.event("card_shown", 2)["card"]  # the first was only watched
    assert card["restored"]
    rpc.call("approve", card=card["id"])
    wait_for((reprise.folder / "NOTES.md").exists)
    wait_for(lambda: len(reprise.processes("mcp")) == 1)

    for process in (editor.process, rpc.process, *reprise.processes("super")):
        process.kill()
    wait_for(lambda: not reprise.processes())


def test_a_sandbox_that_cannot_be_had_is_refused(reprise, model):
    path = failing_bubblewrap(reprise, "no uid map")
    editor = Editor(reprise, "--sandbox", official=False, env=path)
    _, why = editor.refused("session/new", cwd=str(reprise.folder), mcpServers=[])
    assert why.startswith("there can be no sandbox here: bwrap: no uid map (the system must let")
    with Screen(reprise, "--sandbox", "go", env=path, ready=False) as screen:
        assert screen.exit_status() == 2 and b"bwrap: no uid map" in screen.raw
    assert not model.requests and not (reprise.folder / "server.log").exists()
