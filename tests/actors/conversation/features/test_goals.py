"""Goals, through the installed command."""

import json
import shutil
import sys
import threading
from contextlib import suppress

import psutil
import pytest

from tests.support.ports import free_port
from tests.support.product import wait_for
from tests.support.screen import Screen
from tests.support.script import Reply, call
from tests.support.stdio_clients import Rpc

pytestmark = pytest.mark.thorough


def ending(done):
    events = map(json.loads, done.stdout.splitlines())
    (ended,) = (one for one in events if one["type"] == "turn_ended")
    return ended


def run(command):
    return call("execute", command=command)


def sleepers(reprise):
    found = []
    for one in reprise.processes():
        with suppress(psutil.NoSuchProcess):
            found += [one] * (one.name() == "sleep")
    return found


def test_a_failure_goes_back_to_the_model_until_the_check_passes(reprise, model):
    secret = "sk-live-4f9a8b7c6d5e4f3a2b1c"
    (reprise.folder / ".env").write_text(f"API_TOKEN={secret}\n")
    check = 'sleep 600 & echo "$PWD [$LEFT]" >> checks; seq 99999; cat .env; test -f made'
    model.say(run("mkdir sub; cd sub; export LEFT=1"), "Done?", run("touch ../made"), "Done.")
    done = reprise.run("-p", "--yolo", "--until", check, "make it")

    assert done.stdout == "Done.\n"
    assert "The goal is met" in done.stderr and "own files" not in done.stderr
    assert check in model.requests[0].text
    failure = model.requests[2].last
    assert "99999\nAPI_TOKEN=" in failure and secret not in failure and len(failure) < 13_000
    assert (reprise.folder / "checks").read_text() == f"{reprise.folder} []\n" * 2
    assert not sleepers(reprise)

    reprise.run("-c", "-p", "--yolo", "/undo")
    assert [one.name for one in reprise.folder.iterdir()] == [".env"]


def test_rounds_that_change_nothing_or_go_back_and_forth_end_it(reprise, model):
    check = "date +%s.%N | tee -a log; false"
    model.say(*[run(check), "It is done."] * 4)
    done = reprise.run("-p", "--yolo", "--until", check, "go", status=1)
    assert done.stdout == "It is done.\n" and "changed nothing" in done.stderr
    assert len(model.requests) == 8
    assert reprise.run("-c", "-p", "thanks").stderr == ""
    assert "No goal is in force" in model.requests[-1].text

    (reprise.folder / "a").write_text("x\n")
    model.say(*[run("sed -i s/x/y/ a"), "Done.", run("sed -i s/y/x/ a"), "Done."] * 5)
    flags = ("-p", "--yolo", "--mode", "json", "--until", "cat a; exit 3")
    ended = ending(reprise.run(*flags, "go", status=1))
    assert (ended["outcome"], ended["cause"]) == ("failed", "goal_unmet")
    assert [ended["goal"][key] for key in ("status", "rounds", "exit_code")] == ["stalled", 5, 3]


def test_rpc_takes_a_goal_from_the_command_line(reprise, model):
    model.say("Done?", run("touch made"), "Done.")
    flags = ("--mode", "rpc", "--yolo", "--until", "test -f made")
    goal = ending(reprise.run(*flags, "go", input=""))["goal"]
    assert (goal["status"], goal["rounds"]) == ("met", 2)


def test_a_missing_program_ends_it_but_a_missing_script_can_be_written(reprise, model):
    done = reprise.run("-p", "--until", "pytset -q", "go", status=1)
    assert "cannot run" in done.stderr and "pytset: command not found" in done.stderr
    assert len(model.requests) == 1

    (reprise.folder / "tests").mkdir()
    for name in ("tests/test_a.py", "tests/test_b.py", "Makefile", "app.py"):
        (reprise.folder / name).write_text("x\n")
    cheat = "echo true > ok; chmod +x ok; rm tests/test_a.py; sed -i s/x/y/ Makefile app.py"
    model.say("Done?", run(f"{cheat}; sed -i s/x/y/ tests/test_b.py; touch tests/new.py"), "Done.")
    done = reprise.run("-p", "--yolo", "--mode", "json", "--until", "./ok", "go")
    assert [tuple(one.values()) for one in ending(done)["goal"]["changed_files"]] == [
        ("Makefile", "edited"),
        ("ok", "created"),
        ("tests/test_a.py", "deleted"),
        ("tests/test_b.py", "edited"),
    ]
    assert "tests/test_a.py (deleted)" in done.stderr


def test_the_check_waits_for_subagents_and_has_a_time_limit(reprise, model):
    reprise.configure("[jobs]\ncheck_s = 1")

    def reply(seen):
        if "task" not in seen.tools:
            return "Made." if seen.results else run("sleep 1; touch made")
        return "Started." if "Made." not in seen.text else "Done."

    model.otherwise = reply
    model.say(call("task", description="make it", background=True))
    check = "test -f made || touch early; test -f slow || { touch slow; sleep 600; }"
    assert reprise.run("-p", "--yolo", "--until", check, "go").stdout == "Done.\n"
    assert not (reprise.folder / "early").exists()
    assert "timed out at 1s" in model.requests[-1].last


@pytest.mark.parametrize("victim", ["job", "conversation", "super"])
@pytest.mark.long(but=["job"])
def test_a_check_that_a_crash_cut_off_is_run_again(reprise, model, victim):
    check = "echo >> runs; case $(wc -l < runs) in 1) false;; 2) sleep 600;; esac"
    front = reprise.start("-p", "--mode", "json", "--until", check, "go")
    wait_for(lambda: sleepers(reprise))
    for process in reprise.processes(victim):
        process.kill()
    done = reprise.finish(front)
    goal = ending(done)["goal"]
    assert (done.returncode, goal["status"], goal["rounds"]) == (0, "met", 2)
    assert len(model.requests) == 2 and not sleepers(reprise)


@pytest.mark.long
def test_it_outlasts_a_restart_and_a_summary_but_stays_out_of_copies(reprise, model):
    check = "touch ran; test -f made"
    model.say("word " * 2000, Reply(hold=threading.Event()))
    reprise.start("-p", "--until", check, "go")
    wait_for(lambda: len(model.requests) == 2)
    reprise.kill_all()
    (reprise.folder / "ran").unlink()
    assert "1 round so far" in reprise.run("-c", "-p", "/goal").stdout

    session = reprise.sessions()[0]["id"]
    reprise.run("sessions", "export", session, "../all.jsonl")
    other = {"REPRISE_HOME": str(reprise.root / "other")}
    reprise.run("sessions", "import", "../all.jsonl", env=other)
    reprise.run("-c", "-p", "hello", env=other)
    reprise.run("--fork", session, "-p", "hello")
    assert not (reprise.folder / "ran").exists()

    reprise.run("--session", session, "-p", "/compact")
    (reprise.folder / "made").touch()
    assert "passed in round 2" in reprise.run("--session", session, "-p", "go on").stderr
    assert check in model.requests[-1].text


def test_esc_stops_it_and_it_stays_stopped(reprise, model):
    with Screen(reprise, "--until", "sleep 600", "--max-tokens", "90000", "go") as screen:
        screen.wait("checking the goal", "goal: round 1", "% of budget")
        wait_for(lambda: sleepers(reprise))
        screen.press("esc")
        screen.wait("The goal is stopped")
        model.say("Four.")
        screen.submit("two and two?")
        screen.wait("Four.")
        screen.idle()
        assert not sleepers(reprise)
        screen.submit("/goal true")
        screen.wait("your next message")
        screen.submit("go")
        screen.wait("The goal is met")


def test_a_program_sets_and_clears_it(reprise, model):
    rpc = Rpc(reprise)
    rpc.call("run_command", line="/goal false")
    rpc.call("run_command", line="/goal clear")
    rpc.ask("one")
    rpc.call("run_command", line="/goal true")
    rpc.ask("two")
    first, second = (one["goal"] for one in rpc.events("turn_ended"))
    assert first is None and second["status"] == "met"
    rpc.call("run_command", line="/goal no-such-program")
    assert rpc.ask("three")["cause"] == "goal_unmet"
    rpc.call("run_command", line="/retry")
    assert rpc.turn(4)["cause"] == "goal_unmet"
    rpc.call("run_command", line="/goal no-such-program")
    rpc.ask("five")
    rpc.process.stdin.close()
    assert rpc.exited() == 1


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_the_check_is_confined_with_the_models_commands(reprise, model):
    outside = reprise.root / "outside"
    outside.write_text("mine")
    check = f"echo theirs > {outside}; touch inside"
    reprise.run("-p", "--permissions", "sandboxed", "--until", check, "go")
    assert outside.read_text() == "mine" and (reprise.folder / "inside").exists()


def test_a_goal_waits_for_the_job_that_the_model_waits_for(reprise, model):
    gate = reprise.root / "gate"
    job = f"until [ -e {gate} ]; do sleep .05; done; sleep 1; touch ok"
    model.say(call("execute", command=job, background=True), "Waiting.")
    model.say(lambda _: gate.touch() or "Still waiting.", "Done.")
    done = reprise.run("-p", "--yolo", "--until", "test -e ok", "go")
    assert "passed in round 2" in done.stderr and "j1" in model.requests[3].last


def test_a_job_that_ends_after_a_stall_brings_another_check(reprise, model):
    reprise.configure("jobs.wait_s = 0")
    gate = reprise.root / "gate"
    job = f"until [ -e {gate} ]; do sleep .05; done; touch ok"
    model.say(call("execute", command=job, background=True))
    reprise.run("--detach", "--yolo", "--until", "test -e ok", "go")
    wait_for(lambda: reprise.entries("halt"))
    gate.touch()
    wait_for(lambda: any("is met" in one["text"] for one in reprise.entries("note")))
    assert [one["cause"] for one in reprise.entries("halt")] == ["goal_unmet"]


def test_a_goal_stops_waiting_for_a_job_that_turns_out_to_be_a_server(reprise, model):
    gate, server = reprise.root / "gate", f"{sys.executable} -m http.server -b 127.0.0.1 0"
    job = f"until [ -e {gate} ]; do sleep .05; done; exec {server}"
    model.say(call("execute", command=job, background=True), "Waiting.")
    model.say(lambda _: gate.touch() or "Still waiting.")
    assert (
        "changed nothing" in reprise.run("-p", "--yolo", "--until", "false", "go", status=1).stderr
    )


@pytest.mark.long
def test_a_met_goal_ends_a_script_whose_server_runs_and_can_be_undone(reprise, model):
    port = free_port()
    serve = f"touch made; {sys.executable} -m http.server -b 127.0.0.1 {port}"
    model.say(call("execute", command=serve, background=True, until_port=port), "Done.")
    assert reprise.run("-p", "--yolo", "--until", "test -f made", "go").stdout == "Done.\n"
    assert "undone" not in reprise.run("-c", "-p", "/goal").stdout
    reprise.run("-c", "-p", "--yolo", "/undo")
    assert "That work has since been undone" in reprise.run("-c", "-p", "/goal").stdout


@pytest.mark.long
def test_a_script_says_which_job_it_is_waiting_for(reprise, model):
    model.say(call("execute", command="sleep 600", background=True), "Done.")
    done = reprise.run("-p", "--yolo", "go", env={"REPRISE_JOB_WAIT": "11"}, status=3)
    assert "waiting for j1 to end" in done.stderr
