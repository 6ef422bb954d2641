import pytest

from reprise.actors.protocol.rewind import FileLine, Move, Preview
from reprise.ui.session.commands.points import obstacle

FILE = FileLine(name="a.py", action="restore", trouble="conflict", why="has changed")
BRANCH = FileLine(name=".git/", action="leave", trouble="blocked", why="main moved", group="git")


@pytest.mark.parametrize(
    ("lines", "way_out"),
    [
        ((FILE,), "saves it and overwrites"),
        ((BRANCH,), "goes on without it"),
        ((BRANCH, FILE), "goes on without it, and saves and overwrites the files that changed"),
    ],
)
def test_a_refusal_says_what_force_would_do_to_the_thing_that_it_names(lines, way_out):
    assert f"--force {way_out}" in obstacle(Move(to="undo"), Preview(files=lines))
