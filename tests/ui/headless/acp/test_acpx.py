"""Against a client that we did not write."""

import json
import re
import shlex

import pytest
from jsonschema import ValidationError

from tests.support.manual import page
from tests.support.script import call
from tests.support.stdio_clients import acpx, check_acp

pytestmark = pytest.mark.programs

DENIED = 5  # how acpx exits when it has refused every request
# `acpx prompt` gives its own background process 6 s to start, before any agent is run.
SLOW_OWNER = re.compile("queue owner (failed to start|is running but not accepting)")


def run(reprise, *words, status=0):
    for _ in range(5):
        done = reprise.run_outside(acpx(), *words)
        if not SLOW_OWNER.search(done.stdout + done.stderr):
            break
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def exchange(reprise, *words, **more):
    """Every message in both directions, checked. The two sides number their requests apart."""
    output = run(reprise, "--agent", "reprise acp", "--format", "json", *words, **more)
    messages = [json.loads(line) for line in output.splitlines()]
    waiting = []
    for message in (one for one in messages if "jsonrpc" in one):
        answered = {}
        if "method" in message and "id" in message:
            waiting.append(message)
        elif "id" in message:
            request = next(one for one in reversed(waiting) if one["id"] == message["id"])
            waiting.remove(request)
            answered = {request["id"]: request["method"]}
        check_acp([message], answered)
    return messages


@pytest.mark.long
def test_the_example_of_the_manual(reprise, model):
    model.say(call("write_file", path="hello.py", content="print(1)\n"), "It is written.")
    (example,) = re.findall(r"^acpx (.*)$", page("editors.md"), re.MULTILINE)
    assert "It is written." in run(reprise, *shlex.split(example))
    assert (reprise.folder / "hello.py").read_text() == "print(1)\n"


@pytest.mark.long
def test_a_refusal_and_then_finding_and_reopening_the_session(reprise, model):
    model.say(call("execute", command="touch made"), "Then not.")
    messages = exchange(reprise, "--deny-all", "exec", "one", status=DENIED)
    assert "session/request_permission" in [one.get("method") for one in messages]
    assert {"stopReason": "end_turn"} in [one.get("result") for one in messages]
    assert "rejected" in model.requests[-1].last and not (reprise.folder / "made").exists()
    ((session,),) = reprise.sql("SELECT id FROM sessions")
    sessions = ("--agent", "reprise acp", "sessions")
    assert session in run(reprise, *sessions, "list")
    assert session in run(reprise, *sessions, "new", "--resume-session", session)


@pytest.mark.long
def test_prompts_go_on_in_one_session_also_after_every_process_has_died(reprise, model):
    exchange(reprise, "sessions", "new")
    model.say(call("execute", command="touch made"), "First.", "Second.")
    messages = exchange(reprise, "--approve-all", "prompt", "one")
    assert "session/request_permission" in [one.get("method") for one in messages]
    assert (reprise.folder / "made").exists()
    while reprise.processes():
        reprise.kill_all()
    messages = exchange(reprise, "prompt", "two")
    assert {"stopReason": "end_turn"} in [one.get("result") for one in messages]
    assert "First." in model.requests[-1].text and len(reprise.sessions()) == 1


def test_the_official_schema_refuses_a_wrong_message():
    update = {"sessionId": "s", "update": {"sessionUpdate": "plan", "entries": [{"content": "x"}]}}
    with pytest.raises(ValidationError):
        check_acp([{"jsonrpc": "2.0", "method": "session/update", "params": update}], {})
