import shlex

import pytest

from tests.support.screen import Screen
from tests.support.script import Reply, call

pytestmark = pytest.mark.thorough


def two_turns(reprise, model):
    file = reprise.folder / "a.txt"
    file.write_bytes(b"caf\xe9 un\r\ndeux\r\ntrois\r\nquatre\r\ncinq")
    model.say(call("edit_file", path="a.txt", old_string="deux", new_string="two"), Reply("First"))
    reprise.run("-p", "--yolo", "--session-id", "s", "translate two")
    model.say(call("execute", command="sed -i s/cinq/five/ a.txt"), call("read_file", path="a.txt"))
    model.say(Reply("Second"))
    reprise.run("-p", "--yolo", "--session", "s", "translate five")
    return file


@pytest.mark.long
def test_a_script_reverts_a_turn_and_the_model_must_read_the_file_again(reprise, model):
    file = two_turns(reprise, model)
    both = file.read_bytes()
    file.write_bytes(both.replace(b"two", b"zwei"))
    refused = reprise.run("sessions", "revert", "s", "1", "--yes", status=1)
    assert "a.txt conflicts with later changes at line 2" in refused.stderr
    assert b"zwei" in file.read_bytes()

    file.write_bytes(both)
    assert "+deux" in reprise.run("sessions", "revert", "s", "1", "--dry-run").stdout
    assert "+deux" in reprise.run("-p", "-c", "/revert 1", status=1).stderr
    assert file.read_bytes() == both
    reprise.run("sessions", "revert", "s", "1", "--yes")
    reverted = b"caf\xe9 un\r\ndeux\r\ntrois\r\nquatre\r\nfive"
    assert file.read_bytes() == reverted

    model.say(call("write_file", path="a.txt", content="all new"), Reply("Third"))
    reprise.run("-p", "--yolo", "-c", "replace it")
    assert "reverted turn 1" in model.requests[-1].text and file.read_bytes() == reverted
    reprise.run("sessions", "undo", "s", "--yes")
    assert "undid the revert of" in reprise.run("sessions", "undo", "s", "--yes").stderr
    assert file.read_bytes() == both


def test_the_screen_reverts_from_a_list_and_opens_the_turn_that_wrote_a_line(reprise, model):
    file = two_turns(reprise, model)
    with Screen(reprise, "--session", "s", rows=30) as screen:
        screen.wait("Second")
        screen.submit("/revert two")
        screen.wait("Revert one turn")
        screen.press("enter")
        screen.wait("Revert these changes")
        assert "deux" in screen.text
        screen.press("enter")
        screen.wait("Reverted “translate two”")
        assert b"deux" in file.read_bytes()
        screen.submit("/undo")
        screen.wait("Undo the revert of")
        screen.press("enter")
        screen.wait("Undid the revert of")
        assert b"two" in file.read_bytes()

        screen.submit("/blame a.txt:2")
        screen.wait("Line 2 › translate two")
        screen.press("enter")
        screen.wait("A copy of s up to turn 1")
        assert "First" in screen.text and "Second" not in screen.text
    opening = reprise.run("blame", "a.txt:5").stdout.splitlines()[1].partition(": ")[2]
    with Screen(reprise, *shlex.split(opening)[1:], rows=30) as screen:
        screen.wait("A copy of s up to turn 2")
    assert b"five" in file.read_bytes()
