"""The hooks that tell a user who is away: `work.blocked` and `work.end`."""

import json
import sys

import pytest

from reprise.actors.protocol.conversation import AnswerCard, Prompt
from tests.support.gateway import terminal, until
from tests.support.product import wait_for
from tests.support.script import Raw, call

pytestmark = pytest.mark.thorough


def configure(reprise, pause_s=0, more=""):
    command = f"sleep {pause_s}; cat >> {reprise.root}/told"
    events = ("work.blocked", "work.end")
    hooks = "".join(f'[[hooks]]\nevent="{e}"\ncommand="{command}"\n' for e in events)
    reprise.configure(hooks + more)


def told(reprise):
    path = reprise.root / "told"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


async def test_a_card_and_the_end_of_all_the_work_are_each_told_once(reprise, model):
    configure(reprise)
    job = call("execute", command="until [ -e go ]; do sleep 0.05; done", background=True)
    model.say(job, "Started", "Queued", "All done")
    async with terminal(reprise) as opened:
        talk = await opened.open()
        await talk.call(Prompt(text="go"))
        card = await talk.card()
        await until(lambda: told(reprise))
        await talk.call(Prompt(text="next", steer=False))
        await talk.call(AnswerCard(card=card.id))
        await talk.turns(2)
        (reprise.folder / "go").touch()
        await talk.turns(3)
    blocked, end = told(reprise)
    assert (blocked["event"], blocked["need"]) == ("work.blocked", "approval")
    assert blocked["message"].startswith("execute: until")
    assert (end["event"], end["outcome"], end["text"]) == ("work.end", "done", "All done")
    assert (end["session"], end["folder"]) == (talk.id, str(reprise.folder))


@pytest.mark.skipif(sys.platform != "linux", reason="sockets are found in /proc")
@pytest.mark.long
def test_the_work_ends_while_a_server_runs_however_it_was_started(reprise, model):
    configure(reprise, more="[jobs]\nforeground_s = 0.2\n")
    server = f"{sys.executable} -m http.server 0 -b 127.0.0.1"
    model.say(call("execute", command=server, background=True), call("execute", command=server))
    model.say("Both are up")
    reprise.run("--detach", "--yolo", "--until", "true", "go")
    wait_for(lambda: told(reprise))
    assert [(one["outcome"], one["text"]) for one in told(reprise)] == [("done", "Both are up")]
    assert told(reprise)[0]["goal"]["status"] == "met"
    (listed,) = reprise.sessions()
    assert listed["status"] == "done"
    assert reprise.run("ps").stdout.count("http.server") == 2
    reprise.run("stop", listed["id"])


@pytest.mark.skipif(sys.platform != "linux", reason="command lines are found in /proc")
def test_the_work_goes_on_while_tests_run_or_a_sign_is_awaited(reprise, model):
    configure(reprise)
    wait = "until [ -e {} ]; do sleep 0.05; done"
    (reprise.folder / "run_tests.sh").write_text(f"echo collected; {wait.format('one')}")
    model.say(call("execute", command="sh run_tests.sh", until_output="collected"), "Testing")
    model.say(call("execute", command=wait.format("two"), until_output="up", background=True))
    model.say("Starting", "All done")
    reprise.run("--detach", "--yolo", "go")
    for name, requests in (("one", 2), ("two", 4)):
        wait_for(lambda: len(model.requests) == requests)  # noqa: B023
        wait_for(lambda: reprise.sessions()[0]["status"] == "background")
        (reprise.folder / name).touch()
    wait_for(lambda: told(reprise))
    assert [one["text"] for one in told(reprise)] == ["All done"]


def test_they_run_to_their_end_before_the_process_exits(reprise, model):
    configure(reprise, pause_s=2)
    model.otherwise = Raw(401, {"error": {"message": "Bad key"}})
    reprise.run("-p", "go", "-n", "Mine", status=1)
    reprise.run("--detach", "go", "-n", "Away")
    wait_for(lambda: not reprise.processes())
    assert [(one["title"], one.get("need") or one["outcome"]) for one in told(reprise)] == [
        (title, what) for title in ("Mine", "Away") for what in ("failure", "failed")
    ]
