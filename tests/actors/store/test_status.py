"""The status of saved sessions, including those of the first release."""

import fcntl
import json
import sqlite3
from contextlib import closing

import pytest

from reprise.actors.protocol.status import Status
from reprise.actors.store.read_only import read_only
from reprise.actors.store.schema import MIGRATIONS
from reprise.actors.store.status import statuses

USER, RESULT, NOTE = ("user", {}), ("tool_result", {}), ("note", {})
ANSWER = ("assistant", {"stop": "done"})
STOP, FAILURE = ("halt", {"outcome": "interrupted"}), ("halt", {"outcome": "failed"})
CRASH = ("halt", {"outcome": "interrupted", "reason": "the turn was cut off by a crash"})
PARKED = {"work": {"status": {"phase": "waiting_until", "until": 5.0}}}
CASES = {  # its branch, its slots, its owner, and its status
    "answered": ([USER, ANSWER, NOTE], {}, None, Status("done")),
    "recovered": ([USER, FAILURE, USER, ANSWER], {}, None, Status("done")),
    "failed": ([USER, ANSWER, USER, FAILURE, NOTE], {}, None, Status("failed")),
    "stopped": ([USER, STOP, NOTE], {}, None, Status("stopped")),
    "unanswered": ([USER, ANSWER, RESULT], {}, None, Status("stopped")),
    "only asked": ([USER], {}, None, Status("stopped")),
    "opened since": ([USER, CRASH, USER], {}, "alive", Status("cut_off")),
    "crashed": ([USER], {"turn": {}}, "dead", Status("cut_off")),
    "swept": ([USER], {"turn": {}}, "gone", Status("cut_off")),
    "running": ([USER], {"turn": {}}, "alive", Status("working")),
    "card": ([USER, ANSWER], {"turn": {"asking": "c"}}, None, Status("waiting_for_you")),
    "plan": ([USER, ANSWER], {"plan_card": {"text": "1"}}, None, Status("waiting_for_you")),
    "parked": ([USER], PARKED, "alive", Status("waiting_until", 5.0)),
    "parked and dead": ([USER], PARKED, "dead", Status("cut_off")),
    "server": ([USER, ANSWER], {"work": {"status": None}}, "alive", Status("done")),
    "left": ([USER, ANSWER], {"cut_off": PARKED["work"]}, "alive", Status("cut_off")),
    "damaged": ([USER, ANSWER], {"work": "text"}, "dead", Status("done")),
}


def save(path, formats):
    with closing(sqlite3.connect(path)) as sql, sql:
        sql.executescript(";\n".join([*MIGRATIONS[:formats], f"PRAGMA user_version = {formats}"]))
        for name, (branch, slots, owner, _) in CASES.items():
            tip = None
            sql.execute(
                "INSERT INTO sessions (id, folder, created, updated) VALUES (?, '/', 0, 0)", (name,)
            )
            for number, (kind, body) in enumerate(branch):
                row = (f"{name}{number}", tip, kind, json.dumps({"type": kind, **body}))
                sql.execute("INSERT INTO entries VALUES (NULL, ?, ?, ?, 0, ?)", row)
                tip = row[0]
                sql.execute("UPDATE sessions SET tip = ? WHERE id = ?", (tip, name))
            sql.execute("INSERT INTO leases VALUES (?, ?, 1, NULL)", (name, owner))
            rows = [(name, key, json.dumps(value)) for key, value in slots.items()]
            sql.executemany("INSERT INTO slots VALUES (?, ?, ?)", rows)
        sql.execute("DELETE FROM unindexed")


@pytest.mark.parametrize("formats", [2, len(MIGRATIONS)])
def test_each_session_has_its_true_status_and_nothing_is_written(tmp_path, formats):
    path = tmp_path / "reprise.sqlite"
    save(path, formats)
    before = path.read_bytes()
    for run in ("alive", "dead"):
        (tmp_path / run).mkdir()
        (tmp_path / run / "pulse").touch()
    with (tmp_path / "alive" / "pulse").open() as pulse, read_only(path) as sql:
        fcntl.flock(pulse, fcntl.LOCK_EX)
        for found in (statuses(sql, tmp_path), statuses(sql, tmp_path, list(CASES))):
            assert {name: found[name] for name in CASES} == {n: c[3] for n, c in CASES.items()}
    assert path.read_bytes() == before


def test_the_status_follows_the_tip_and_goes_with_the_session(tmp_path):
    save(tmp_path / "db", len(MIGRATIONS))
    with closing(sqlite3.connect(tmp_path / "db")) as sql:
        sql.execute("UPDATE sessions SET tip = 'failed1' WHERE id = 'failed'")
        assert statuses(sql, tmp_path)["failed"] == Status("done")
        sql.execute("DELETE FROM sessions")
        assert not sql.execute("SELECT * FROM endings").fetchall()
