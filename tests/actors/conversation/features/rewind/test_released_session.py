"""A session that the first release saved goes back and forth, from the middle of an undo."""

import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from reprise.actors.store.schema import MIGRATIONS
from tests.support.rewind_harness import picture

START = "mkdir d; echo 0 | tee a b d/x; ln -s a l"
TURNS = (
    "echo 1 > a",
    "mv d e; chmod 755 a; ln -sf b l; mkdir n; echo 2 > n/y; chmod 555 n",
    "rm b; mkdir b; echo 3 > b/z",
)
HALF_UNDONE = "echo 1 > a; chmod 755 a; echo 0 > b; ln -s b l"


def run(folder, script):
    subprocess.run(["sh", "-c", script], cwd=folder, check=True, capture_output=True, umask=0o022)
    return picture(folder)


@pytest.mark.thorough
def test_its_cut_off_undo_is_finished_and_each_turn_is_redone_and_undone(reprise):
    (again := reprise.root / "again").mkdir()
    photos = [run(again, script) for script in (START, *TURNS)]
    run(reprise.folder, HALF_UNDONE)
    rows = Path(__file__).with_name("released_session.sql").read_text(encoding="utf-8")
    reprise.home.mkdir()
    with closing(sqlite3.connect(reprise.home / "reprise.sqlite")) as database:
        database.executescript(";\n".join((*MIGRATIONS[:2], "PRAGMA user_version = 2")))
        database.executescript(rows.replace("{workspace}", str(reprise.folder)))

    for action, turns in (("redo", 2), ("redo", 3), ("undo", 2), ("undo", 1), ("undo", 0)):
        assert "partly" not in reprise.run("sessions", action, "kept", "--yes").stderr
        assert picture(reprise.folder) == photos[turns]
