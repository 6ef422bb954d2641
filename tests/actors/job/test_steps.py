"""What a step costs, in counts, and the job actor that a turn's commands share."""

import re
import signal
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from tests.support.gateway import terminal, until
from tests.support.product import is_running, wait_for
from tests.support.script import call

SANDBOX = pytest.param("sandboxed", marks=pytest.mark.programs)


def execute(command, **more):
    return call("execute", command=command, **more)


def messages_sent(reprise, *arguments):
    """How many of each kind the conversation sends in one run."""
    log = reprise.home / "messages.log"
    log.unlink(missing_ok=True)
    reprise.run("-p", "go", *arguments, env={"REPRISE_LOG_MESSAGES": "1"})
    return Counter(re.findall(r" conversation:\S+ -> \S+ (\w+) \d+B sent", log.read_text()))


@pytest.mark.thorough
def test_a_step_takes_few_commits_and_a_turn_one_job_actor(reprise, model):
    steps, around_the_steps = 20, 10
    for n in range(steps):
        (reprise.folder / f"{n}.txt").write_text("old\n")
    model.say(*(call("read_file", path=f"{n}.txt") for n in range(steps)), "done")
    assert steps < messages_sent(reprise)["commit"] <= 2 * steps + around_the_steps
    model.say(*(execute(f"echo new > {n}.txt") for n in range(steps)), "done")
    sent = messages_sent(reprise, "--yolo")
    assert sent["commit"] <= 4 * steps + around_the_steps
    assert (sent["spawn"], sent["run_command"]) == (1, steps)
    assert len(reprise.entries("file_changes")) == steps


@pytest.mark.parametrize("mode", ["auto", SANDBOX])
def test_commands_that_share_an_actor_leave_nothing_in_it(reprise, model, mode):
    held = []

    def is_like_a_new_one():
        actors = reprise.processes("job")
        held[:] = [(one.num_fds(), one.num_threads(), one.children()) for one in actors]
        return len(held) == 2 and held[0] == held[1]  # the other is the supervisor's spare

    def step(_):
        if (n := len(model.requests)) < 5:  # long enough for the tracer to start its standby
            return execute(f"echo {n} | tee {n}.txt; sleep 0.06; exit {n % 2}")
        with suppress(AssertionError):
            wait_for(is_like_a_new_one, patience_s=10)
        return "done"

    model.otherwise = step
    reprise.run("-p", "go", "--permissions", mode)
    assert held == [held[0], held[0]]
    failed = "[ended with exit code 1]"
    assert model.requests[-1].results == [f"1\n{failed}", "2", f"3\n{failed}", "4"]
    changed = [
        [one["path"] for one in entry["changes"]] for entry in reprise.entries("file_changes")
    ]
    assert [one for one in changed if one] == [[f"{reprise.folder}/{n}.txt"] for n in range(1, 5)]


@pytest.mark.thorough
def test_an_actor_is_not_shared_after_a_timeout_a_survivor_or_its_death(reprise, model):
    def kill_the_actor(seen):
        actor = psutil.Process(int(seen.last))
        assert actor in reprise.processes("job")
        actor.send_signal(signal.SIGKILL)
        wait_for(lambda: "refused:gone" in (reprise.home / "messages.log").read_text())
        return execute("echo $PPID # after the kill")

    model.say(
        execute("echo $PPID"),
        execute("echo $PPID; sleep 60", timeout=1),
        execute("echo $PPID; sleep 60 &"),
        execute("echo $PPID # after the survivor"),
        kill_the_actor,
        "done",
    )
    reprise.run("--yolo", "-p", "go", env={"REPRISE_LOG_MESSAGES": "1"})
    first, *others = (int(one.split()[0]) for one in model.requests[-1].results)
    assert first == others[0] and len(set(others)) == 4


async def test_the_shared_actor_ends_with_the_turn(reprise, model):
    model.say(execute("echo $PPID"), "done")
    async with terminal(reprise) as screen:
        talk = await screen.open(permissions="auto")
        await talk.ask("go")
        await until(lambda: not is_running(int(model.requests[-1].last)), "its actor ending")
