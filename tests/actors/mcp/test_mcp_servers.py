"""Real actors, and servers that do everything wrong."""

import pytest

from reprise.actors.protocol.conversation import AnswerCard, Interrupt, Prompt, Reconfigure, SetMode
from reprise.actors.protocol.events import Warned
from reprise.actors.protocol.files import FileChanges
from reprise.actors.protocol.gateway import CloseSession
from reprise.actors.protocol.plugins import ListPlugins, RestartPlugin
from reprise.actors.runtime.errors import Refused
from tests.support import unruly_server
from tests.support.gateway import terminal, until
from tests.support.product import PATIENCE_S, is_running, wait_for
from tests.support.script import call, calls
from tests.support.unruly_server import table


def use(tool, **arguments):
    return call(f"mcp__unruly__{tool}", **arguments)


def noted(reprise, word):
    log = reprise.folder / "server.log"
    lines = log.read_text().splitlines() if log.exists() else []
    return [line.split()[1:] for line in lines if line.split()[0] == word]


def running(reprise):
    return [pid for pids in noted(reprise, "start") for pid in pids if is_running(int(pid))]


async def states(talk):
    return [one.state for one in (await talk.call(ListPlugins())).plugins]


async def test_tools_are_approved_shared_cancelled_and_survive_a_crash(reprise, model):
    server = table("unruly", "gated", read_only_tools=["look"])
    reprise.configure(f"auto_title = false\ncontext_window = 200000\n{server}")
    async with terminal(reprise) as screen:
        talk = await screen.open(env={"REPRISE_API_KEY": "secret"})
        assert await states(talk) == ["starting"]

        model.say(use("look", to="x"), use("look"), use("refuse"), "done")
        await talk.call(Prompt(text="look"))
        await until(lambda: talk.state.progress)
        assert not model.requests
        (reprise.folder / "gate").touch()
        card = await talk.card()
        assert (card.action.arguments, card.rules) == ('{"to": "x"}', ("mcp(unruly/look)",))
        await talk.call(AnswerCard(card=card.id, choice="session"))
        await until(lambda: len(model.requests) == 3)
        await talk.call(AnswerCard(card=(await talk.card()).id))
        await talk.turns(1)
        looked, _, refused = model.requests[-1].results
        assert looked == 'look {"to": "x"} key=None' and "not today" in refused
        specs = [one["function"] for one in model.requests[0].body["tools"]]
        schemas = {one["name"]: one["parameters"] for one in specs}
        assert schemas["mcp__unruly__look"] == unruly_server.SCHEMA
        assert "Look first." in model.requests[0].system
        (write,) = (name for name in schemas if "files_write" in name)

        await talk.call(SetMode(mode="read-only"))
        model.say(call(write, to="a"), "refused")
        await talk.ask("its hint says that it only reads")
        assert "plan mode" in model.requests[-1].results[-1]

        await talk.call(SetMode(mode="auto"))
        explore = call("task", description="look", subagent_type="explore")
        model.say(call(write, to="b"), explore, use("look"), "seen", "done")
        await talk.ask("write, and delegate")
        (changed,) = await talk.bodies(FileChanges)
        assert any(one.path.endswith("written") for one in changed.changes)
        theirs = model.requests[-2]
        assert [name for name in theirs.tools if "mcp__" in name] == ["mcp__unruly__look"]
        assert theirs.results == ["look {} key=None"] and len(noted(reprise, "start")) == 1

        model.say(use("hang"))
        await talk.call(Prompt(text="hang"))
        await until(lambda: ["hang"] in noted(reprise, "call"))
        await talk.call(Interrupt())
        await until(lambda: noted(reprise, "cancelled"))

        model.say(use("crash"), use("look"), "done")
        await talk.ask("crash")
        crashed, looked = model.requests[-1].results[-2:]
        assert "unruly ended with exit code 1. It last said: out of cheese" in crashed
        assert "out of cheese (starting it again)" in talk.events(Warned)[-1].text
        assert looked.startswith("look")
        assert noted(reprise, "call").count(["crash"]) == 1 and len(running(reprise)) == 2
        assert model.requests[-1].body["tools"] == model.requests[0].body["tools"]

        model.say(use("grow"), use("grown"), use("chatter"), "done")
        await talk.ask("grow")
        grown, long = model.requests[-1].results[-2:]
        assert grown.startswith("grown") and long.startswith("half \ufffd of a pair")
        assert len(long) < 60_000 and len(reprise.log()) < 1000

        await talk.call(Reconfigure(setup=screen.setup()))
        assert await states(talk) == ["ready"]
        reprise.configure(table(enabled=False))
        await talk.call(Reconfigure(setup=screen.setup()))
        await until(lambda: not running(reprise))
        await talk.ask("and now?")
        assert "mcp__" not in str(model.requests[-1].tools) and await states(talk) == ["disabled"]


@pytest.mark.thorough
async def test_floods_and_hangs_use_up_the_restarts_and_leave_the_conversation(reprise, model):
    reprise.configure("auto_title = false\n" + table())
    async with terminal(reprise) as screen:
        talk = await screen.open(permissions="auto")
        model.say(use("flood"), use("endless"), use("crash"), use("hang"), use("look"), "done")
        await talk.call(Prompt(text="go"))
        await until(lambda: ["hang"] in noted(reprise, "call"), patience_s=3 * PATIENCE_S)
        (actor,) = reprise.processes("mcp")
        actor.kill()
        assert (await talk.turns(1))[0].text == "done"
        flood, endless, _, killed, after = model.requests[-1].results
        assert "unruly sent more than 5,000 messages" in flood and "more than 32 MiB" in endless
        assert "unruly ended unexpectedly" in killed and "is not running" in after
        assert await states(talk) == ["failed"]
        await until(lambda: not running(reprise))
        with pytest.raises(Refused, match="there are: unruly"):
            await talk.call(RestartPlugin(kind="mcp", name="other"))


@pytest.mark.thorough
async def test_a_waiting_card_comes_back_with_a_server_that_has_no_handshake(reprise, model):
    reprise.configure("auto_title = false\n" + table("unruly", "modern"))
    async with terminal(reprise) as screen:
        talk = await screen.open()
        model.say(use("look"), "done")
        await talk.call(Prompt(text="go"))
        await talk.card()
        reprise.processes("conversation")[0].kill()
        (card,) = await until(lambda: [one for one in talk.state.cards if one.restored])
        assert len(noted(reprise, "start")) == len(running(reprise)) == 2
        await talk.call(AnswerCard(card=card.id))
        await talk.turns(1)
        assert model.requests[-1].results == ["look {} key=None"]
        await screen.client.call(CloseSession(session=talk.id))
        await until(lambda: not running(reprise))


@pytest.mark.thorough
def test_a_script_names_servers_that_are_late_or_missing_and_goes_on(reprise, model):
    reprise.configure(
        table("slow", "gated", start_timeout_s=0.5)
        + table("unruly", call_timeout_s=0.5)
        + table("missing", command="no-such-program")
    )
    model.say(calls(("mcp__unruly__hang", {}), ("mcp__unruly__look", {})), "done")
    done = reprise.run("-p", "--allow", "mcp(unruly/h*)", "go", status=3)
    assert done.stdout == "done\n"
    for said in (
        "slow did not start within 0.5s",
        "missing could not start: No such file or directory: no-such-program",
        "unruly gave no answer within 0.5s",
        "--allow 'mcp(unruly/look)' would allow it",
    ):
        assert said in done.stderr
    wait_for(lambda: not running(reprise))
