"""`reprise mcp add`, `list` and `remove`."""

import json
import tomllib

import pytest

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.ui.cli.main import run


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setattr("os.environ", {"HOME": str(tmp_path)})
    monkeypatch.setattr("reprise.actors.settings.paths.Home.find", lambda: Home(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    (path := tmp_path / "data/config.toml").write_text("# mine\n")
    return path


def test_servers_are_added_listed_and_removed(config, tmp_path, capsys):
    run(["mcp", "add", "a.b", "-e", "KEY=x=${Y}", "--", "./serve", "-y", "--", "two words"])
    run(["mcp", "add", "far", "https://h.test/sse?key=k", "-H", "X-Key: a:b"])
    run(["mcp", "add", "--project", "ours", "./serve"])
    assert "once the folder is trusted" in capsys.readouterr().err
    assert config.read_text().startswith("# mine\n")
    assert tomllib.loads(config.read_text())["mcp_servers"] == {
        "a.b": {
            "command": f"{tmp_path}/serve",
            "args": ["-y", "--", "two words"],
            "env": {"KEY": "x=${Y}"},
        },
        "far": {"url": "https://h.test/sse?key=k", "headers": {"X-Key": "a:b"}, "transport": "sse"},
    }
    run(["mcp", "remove", "a.b"])
    run(["mcp", "remove", "ours"])
    run(["mcp", "list", "--json"])
    far = {"name": "far", "transport": "sse", "origin": "https://h.test/sse", "enabled": True}
    assert json.loads(capsys.readouterr().out) == [far]


@pytest.mark.parametrize(
    ("words", "why"),
    [
        ("add one other", "already"),
        ("add two ftp://h.test", "must begin with http"),
        ("add two https://h.test -e A=1", "go with a command"),
        ("add two serve -e A", "NAME=VALUE"),
        ("remove two", "no server is called two"),
        ("login two", "there are: one"),
        ("login one", "is a program"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(config, words, why):
    run(["mcp", "add", "one", "serve"])
    before = config.read_text()
    with pytest.raises(Refused, match=why):
        run(["mcp", *words.split()])
    assert config.read_text() == before
