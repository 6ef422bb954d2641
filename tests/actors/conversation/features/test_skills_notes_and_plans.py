"""Through a real supervisor, as any front end would."""

import threading
import time

import pytest

from reprise.actors.protocol.content import UserMessage
from reprise.actors.protocol.context import Compact, MeasureWindow
from reprise.actors.protocol.conversation import (
    ONE_PROMPT,
    AnswerCard,
    Interrupt,
    Prompt,
    Reconfigure,
    Withdraw,
)
from reprise.actors.protocol.events import Warned
from reprise.actors.protocol.gateway import CloseSession
from reprise.actors.protocol.slash_commands import (
    FindPrompt,
    ListSlashCommands,
    RunSlashCommand,
    SaveNotes,
)
from reprise.actors.runtime.errors import Refused
from tests.support.branches import prose
from tests.support.gateway import terminal, until
from tests.support.knowledge import put, skill_text
from tests.support.script import Reply, call, calls


async def run(talk, line, **more):
    """The command's reply, once the turn that it started is over."""
    before = talk.state.last_turn
    ran = await talk.call(RunSlashCommand(line=line, **more))
    if ran.prompted:
        await until(lambda: talk.state.last_turn != before and not talk.state.running)
    return ran.text


async def reopened(screen, talk, **setup):
    await screen.client.call(CloseSession(session=talk.id))
    return await screen.open("existing", talk.id, **setup)


def extends(later, earlier):
    same_start = (later.system, later.body["tools"]) == (earlier.system, earlier.body["tools"])
    return same_start and later.messages[: len(earlier.messages)] == earlier.messages


async def test_skills_and_commands(reprise, model):
    reprise.configure("auto_title = false\n")
    async with terminal(reprise) as screen:
        talk = await screen.open(context_window=16_000)
        await talk.ask("/skills")
        bare = model.requests[-1]
        assert bare.last == "/skills" and not {"skill", "remember"} & {*bare.tools}
        assert "# Skills" not in bare.system and "# Project notes" not in bare.system

        own = put(reprise.home / "skills/ship/SKILL.md", skill_text("ship", "THE STEPS")).parent
        put(own / "refs/list.md", "THE LIST")
        (own / "key").symlink_to(put(reprise.home / "private", "SECRET"))
        quiet = skill_text("quiet", more="disable-model-invocation: true\nallowed-tools: execute\n")
        put(reprise.folder / ".agents/skills/quiet/SKILL.md", quiet)
        put(reprise.folder / ".agents/skills/bad/SKILL.md", "---\nname: bad\n---\n")
        assert "/reload reads them" in await run(talk, "/skills")
        await talk.call(Reconfigure(setup=screen.setup(context_window=16_000)))
        assert "bad/SKILL.md was not loaded" in talk.events(Warned)[-1].text
        model.say(
            calls(("skill", {"name": "ship"}), ("skill", {"name": "quiet"})),
            calls(
                ("read_file", {"path": f"{own}/refs/list.md"}),
                ("grep", {"pattern": "LIST|SECRET", "path": str(own)}),
                ("read_file", {"path": f"{own}/key"}),
            ),
        )
        await talk.call(Prompt(text="ship it"))
        card = await talk.card()
        assert card.action.paths == (str(reprise.home / "private"),)
        await talk.call(AnswerCard(card=card.id, choice="reject"))
        await talk.turns(2)
        first, last = model.requests[1], model.requests[-1]
        assert "- ship: About ship" in first.system and "quiet" not in first.system
        assert "THE STEPS" not in first.system + first.text
        loaded, refused, read, found, _ = last.results
        assert "THE STEPS" in loaded and "refs/list.md" in loaded and "no skill called" in refused
        assert "THE LIST" in read and "THE LIST" in found and "SECRET" not in last.text
        assert (await talk.call(MeasureWindow())).shares["notes and skills"] > 0

        put(reprise.folder / ".reprise/commands/fix.md", "Fix $1. !`touch ran` @../data/private")
        listed = {one.name for one in (await talk.call(ListSlashCommands())).commands}
        assert {"fix", "ship", "quiet", "deep-plan"} <= listed
        model.say(Reply(prose(4000), piece_chars=20_000), "done")
        await run(talk, "/FIX a.py", piped="$1 /quiet")
        assert model.requests[-1].last == "$1 /quiet\n\nFix a.py. !`touch ran` @../data/private"
        assert (await talk.bodies(UserMessage))[-1].text == "/FIX a.py"
        await run(talk, "/quiet please")
        assert model.requests[-1].last.endswith("</skill>\n\nplease")
        assert talk.state.rules == () and not (reprise.folder / "ran").exists()
        with pytest.raises(Refused) as refusal:
            await run(talk, "/absent")
        assert refusal.value.code == "missing"

        await talk.call(Compact())
        talk = await reopened(screen, talk)
        await talk.ask("and now?")
        assert model.requests[-1].results == ["1\tTHE LIST"]  # only the file is carried
        assert "THE STEPS" in model.requests[-1].text


async def test_notes_and_instructions_keep_the_cached_prefix(reprise, model):
    reprise.configure("auto_title = false\n[memory]\nenabled = true\n")
    (reprise.folder / ".git").mkdir()
    (reprise.folder / "sub").mkdir()
    async with terminal(reprise) as screen:
        talk, other = await screen.open(), await screen.open(folder=reprise.folder / "sub")
        assert (await talk.call(SaveNotes())).notes == () and not model.requests
        assert "No instructions are loaded" in await run(talk, "/instructions")
        await run(talk, "/remember RULE-1")
        await run(other, "/notes add NOTE-1")
        assert reprise.entries() == []
        model.say(call("remember", note="NOTE-2"))
        await talk.ask("one")
        assert "RULE-1" in model.requests[0].system and "- NOTE-1" in model.requests[0].system

        await run(other, "/notes add NOTE-3")
        talk = await reopened(screen, talk)
        await talk.call(Reconfigure(setup=screen.setup()))
        await run(talk, "/remember RULE-2")
        assert "(changed since)" in await run(talk, "/instructions")
        await talk.ask("two")
        await talk.ask("three")
        told = [model.requests[-1].text.count(f"- {one}") for one in ("NOTE-2", "NOTE-3", "RULE-2")]
        assert told == [1, 1, 1]
        assert (reprise.folder / "AGENTS.md").read_text() == "- RULE-1\n- RULE-2\n"

        tip, spent = talk.view.tip, talk.view.info.totals.requests
        write = ("write_file", {"path": "no", "content": ""})
        model.say(calls(write, ("remember", {}), ("remember", {"note": "NOTE-4"})))
        assert (await talk.call(SaveNotes())).notes == ("NOTE-4",)
        await until(lambda: talk.view.info.totals.requests == spent + 1)
        assert talk.view.tip == tip and not (reprise.folder / "no").exists()
        assert "The user is leaving" in model.requests[-1].last
        assert "Continue." not in model.requests[-1].text
        assert all(map(extends, model.requests[1:], model.requests))

        assert await run(other, "/notes remove 1") == "Removed: NOTE-1"
        await talk.ask("four")
        assert "NOTE-1" not in model.requests[-1].system + model.requests[-1].text
        await other.ask("hello")
        assert model.requests[-1].system.endswith("- NOTE-2\n- NOTE-3\n- NOTE-4")

        model.say(Reply(prose(9000), piece_chars=50_000), "ok")
        await talk.ask("long")
        await talk.ask("short")
        assert (await talk.call(Compact())).record
        await talk.ask("five")
        assert model.requests[-1].system.endswith("- NOTE-2\n- NOTE-3\n- NOTE-4")


async def test_a_deep_plan_changes_nothing_but_its_own_file(reprise, model):
    reprise.configure("auto_title = false\npermissions = 'accept-edits'\n[memory]\nenabled = true")
    plans, held = reprise.folder / ".reprise/plans", threading.Event()
    changes = calls(
        ("write_file", {"path": "a", "content": ""}),
        ("execute", {"command": "touch b"}),
        ("remember", {"note": "c"}),
    )
    async with terminal(reprise) as screen:
        talk = await screen.open()
        with pytest.raises(Refused, match="say what to plan"):
            await run(talk, "/deep-plan")
        model.say(Reply("busy", hold=held), changes, "# The plan")
        await talk.call(Prompt(text="first"))
        await talk.call(RunSlashCommand(line="/deep-plan Move the cache"))
        assert [one.steering for one in talk.state.queue] == [False]
        held.set()
        await talk.turns(2)
        assert all("plan mode" in result for result in model.requests[-1].results)
        (plan,) = plans.iterdir()
        time.strptime(plan.name, "%Y-%m-%d-move-the-cache.md")
        assert plan.read_text() == "# The plan\n" and talk.state.mode == "accept-edits"
        assert [path.name for path in reprise.folder.iterdir()] == [".reprise"]

        model.say(call("read_file", path="../outside"), call("read_file", path="../outside"))
        put(reprise.root / "outside", "text")
        await talk.call(RunSlashCommand(line="/deep-plan stopped"))
        await talk.card()
        await talk.call(Interrupt())
        assert talk.state.mode == "accept-edits" and len([*plans.iterdir()]) == 1

        await talk.call(RunSlashCommand(line="/deep-plan resumed"))
        await talk.card()
        talk = await reopened(screen, talk, capabilities=ONE_PROMPT)
        assert "No skills" in await run(talk, "/skills")  # which leaves the card on record
        talk = await reopened(screen, talk)
        card = await talk.card()
        assert talk.state.mode == "read-only"
        await talk.call(AnswerCard(card=card.id))
        await until(lambda: not talk.state.running)
        assert [*plans.glob("*-resumed.md")] and talk.state.mode == "accept-edits"

        model.say(call("write_file", path="AGENTS.md", content="Use tox."))
        await run(talk, "/bootstrap in French")
        asked = model.requests[-2].text
        assert f"first version of {reprise.folder}/AGENTS.md" in asked and "in French" in asked
        assert "is new, and not loaded yet" in await run(talk, "/instructions")


async def test_a_prompt_that_is_sent_again_arrives_once(reprise, model):
    reprise.configure("auto_title = false\n")
    held = threading.Event()
    model.say(Reply("first", hold=held))
    async with terminal(reprise) as screen:
        talk = await screen.open()
        once, queued = Prompt(text="once", id="a"), Prompt(text="queued", id="b", steer=False)
        command = RunSlashCommand(line="/bootstrap", id="c")
        for message in (once, once, queued, queued):
            await talk.call(message)
        assert (await talk.call(Withdraw())).prompts == (queued,)
        assert not (await talk.call(FindPrompt(id="b"))).saved
        for message in (queued, command, command):
            await talk.call(message)
        held.set()
        await talk.turns(3)
        talk = await reopened(screen, talk)
        assert (await talk.call(FindPrompt(id="a"))).saved
        for message in (once, queued, command):
            await talk.call(message)
        await talk.ask("once")
        texts = [message.text for message in await talk.bodies(UserMessage)]
        assert texts == ["once", "queued", "/bootstrap", "once"]
