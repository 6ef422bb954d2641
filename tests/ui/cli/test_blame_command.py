import json
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from reprise.actors.protocol.blame import ReadBlame
from reprise.actors.protocol.files import MAX_JOURNALED_BYTES
from reprise.actors.runtime.errors import Refused
from reprise.actors.store.blame import read_blame
from reprise.actors.store.read_only import read_only
from reprise.ui.cli.completer import complete
from reprise.ui.session.blame import select
from tests.support.script import Reply, call


@pytest.mark.thorough
def test_lines_are_traced_across_sessions_subagents_and_forks_and_opened(reprise, model):
    file = reprise.folder / "a.py"
    model.say(call("write_file", path="a.py", content="one\ntwo\n"), Reply("written"))
    reprise.run("-p", "--yolo", "--session-id", "s", "write \x1b]0;title\x07it")
    model.say(Reply("nothing"))
    reprise.run("-p", "--session", "s", "a later message")
    model.say(
        call("task", description="add to it"),
        call("execute", command="echo three >> a.py; mv a.py b:2"),
        Reply("added"),
        Reply("finished"),
    )
    reprise.run("-p", "--yolo", "--fork", "s", "--name", "copy", "delegate")
    file = file.with_name("b:2")
    file.write_text("mine \x1b[2J\n" + file.read_text())

    found = json.loads(reprise.run("blame", "b:2", "--json").stdout)
    assert [(one["line"], one["turn"], one["prompt"]) for one in found] == [
        (1, None, None),
        (2, 1, "write it"),
        (3, 1, "write it"),
        (4, 3, "delegate"),
    ]
    assert (found[1]["session"], found[3]["title"]) == ("s", "copy")
    shown = reprise.run("blame", "b:2:1-2").stdout
    assert "not written by a conversation" in shown and found[1]["open"] in shown
    assert "\x1b" not in shown and "delegate" not in shown

    listed = reprise.run("-p", "--session", "s", "/blame b:2").stdout
    assert "Line 4 › delegate" in listed and "Line 1: not written" in listed
    model.say(Reply("hello"))
    reprise.run("-p", "--session", "s", "hello")
    assert "delegate" not in model.requests[-1].text

    model.say(Reply("there"))
    reprise.run("-p", *shlex.split(found[1]["open"])[1:])
    reprise.run("-p", "-c", "and here")
    assert "written" in model.requests[-1].text and "a later" not in model.requests[-1].text
    assert "a later message" in reprise.run("sessions", "show", "s").stdout
    assert file.read_text().endswith("three\n")


@pytest.mark.parametrize("version", [1, 2])
def test_the_changes_in_an_older_database_are_found_without_upgrading_it(tmp_path, version):
    dump = Path(__file__).parents[2] / f"actors/store/format_{version}.sql"
    with closing(sqlite3.connect(tmp_path / "db")) as old:
        old.executescript(dump.read_text(encoding="utf-8").replace("{workspace}", str(tmp_path)))
    with read_only(tmp_path / "db") as sql:
        blame = read_blame(sql, ReadBlame(path=str(tmp_path / "a.txt"), data=b"mine\nnew\n"))
    assert blame.lines == (None, 0)


@pytest.mark.parametrize(
    ("words", "why"),
    [
        ("none", "there is no file none$"),
        ("none:1", "there is no file none$"),
        ("f:x", "PATH:LINE"),
        (".", "is a folder"),
        ("f/g", "Not a directory"),
        ("/dev/null", "not a file"),
        ("binary", "is a binary file"),
        ("huge", "over 20 MB"),
        ("f:0", "no line 0"),
        ("f:3", "no line 3: it has 2 lines"),
        ("f:2-1", "ends before it begins"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tmp_path, words, why):
    (tmp_path / "f").write_text("a\nb\n")
    (tmp_path / "binary").write_bytes(b"\x7fELF\0\0\0\x01\x02\x03" * 20)
    with (tmp_path / "huge").open("wb") as huge:
        huge.truncate(MAX_JOURNALED_BYTES + 1)
    with pytest.raises(Refused, match=why):
        select(str(tmp_path), words)


def test_the_shell_completes_the_commands_and_their_arguments():
    assert "blame" in complete([], "bl")[1] and complete(["blame"], "")[0] == "files"
    assert "revert" in complete(["sessions"], "rev")[1]
    assert "--dry-run" in complete(["sessions", "revert", "s", "1"], "--d")[1]
