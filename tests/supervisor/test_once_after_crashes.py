"""What must happen exactly once, and what must stay as it was, when a crash comes in between."""

import json
import sqlite3
import sys
import threading
from contextlib import closing

import pytest

from reprise.actors.protocol.conversation import Prompt, Reconfigure
from tests.supervisor.test_going_on import held, kill, lines
from tests.support.gateway import terminal, until
from tests.support.histories import Embeddings
from tests.support.product import wait_for
from tests.support.script import Reply, call, calls

pytestmark = pytest.mark.thorough


def is_subagent(seen):
    return "task" not in seen.tools


async def test_a_session_starts_once_and_the_model_reads_what_its_hook_printed(reprise, model):
    reprise.configure('hooks = [{event = "session.start", command = "echo fresh | tee -a ran"}]')
    reprise.run("-p", "--session-id", "s", "first")
    async with terminal(reprise) as screen:
        talk = await screen.open("existing", "s", auto_title=False)
        await until(lambda: "fresh" in str(reprise.sql("SELECT value FROM slots")))
        kill(reprise, "conversation")
        model.say(held())
        await until(lambda: "started again" in str(talk.events()))
        await talk.call(Prompt(text="second"))
        await until(lambda: len(model.requests) == 2)
        kill(reprise, "conversation")
        await talk.turns(1)
    assert len(lines(reprise, "ran")) == model.requests[-1].text.count("printed:\nfresh") == 2
    assert not reprise.sql("SELECT * FROM slots WHERE key = 'session_hooks'")


async def test_an_end_that_was_saved_but_not_told_is_told_truly(reprise, model):
    reprise.configure('hooks = [{event = "work.end", command = "cat >> told"}]')
    async with terminal(reprise) as screen:
        talk = await screen.open(auto_title=False)
        await talk.ask("go")
        await until(lambda: lines(reprise, "told") and not talk.state.busy)
        (reprise.folder / "told").unlink()
        untold = json.dumps({"socket": screen.launched.socket})
        with closing(sqlite3.connect(reprise.home / "reprise.sqlite")) as database, database:
            database.execute("INSERT INTO slots VALUES (?, 'work_hooks', ?)", (talk.id, untold))
        kill(reprise, "conversation")
        await until(lambda: lines(reprise, "told"))
    told = json.loads((reprise.folder / "told").read_text())
    assert (told["outcome"], told["text"]) == ("done", "ok")


async def test_a_subagent_keeps_its_model(reprise, model):
    def asked():
        return [seen.body["model"] for seen in model.requests if is_subagent(seen)]

    task = call("task", description="help", background=True)
    model.otherwise = lambda seen: held() if is_subagent(seen) else "ok" if seen.results else task
    async with terminal(reprise) as screen:
        talk = await screen.open(auto_title=False)
        await talk.ask("go")
        await until(asked)
        setup = screen.setup(model="other", auto_title=False)
        await talk.call(Reconfigure(setup=setup.model_copy(update={"moves_session": True})))
        kill(reprise, "conversation", slice(1, None))
        await until(lambda: asked()[1:])
        kill(reprise, "conversation", slice(1))
        await until(lambda: asked()[2:])
        assert asked() == ["scripted"] * 3 and talk.state.model == "other"


def test_reports_that_were_finished_but_not_delivered_arrive_once(reprise, model):
    may_report = threading.Event()
    tasks = calls(*(("task", {"description": "help", "background": one}) for one in (True, False)))

    def answer(seen):
        if is_subagent(seen):
            return Reply("the report", hold=may_report)
        return "waiting" if seen.results else tasks

    model.otherwise = answer
    front = reprise.start("-p", "go")
    wait_for(lambda: len(model.requests) == 3)
    parent = min(reprise.processes("conversation"), key=lambda one: (one.create_time(), one.pid))
    parent.suspend()
    may_report.set()
    wait_for(lambda: len(reprise.sql("SELECT * FROM slots WHERE key = 'turn'")) == 1)
    parent.kill()
    assert reprise.finish(front).returncode == 0
    assert sum(map(is_subagent, model.requests)) == model.requests[-1].text.count("the report") == 2


@pytest.mark.long
def test_a_turn_that_goes_on_recalls_nothing_more(reprise, model):
    for number in range(2):
        reprise.run("-p", f"why does the websocket reconnect forever, case {number}")
    del reprise.environment["REPRISE_RECALL_AUTO"]
    with closing(Embeddings()) as embeddings:
        table = f'base_url = "{embeddings.url}", model = "bag", min_score = 0.4, top_k = 1'
        reprise.configure(f"retrieval.session_recall = {{{table}, load_wait_s = 60}}")
        model.say(held())
        front = reprise.start("-p", "why does the websocket reconnect forever")
        wait_for(lambda: len(model.requests) == 3)
        kill(reprise, "conversation")
        assert reprise.finish(front).returncode == 0
    assert [seen.text.count("<excerpt ") for seen in model.requests[2:]] == [1, 1]


def test_a_stop_reaches_subagents_before_changes_cease_to_be_recorded(reprise, model):
    jobs_are_ending = threading.Event()
    slow_to_end = "trap 'touch ending; sleep 600' TERM; touch ready; sleep 600 & wait"
    start = calls(
        ("execute", {"command": slow_to_end, "background": True}),
        ("task", {"description": "help", "background": True}),
    )
    late = call("execute", command="touch late", background=True)
    late.hold = jobs_are_ending
    model.otherwise = lambda seen: "ok" if seen.results else late if is_subagent(seen) else start
    session = reprise.run("--detach", "--yolo", "go").stdout.strip()
    wait_for(lambda: len(model.requests) == 3 and (reprise.folder / "ready").exists())
    stopping = reprise.start("stop", session)
    wait_for((reprise.folder / "ending").exists)
    jobs_are_ending.set()
    reprise.finish(stopping)
    assert "touch late" not in str(reprise.entries("assistant"))


def test_a_crash_leaves_no_temporary_file_of_a_file_tool_but_spares_one_in_use(reprise, model):
    model.say(call("write_file", path="made", content="x"), held())
    front = reprise.start("-p", "--yolo", "go")
    wait_for(lambda: len(model.requests) == 2)
    left, in_use = (reprise.folder / f".reprise-{digit * 12}.tmp" for digit in "01")
    left.touch()
    with in_use.open("w"):
        kill(reprise, "conversation")
        assert reprise.finish(front).returncode == 0
    assert in_use.exists() and left.exists() == (sys.platform != "linux")
