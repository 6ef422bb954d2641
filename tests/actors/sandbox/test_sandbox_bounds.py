"""What the sandbox would allow, and how it refuses. None of this needs bubblewrap."""

import pytest

from reprise.actors.runtime.errors import Refused
from reprise.actors.sandbox.bounds import find_bounds
from reprise.actors.settings import loader
from reprise.actors.settings.paths import Home
from reprise.actors.settings.schema import Sandbox


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work/.git/hooks").mkdir(parents=True)
    (tmp_path / "work/.git/config").touch()
    (tmp_path / "temporary").mkdir()
    return tmp_path / "work"


def bounds_of(work, home="../data", **settings):
    sandbox = Sandbox(enabled=True, **settings)
    return find_bounds(sandbox, Home((work / home).resolve()), work, work.parent / "temporary")


def test_what_would_run_unconfined_later_cannot_be_written(work):
    (work / "scripts").mkdir()
    (work / "scripts/check").touch()
    (work / ".git/hooks/pre-commit").symlink_to("../../scripts/check")
    (work / ".git/config").write_text('[core]\n\thooksPath = ".husky/_" # note\n')
    (work / ".git/modules/a/b").mkdir(parents=True)
    (work / ".git/modules/a/b/HEAD").touch()
    bounds = bounds_of(work, home="deep/data")
    allowed = ["src/a.py", ".git/index", ".git/refs/heads/x", "scripts/other", "deep/other"]
    refused = [
        *(".git", ".git/config", ".git/hooks/post-commit", ".git/commondir", "scripts/check"),
        *(".husky/_/pre-push", ".git/modules/a/b/config", ".reprise/config.toml"),
        *("deep", "deep/data/token"),
    ]
    assert [name for name in allowed + refused if bounds.lets_write(work / name)] == allowed
    assert not bounds.lets_write(work.parent / "beside")


def test_a_workspace_inside_the_data_folder_is_not_hidden_with_it(work):
    bounds = bounds_of(work, home="..")
    assert bounds.hides(work.parent / "token")
    assert bounds.lets_write(work / "a.py")
    with pytest.raises(Refused, match="cannot let commands write in"):
        bounds_of(work, home=".")


def test_a_link_that_a_command_could_replace_is_refused_by_name(work):
    (work / ".reprise").symlink_to(work.parent / "temporary")
    with pytest.raises(Refused, match=r"cannot protect .*\.reprise: it is a link"):
        bounds_of(work)


def test_a_link_made_in_the_workspace_opens_nothing_more(work):
    (outside := work.parent / "outside").mkdir()
    (work / "cache").symlink_to(outside)
    assert not bounds_of(work, writable=[str(work / "cache")]).lets_write(outside / "a")
    assert bounds_of(work, writable=[str(outside)]).lets_write(outside / "a")


def test_reprise_finds_no_program_that_a_command_could_have_written(work):
    (work.parent / "link").symlink_to(work / "bin")
    path = f"{work}/.venv/bin::bin:{work.parent}/link:/usr/bin"
    given = {"PATH": path, "PYTHONPATH": ".", "LD_PRELOAD": f"{work}/a.so", "LANG": "C"}
    assert bounds_of(work).untainted(given) == {"PATH": "/usr/bin", "LANG": "C"}


def test_two_sandboxes_narrow_to_what_both_allow():
    wide = Sandbox(enabled=True, network=True, writable=("/a", "/b"))
    assert wide.narrowed(Sandbox()) == Sandbox().narrowed(wide) == wide
    narrow = Sandbox(enabled=True, writable=("/b", "/c"))
    assert wide.narrowed(narrow) == Sandbox(enabled=True, writable=("/b",))


def test_an_untrusted_project_cannot_widen_the_sandbox(work):
    (work / ".reprise").mkdir()
    (work / ".reprise/config.toml").write_text("[sandbox]\nenabled = false\nnetwork = true\n")
    home = Home(work.parent / "data")
    loaded = loader.load(home, work, {}, {"sandbox": {"enabled": True}})
    assert loaded.settings.sandbox == Sandbox(enabled=True)
    (work / ".reprise/config.toml").write_text("[sandbox]\nwritable = ['cache']\n")
    with pytest.raises(Refused, match="must be an absolute path"):
        loader.load(home, work, {}, {})


def test_without_bubblewrap_nothing_starts_and_a_planted_one_is_not_run(reprise, model):
    planted = reprise.folder / "bin/bwrap"
    planted.parent.mkdir()
    planted.write_text(f"#!/bin/sh\n: > {reprise.root}/ran\necho confined\n")
    planted.chmod(0o755)
    path = {"PATH": f"{planted.parent}:{reprise.root / 'empty'}"}
    done = reprise.run("-p", "--sandbox", "hi", env=path, status=2)
    assert "there can be no sandbox here" in done.stderr
    assert not model.requests and not (reprise.root / "ran").exists()
