"""Background commands and watches, with real processes."""

import os
import shutil
import threading
import time
from pathlib import Path

import pytest
import trio

from reprise.actors.protocol.content import ToolResult
from reprise.actors.protocol.conversation import (
    HoldNotices,
    Interrupt,
    MoveToBackground,
    Prompt,
    RunShell,
    StartWatch,
    StopJob,
)
from reprise.actors.protocol.entries import JobNotice, ShellRun
from reprise.actors.protocol.events import OutputGrew, TurnStarted
from reprise.actors.protocol.gateway import Leave
from reprise.actors.protocol.job import WatchSpec
from reprise.actors.runtime.errors import Refused
from tests.support.gateway import terminal, until
from tests.support.product import is_running
from tests.support.script import Reply, call, calls

QUIET_S = 1.6  # longer than notices are gathered for


def gated(name, then="true"):
    return f"while [ ! -e {name} ]; do sleep 0.02; done; {then}"


def job(command, **more):
    return ("execute", {"command": command, "background": True, **more})


def states(talk):
    return [one.state for one in talk.state.jobs]


async def pid_in(reprise, name):
    path = reprise.folder / name
    return int(await until(lambda: path.exists() and path.read_text()))


async def test_a_job_logs_in_order_and_its_notice_starts_one_turn(reprise, model):
    prints = "echo out; echo err >&2; echo out again; "
    model.say(calls(job(prints + gated("go", "seq 30; exit 3")), job(gated("go"))), "started")
    async with terminal(reprise) as screen:
        talk = await screen.open(permissions="auto")
        await talk.ask("go")
        await until(lambda: talk.state.jobs[0].last_line == "out again")
        log = talk.state.jobs[0].log
        assert (
            log.startswith("/background_jobs/")
            and f"j1. Its output goes to {log}" in model.requests[1].results[0]
        )
        assert Path(talk.state.jobs[0].log_file).read_text() == "out\nerr\nout again\n"
        assert Path(talk.state.jobs[0].log_file).is_relative_to(reprise.home / "projects")

        write = ("write_file", {"path": log, "content": "forged"})
        looks = ("read_file", {"path": log}), write, ("list_jobs", {})
        model.say(calls(*looks, ("execute", {"command": f"cat {log} | tail"})), "seen", "noticed")
        await talk.ask("look")
        read, written, listed, tailed = (await talk.bodies(ToolResult))[2:]
        assert tailed.text == "out\nerr\nout again"
        assert "out again" in read.text and written.status == "error"
        assert listed.text.startswith("j1 running (command")

        (reprise.folder / "go").touch()
        assert (await talk.turns(3))[2].text == "noticed"
        assert states(talk) == ["failed", "done"] and len(model.requests) == 5
        (notice,) = [text for _, text in model.requests[-1].messages if "Job j1" in text]
        assert "exit code 3" in notice and "\n11\n" in notice and "\n10\n" not in notice
        assert "Job j2" in model.requests[-1].text
        await talk.call(StopJob(job="j1"))
        assert [one.id for one in talk.state.jobs] == ["j2"]

        model.say(calls(job("sleep 600 & echo started")))
        await talk.ask("serve")
        await until(
            lambda: "started\n[it left processes running, as job j4]" in model.requests[-1].text
        )


async def test_a_notice_reaches_a_running_turn_and_ends_a_bare_sleep(reprise, model):
    model.say(calls(job(gated("go", "echo built"))), call("execute", command="sleep 600"), "done")
    async with terminal(reprise) as screen:
        talk = await screen.open(permissions="auto")
        await talk.call(Prompt(text="go"))
        await until(lambda: len(model.requests) == 2 and talk.state.calls)
        (reprise.folder / "go").touch()
        await talk.turns(1)
        assert "ended early" in model.requests[2].results[1] and "built" in model.requests[2].last
        assert not talk.state.busy

        polls = [call("execute", command="sleep 0.01"), call("list_jobs")]
        model.say(
            calls(job("sleep 600")), *polls, call("stop_job", id="j2"), call("stop_job", id="j9")
        )
        await talk.ask("again")
        assert ["no need to sleep" in seen.last for seen in model.requests[4:7]] == [0, 0, 1]
        assert states(talk) == ["done", "stopped"] and "no job 'j9'" in model.requests[-1].last


async def test_slow_commands_become_jobs_unless_they_have_a_timeout(reprise, model):
    reprise.configure("jobs.foreground_s = 0.5")
    slow = ("execute", {"command": "echo working; sleep 600"})
    timed = ("execute", {"command": "echo $$ > pid; trap '' TERM; sleep 600", "timeout": 1})
    model.say(calls(slow, timed, job("true", timeout=86401), job("sleep 600", timeout=0.2)))
    async with terminal(reprise) as screen:
        talk = await screen.open(permissions="auto")
        await talk.ask("go")
        assert "still running after 0.5 s" in str(model.requests[0].body)
        kept, ended, refused, _ = model.requests[1].results
        assert "still running, as job j1" in kept and "timed out at 1s" in ended
        assert "86400" in refused and not is_running(await pid_in(reprise, "pid"))
        await until(lambda: states(talk) == ["running", "failed"])
        await until(lambda: talk.state.jobs[0].last_line == "working")
        assert talk.state.jobs[1].exit_code is None  # the signal was ours, and tells nothing


async def test_ctrl_b_and_the_users_own_commands(reprise, model):
    model.say(call("execute", command="echo begun; sleep 600"), "moved")
    async with terminal(reprise) as screen:
        talk = await screen.open(permissions="auto")
        with pytest.raises(Refused, match="no command"):
            await talk.call(MoveToBackground())
        await talk.call(Prompt(text="go"))
        await until(lambda: [one for one in talk.events(OutputGrew) if one.tail == "begun"])
        await talk.call(MoveToBackground())
        await talk.turns(1)
        assert model.requests[1].last.startswith("begun\n[still running, as job j1")

        for command, shared in (("echo public", True), ("echo private", False)):
            await talk.call(RunShell(command=command, shared=shared))
            await until(lambda: not talk.state.running)
        await talk.call(RunShell(command="echo partly; sleep 600"))
        await until(lambda: talk.events(OutputGrew)[-1].tail == "partly")
        await talk.call(Interrupt())
        outputs = [one.output for one in await talk.bodies(ShellRun)]
        assert outputs == ["public", "private", "partly\n[interrupted]"]

        await talk.ask("unpause")
        await talk.call(RunShell(command="echo mine; " + gated("go", "echo finished")))
        await until(lambda: talk.events(OutputGrew)[-1].tail == "mine")
        await talk.call(MoveToBackground())
        await until(lambda: not talk.state.running)
        (reprise.folder / "go").touch()
        await talk.call(StopJob(job="j1"))
        await until(lambda: states(talk) == ["stopped", "done"])
        assert not talk.state.busy  # neither starts a turn
        await talk.ask("so?")
        sent = model.requests[-1].text
        assert "public" in sent and "private" not in sent
        assert "mine\nfinished" in sent and "stopped by the user" in sent


async def test_a_command_interrupted_as_it_starts_never_runs_and_leaves_no_actor(reprise):
    async with terminal(reprise) as screen:
        talk = await screen.open()
        await talk.ask("hello")
        (conversation,) = reprise.processes("conversation")
        for _ in range(3):
            conversation.suspend()  # so that both messages reach it at once
            async with trio.open_nursery() as nursery:
                for command in (RunShell(command="touch ran"), Interrupt()):
                    nursery.start_soon(talk.call, command)
                    await trio.sleep(0.1)
                conversation.resume()
            await until(lambda: not talk.state.running)
        await until(lambda: len(reprise.processes("job")) <= 1, "only the spare being left")
        assert not (reprise.folder / "ran").exists()


async def test_what_a_command_leaves_running_is_a_job_however_it_hides(reprise, model):
    hidden = "(setsid sh -c 'trap \"\" TERM; echo $$ > b; exec sleep 600' >&- 2>&- &); echo ok"
    commands = ["sleep 600 & echo $! > a; echo ok", hidden, "echo x | tee >(cat >/dev/null)"]
    model.say(calls(*(("execute", {"command": one}) for one in commands)))
    async with terminal(reprise) as screen:
        talk = await screen.open(permissions="auto")
        await talk.ask("go")
        assert all(text.startswith("ok\n[it left") for text in model.requests[1].results[:2])
        assert [one.kind for one in talk.state.jobs[:2]] == ["left_running"] * 2
        first, second = await pid_in(reprise, "a"), await pid_in(reprise, "b")
        await talk.call(StopJob(job="j2"))
        assert is_running(first) and not is_running(second)
    assert not is_running(first)
    assert reprise.entries("note")[0]["text"].endswith("closed:\n- j1 " + commands[0])


@pytest.mark.thorough
async def test_commands_that_would_wait_flood_or_garble(reprise, model):
    reprise.configure("jobs.output_limit_mb = 6")
    commands = [
        "cat; read x; echo no input",
        "cat /dev/tty",
        "git init -q . && git -c user.name=a -c user.email=a@b commit --allow-empty",
        "exec >&- 2>&-; sleep 0.1",
        r"printf '\033[?1049h\033]0;t\007\377\000ok 10%%\rok 100%%'",
        "echo ${REPRISE_API_KEY-unset} ${OPENAI_API_KEY-unset} $MINE",
        "kill -9 $$",
        "yes 😀😀",
        "yes 😀 | head -n 40000; echo needle; seq 20000",
    ]
    model.say(calls(*(("execute", {"command": one}) for one in commands)))
    async with terminal(reprise) as screen:
        keys = {"REPRISE_API_KEY": "secret", "OPENAI_API_KEY": "secret", "MINE": "kept"}
        talk = await screen.open(permissions="auto", env=keys)
        await talk.ask("go")
        no_input, tty, commit, closed, garbled, env, killed, flood, long = await talk.bodies(
            ToolResult
        )
        assert [one.text for one in (no_input, closed, garbled)] == ["no input", "", "ok 100%"]
        assert (tty.status, commit.status, env.text) == ("error", "error", "unset unset kept")
        assert "signal 9" in killed.text and "more than 6 MiB" in flood.text
        (log,) = reprise.home.glob("projects/*/background_jobs/*/*.log")
        assert log.stat().st_size == 6 * 1024 * 1024
        assert len(long.text) < 50_000 and "needle" not in long.text and "\ufffd" not in long.text

    model.say(call("grep", pattern="needle", path=f"/tool_results/{long.spilled}.txt"))
    reprise.run("-p", "-c", "find it")
    assert f"/tool_results/{long.spilled}.txt" in long.text and "40001" in model.requests[-1].last


async def test_the_limit_refuses_commands_but_never_what_was_left_running(reprise, model):
    left = ("execute", {"command": "sleep 600 & echo ok"})
    model.say(calls(*[job(f"sleep 60{number}") for number in range(17)], left))
    async with terminal(reprise) as screen:
        talk = await screen.open(permissions="auto")
        await talk.ask("go")
        assert "16 commands and watches" in model.requests[1].results[16]
        assert states(talk) == ["running"] * 17


async def test_when_a_notice_does_not_start_a_turn(reprise, model):
    model.say(calls(*map(job, map(gated, "abc"))), "started")
    async with terminal(reprise) as screen:
        talk = await screen.open(permissions="auto")
        await talk.ask("go")

        await talk.call(HoldNotices(held=True))
        (reprise.folder / "a").touch()
        await until(lambda: states(talk)[0] == "done")
        await trio.sleep(QUIET_S)
        assert len(talk.events(TurnStarted)) == 1 and len(await talk.bodies(JobNotice)) == 1
        model.say(Reply("thinking about it", hold=threading.Event()))
        await talk.call(HoldNotices(held=False))
        await until(lambda: talk.view.draft)

        await talk.call(Interrupt())
        (reprise.folder / "b").touch()
        await until(lambda: states(talk)[1] == "done")
        assert not talk.state.notice_due
        await talk.ask("what now?")
        assert "Job j2" in model.requests[-1].messages[-2][1]

        # Out of sight, a notice goes on with the conversation, which then gives its process back.
        await screen.client.call(Leave(session=talk.id))
        (reprise.folder / "c").touch()
        await until(lambda: "Job j3" in model.requests[-1].last)
        await until(lambda: not reprise.processes("conversation"))


@pytest.mark.thorough
async def test_notices_start_at_most_ten_turns_in_a_row(reprise, model):
    def again(seen):
        return "started" if seen.messages[-1][0] == "tool" else calls(job("read x < gate"))

    os.mkfifo(reprise.folder / "gate")
    model.otherwise = again
    async with terminal(reprise) as screen:
        talk = await screen.open(permissions="auto")
        await talk.call(Prompt(text="go"))
        for turn in range(1, 12):
            await talk.turns(turn)
            await trio.Path(reprise.folder / "gate").write_text("\n")
        await until(lambda: states(talk) == ["done"] * 11)
        assert not talk.state.busy and len(talk.events(TurnStarted)) == 11


async def test_a_watch_ends_with_its_value_its_error_or_its_deadline(reprise, model):
    shutil.copy(Path(__file__).with_name("checks.py"), reprise.own_installation())
    path = {"path": str(reprise.folder / "ready")}
    async with terminal(reprise) as screen:
        talk = await screen.open()
        await talk.ask("hello")
        for check, arguments, deadline_s in (
            ("file_text", path, 600),
            ("broken", {}, 600),
            ("file_text", path, 0.1),
        ):
            times = {"interval_s": 0.05, "deadline_s": deadline_s}
            watch = WatchSpec(label=check, check=f"checks:{check}", arguments=arguments, **times)
            await talk.call(StartWatch(watch=watch))
        await until(lambda: states(talk) == ["running", "failed", "failed"])
        (reprise.folder / "ready").write_text("version 7")
        await until(lambda: "version 7" in model.requests[-1].text)
        assert "RuntimeError: no such build" in model.requests[-1].text
        assert "passed its deadline" in model.requests[-1].text


@pytest.mark.thorough
def test_logs_of_a_run_that_ended_a_day_ago_are_removed(reprise, model):
    for _ in range(2):
        model.say(calls(job("echo logged; sleep 600")), "started")
        reprise.run("-p", "--yolo", "go", env={"REPRISE_JOB_WAIT": "0"}, status=3)
    old, recent = reprise.home.glob("projects/*/background_jobs/*")
    for path in (*old.iterdir(), old):
        os.utime(path, (time.time() - 90_000,) * 2)
    reprise.run("-p", "anything")
    assert (old.exists(), recent.exists()) == (False, True)
