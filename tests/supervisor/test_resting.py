"""An idle terminal gives back its conversation's process and its store, and nobody can tell."""

import pytest
import trio

from reprise.actors.protocol.conversation import Amend, Prompt, Reconfigure, SetMode
from reprise.actors.protocol.events import TipMoved, Warned
from reprise.actors.protocol.store import Amendment, ListSessions
from tests.support.gateway import terminal, until
from tests.support.product import is_running
from tests.support.resting import hasty, wakings
from tests.support.screen import Screen
from tests.support.script import Raw, call


async def at_rest(reprise):
    kinds = ("conversation", "store", "job")
    await until(lambda: not any(map(reprise.processes, kinds)), "rest")


async def test_it_wakes_as_it_was(reprise, model):
    reprise.environment |= hasty(reprise)
    (reprise.folder / "AGENTS.md").write_text("Be brief.")
    (broken := reprise.folder / ".reprise/skills/broken").mkdir(parents=True)
    (broken / "SKILL.md").write_text("---\n[\n---\n")
    model.say(call("execute", command="echo ran"), "first", "second", "third")
    async with terminal(reprise) as screen:
        talk = await screen.open()
        await talk.call(SetMode(mode="auto"))
        await talk.ask("explain how the parser recovers from errors")
        await at_rest(reprise)
        state, told = talk.state, talk.events((Warned, TipMoved))
        assert model.asides and told
        assert (await screen.client.call(ListSessions())).total == 1
        await at_rest(reprise)

        (reprise.folder / "AGENTS.md").write_text("Be wordy.")
        await talk.call(SetMode(mode="auto"))
        assert talk.state == state and wakings(reprise) >= 1
        await at_rest(reprise)
        before, titles = model.requests[-1].body, len(model.asides)
        assert (await talk.ask("go on")).text == "second"
        after = model.requests[-1].body
        assert after | {"messages": after["messages"][:-2]} == before
        await at_rest(reprise)
        assert (talk.events((Warned, TipMoved)), len(model.asides)) == (told, titles)

        await talk.call(Reconfigure(setup=screen.setup()))
        await talk.ask("again")
        assert "Be wordy." in model.requests[-1].system and talk.state.mode == "auto"
        await at_rest(reprise)
        assert reprise.sql("SELECT owner FROM leases") != [(None,)]
    assert reprise.sql("SELECT owner FROM leases") == [(None,)]


@pytest.mark.thorough
@pytest.mark.parametrize("why", ["a card", "an ended job", "a hook", "a quirk", "an unsaved name"])
async def test_it_stays_while_it_holds_what_a_new_process_would_not_have(reprise, model, why):
    reprise.environment |= hasty(reprise)
    if why == "a hook":
        reprise.configure('[[hooks]]\nevent = "session.start"\ncommand = "true"')
    script = {
        "a card": [call("execute", command="touch made")],
        "an ended job": [call("execute", command="echo done", background=True)],
        "a quirk": [Raw(400, {"error": {"message": "Unknown parameter: stream_options"}})],
    }
    model.say(*script.get(why, ()))
    async with terminal(reprise) as screen:
        talk = await screen.open(auto_title=False)
        if why == "an unsaved name":
            await talk.call(Amend(amendment=Amendment(title="kept", named=True)))
        else:
            await talk.call(Prompt(text="go"))
        await until(lambda: talk.state.cards or not talk.state.busy)
        (process,) = reprise.processes("conversation")
        await trio.sleep(1)
        assert is_running(process.pid)


@pytest.mark.thorough
def test_on_screen_the_first_key_wakes_it(reprise, model):
    model.say("One", "Two")
    with Screen(reprise, "hello", env=hasty(reprise)) as screen:
        screen.wait("One")
        screen.until(lambda: not reprise.processes("conversation"))
        shown, woken = screen.lines[:-4], wakings(reprise)
        screen.type("m")
        screen.until(lambda: wakings(reprise) > woken)
        assert screen.lines[:-4] == shown
        screen.submit("ore")
        screen.wait("Two")
        assert screen.leave() == 0


async def test_it_knows_the_window_though_the_server_is_away_when_it_wakes(reprise, model):
    reprise.environment |= hasty(reprise)
    model.pages["/v1/models"] = {"data": [{"id": "scripted", "max_model_len": 8192}]}
    async with terminal(reprise) as screen:
        talk = await screen.open(auto_title=False)
        await talk.ask("one")
        await at_rest(reprise)
        del model.pages["/v1/models"]
        await talk.ask("two")
        assert talk.state.context.window == 8192
        assert model.requests[-1].system == model.requests[0].system
        await at_rest(reprise)
        model.pages["/v1/models"] = {"data": [{"id": "scripted", "max_model_len": 9000}]}
        await talk.ask("three")
        assert talk.state.context.window == 9000


async def test_it_tells_once_of_notes_that_went_wrong_while_it_rested(reprise, model):
    reprise.environment |= hasty(reprise)
    reprise.configure("[memory]\nenabled = true\nmax_notes = 1")
    model.say(call("remember", note="Tabs"))
    async with terminal(reprise) as screen:
        talk = await screen.open(auto_title=False)
        await talk.ask("one")
        await at_rest(reprise)
        (notes,) = (one for one in reprise.home.rglob("*.md") if "- Tabs" in one.read_text())
        notes.write_text("- Tabs\n- Spaces\n")
        for _ in range(2):
            await talk.ask("more")
            assert ["has 2 notes" in one.text for one in talk.events(Warned)] == [True]
            await at_rest(reprise)
