"""The store on a real disk that is small, full or read-only, for a user who is not root."""

import os
import shutil
import sqlite3
import threading
from contextlib import closing

import pytest

from reprise.actors.protocol.content import ToolResult
from reprise.actors.store.database import Database
from tests.support.histories import save
from tests.support.product import wait_for
from tests.support.script import Reply, call, calls
from tests.support.small_disk import MB, small_disk

pytestmark = pytest.mark.thorough


def assert_readable(reprise, word):
    (session,) = reprise.sessions()
    assert word in reprise.run("sessions", "show", session["id"]).stdout
    assert session["id"] in reprise.run("sessions", "search", word).stdout
    reprise.run("sessions", "export", session["id"], "out.jsonl", "--force")
    assert word in (reprise.folder / "out.jsonl").read_text()


def test_job_logs_leave_room_for_the_store(reprise, model):
    floods = [("execute", {"command": f"yes {n}", "background": True}) for n in range(6)]
    model.say(call("execute", command="yes"), calls(*floods), call("wait_jobs"))
    model.say(*[call("execute", command=f"yes again {n}") for n in range(3)])
    model.say(call("execute", command="echo still $((6 * 7))"), "done")
    with small_disk(reprise, 60) as disk:
        done = reprise.run("-p", "--yolo", "flood")
        assert done.stdout.startswith("done\n") and "not saved" not in done.stderr
        assert "disk" in model.requests[1].text and "still 42" in model.requests[-1].text
        assert disk.free > 10 * MB


@pytest.mark.long
def test_reading_needs_neither_space_nor_write_access_and_sees_the_log(reprise, model):
    with small_disk(reprise, 20) as disk:
        reprise.run("-p", "about walruses")
        disk.fill()
        assert_readable(reprise, "walruses")
        assert "cannot write" in reprise.run("-p", "more", status=1).stderr
        (disk.root / "filler").unlink()

        model.say(Reply(hold=(hold := threading.Event())))
        reprise.start("-p", "-c", "about narwhals")
        wait_for(lambda: len(model.requests) == 2)
        reprise.kill_all()
        hold.set()
        assert b"narwhals" not in (disk.root / "reprise.sqlite").read_bytes()
        log = (disk.root / "reprise.sqlite-wal").read_bytes()
        for keeps_index in (True, False):
            if not keeps_index:
                (disk.root / "reprise.sqlite-shm").unlink()
            disk.remount("ro")
            assert_readable(reprise, "narwhals")
            disk.remount("rw")
        disk.root.chmod(0o500)
        assert_readable(reprise, "narwhals")
        disk.root.chmod(0o700)
        disk.fill()
        assert_readable(reprise, "narwhals")
        assert (disk.root / "reprise.sqlite-wal").read_bytes() == log


@pytest.mark.parametrize(("released", "leave"), [(False, 0), (True, 0), (True, 3 * MB)])
@pytest.mark.long
def test_deleting_frees_a_full_disk(reprise, released, leave):
    path = reprise.root / "made.sqlite"
    with closing(Database(path)) as database:
        database.prepare()
        with database.writing(sync=False) as sql:
            words = (f"zebrafish {os.urandom(600).hex(' ', 4)}" for _ in range(2000))
            save(sql, "reprise-big", *words, folder=reprise.folder)
            for size in (15 * MB, *[20_000] * 300):
                key = os.urandom(32).hex()
                sql.execute("INSERT INTO blobs VALUES (?, ?)", (key, b"zebrafish" * (size // 9)))
                sql.execute("INSERT INTO blob_uses VALUES (1, ?)", (key,))
            kept = ToolResult(call="c", name="ls", status="ok", text="kept " * MB)
            save(sql, "reprise-kept", "bystander", "yes", kept, folder=reprise.folder)
        if released:
            database.sql.executescript("PRAGMA auto_vacuum = NONE; VACUUM")
    with small_disk(reprise, 60) as disk:
        shutil.copy(path, disk.root / "reprise.sqlite")
        if not leave:
            reprise.run("-p", "makes the reserve")
        disk.fill(leave)
        said = reprise.run("sessions", "delete", "reprise-big").stderr.splitlines()
        said = [line for line in said if "waiting for the database" not in line]  # a busy machine
        assert said == ["reprise: deleted reprise-big"]
        assert disk.free > leave + 25 * MB
        shutil.copy(disk.root / "reprise.sqlite", path)
        assert "bystander" in reprise.run("sessions", "show", "kept").stdout
    assert path.stat().st_size < 7 * MB and b"zebrafish" not in path.read_bytes()
    with closing(sqlite3.connect(path)) as sql:
        assert sql.execute("PRAGMA integrity_check").fetchone() == ("ok",)
