import subprocess
import sys

import pytest

from reprise.actors.runtime.errors import Refused
from reprise.ui.cli.options import parse


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    (tmp_path / "docs").mkdir()
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("words", "folder", "files", "message"),
    [
        (["docs"], "docs", [], ""),
        (["docs", "fix it"], "docs", [], "fix it"),
        (["docs", "are", "wrong"], "", [], "docs are wrong"),
        (["-p", "docs"], "", [], "docs"),
        (["-p", "./docs", "fix", "it"], "docs", [], "fix it"),
        (["@a", "@b", "compare", "--yolo", "@c"], "", ["a", "b"], "compare @c"),
        (["-p", "@a is wrong"], "", [], "@a is wrong"),
        (["-p", "--", "--help", "me"], "", [], "--help me"),
    ],
)
def test_folder_files_and_message_are_told_apart(tmp_path, words, folder, files, message):
    options = parse(words)
    assert options.folder == str(tmp_path / folder)
    assert options.files == tuple(str(tmp_path / name) for name in files)
    assert options.message == message


@pytest.mark.parametrize(
    "words",
    [
        "-c -r",
        "-c --fork a",
        "--session a --session-id b",
        "--no-session -c",
        "--no-session --detach",
        "-p --line",
        "--summarized",
        "-c --worktree",
        "-p /no/such/folder go",
        "--name=",
        "--yolo --permissions manual",
        "--thinking lots",
        "--frobnicate",
    ],
)
def test_flags_that_do_not_go_together_are_a_usage_error(words):
    with pytest.raises(Refused) as raised:
        parse(words.split())
    assert raised.value.code == "usage"


@pytest.mark.parametrize("name", ["/dev/stdin", "/dev/fd/63", "/proc/self/fd/3"])
def test_a_stream_of_the_command_cannot_be_attached(name):
    with pytest.raises(Refused, match=f"@{name} is an open stream, not a file; pipe it in"):
        parse(["-p", f"@{name}", "review this"])


def test_usage_and_settings_errors_are_one_line_and_status_2(reprise, model):
    cases = {
        "did you mean `reprise doctor`": (["docter"], {}),
        "no message": (["-p"], {}),
        "no model is set": (["-p", "x"], {"REPRISE_BASE_URL": None}),
        "not an http": (["-p", "x"], {"REPRISE_BASE_URL": "localhost:8080"}),
        "cannot be a session id": (["-p", "--session-id", "../x", "x"], {}),
    }
    for text, (arguments, env) in cases.items():
        said = reprise.run(*arguments, env=env, status=2).stderr
        assert text in said and said.count("\n") == 1
    assert "missing.txt" in reprise.run("-p", "@missing.txt", "x", status=1).stderr
    assert model.requests == [] and reprise.entries() == []


@pytest.mark.parametrize("words", [["--help"], ["--version"], ["sessions", "list"]])
def test_quick_commands_import_no_heavy_library(reprise, words):
    script = (
        "import atexit, sys; from reprise.ui.cli.main import main;"
        "atexit.register(lambda: print({'trio', 'pydantic', 'httpx'} & set(sys.modules)));"
        "sys.exit(main())"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, *words], env=reprise.environment, capture_output=True
    )
    assert done.returncode == 0 and done.stdout.decode().endswith("set()\n"), done
