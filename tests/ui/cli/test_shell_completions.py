import os
from contextlib import closing
from pathlib import Path

import pytest

from reprise.ui.cli import completer, parsers
from reprise.ui.cli.parsers import SUBCOMMANDS
from tests.support.product import COMMAND
from tests.support.screen import Screen
from tests.support.sessions import add_session, store_at

TITLE = "a: $(touch ran) `touch ran` \x1b[31m\tb\nc"


@pytest.fixture
def saved(reprise):
    with closing(store_at(reprise.home / "reprise.sqlite")) as store:
        add_session(store.sql, "aaaa1111", reprise.folder, TITLE, add_tags=["x$(touch${IFS}ran)"])
        add_session(store.sql, "aaaa2222", reprise.folder, "Second")
        add_session(store.sql, "bbbb3333", "/elsewhere", "Third")


@pytest.fixture
def offered(reprise, saved, monkeypatch):
    monkeypatch.setenv("REPRISE_HOME", str(reprise.home))
    monkeypatch.chdir(reprise.folder)

    def offered(line):
        *before, word = line.split(" ")
        kind, found = completer.complete(before, word)
        assert all(meaning.isprintable() for meaning in found.values())
        return list(found) if kind == "words" else [kind, *found]

    return offered


def test_each_place_on_the_line_gets_its_own_kind_of_word(offered):
    here = ["reprise-aaaa2222", "reprise-aaaa1111"]
    expected = {
        "sess": ["folders", "sessions"],
        "--sand": ["--sandbox"],
        "-p --permissions a": ["accept-edits", "auto"],
        "--mode=j": ["--mode=json"],
        "--mode = j": ["json"],
        "--session ": here,
        "--session reprise-b": ["reprise-bbbb3333"],
        "--fork aaaa1": ["aaaa1111"],
        "--session a --yo": ["--yolo"],
        "--name ": [],
        "-- --sand": [],
        "sessions pru": ["prune"],
        "sessions --al": ["--all"],
        "sessions list --tag x": ["x$(touch${IFS}ran)"],
        "sessions delete -y ": here,
        "sessions resume ": here,
        "sessions resume a --sand": ["--sandbox"],
        "sessions export a ": ["files"],
        "sessions nonsense ": [],
        "attach ": here,
        "--resume ": here,
        "--export ": here,
        "--export a ": ["files"],
        "ps ": ["-h", "--help", "--json"],
        "--exp": ["--export"],
        "sessions import --from c": ["claude", "codex"],
        "sessions import a ": ["files"],
        "sessions rewind a --only ": ["files", "conversation"],
        "sessions tag a x": ["x$(touch${IFS}ran)"],
        "sessions show it's": [],
        "sessions export a --out=": ["files"],
        "trust add ": ["folders"],
        "web --session ": here,
        "web --yo": ["--yolo"],
        "hello --yo": ["--yolo"],
        "--version --yo": ["--yolo"],
        "completions f": ["fish"],
    }
    assert {line: offered(line) for line in expected} == expected


def test_every_command_and_flag_is_offered_without_being_listed_here(offered, capsys):
    assert offered("") == ["folders", *(one for one in SUBCOMMANDS if one != "--export")]
    assert set(offered("-")) >= set(parsers.conversation_parser()._option_string_actions)
    for command in SUBCOMMANDS:
        assert "--help" in offered(f"{command} --"), command
    assert capsys.readouterr() == ("", "")


def test_a_damaged_database_offers_nothing(offered, reprise):
    (reprise.home / "reprise.sqlite").write_bytes(b"not a database" * 100)
    assert offered("--session ") == []


SHELLS = {
    "bash": (["--norc", "-i"], 'eval "$(reprise completions bash)"'),
    "zsh": (["-f", "-i"], 'autoload compinit; compinit -uD; eval "$(reprise completions zsh)"'),
    "fish": (["-N", "-i"], "reprise completions fish | source"),
}


@pytest.mark.programs
@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.long(but=["bash"])
def test_tab_works_in_the_real_shell(reprise, saved, shell):
    flags, loading = SHELLS[shell]
    (reprise.folder / "some notes.md").touch()
    env = {"PATH": f"{Path(COMMAND).parent}:{os.environ['PATH']}", "TERM": "xterm"}
    with Screen(
        reprise, shell, *flags, executable="env", env=env, ready=False, columns=120
    ) as screen:
        screen.write(f"{loading}; echo loaded-$HOME\r".encode())
        screen.wait("loaded-/")
        for typed, *wanted in (
            ("reprise sessions pru\t", "sessions prune"),
            ("reprise --mode=js\t", "--mode=json"),
            ("reprise --session reprise-b\t", "--session reprise-bbbb3333"),
            ("reprise sessions export a som\t", r"some\ notes.md"),
            ("reprise sessions list --tag x\t", r"--tag x\$\(touch"),
            ("reprise --fork reprise-aaaa\t\t", "-aaaa1111", "a: $(touch ran)", "Second"),
        ):
            screen.write(b"\x15" + typed.encode())
            screen.wait(*wanted)
    assert not (reprise.folder / "ran").exists()
