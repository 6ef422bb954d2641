"""The exit status of going back when only some of the files can follow."""

import pytest

from tests.support.script import call

pytestmark = pytest.mark.thorough


@pytest.fixture
def written(reprise, model):
    """The session `s`, whose one turn changed the files `a` and `b`."""
    for name in "ab":
        (reprise.folder / name).write_text("old")
        model.say(
            call("read_file", path=name),
            call("edit_file", path=name, old_string="old", new_string="new"),
        )
    model.say("Done.")
    reprise.run("-p", "--yolo", "--session-id", "s", "go")
    return reprise


def block(path):
    """Not even force replaces a folder that has files in it."""
    path.unlink()
    path.mkdir()
    (path / "mine").touch()


@pytest.mark.parametrize(
    "words",
    [
        ("sessions", "undo", "s", "--yes", "--force"),
        ("sessions", "rewind", "s", "1", "--yes", "--force"),
        ("sessions", "revert", "s", "1", "--yes", "--force"),
        ("-c", "--yolo", "-p", "/undo --force"),
        ("-c", "--yolo", "-p", "/revert 1 --force"),
        ("-c", "--yolo", "--line", "/undo --force"),
    ],
    ids=" ".join,
)
@pytest.mark.long(but=["sessions undo s --yes --force", "-c --yolo -p /undo --force"])
def test_going_back_in_part_exits_3(written, words):
    block(written.folder / "b")
    done = written.run(*words, status=3)
    assert "not taken back: b" in done.stdout + done.stderr
    assert (written.folder / "a").read_text() == "old"


def test_a_whole_undo_and_a_dry_run_exit_0_and_a_partial_redo_exits_3(written):
    written.run("-c", "--yolo", "-p", "/undo")
    block(written.folder / "b")
    written.run("sessions", "redo", "s", "--dry-run", "--force")
    assert "partly" in written.run("sessions", "redo", "s", "--yes", "--force", status=3).stderr
    assert (written.folder / "a").read_text() == "new"
