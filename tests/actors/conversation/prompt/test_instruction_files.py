"""Which instruction files are loaded, and what they may import."""

import os

import pytest

from reprise.actors.conversation.prompt import instructions
from reprise.actors.settings.schema import Sandbox
from tests.support.knowledge import put


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project/.git").mkdir(parents=True)
    return tmp_path / "project"


def load(project):
    loaded = instructions.load(project / "data", project)
    return [os.path.relpath(path, project) for path, _ in loaded.files], loaded.problems


def test_one_file_of_a_folder_counts_and_an_empty_one_hides_none(project):
    for name in reversed(instructions.NAMES):
        put(project / name, "Text")
        assert load(project) == ([name], ())
    put(project / "AGENTS.override.md", "")
    assert load(project) == (["AGENTS.md"], ())


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_imports_come_first_once_each_and_never_from_code(project, encoding, ending):
    lines = ["Read @docs/a.md, (@docs/my\\ b.md) and 看@package.json。", "Ask me@no.md or @alice."]
    lines += ["`@no.md`", "````", "```", "@no.md", "````", "@types/node @docs @gone.md"]
    put(project / "CLAUDE.md", ending.join(lines).encode(encoding))
    put(project / "docs/a.md", "@../CLAUDE.md @my\\ b.md @a.md")
    for name in ("docs/my b.md", "package.json", "no.md"):
        put(project / name, "Text")
    names, (problem,) = load(project)
    assert names == ["docs/my b.md", "docs/a.md", "package.json", "CLAUDE.md"]
    assert problem.endswith("imports gone.md, which does not exist")


@pytest.mark.parametrize(
    "target",
    ["../private.md", ".env", "keys/id_rsa", ".git/config", "data/token", ".reprise/config.toml"],
)
def test_no_import_brings_a_private_file_in(project, target):
    private = put(project / target, "SECRET")
    (project / "link.md").symlink_to(private)
    (project / "folder").symlink_to(private.parent)
    for name in (target, str(private), "link.md", f"folder/{private.name}"):
        put(project / "AGENTS.md", f"@{name}")
        names, (problem,) = load(project)
        assert names == ["AGENTS.md"] and "was not loaded: it is imported" in problem


def test_nor_one_that_the_sandbox_hides(project):
    put(project / "AGENTS.md", "@private/notes.md")
    sandbox = Sandbox(enabled=True, hidden=[str(put(project / "private/notes.md", "x").parent)])
    loaded = instructions.load(project / "data", project, sandbox)
    assert len(loaded.files) == 1 and loaded.problems[0].endswith("the sandbox hides it")


def test_the_users_own_file_imports_only_markdown_beside_it(project):
    put(project / "data/AGENTS.md", "@style.md @token @../other.md")
    for name in ("data/style.md", "data/token", "other.md"):
        put(project / name, "Text")
    names, problems = load(project)
    assert names == ["data/style.md", "data/AGENTS.md"] and len(problems) == 2


def test_a_long_chain_of_imports_is_cut_with_a_warning(project):
    put(project / "AGENTS.md", "@0.md")
    for number in range(20):
        put(project / f"{number}.md", f"@{number + 1}.md")
    names, (problem,) = load(project)
    assert len(names) == 1 + instructions.MAX_IMPORT_DEPTH and "5.md was not loaded" in problem
