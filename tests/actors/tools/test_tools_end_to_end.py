import os
import re
import shlex

import pytest

from reprise.actors.protocol.content import blob_key
from tests.support.script import call, calls

pytestmark = pytest.mark.thorough


def test_an_allowed_prefix_approves_nothing_joined_to_it(reprise, model):
    tails = ["&& touch marker", "; touch marker", "| touch marker", "\ntouch marker"]
    tails += ["$(touch marker)", "> marker"]
    (reprise.folder / ".env").write_text("KEY=hunter2")
    model.say(
        calls(
            *(("execute", {"command": f"ls {tail}"}) for tail in tails),
            ("write_file", {"path": "marker", "content": ""}),
            ("read_file", {"path": ".env"}),
            ("edit_file", {"path": ".env", "old_string": "KEY=hunter3", "new_string": ""}),
            ("execute", {"command": "cat .e*"}),
            ("read_file", {"path": "../it's/outside"}),
        ),
        call("execute", command="mkdir made && ls"),
        "Done.",
    )
    done = reprise.run("-p", "--allow", "execute(ls)", "--allow", "execute(mkdir)", "go", status=3)
    assert sorted(os.listdir(reprise.folder)) == [".env", "made"]
    *refused, listed = model.requests[-1].results
    assert [text.startswith("Not run") for text in refused] == [True] * 11
    assert listed == "made"
    assert "--allow 'execute(touch)'" in done.stderr
    (hint,) = re.findall(r"(--allow .*it.*) would allow", done.stderr.splitlines()[-1])
    assert shlex.split(hint) == ["--allow", f"read({reprise.folder.parent}/it's/**)"]


def test_old_bytes_are_saved_and_odd_files_survive_a_turn(reprise, model):
    old = b"one\r\ncaf\xe9\r\n"
    (path := reprise.folder / "notes").write_bytes(old)
    (reprise.folder / os.fsdecode(b"\xff")).write_text("café")
    model.say(
        calls(("ls", {}), ("grep", {"pattern": "café"})),
        call("edit_file", path="notes", old_string="one\ncafé", new_string="1\n2\ncafé"),
        call("write_file", path=".git/config", content=""),
        "Done.",
    )
    reprise.run("-p", "--permissions", "accept-edits", "go", status=3)
    listed, found, edited, refused = model.requests[-1].results
    assert (listed, found) == ("notes (11 bytes)\n\\xff (5 bytes)", "notes:2:café\n\\xff:1:café")
    assert (edited, path.read_bytes()) == ("Edited notes.", b"1\r\n2\r\ncaf\xe9\r\n")
    assert "git's own data" in refused
    (saved,) = reprise.entries("file_changes")
    assert saved["changes"][0]["before"]["blob"] == blob_key(old)
    assert any(blob_key(old) in row for row in reprise.sql("SELECT * FROM blobs"))
