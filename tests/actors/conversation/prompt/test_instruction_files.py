"""Which instruction files are loaded, and what they may import."""

import os

import pytest

from reprise.actors.conversation.prompt import instructions
from reprise.actors.settings.schema import Sandbox
from tests.support.knowledge import put
from tests.support.script import call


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


def test_claudes_local_file_and_rules_are_read_beside_the_first_file(project, tmp_path):
    own = put(tmp_path / ".claude/rules/own.md", "@../style.md").parents[1]
    put(own / "style.md", "Text")
    for name in ("AGENTS.md", "CLAUDE.local.md", ".claude/rules/web/a.md"):
        put(project / name, "Text")
    put(project / ".claude/rules/broken.md", "---\npaths: x")
    (project / ".claude/rules/link.md").symlink_to(put(tmp_path / "private.md", "SECRET"))
    loaded = instructions.load(project / "data", project, None, {"HOME": str(tmp_path)})
    names = [os.path.basename(path) for path, _ in loaded.files]
    assert names == ["style.md", "own.md", "AGENTS.md", "a.md", "CLAUDE.local.md"]
    assert "broken.md" in loaded.problems[0] and "outside the repository" in loaded.problems[1]


@pytest.mark.parametrize(
    "paths",
    [
        '\n  - "docs/"\n  - "src/**/*.{ts,tsx}"',
        "\n- docs/**\n- src/*/*.ts",
        ' ["docs", "./src/**"]',
        " **/*.ts, docs/*",
    ],
)
def test_a_rule_lists_its_paths_in_any_usual_way(project, paths):
    put(project / ".claude/rules/a.md", f"---\npaths:{paths}\n---\nText")
    loaded = instructions.load(project / "data", project)
    (rule,) = loaded.path_rules
    names = ("src/a/b.ts", "docs/a.md", "setup.py")
    assert [any(one.matches(name) for one in rule.globs) for name in names] == [True, True, False]
    assert len(rule.globs) == 2 and not loaded.files


@pytest.mark.thorough
def test_a_rule_with_paths_is_told_once_when_one_is_touched(reprise, model):
    put(reprise.folder / ".claude/rules/py.md", "---\npaths: ['**/*.py']\n---\nUse tabs.")
    names = ("a.txt", "src/a.py", "b.py")
    for name in names:
        put(reprise.folder / name, "text")
    model.say(*(call("read_file", path=name) for name in names), "Done.")
    reprise.run("-p", "Go")
    assert [str(one.body).count("Use tabs.") for one in model.requests] == [0, 0, 1, 1]


def test_a_long_chain_of_imports_is_cut_with_a_warning(project):
    put(project / "AGENTS.md", "@0.md")
    for number in range(20):
        put(project / f"{number}.md", f"@{number + 1}.md")
    names, (problem,) = load(project)
    assert len(names) == 1 + instructions.MAX_IMPORT_DEPTH and "5.md was not loaded" in problem
