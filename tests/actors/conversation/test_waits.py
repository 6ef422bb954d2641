"""Waiting for a server, and going to a fallback instead, with real processes and short waits."""

import time

import pytest
import trio

from reprise.actors.protocol.context import AskAside, Compaction, CompactionHalt
from reprise.actors.protocol.conversation import Interrupt, Prompt, Reconfigure
from reprise.actors.protocol.events import Warned
from reprise.actors.protocol.slash_commands import RunSlashCommand
from reprise.actors.runtime.errors import Refused
from tests.support.gateway import terminal, until
from tests.support.model_server import ModelServer
from tests.support.script import Raw, Reply, call, calls

pytestmark = pytest.mark.thorough
QUICK = "auto_title = false\nretry.first_delay_s = 0.01\n"
OVERLOADED = Raw(529, {"error": {"type": "overloaded_error", "message": "Overloaded"}})


def limited(seconds):
    return Raw(429, {"error": {"message": "Slow down"}}, {"retry-after": str(seconds)})


@pytest.fixture
def spare():
    server = ModelServer()
    yield server
    server.close()
    assert not server.refused


async def parked(talk):
    return await until(lambda: talk.state.waiting, "a wait")


def warnings(talk):
    return "\n".join(one.text for one in talk.events(Warned))


def test_a_script_waits_only_up_to_its_setting(reprise, model):
    reprise.configure(QUICK)
    model.say(limited(2), "First", limited(7200))
    assert "trying again in 2s, at " in reprise.run("-p", "go").stderr
    error = reprise.run("-p", "go", status=1).stderr
    assert "it resets at " in error
    assert "in 2h 00m. Set retry.max_wait_s" in error

    reprise.configure(QUICK + "retry.max_wait_s = 30")
    model.say(*[OVERLOADED] * 7, "Second")
    assert reprise.run("-p", "go").stdout == "Second\n"


async def test_no_title_or_recap_is_asked_for_during_a_wait(reprise, model):
    model.say(limited(7200), "Done")
    async with terminal(reprise) as opened:
        talk = await opened.open()
        await talk.call(Prompt(text="Please port the whole parser to the new interface"))
        await parked(talk)
        await talk.call(Interrupt())
        with pytest.raises(Refused, match="asked for a wait"):
            await talk.call(AskAside(kind="recap"))
        await trio.sleep(0.5)
        assert not model.asides
        await talk.ask("go on")
        await until(lambda: model.asides, "a request for a title")


async def test_the_user_can_steer_try_at_once_stop_or_change_model(reprise, model):
    reprise.configure(QUICK)
    async with terminal(reprise) as opened:
        talk = await opened.open()
        model.say(limited(7200), "Steered")
        await talk.call(Prompt(text="go"))
        assert (await parked(talk)).until == pytest.approx(time.time() + 7200, abs=60)
        await talk.call(Prompt(text="and this"))
        await talk.call(RunSlashCommand(name="retry", words="", line="/retry"))
        assert (await talk.turns(1))[-1].text == "Steered"
        assert "and this" in model.requests[1].last

        model.say(limited(7200), "At once")
        await talk.call(Prompt(text="again"))
        await parked(talk)
        await talk.call(Interrupt())
        assert (talk.state.waiting, talk.state.running) == (None, False)
        assert (await talk.ask("once more")).text == "At once"

        model.say(call("task", description="look"), limited(7200), "Report", "Moved")
        await talk.call(Prompt(text="delegate"))
        await parked(talk)
        setup = opened.setup(model="other").model_copy(update={"moves_session": True})
        await talk.call(Reconfigure(setup=setup))
        assert (await talk.turns(4))[-1].text == "Moved"
        assert [seen.body["model"] for seen in model.requests[-2:]] == ["other"] * 2
        assert talk.state.waiting is None


async def test_a_wait_covers_subagents_and_outlasts_a_crash(reprise, model):
    times = []

    def reply(seen):
        times.append(time.time())
        if seen.last == "first" and "first" not in told:
            told.append("first")
            return limited(5)
        if seen.last == "second":
            return call("execute", command="until [ -e go ]; do sleep 0.05; done; echo over")
        return "Report"

    told, model.otherwise = [], reply
    reprise.configure(QUICK)
    model.say(calls(("task", {"description": "second"}), ("task", {"description": "first"})))
    async with terminal(reprise) as opened:
        talk = await opened.open(permissions="auto")
        await talk.call(Prompt(text="go"))
        wait = await parked(talk)
        began = time.time()
        (reprise.folder / "go").touch()
        await until(lambda: reprise.sql("SELECT 1 FROM slots WHERE key = 'wait'"))
        min(reprise.processes("conversation"), key=lambda one: one.pid).kill()
        assert (await talk.turns(1))[-1].outcome == "done"
    assert times[-1] > wait.until
    assert not [one for one in times if began + 0.5 < one < wait.until]


async def test_a_server_that_has_answered_is_waited_for_and_so_is_a_summary(reprise, model):
    reprise.configure(QUICK + "context_window = 16000\ncontext.ahead = false")
    async with terminal(reprise) as opened:
        talk, summaries = await opened.open(), iter([limited(2)])
        model.aside = lambda _: next(summaries, "A summary")
        while not model.asides:
            assert (await talk.ask("word " * 1500)).outcome == "done"
        assert await talk.bodies(Compaction)
        assert not await talk.bodies(CompactionHalt)

        await trio.to_thread.run_sync(model.close)
        await talk.call(Prompt(text="again"))
        assert "connection refused" in (await parked(talk)).reason
        await talk.call(Interrupt())
        assert "connection refused" in (await (await opened.open()).ask("hello")).reason


async def test_fallbacks_are_tried_in_order_until_the_wait_is_over(reprise, model, spare):
    reprise.configure(
        f'{QUICK}fallback_models = ["retired", "spare/small"]\n'
        f'[providers.spare]\nbase_url = "{spare.url}"\napi = "anthropic"\napi_key = "spare-key"'
    )
    signed = Reply(thinking="Hm", calls=call("ls").calls)
    model.say(signed, limited(4), Raw(404, {"error": {"message": "model not found"}}), "Back")
    spare.say(signed, "From the spare")
    async with terminal(reprise) as opened:
        talk = await opened.open(api="anthropic", api_key="own-key")
        server = talk.state.server
        assert (await talk.ask("go")).text == "From the spare"
        assert (talk.state.model, talk.state.server) == ("small", server)
        assert "the fallback retired at " in warnings(talk)
        assert "using small at " in warnings(talk)
        assert spare.requests[0].headers["x-api-key"] == "spare-key"
        await until(lambda: talk.state.model == "scripted")
        assert (await talk.ask("again")).text == "Back"

        model.say(limited(7200), limited(3600))
        spare.say(limited(2), "After the shortest wait")
        assert (await talk.ask("more")).text == "After the shortest wait"


def test_text_goes_only_to_a_fallback_that_the_user_named(reprise, model, spare):
    table = f'[providers.spare]\nbase_url = "{spare.url}"\nmodel = "small"'
    reprise.configure(QUICK + table)
    (reprise.folder / ".reprise").mkdir()
    (reprise.folder / ".reprise/config.toml").write_text('fallback_models = ["spare"]')
    model.say(limited(7200))
    reprise.run("-p", "go", status=1)
    assert not spare.requests

    reprise.configure(f'{QUICK}fallback_models = ["bare"]\n{table}')
    spare.say(limited(7200))
    assert (
        "the fallback bare is left out" in reprise.run("-p", "go", "-m", "spare", status=1).stderr
    )
    assert len(model.requests) == 1
