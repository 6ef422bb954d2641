"""A locked database, a full disk, a frozen writer and a damaged file."""

import resource
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from reprise.actors.protocol.gateway import DeleteSession
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.store_calls import WAITING
from tests.support.gateway import terminal
from tests.support.product import wait_for
from tests.support.screen import Screen
from tests.support.script import Reply, call

pytestmark = pytest.mark.thorough

FROZEN_WRITER = """
import os, signal, sys
from pathlib import Path
from reprise.actors.store.database import Database
with Database(Path(sys.argv[1])).writing(sync=False):
    print(flush=True)
    os.kill(os.getpid(), signal.SIGSTOP)
"""


@pytest.mark.long
def test_a_locked_database_is_a_visible_wait_and_then_a_clear_exit(reprise, model):
    reprise.run("-p", "first")
    with closing(sqlite3.connect(reprise.home / "reprise.sqlite", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert len(reprise.sessions()) == 1
        reprise.configure("database_wait_s = 2.5")
        for process in [reprise.start("-p", *flags, "lost") for flags in ([], ["-c"])]:
            done = reprise.finish(process)
            assert done.returncode == 1 and "gave up" in done.stderr
            assert "another process is using the data folder" in done.stderr

        reprise.configure("")
        patient = reprise.start("-p", "-c", "second", bufsize=0)
        assert b"waiting for the database" in patient.stderr.readline()
        assert len(model.requests) == 1
    assert reprise.finish(patient).stdout == "ok\n"


async def test_a_deletion_that_the_database_refuses_keeps_the_history_for_another_try(reprise):
    async with terminal(reprise) as screen:
        talk = await screen.open()
        await talk.ask("hello")
        saved = reprise.entries()
        reprise.sql("CREATE TRIGGER t BEFORE DELETE ON entries BEGIN SELECT RAISE(ABORT,'no'); END")
        with pytest.raises(Refused, match="refused the change: no"):
            await screen.client.call(DeleteSession(session=talk.id))
        assert (await screen.open("existing", talk.id)).view.tip and reprise.entries() == saved
        reprise.sql("DROP TRIGGER t")
        await screen.client.call(DeleteSession(session=talk.id))
        assert reprise.entries() == []


def test_a_full_disk_holds_back_side_effects_until_saving_catches_up(reprise, model):
    full = threading.Event()
    model.say(Reply(calls=call("execute", command="touch marker").calls, hold=full), "done")
    process = reprise.start("-p", "--yolo", "go", bufsize=0)
    wait_for(lambda: model.requests)
    (store,) = reprise.processes("store")
    limits = store.rlimit(resource.RLIMIT_FSIZE)
    store.rlimit(resource.RLIMIT_FSIZE, (1, limits[1]))
    full.set()
    assert b"not saved yet: cannot write" in process.stderr.readline()
    assert not (reprise.folder / "marker").exists() and reprise.entries("assistant") == []

    store.rlimit(resource.RLIMIT_FSIZE, limits)
    done = reprise.finish(process)
    assert (done.stdout, done.stderr) == ("done\n", "reprise: saving has caught up\n")
    assert (reprise.folder / "marker").exists() and len(reprise.entries("assistant")) == 2


@pytest.mark.long
def test_a_writer_that_froze_inside_a_transaction_is_ended(reprise):
    reprise.run("-p", "first")
    command = [sys.executable, "-c", FROZEN_WRITER, reprise.home / "reprise.sqlite"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=reprise.environment) as frozen:
        try:
            frozen.stdout.readline()
            assert reprise.run("-p", "-c", "second").stdout == "ok\n"
            assert frozen.wait(10) == -9
        finally:
            frozen.kill()


def test_a_newer_format_is_refused_and_left_alone(reprise):
    reprise.run("-p", "first")
    reprise.sql("PRAGMA user_version = 99")
    before = reprise.entries()
    for arguments in (["-p", "x"], ["sessions"]):
        assert "upgrade Reprise" in reprise.run(*arguments, status=1).stderr
    assert reprise.entries() == before


def test_an_open_screen_says_when_the_format_has_become_newer(reprise, model):
    with Screen(reprise) as screen:
        screen.submit("first")
        wait_for(lambda: reprise.entries("assistant"))
        screen.idle()
        reprise.sql("PRAGMA user_version = 99")
        before = reprise.entries()
        screen.submit("second")
        screen.until(lambda: b"upgrade Reprise" in screen.raw)
    assert reprise.entries() == before


@pytest.mark.parametrize("lost", ["header", "entries", "sessions"])
@pytest.mark.long
def test_a_damaged_database_is_reported_kept_and_salvaged(reprise, model, lost):
    model.say(*[call("execute", command=f"seq {n} 2000") for n in range(6)], "the answer")
    reprise.run("-p", "--yolo", "the question")
    assert "FAIL" not in reprise.run("doctor").stdout
    assert "intact" in reprise.run("doctor", "--salvage").stdout
    path, saved = reprise.home / "reprise.sqlite", reprise.entries()
    roots = dict(reprise.sql("SELECT name, rootpage FROM sqlite_master"))
    with path.open("r+b") as file:
        file.seek((roots.get(lost, 1) - 1) * 4096)
        file.write(b"\xa5" * 4096)
    damaged = path.read_bytes()

    said = reprise.run("-p", "-c", "x", status=1).stderr
    said = said.replace(f"reprise: {WAITING}\n", "")  # on a busy machine, the store starts late
    assert "is damaged" in said and "doctor --salvage" in said and said.count("\n") == 1
    assert "FAIL  store" in reprise.run("doctor", status=1).stdout
    assert path.read_bytes() == damaged or lost == "entries"  # where the lease could be taken
    damaged = path.read_bytes()

    assert "sessions: 1," in reprise.run("doctor", "--salvage").stdout
    assert next(reprise.home.glob("*.backup")).read_bytes() == damaged
    assert reprise.entries() == saved
    reprise.run("-p", "--session", reprise.sessions("--all")[0]["id"], "go on")
    assert model.requests[-1].messages[-2:] == [("assistant", "the answer"), ("user", "go on")]


@pytest.mark.long
def test_salvage_bridges_an_entry_that_is_gone(reprise, model):
    model.say(call("execute", command="echo lost"), "the answer")
    reprise.run("-p", "--yolo", "the question")
    with closing(sqlite3.connect(reprise.home / "reprise.sqlite")) as database, database:
        database.execute("UPDATE entries SET body = '{' WHERE kind = 'tool_result'")
    assert "is damaged" in reprise.run("-p", "-c", "x", status=1).stderr
    assert "places: 1" in reprise.run("doctor", "--salvage").stdout
    reprise.run("-p", "-c", "go on")
    assert all(
        text in model.requests[-1].text for text in ("the question", "was lost", "the answer")
    )


def test_doctor_names_a_dead_endpoint(reprise, model):
    model.close()
    assert f"FAIL  endpoint cannot reach {model.url}" in reprise.run("doctor", status=1).stdout
