"""When a goal's work has stalled, and which files belong to its check."""

import pytest

from reprise.actors.conversation.features.goals import check_files
from reprise.actors.conversation.features.goals.rounds import Rounds
from reprise.actors.protocol.files import FileChange, FileState, Rename

OLD, NEW = FileState(kind="file", blob="a"), FileState(kind="file", blob="b")


@pytest.mark.parametrize(
    ("round_of", "stalls_in"),
    [
        (lambda n: (0, f"2 failed in 0.{n}s at 0x7f{n}e"), 4),
        (lambda n: (n % 2, "failed"), 5),
        (lambda n: (n % 4, "failed"), 7),
        (lambda n: (0, "z" * n), 7),
        (lambda n: (n, "failed"), None),
        (lambda n: (n // 3, "failed"), None),
    ],
)
def test_stalling(round_of, stalls_in):
    rounds, stalled = Rounds(), []
    for number in range(1, 30):
        files, output = round_of(number)
        rounds = rounds.after(files, 1, output)
        stalled += [number] * rounds.is_stalled
    assert next(iter(stalled), None) == stalls_in


def reported(command, *steps):
    changes = check_files.changes_after({}, steps, command, "/w")
    return {one.path: one.change for one in check_files.changed_files(changes)}


@pytest.mark.parametrize(
    ("command", "own", "others"),
    [
        ("pytest -q", ["tests/data/a.json", "x/test_a.py", "conftest.py"], ["src/contest.py"]),
        ("npm test", ["package.json", "src/a.test.ts", "jest.config.js"], ["src/a.ts"]),
        ("go test ./...", ["a/b_test.go"], ["a/b.go"]),
        ("make -f rules all", ["rules", "Makefile", "scripts/check.sh"], ["all"]),
        ("cd sub && bash -e 'my gate' input", ["sub/my gate"], ["sub/input"]),
        ("timeout 5 ./gate && python3 -u probe.py", ["gate", "probe.py"], ["app.py"]),
        ("bash -c 'sh gate'", ["gate"], []),
        ("diff out.txt expected.txt", ["expected.txt"], ["out.txt", "tests/test_a.py"]),
        ("test -f made && grep -q x a.py", [], ["made", "a.py"]),
        ("mypy src/", ["pyproject.toml"], ["src/a.py"]),
    ],
)
def test_the_checks_own_files(command, own, others):
    steps = [FileChange(path=f"/w/{name}", before=OLD, after=NEW) for name in own + others]
    assert reported(command, *steps) == dict.fromkeys(own, "edited")


def test_a_folder_that_was_moved_is_reported_and_a_file_that_was_put_back_is_not():
    edit = FileChange(path="/w/Makefile", before=OLD, after=NEW)
    move = Rename(source="/w/tests", path="/w/old")
    assert reported("make", edit, edit.inverted(), move) == {"tests": "deleted"}


@pytest.mark.parametrize(
    ("command", "output", "missing"),
    [
        ("true && pytset -q", "bash: line 1: pytset: command not found", "pytset"),
        ("/opt/gate", "/bin/bash: line 1: /opt/gate: No such file or directory", "/opt/gate"),
        ("/w2/gate", "bash: line 1: /w2/gate: No such file or directory", "/w2/gate"),
        ("./gate", "bash: line 1: ./gate: No such file or directory", None),
        ("bash gate", "bash: gate: No such file or directory", None),
        ("./gate", "./gate: line 2: helper: command not found", None),
    ],
)
def test_programs_that_the_model_cannot_be_meant_to_write(command, output, missing):
    assert check_files.missing_program(command, output, "/w") == missing
