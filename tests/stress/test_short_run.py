import sqlite3
from contextlib import closing

import pytest

from reprise.actors.tracing import seccomp
from tests.stress import checker
from tests.stress.chaos import Chaos
from tests.stress.late_write import late_write
from tests.support.script import call

pytestmark = pytest.mark.thorough


def test_a_short_chaos_run(reprise):
    assert Chaos(reprise, seed=7).run(kills=12, pause_s=0.15, long_stops=False) == []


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
