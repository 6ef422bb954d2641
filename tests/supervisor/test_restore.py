"""`reprise restore`, `/retry` and the service, after every process was killed at once."""

import json
import os
import pty
import re
import shlex
import shutil
import signal
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest

from reprise.actors.protocol.conversation import AnswerCard
from tests.support import manual
from tests.support.gateway import terminal, until
from tests.support.product import wait_for
from tests.support.repositories import repository
from tests.support.screen import Screen
from tests.support.script import Raw, Reply, call
from tests.support.stdio_clients import Rpc

pytestmark = pytest.mark.thorough

KEY = "sk-restore-0123456789abcdefghij"
SERVER = "echo up >> served; echo ready; sleep 600"


def held():
    return Reply("Half", hold=threading.Event())


def lines(path):
    return path.read_text().split() if path.exists() else []


def statuses(reprise):
    return {one["id"]: one["status"] for one in reprise.sessions("--all")}


def until_status(reprise, session, status):
    wait_for(lambda: statuses(reprise).get(session) == status, f"the status {status}")


def detach(reprise, *words, **more):
    return reprise.run("--detach", *words, **more).stdout.strip()


def reboot(reprise):
    reprise.kill_all()
    for pulse in reprise.home.glob("run/*/pulse"):
        beat = json.loads(pulse.read_text())
        shutil.rmtree(Path(beat["socket"]).parent, ignore_errors=True)
        pulse.write_text(json.dumps(beat | {"pid": os.getpid()}))  # another process has it now


def restore(reprise, *words, **more):
    return {
        one["id"]: one
        for one in json.loads(reprise.run("restore", "--json", *words, **more).stdout)
    }


@pytest.mark.long
def test_work_goes_on_as_it_was_set_up_and_only_where_it_can(reprise, model):
    assert restore(reprise, "--yes") == {}
    other, gone = reprise.root / "other", reprise.root / "gone"
    sessions, key = [], {"REPRISE_API_KEY": KEY}
    for folder in (other, gone, reprise.folder):
        folder.mkdir(exist_ok=True)
        model.say(held())
        flags = ("-m", "own", "--allow", "execute(touch)", "--max-iterations", "1")
        sessions.append(detach(reprise, *flags, "go", cwd=folder, env=key))
        wait_for(lambda: len(model.requests) == len(sessions))
    first, lost, old = sessions
    assert set(statuses(reprise).values()) == {"working"} and restore(reprise) == {}
    reboot(reprise)
    gone.rmdir()

    with closing(sqlite3.connect(reprise.home / "reprise.sqlite")) as sql, sql:
        sql.execute("UPDATE sessions SET updated = updated - 30 * 86400 WHERE id = ?", (old,))
    assert set(statuses(reprise).values()) == {"cut_off"}
    assert "3 sessions cut off" in reprise.run("ps").stderr
    assert first in reprise.run("restore").stdout and not reprise.processes()

    assert "set REPRISE_API_KEY" in restore(reprise, "--yes", status=1)[first]["reason"]
    elsewhere = {"REPRISE_BASE_URL": f"{model.url}/elsewhere", **key}
    refused = restore(reprise, "--yes", first, env=elsewhere, status=1)[first]
    assert "provider is not set up" in refused["reason"]
    assert len(model.requests) == 3 and set(statuses(reprise).values()) == {"cut_off"}

    model.say(call("execute", command="touch made"))
    both = [reprise.start("restore", "--yes", "--json", env=key) for _ in range(2)]
    reports = [{one["id"]: one for one in json.loads(reprise.finish(it).stdout)} for it in both]
    assert "restored" in [report[first]["result"] for report in reports if first in report]
    assert (
        "folder is gone" in reports[0][lost]["reason"] and "days old" in reports[0][old]["reason"]
    )
    until_status(reprise, first, "failed")  # at its own limit of steps
    assert (other / "made").exists() and len(model.requests) == 4
    assert model.requests[-1].body["model"] == "own"

    reprise.run("stop", lost)
    model.say("Done.")
    assert restore(reprise, "--yes", old, env=key)[old]["result"] == "restored"
    until_status(reprise, old, "done")
    assert statuses(reprise)[lost] == "stopped" and restore(reprise) == {}
    wait_for(lambda: not reprise.processes())
    assert not any(
        KEY.encode() in one.read_bytes() for one in reprise.home.rglob("*") if one.is_file()
    )


@pytest.mark.parametrize("background", [False, True])
@pytest.mark.parametrize("way", ["restore", "open and restore", "retry"])
@pytest.mark.long(but=["restore-True"])
def test_a_subagent_goes_on_from_its_last_step(reprise, model, way, background):
    def answer(request):
        text = json.dumps(request.body["messages"])
        if "the errand" in json.dumps(request.body["messages"][1]):
            if "echo once" not in text:
                return call("execute", command="echo once >> ran")
            return "The report." if rebooted else held()
        if "The report." in text:
            return f"Heard {text.count('The report.')}."
        return (
            "Waiting."
            if "errand" in text
            else call("task", description="the errand", background=background)
        )

    rebooted = False
    model.otherwise = answer
    session = detach(reprise, "--yolo", "go")
    wait_for(lambda: "Half" in str(reprise.sql("SELECT * FROM slots")))
    wait_for(lambda: not background or "Waiting." in str(reprise.entries()))
    assert statuses(reprise) == {session: "working"}
    reboot(reprise)
    rebooted, asked = True, len(model.requests)
    if way != "restore":
        assert "/retry" in reprise.run("-c", "-p", "/session").stderr
        assert len(model.requests) == asked
    assert statuses(reprise) == {session: "cut_off"}
    if way == "retry":
        assert reprise.run("-c", "-p", "/retry").stdout == "Heard 1.\n"
        assert "nothing to retry" in reprise.run("-c", "-p", "/retry", status=1).stderr
    else:
        reprise.run("restore", "--yes")
    until_status(reprise, session, "done")
    assert "Heard 1." in str(reprise.entries("assistant")[-1])
    assert lines(reprise.folder / "ran") == ["once"] and len(model.requests) == asked + 2
    assert len(reprise.entries("user")) == 2  # the prompt and the task


async def test_answering_a_card_that_was_cut_off_takes_up_its_subagents(reprise, model):
    def answer(request):
        text = json.dumps(request.body["messages"])
        if "the errand" in json.dumps(request.body["messages"][1]):
            return "The report." if rebooted else held()
        if "touch made" in text:
            return "Heard." if "The report." in text else "Waiting."
        if "errand" in text:
            return call("execute", command="touch made")
        return call("task", description="the errand", background=True)

    rebooted = False
    model.otherwise = answer
    session = detach(reprise, "go")
    until_status(reprise, session, "waiting_for_you")
    wait_for(lambda: len(model.requests) == 3)
    reboot(reprise)
    rebooted = True
    async with terminal(reprise) as opened:
        talk = await opened.open("existing", session)
        card = await talk.card()
        assert not talk.state.running_jobs and len(model.requests) == 3
        await talk.call(AnswerCard(card=card.id))
        await until(lambda: "Heard." in str(reprise.entries("assistant")))


@pytest.mark.long
def test_a_server_is_no_work_and_starts_again_only_when_agreed(reprise, model):
    secret = {"DEPLOY_TOKEN": "tok-0123456789abcdefghijklmn"}
    model.say(
        call("execute", command=SERVER, until_output="ready"),
        call(
            "execute",
            command=f"echo ready {secret['DEPLOY_TOKEN']}; sleep 600",
            until_output="ready",
        ),
        "Up.",
    )
    session = detach(reprise, "--yolo", "go", env=secret)
    until_status(reprise, session, "done")
    (listed,) = json.loads(reprise.run("ps", "--json").stdout)[0]["sessions"]
    assert (listed["state"], listed["status"], len(listed["jobs"])) == ("idle", "done", 2)
    assert secret["DEPLOY_TOKEN"] not in str(reprise.sql("SELECT * FROM slots"))
    reboot(reprise)
    jobs = restore(reprise, "--yes")[session]["jobs"]
    assert jobs[0]["command"] == SERVER and not reprise.processes()

    ours, theirs = pty.openpty()
    asking = reprise.start("restore", stdin=theirs, stderr=theirs)
    os.write(ours, b"y\n")
    assert b"started again" in asking.communicate(timeout=60)[0]
    os.close(ours), os.close(theirs)
    wait_for(lambda: lines(reprise.folder / "served") == ["up", "up"])
    assert len(model.requests) == 3 and statuses(reprise) == {session: "done"}
    reprise.run("stop", session)
    assert restore(reprise, "--yes", "--jobs") == {}


def test_restored_work_hears_at_once_of_the_jobs_that_start_again(reprise, model):
    model.say(call("execute", command=SERVER, until_output="ready"), held(), "Done.")
    session = detach(reprise, "--yolo", "go")
    wait_for(lambda: len(model.requests) == 2)
    reboot(reprise)
    assert restore(reprise, "--yes", "--jobs")[session]["jobs"][0]["result"] == "started"
    until_status(reprise, session, "done")
    assert len(model.requests) == 3
    assert "started this again, as job j2" in str(model.requests[2].body)
    reprise.run("stop", session)


@pytest.mark.long
def test_restored_work_keeps_its_wait_its_goal_and_its_card(reprise, model):
    limit = Raw(429, {"error": {"message": "slow down"}}, {"retry-after": "3600"})
    model.say(limit)
    session = detach(reprise, "go")
    until_status(reprise, session, "waiting_until")
    reset = reprise.sessions()[0]["waiting_until"]
    reboot(reprise)
    assert statuses(reprise) == {session: "cut_off"}
    reprise.run("restore", "--yes")
    until_status(reprise, session, "waiting_until")
    assert reprise.sessions()[0]["waiting_until"] == reset and len(model.requests) == 1
    assert "waiting until" in reprise.run("ps").stdout
    reprise.run("stop", session)

    model.say(held())
    session = detach(reprise, "--until", "test -e made", "go")
    wait_for(lambda: len(model.requests) == 2)
    reboot(reprise)
    reprise.run("-c", "-p", "/session")
    model.say("Done, I think.", call("execute", command="touch made"))
    reprise.run("restore", "--yes")
    until_status(reprise, session, "waiting_for_you")
    assert "test -e made" in model.requests[-1].text
    reboot(reprise)
    reprise.run("restore", "--yes")
    until_status(reprise, session, "waiting_for_you")
    assert len(model.requests) == 4 and not (reprise.folder / "made").exists()


@pytest.mark.parametrize(("flags", "status"), [(["--yolo"], 0), ([], 3)])
def test_a_script_that_retries_a_waiting_call_leaves_it_to_the_mode(reprise, model, flags, status):
    model.say(call("execute", command="echo once >> ran"), "Finished.")
    until_status(reprise, detach(reprise, "go"), "waiting_for_you")
    reboot(reprise)
    assert reprise.run("-c", "-p", *flags, "/retry", status=status).stdout == "Finished.\n"
    assert lines(reprise.folder / "ran") == ([] if status else ["once"])


@pytest.mark.parametrize("way", ["allowed", "unapproved", "given up"])
def test_a_subagents_waiting_call_is_kept_until_its_work_is_given_up(reprise, model, way):
    model.say(call("task", description="the errand"), call("execute", command="echo once >> ran"))
    until_status(reprise, detach(reprise, "go"), "waiting_for_you")
    reboot(reprise)
    reprise.run("-c", "-p", "/session")
    if way == "unapproved":
        reprise.run("-c", "-p", "/retry", status=3)
    else:
        reprise.run("-c", "-p", "--yolo", "/retry" if way == "allowed" else "never mind")
    assert lines(reprise.folder / "ran") == (["once"] if way == "allowed" else [])
    assert not reprise.sql("SELECT * FROM slots WHERE key = 'turn'")


def test_a_program_may_retry_work_whose_card_has_returned_by_itself(reprise, model):
    model.say(call("execute", command="echo once >> ran"))
    until_status(reprise, detach(reprise, "go"), "waiting_for_you")
    reboot(reprise)
    rpc = Rpc(reprise, "-c")
    assert "goes on from the card" in rpc.call("run_command", line="/retry")["text"]
    rpc.call("interrupt")
    rpc.call("run_command", line="/retry")
    assert rpc.turn(2)["outcome"] == "done"


@pytest.mark.parametrize("was_left", [False, True])
def test_a_card_that_returns_brings_its_deny_rules_and_mode(reprise, model, was_left):
    model.say(call("execute", command="touch made"))
    flags = ("--permissions", "accept-edits", "--deny", "write_file(secret*)")
    until_status(reprise, detach(reprise, *flags, "go"), "waiting_for_you")
    reboot(reprise)
    model.say(call("write_file", path="secret", content="x"), "Finished.")
    with Screen(reprise, "-c") as screen:
        screen.wait("touch made", "accept-edits · scripted")
        if was_left:
            screen.press("ctrl d")
            screen.process.wait(60)
            reprise.run("-c", "-p", "--yolo", "/retry")
        else:
            screen.answer("1")
            screen.wait("Finished.")
    assert (reprise.folder / "made").exists() and not (reprise.folder / "secret").exists()


def test_retried_work_keeps_its_deny_rules_through_another_crash(reprise, model):
    model.say(held(), held(), call("write_file", path="secret", content="x"), "Finished.")
    detach(reprise, "--yolo", "--deny", "write_file(secret*)", "go")
    wait_for(lambda: model.requests)
    reboot(reprise)
    script = reprise.start("-c", "-p", "/retry")
    wait_for(lambda: len(model.requests) == 2)
    reprise.processes("conversation")[0].kill()
    assert "Finished." in str(script.communicate(timeout=60)[0])
    assert not (reprise.folder / "secret").exists()


def test_work_that_was_opened_and_then_stopped_stays_stopped(reprise, model):
    model.say(held())
    session = detach(reprise, "go")
    wait_for(lambda: model.requests)
    reboot(reprise)
    reprise.run("-c", "-p", "/session")
    reprise.run("stop", session)
    assert "cut off" not in reprise.run("-c", "-p", "/session").stderr
    assert statuses(reprise) == {session: "stopped"}


def test_the_worktree_of_a_subagent_that_is_given_up_is_named(reprise, model):
    repository(reprise.folder, {"kept": "x"})
    errand = call("task", description="the errand", isolated=True)
    model.say(errand, call("write_file", path="made", content="x"), held())
    detach(reprise, "--yolo", "go")
    wait_for(lambda: len(model.requests) == 3)
    reboot(reprise)
    assert "stays; see /worktrees" in reprise.run("-c", "-p", "never mind").stderr


def test_a_waiting_call_that_a_script_started_does_not_run_again_after_a_crash(reprise, model):
    model.say(call("execute", command="echo once >> ran; sleep 600"), "Finished.")
    until_status(reprise, detach(reprise, "go"), "waiting_for_you")
    reboot(reprise)
    script = reprise.start("-c", "-p", "--yolo", "/retry")
    wait_for(lambda: lines(reprise.folder / "ran"))
    reboot(reprise)
    script.communicate()
    assert reprise.run("-c", "-p", "--yolo", "/retry").stdout == "Finished.\n"
    assert lines(reprise.folder / "ran") == ["once"]


def test_a_failed_turn_is_retried_with_the_same_request(reprise, model):
    model.say("Hello.", Reply(refusal="policy"), "Fine.")
    reprise.run("-p", "hi")
    reprise.run("-c", "-p", "go", status=1)
    assert list(statuses(reprise).values()) == ["failed"]
    assert reprise.run("-c", "-p", "/retry").stdout == "Fine.\n"
    assert list(statuses(reprise).values()) == ["done"] and len(reprise.entries("user")) == 2


@pytest.mark.long
def test_the_manuals_service_restores_and_a_shutdown_leaves_work_for_the_next(reprise, model):
    unit = re.search(r"```ini\n(.*?)```", manual.page("terminals.md"), re.DOTALL)[1]
    program, *words = shlex.split(re.search("^ExecStart=(.*)", unit, re.MULTILINE)[1])
    if shutil.which("systemd-analyze"):
        file = reprise.root / "reprise.service"
        file.write_text(unit.replace(program, str(reprise.command)))
        verified = reprise.run_outside("systemd-analyze", "verify", file)
        assert verified.returncode == 0 and file.name not in verified.stderr, verified.stderr
    model.say(held(), held(), held())
    session = detach(reprise, "go")
    wait_for(lambda: model.requests)
    for process in reprise.processes("super"):
        process.terminate()
    wait_for(lambda: not reprise.processes())
    for asked in (2, 3):
        assert statuses(reprise) == {session: "cut_off"}
        service = reprise.start(*words)
        wait_for(lambda: len(model.requests) == asked)  # noqa: B023
        if asked == 3:
            reprise.run("stop", session)
        assert service.poll() is None
        service.send_signal(signal.SIGTERM)
        assert reprise.finish(service).returncode == 0
        wait_for(lambda: not reprise.processes())
    assert statuses(reprise) == {session: "stopped"} and restore(reprise) == {}
