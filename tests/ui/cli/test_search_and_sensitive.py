import json
import subprocess
import sys
from contextlib import closing

import pytest

from reprise.actors.runtime.errors import Refused
from reprise.ui.cli import main
from tests.support.histories import save
from tests.support.sessions import store_at


@pytest.fixture
def project(tmp_path, monkeypatch):
    root = tmp_path.resolve() / "project"
    for name in (".git", "sub"):
        (root / name).mkdir(parents=True)
    monkeypatch.setenv("REPRISE_HOME", str(tmp_path / "data"))
    monkeypatch.chdir(root / "sub")
    return root


@pytest.fixture
def search(project, tmp_path, capsys):
    with closing(store_at(tmp_path / "data" / "reprise.sqlite")) as database:
        said = ("fix the \x1b]0;title\x07cache", "The cache is warm")
        save(database.sql, "here", *said, folder=project, title="Caching")
        save(database.sql, "far", "a cache far away -x", folder=tmp_path / "far")

    def run(*words):
        assert main.run(["sessions", "search", *words]) == 0
        return capsys.readouterr()

    return run


def test_a_search_covers_the_project_and_says_what_is_elsewhere(search, project):
    assert search("cache").out.splitlines() == [
        f"here  just now  2 hits  Caching  {project}",
        "    assistant: The cache is warm",
        "    user: fix the cache",
    ]
    assert [one["id"] for one in json.loads(search("cache", "--all", "--json").out)] == [
        "here",
        "far",
    ]
    assert search("--", "away", "-x").err == "reprise: no matches here; --all finds 1 elsewhere\n"
    assert "the best 1 of 2" in search("cache", "--all", "--limit", "1").err
    out, err = search("*", "--json")
    assert (json.loads(out), "only letters and digits" in err) == ([], True)


def test_searching_imports_nothing_heavy(search):
    code = "import sys; from reprise.ui.cli.main import main; main(); print(sorted(sys.modules))"
    ran = subprocess.run(
        [sys.executable, "-c", code, "sessions", "search", "cache"], capture_output=True, text=True
    )
    assert "The cache is warm" in ran.stdout
    assert not any(f"'{name}'" in ran.stdout for name in ("pydantic", "trio", "numpy"))


def test_marking_listing_and_unmarking(project, capsys):
    def listed():
        capsys.readouterr()
        main.run(["sensitive", "list"])
        return capsys.readouterr().out.splitlines()

    assert listed() == []
    for _ in range(2):
        main.run(["sensitive", "add"])
    assert listed() == [str(project)]
    with pytest.raises(Refused, match="there is no folder"):
        main.run(["sensitive", "add", "typo"])
    with pytest.raises(Refused, match=f"covered by the mark on {project}"):
        main.run(["sensitive", "remove", "typo"])
    main.run(["sensitive", "remove"])
    assert listed() == []
    with pytest.raises(Refused, match="has no mark"):
        main.run(["sensitive", "remove"])
