"""Work goes on by itself when its processes are killed, unless the user has stopped it."""

import json
import threading
from collections import Counter
from contextlib import suppress

import psutil
import pytest
import trio

from reprise.actors.protocol.conversation import ONE_PROMPT, AnswerCard, Interrupt, Prompt
from reprise.actors.protocol.entries import Halt, JobNotice
from reprise.actors.protocol.events import EntryAdded, TurnStarted, Warned
from reprise.actors.protocol.gateway import Open
from reprise.actors.protocol.slash_commands import RunSlashCommand
from reprise.actors.protocol.work import MAX_CRASHES
from reprise.actors.runtime.errors import Refused
from reprise.supervisor.leases.succession import Succession
from tests.support.gateway import Talk, terminal, until
from tests.support.product import wait_for
from tests.support.script import Reply, call, calls

pytestmark = pytest.mark.thorough

HOOKS = """
[[hooks]]
event = "turn.start"
command = "echo start >> hooks"
[[hooks]]
event = "turn.end"
command = "echo end >> hooks; sleep 600"
[[hooks]]
event = "turn.end"
command = "echo last >> hooks"
"""


def kill(reprise, kind, which=slice(None)):
    """`which` picks among them, oldest first."""
    victims = sorted(reprise.processes(kind), key=lambda one: (one.create_time(), one.pid))[which]
    assert victims
    for process in victims:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def lines(reprise, name):
    path = reprise.folder / name
    return path.read_text().split() if path.exists() else []


def held(text=""):
    return Reply(text, hold=threading.Event())


@pytest.mark.parametrize("victim", ["conversation", "super"])
def test_a_script_sees_one_turn_through_kills_at_every_stage(reprise, model, victim):
    reprise.configure(HOOKS)
    slow = {"command": "echo slow >> ran; sleep 600"}
    steps = calls(("execute", slow), ("execute", {"command": "echo next >> ran"}))
    model.say(held("Half an ans"), steps, "All done.")
    front = reprise.start("-p", "--yolo", "--mode", "json", "go")
    wait_for(lambda: model.requests and "Half" in str(reprise.sql("SELECT * FROM slots")))
    kill(reprise, victim)
    wait_for(lambda: lines(reprise, "ran"))
    kill(reprise, victim)
    wait_for(lambda: "end" in lines(reprise, "hooks"))
    kill(reprise, victim)
    done = reprise.finish(front)

    assert done.returncode == 0 and "goes on from its last saved step" in done.stderr
    events = [json.loads(line) for line in done.stdout.splitlines()]
    ends = [one for one in events if one["type"] == "turn_ended"]
    assert [(one["text"], one["totals"]["requests"]) for one in ends] == [("All done.", 2)]
    assert sum(one["type"] == "turn_started" for one in events) == 1
    first, again, last = model.requests
    assert again.messages == first.messages and "Half" not in str(reprise.entries())
    assert "effects are unknown" in last.results[0] and "changed: ran" in last.results[0]
    assert lines(reprise, "ran") == ["slow", "next"]
    assert lines(reprise, "hooks") == ["start", "end", "last"]
    assert not reprise.sql("SELECT key FROM slots WHERE key IN ('work', 'turn')")
    wait_for(lambda: not reprise.processes())


@pytest.mark.long
def test_ten_detached_subagents_go_on_and_each_reports_once(reprise, model):
    names = [f"agent{number}" for number in range(10)]
    tasks = [("task", {"description": one, "background": one < "agent4"}) for one in names]
    last_step, asked = threading.Event(), Counter()

    def answer(seen):
        name = seen.messages[0][1].split("\n")[0]
        asked[name, len(seen.results)] += 1
        if name == "main":
            return "waiting" if seen.results else calls(*tasks)
        if not seen.results:
            return call("execute", command=f"echo {name} >> ran; touch {name}; sleep 600")
        assert name in seen.results[0].partition("changed:")[2]
        return Reply(f"report of {name}", hold=last_step)

    def all_ask_again(times):
        wait_for(lambda: all(asked[name, 1] >= times for name in names), patience_s=120)

    model.otherwise = answer
    reprise.run("--detach", "--yolo", "main")
    wait_for(lambda: all((reprise.folder / name).exists() for name in names), patience_s=120)
    kill(reprise, "conversation", slice(1, None))
    all_ask_again(1)
    kill(reprise, "conversation", slice(1))
    all_ask_again(2)
    (first_keeper,) = reprise.processes("keeper")
    first_keeper.kill()
    wait_for(lambda: set(reprise.processes("keeper")) - {first_keeper})
    kill(reprise, "super")
    all_ask_again(3)
    last_step.set()
    wait_for(lambda: not reprise.processes(), patience_s=120)

    assert sorted(lines(reprise, "ran")) == names and asked["main", 0] == 1
    told = [one for one in model.requests if one.messages[0][1].startswith("main")][-1].text
    assert [told.count(f"report of {name}") for name in names] == [1] * 10
    assert "Traceback" not in reprise.log() and not reprise.entries("halt")


async def test_only_a_turn_that_makes_no_progress_is_given_up(reprise, model):
    def crash(_):
        kill(reprise, "conversation")
        return held()

    model.say(*[crash, call("ls")] * (MAX_CRASHES + 2), "made it")
    async with terminal(reprise) as screen:
        talk = await screen.open(auto_title=False)
        assert (await talk.ask("go")).text == "made it"
        assert len(talk.events(TurnStarted)) == 1
        model.otherwise, before = crash, len(model.requests)
        ended = await talk.ask("again")
        assert ended.outcome == "failed" and "in a row without progress" in ended.reason
        assert len(model.requests) == before + MAX_CRASHES
        model.otherwise = "still here"
        assert (await talk.ask("and now?")).text == "still here"


async def test_a_card_comes_back_and_a_job_that_died_wakes_the_model(reprise, model):
    model.say(call("execute", command="sleep 600; touch late", background=True), "waiting", "woken")
    async with terminal(reprise) as screen:
        talk = await screen.open(auto_title=False)
        await talk.call(Prompt(text="go"))
        await talk.card()
        await until(lambda: '"asking":"' in str(reprise.sql("SELECT * FROM slots")))
        kill(reprise, "conversation")
        await until(lambda: talk.state.cards and talk.state.cards[0].restored)
        await talk.call(AnswerCard(card=talk.state.cards[0].id))
        await talk.turns(1)
        kill(reprise, "conversation")
        assert [one.text for one in await talk.turns(2)] == ["waiting", "woken"]
        assert "j1 sleep 600" in model.requests[-1].last


async def test_a_deep_plan_stays_read_only_and_then_gives_the_mode_back(reprise, model):
    model.say(held(), call("write_file", path="early", content="x"), "The plan.")
    async with terminal(reprise) as screen:
        talk = await screen.open(capabilities=ONE_PROMPT, permissions="auto")
        await talk.call(RunSlashCommand(line="/deep-plan a cache"))
        await until(lambda: model.requests)
        kill(reprise, "conversation")
        assert (await talk.turns(1))[0].text == "The plan." and talk.state.mode == "auto"
    assert not (reprise.folder / "early").exists() and [*reprise.folder.rglob("*a-cache.md")]


async def test_a_stop_holds_though_the_process_dies_before_it_hears_of_it(reprise, model):
    report = threading.Event()
    task = call("task", description="helper", background=True)

    def answer(seen):
        if seen.messages[0][1].startswith("helper"):
            return Reply("the report", hold=report)
        return held() if seen.results else task

    async def interrupt():
        with suppress(Refused):
            await talk.call(Interrupt())

    model.otherwise = answer
    async with terminal(reprise) as screen, trio.open_nursery() as nursery:
        talk = await screen.open(auto_title=False)
        (parent,) = reprise.processes("conversation")
        await talk.call(Prompt(text="go"))
        await until(lambda: len(model.requests) == 3)
        parent.suspend()
        nursery.start_soon(interrupt)
        await until(lambda: Succession(screen.launched.socket).stopped(talk.id))
        parent.kill()
        assert (await talk.turns(1))[0].outcome == "interrupted"
        report.set()
        await until(lambda: talk.events(EntryAdded)[-1].entry.body.type == "job_notice")
        await until(lambda: not talk.state.busy)
        assert len(await talk.bodies(JobNotice)) == len(await talk.bodies(Halt)) == 1
        assert len(model.requests) == 4  # only the subagent asked again


def test_detached_work_that_was_stopped_is_not_brought_back(reprise, model):
    model.otherwise = held()
    session = reprise.run("--detach", "go").stdout.strip()
    wait_for(lambda: model.requests)
    reprise.processes("conversation")[0].suspend()
    stopping = reprise.start("stop", session)
    (pulse,) = reprise.home.glob("run/*/pulse")
    wait_for(lambda: Succession(json.loads(pulse.read_text())["socket"]).stopped(session))
    kill(reprise, "super")
    assert reprise.finish(stopping).returncode == 0
    wait_for(lambda: not reprise.processes())
    assert len(model.requests) == 1 and len(reprise.entries("halt")) == 1
    assert reprise.sessions()[0]["status"] == "stopped"


def test_a_stop_holds_though_it_cannot_be_saved_at_once(reprise, model):
    model.otherwise = held()
    session = reprise.run("--detach", "go").stdout.strip()
    wait_for(lambda: model.requests and reprise.sessions()[0]["status"] == "working")
    succession = Succession(reprise.sql("SELECT socket FROM leases")[0][0])
    for kind in ("conversation", "store"):
        reprise.processes(kind)[0].suspend()
    stopping = reprise.start("stop", session)
    wait_for(lambda: succession.stopped(session))
    kill(reprise, "conversation")
    assert reprise.finish(stopping).returncode == 0
    wait_for(lambda: not reprise.processes())
    assert reprise.sessions()[0]["status"] == "stopped"


def test_a_stop_while_a_subagent_is_being_started_leaves_no_process(reprise, model):
    def lookups():
        return (reprise.home / "messages.log").read_text().count("find_session")

    model.say(call("task", description="look around"), held())
    session = reprise.run("--detach", "go", env={"REPRISE_LOG_MESSAGES": "1"}).stdout.strip()
    wait_for(lambda: len(model.requests) == 2)
    (store,) = reprise.processes("store")
    store.suspend()
    before = lookups()
    kill(reprise, "conversation", slice(1, None))
    wait_for(lambda: lookups() > before, "the subagent's record is looked up")
    stopping = reprise.start("stop", session)
    wait_for(lambda: not reprise.processes("conversation"))
    store.resume()
    assert reprise.finish(stopping).returncode == 0
    wait_for(lambda: not reprise.processes())


def test_a_stop_waits_for_a_supervisor_that_is_being_replaced(reprise, model):
    model.otherwise = held()
    session = reprise.run("--detach", "go").stdout.strip()
    (keeper,) = wait_for(lambda: model.requests and reprise.processes("keeper"))
    wait_for(Succession(reprise.sql("SELECT socket FROM leases")[0][0]).is_claimed)
    keeper.suspend()
    kill(reprise, "super")
    stopping = reprise.start("stop", session)
    wait_for(lambda: not list(reprise.home.glob("run/*/pulse")), "it has cleared up after the dead")
    keeper.resume()
    assert reprise.finish(stopping).returncode == 0
    wait_for(lambda: not reprise.processes())
    assert reprise.sessions()[0]["status"] == "stopped"


@pytest.mark.parametrize("resume", [False, True])
async def test_after_a_reboot_work_goes_on_only_on_request_and_in_its_mode(reprise, model, resume):
    model.say(held(), call("execute", command="touch made"))
    reprise.run("--detach", "--yolo", "go")
    await until(lambda: model.requests)
    reprise.kill_all()
    async with terminal(reprise) as screen:
        request = Open(how="latest", setup=screen.setup(), resume=resume)
        talk = Talk(screen, (await screen.client.call(request)).info.id)
        assert (await talk.turns(1))[0].outcome == ("done" if resume else "interrupted")
        assert talk.state.mode == ("auto" if resume else "manual")
        assert any("work goes on" in one.text for one in talk.events(Warned)) == resume
    assert len(model.requests) == (3 if resume else 1)
    assert (reprise.folder / "made").exists() == resume
