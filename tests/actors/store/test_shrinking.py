"""Deleting gives the space back, in steps after any of which it may be killed."""

import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from reprise.actors.protocol.store import EraseSession
from reprise.actors.store import branches, catalog, reserve, scrubber, search, writes
from reprise.actors.store.database import Database
from reprise.actors.store.read_only import read_only
from tests.support.histories import LEASE, fork, save

MB = 1024 * 1024


def released(path, version):
    dump = Path(__file__).with_name(f"format_{version}.sql").read_text(encoding="utf-8")
    with closing(sqlite3.connect(path)) as sql:
        sql.executescript(dump.replace("{workspace}", "/"))


def with_erased_session(path):
    database = Database(path)
    database.prepare()
    with database.writing(sync=False) as sql:
        save(sql, "big", "shared", "reply")
        fork(sql, "big", "small")
        for entry in save(sql, "big", *(f"zebrafish {n} " * 50 for n in range(450)))[:3]:
            sql.execute("INSERT INTO blobs VALUES (?, ?)", (entry, b"zebrafish" * 300_000))
            sql.execute("INSERT INTO blob_uses SELECT seq, id FROM entries WHERE id = ?", (entry,))
        save(sql, "small", "later")
    assert database.empty_log() and path.stat().st_size > 8 * MB
    with database.erasing() as sql:
        writes.erase_session(sql, EraseSession(session="big", lease=LEASE, purge=False))
    return closing(database)


def assert_sound(sql):
    assert sql.execute("PRAGMA integrity_check").fetchone()[0] == "ok"
    kept = branches.page(sql, catalog.get(sql, "small").tip)
    assert [entry.body.text for entry in kept] == ["shared", "reply", "later"]
    assert [search.search(sql, word, None, limit=0).total for word in ("later", "zebrafish")] == [
        1,
        0,
    ]


def finish(database):
    list(scrubber.steps(database))
    assert database.empty_log() and b"zebrafish" not in database.path.read_bytes()
    with database.reading() as sql:
        assert_sound(sql)


@pytest.mark.parametrize("version", [None, 1, 2])
@pytest.mark.parametrize("is_short", [False, True])
def test_the_file_shrinks(tmp_path, monkeypatch, version, is_short):
    monkeypatch.setattr(reserve, "is_short", lambda _: is_short)
    if version:
        released(tmp_path / "db", version)
    with with_erased_session(tmp_path / "db") as database:
        finish(database)
        assert database.path.stat().st_size < MB // 2


@pytest.mark.thorough
@pytest.mark.parametrize("version", [None, 2])
def test_a_scrub_that_is_cut_off_after_any_step_is_finished_by_the_next(tmp_path, version):
    if version:
        released(tmp_path / "db", version)
    with with_erased_session(tmp_path / "db") as database:
        for step, _ in enumerate(scrubber.steps(database)):
            for suffix in ("", "-wal"):
                shutil.copy(tmp_path / f"db{suffix}", tmp_path / f"{step}{suffix}")
            with closing(Database(tmp_path / str(step))) as survivor:
                survivor.prepare()
                assert_sound(survivor.sql)
                finish(survivor)
        assert step > 8


@pytest.mark.skipif(sys.platform != "linux", reason="holes are made only on Linux")
def test_a_large_released_database_that_is_in_use_gives_its_blocks_back(tmp_path, monkeypatch):
    monkeypatch.setattr(scrubber, "_QUICK_REWRITE_BYTES", 0)
    released(path := tmp_path / "db", 2)
    with with_erased_session(path) as database:
        database.sql.execute("UPDATE leases SET owner = 'another terminal'")
        finish(database)
        assert path.stat().st_size > 8 * MB and path.stat().st_blocks * 512 < MB
        with database.writing(sync=False) as sql:  # the holes are used again
            sql.execute("INSERT INTO blobs VALUES ('new', ?)", (data := os.urandom(5 * MB),))
        assert database.empty_log()
    with read_only(path) as sql:
        assert_sound(sql)
        assert branches.blob(sql, "new") == data


def test_reading_an_earlier_format_does_not_upgrade_it(tmp_path):
    released(path := tmp_path / "db", 1)
    before = path.read_bytes()
    with read_only(path) as sql:
        assert search.search(sql, "question", None, limit=1).total == 1
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]
