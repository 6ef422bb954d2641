import json
import sqlite3
from contextlib import closing

import pytest

from reprise.actors.tracing import seccomp
from tests.stress import checker, task_checker
from tests.stress.chaos import Chaos
from tests.stress.landings import Landings
from tests.stress.late_write import late_write
from tests.stress.task_chaos import TaskChaos
from tests.support.script import call

pytestmark = pytest.mark.thorough


def test_a_short_chaos_run(reprise):
    assert Chaos(reprise, seed=7).run(kills=12, pause_s=0.15, long_stops=False) == []


@pytest.mark.long
def test_a_short_run_of_a_task_and_that_its_checker_can_fail(reprise):
    run = TaskChaos(reprise, seed=3)
    assert run.run(kills=30) == []

    task = run.tasks["task0"]
    reprise.run("sessions", "redo", task.name, "--yes")
    (task.folder / "ledgers/agent1").write_text("task0-main-command0")
    end = {"session": task.name, "event": "work.end", "outcome": "interrupted"}
    (reprise.root / "hooks").write_text(f"{json.dumps(end)}\n" * 2)
    task.quotas = [task_checker.Quota(until=9, listed=1, refused=[(0, "main"), (2, "main")])]
    with closing(sqlite3.connect(reprise.home / "reprise.sqlite")) as database, database:
        for old, new in [("task0-agent1", "task0-agent2"), ("goal is met", "goal is near")]:
            database.execute("UPDATE entries SET body = replace(body, ?, ?)", (old, new))
    found = task_checker.violations(reprise, task)
    task.requests_at_stop = 1
    found += task_checker.final_violations(reprise, [task])
    assert sorted({one.split(":")[0] for one in found}) == [
        *("goal not met", "hook repeated", "not reported once"),
        *([] if seccomp.obstacle() else ["not undone"]),
        *("request during a wait", "step repeated", "steps missing", "the end was not told"),
        "went on after a stop",
    ]


@pytest.mark.long
def test_a_short_run_of_landings_and_that_its_checker_can_fail(reprise):
    run = Landings(reprise, seed=2, workers=3)
    assert run.run(kills=1) == []
    (reprise.folder / "shared").write_text("<r0w2-r0w2_0>")
    assert {one.split(":")[0] for one in run.violations()} == {"lost", "landed twice"}


async def test_a_commit_that_arrives_after_a_change_of_hands_is_refused(reprise):
    assert await late_write(reprise) == []


def test_the_checker_notices_what_it_is_there_for(reprise, model):
    checker.install_audit(reprise)
    model.say(call("execute", command="echo run-1 | tee -a ran > traced-1"))
    reprise.run("-p", "--yolo", "--session-id", "s", "msg-a-2")
    assert checker.violations(reprise, {("s", "msg-a-2")}) == []

    reprise.run("-p", "-c", "msg-a-1 msg-a-2")
    (reprise.folder / "ran").write_text("run-1 run-1 run-2")
    (reprise.folder / "traced-2").touch()
    with closing(sqlite3.connect(reprise.home / "reprise.sqlite")) as database, database:
        database.execute("UPDATE sessions SET last_commit = '1:late'")
        database.execute("INSERT INTO slots VALUES ('s', 'work', '{}')")
        database.execute(
            "UPDATE entries SET body = (SELECT body FROM entries WHERE kind = 'assistant')"
            " WHERE kind = 'tool_result'"
        )
    found = checker.violations(reprise, {("s", "msg-a-3")})
    assert sorted({one.split(":")[0] for one in found}) == [
        "acknowledged and lost",
        *([] if seccomp.obstacle() else ["not journaled once, for its call"]),
        *("out of order", "run 2 times", "run but never saved"),
        *("saved twice", "two answers in a row", "two writers", "work left on record"),
    ]
