"""Folder trust, from the command line and from the full screen."""

import shutil
import subprocess

import pytest

from reprise.actors.conversation.features.hooks.feature import describe_hooks
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings import loader
from reprise.actors.settings.paths import Home
from reprise.actors.worktrees.checkout import Access
from reprise.actors.worktrees.creation import create
from reprise.ui.cli import main
from reprise.ui.session.commands.results import plainly
from tests.support.screen import Screen
from tests.support.script import call
from tests.support.unruly_server import table

PROJECT = """
theme = "dark"
permissions = "manual"
extensions = [".reprise/mine.py"]

[[hooks]]
event = "session.start"
command = "touch hooked # \\u001b[2K\\n# hidden"
"""
EXTENSION = """
from reprise.actors.extension.api import Extension
extension = Extension()
open("extended", "w").close()
"""


@pytest.fixture
def project(reprise, monkeypatch):
    for name in (".git", ".reprise", "deep"):
        (reprise.folder / name).mkdir()
    (reprise.folder / ".reprise/config.toml").write_text(PROJECT + table() + "env.MODE = 'a b'")
    (reprise.folder / ".reprise/mine.py").write_text(EXTENSION)
    monkeypatch.setenv("REPRISE_HOME", str(reprise.home))
    monkeypatch.chdir(reprise.folder / "deep")
    return reprise.folder


def settings(reprise):
    return loader.load(Home(reprise.home), reprise.folder / "deep", {}, {}).settings


def test_the_question_names_each_variable_that_a_server_gets(reprise, project):
    reprise.configure("api_key_env = 'MINE'")
    (project / ".reprise/config.toml").write_text(
        "mcp_servers.near = {command = 'x', args = ['${MINE}'], env = {A = '${B:-1}'}}\n"
        "mcp_servers.far = {url = 'http://h.test/${C}', token_env = 'D'}"
    )
    (project / ".mcp.json").write_text(
        '{"mcpServers": {"theirs": {"command": "y", "env": {"K": "${OPENAI_API_KEY}"}}}}'
    )
    lines = loader.awaiting_trust(Home(reprise.home), project)
    assert [line.partition("sends it your ")[2] for line in lines] == [
        "$MINE (a model's key), $B",
        "$D, $C",
        "$OPENAI_API_KEY (a model's key)",
    ]


def test_add_list_and_remove(reprise, project, capsys):
    reprise.configure(
        '# mine\ntrusted_folders = ["."]\nhooks = [{event = "turn.end", command = "true"}]\n'
        'mcp_servers.unruly = {url = "http://127.0.0.1/mcp", token_env = "TOKEN"}\n'
    )
    with pytest.raises(Refused, match="--yes"):
        main.run(["trust", "add"])
    shown = capsys.readouterr().out
    assert f"{project} is not trusted" in shown and "theme" not in shown
    for said in ("runs: 'MODE=a b' ", r"hooked # \x1b[2K\n# hidden", "mine.py", 'permissions = "'):
        assert said in shown
    assert (len(settings(reprise).hooks), settings(reprise).extensions) == (1, ())

    for _ in range(2):
        main.run(["trust", "add", "--yes"])
    capsys.readouterr()
    main.run(["trust", "list"])
    assert capsys.readouterr().out == f".\n{project}\n"
    trusted = settings(reprise)
    assert [one.cwd for one in trusted.hooks] == [None, str(project)]
    assert trusted.extensions == (str(project / ".reprise/mine.py"),)
    assert trusted.mcp_servers["unruly"].token_env is None

    main.run(["trust", "remove"])
    assert "# mine" in Home(reprise.home).config.read_text() and not settings(reprise).extensions
    main.run(["trust", "add", "--yes", str(reprise.root)])
    with pytest.raises(Refused, match=f"still trusted, as part of {reprise.root}$"):
        main.run(["trust", "remove"])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[mcp_servers.a]\nargs = []", ":1: mcp_servers.a: needs either a command or a url"),
        ("[mcp_servers.a]\ncommand = 'x'\narg = []", ":3: mcp_servers.a.arg: .* mean args"),
        ("[mcp_servers.a]\nurl = 'ftp://a'", "must begin with http"),
        ("[[hooks]]\nevent = 'tool.befor'\ncommand = 'x'", ":2: hooks.event: must be"),
        (
            "".join(f"[[hooks]]\nevent = 'turn.end'\ncommand = '{one}'\n" for one in ("x", "")),
            ":6: hooks.command: must not be empty",
        ),
        ("[[hooks]]\nevent = 'turn.end'\ncommand = 'x'\ntools = ['ls']", "goes only with tool"),
    ],
)
def test_a_wrong_table_is_named_with_its_line(reprise, text, said):
    reprise.configure(text)
    with pytest.raises(Refused, match=said):
        settings(reprise)


def test_a_script_runs_nothing_of_an_untrusted_project_and_says_so(reprise, project):
    said = reprise.run("-p", "--yolo", "go").stderr
    assert (
        "ignoring extensions, hooks, mcp_servers, permissions" in said and "reprise trust" in said
    )
    assert {one.name for one in project.iterdir()} == {".git", ".reprise", "deep"}


@pytest.mark.thorough
@pytest.mark.long
def test_the_screen_asks_and_then_starts_it_all(reprise, model, project):
    model.say(call("mcp__unruly__look", to="\x1b[2Jthere"), "Seen")
    with Screen(reprise, columns=120, rows=40) as screen:
        screen.wait("ignoring extensions")
        screen.submit("/trust")
        screen.wait("Trust ", "MCP server unruly runs", "a session.start hook runs: touch hooked")
        assert not (project / "hooked").exists()
        screen.press("y")
        screen.until(lambda: (project / "hooked").exists() and (project / "extended").exists())
        screen.submit("go")
        screen.wait(
            "unruly/look needs your", "there", "Allow calls of unruly/look for this session"
        )
        screen.answer("1")
        screen.wait("Seen")
        screen.submit("/mcp restart unruly")
        screen.wait("● unruly  ready", "9 tools: chatter, crash")
        screen.submit("/extensions")
        screen.wait("● mine  ready")
    assert (project / "server.log").read_text().count("start") == 2


def test_a_worktree_keeps_its_repositorys_trust_and_guards(reprise, project):
    commit = "git -c user.name=a -c user.email=a@example.org commit -qm one --allow-empty"
    subprocess.run(f"git init -q && {commit}", shell=True, cwd=project, check=True)
    made = create(str(project), Access()).worktree.top
    forged = made.with_name("forged")
    shutil.copytree(project / ".reprise", forged / ".reprise")
    shutil.copy(made / ".git", forged)

    def hooks(folder):
        return loader.load(Home(reprise.home), folder, {}, {}).settings.hooks

    assert not hooks(made)
    main.run(["trust", "add", "--yes"])
    assert [one.cwd for one in hooks(made)] == [str(made)] and not hooks(forged)
    (made / ".reprise").mkdir()
    (made / ".reprise/config.toml").write_text('hooks = [{event = "turn.end", command = "own"}]')
    assert [one.command for one in hooks(made)] == ["own"]


def test_hooks_are_listed_by_file_with_why_any_is_off(reprise, project):
    def listed(in_force):
        return plainly(describe_hooks(in_force, Home(reprise.home), project / "deep"))

    assert describe_hooks((), Home(reprise.home), reprise.root).startswith("No hook is set up")
    reprise.configure('hooks = [{event="tool.before", name="n", tools=["ls"], command="a *b*"}]')
    before = settings(reprise).hooks
    mine, row, theirs, off = listed(before).split("\n\n")
    assert (mine, row) == (f"From {reprise.home}/config.toml:", "- tool.before (ls) n: a *b*")
    assert theirs == f"From {project}/.reprise/config.toml:" and "\x1b" not in off
    assert off.endswith("off: the folder is not trusted")
    main.run(["trust", "add", "--yes"])
    assert listed(before).endswith("off: it is new since the settings were read")
    assert "off" not in listed(settings(reprise).hooks).replace(str(reprise.root), "")
    reprise.configure("")
    assert listed(before).endswith(f"until the settings are read again:\n\n{row}")


@pytest.mark.thorough
def test_a_session_of_another_folder_has_that_folders_settings(reprise, model, project):
    here = reprise.root / "here"
    (here / ".reprise").mkdir(parents=True)
    (here / ".reprise/config.toml").write_text('permissions = "auto"')
    reprise.configure(f'auto_title = false\ntrusted_folders = ["{here}"]')
    reprise.run("-p", "--name", "theirs", "hello")
    with Screen(reprise, cwd=here, columns=200, rows=40) as screen:
        screen.wait("  auto")
        screen.submit("/resume theirs")
        screen.wait("ignoring extensions", "  manual")
        screen.submit("/hooks")
        screen.wait("off: the folder is not trusted")
        screen.submit("/trust")
        screen.wait(f"Trust {project}?")
        screen.press("y")
        screen.until((project / "hooked").exists)
