"""What a release stored opens whole in every later one. Each format has a dump beside this file."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from reprise.actors.store.database import Database
from reprise.actors.store.schema import MIGRATIONS

RELEASED = (1, 2)


@pytest.mark.parametrize("version", RELEASED)
@pytest.mark.thorough
def test_a_stored_session_is_listed_continued_and_undone(reprise, model, version):
    dump = Path(__file__).with_name(f"format_{version}.sql").read_text(encoding="utf-8")
    reprise.home.mkdir()
    with closing(sqlite3.connect(reprise.home / "reprise.sqlite")) as database:
        database.executescript(dump.replace("{workspace}", str(reprise.folder)))
    (reprise.folder / "a.txt").write_text("new\n")
    (reprise.folder / "a.txt").chmod(0o644)

    assert [(one["title"], one["tags"]) for one in reprise.sessions()] == [("Kept 会话", ["old"])]
    assert "FAIL" not in reprise.run("doctor").stdout
    shown = reprise.run("sessions", "show", "kept").stdout
    assert "the report" in shown and "Left behind" not in shown
    assert "+old" in reprise.run("sessions", "undo", "kept", "--dry-run").stdout
    assert "add --yes" in reprise.run("sessions", "undo", "kept", status=1).stderr
    assert reprise.sql("PRAGMA user_version") == [(version,)]

    reprise.run("-p", "-c", "-m", "scripted", "go on")  # its own server is long gone
    sent = model.requests[0].text
    assert all(
        text in sent for text in ("The summary.", "last question", "Half an", "j1 sleep 600")
    )
    for _ in range(2):
        reprise.run("sessions", "undo", "kept", "--yes")
    assert (reprise.folder / "a.txt").read_text() == "old\n"


@pytest.mark.parametrize("version", RELEASED)
def test_no_migration_has_changed_since_its_dump_was_made(version):
    def schema(script):
        with closing(sqlite3.connect(":memory:")) as database:
            database.executescript(script)
            return set(database.execute("SELECT name, sql FROM sqlite_master WHERE sql NOT NULL"))

    dump = Path(__file__).with_name(f"format_{version}.sql").read_text(encoding="utf-8")
    assert schema(dump) == schema(";\n".join(MIGRATIONS[:version]))


def test_deletions_that_format_2_had_queued_survive_the_upgrade(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as old:
        old.executescript(Path(__file__).with_name("format_2.sql").read_text(encoding="utf-8"))
        old.executescript(
            "CREATE TABLE erased (stage INTEGER, entry INTEGER, PRIMARY KEY (stage, entry))"
            " WITHOUT ROWID; INSERT INTO erased VALUES (0, 7)"
        )
    with closing(Database(tmp_path / "db")) as database:
        database.prepare()
        assert list(map(tuple, database.sql.execute("SELECT * FROM erased"))) == [(0, 7)]
        assert database.sql.execute("PRAGMA user_version").fetchone()[0] == len(MIGRATIONS)
