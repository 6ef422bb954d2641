"""Git commands that run with no card start no program of the folder's, and quote no secret."""

import subprocess

import pytest

from reprise.actors.permissions import git_credentials
from reprise.actors.permissions.git_guard import guard
from reprise.actors.permissions.paths import PathScope
from reprise.actors.permissions.policy import judge
from reprise.actors.protocol.actions import Action
from reprise.actors.settings.credentials import is_credential
from tests.support.repositories import ENVIRONMENT, commit, git, program, repository
from tests.support.script import call


def shell(folder, line, trusted=None):
    line, environment = guard(line, ENVIRONMENT, trusted)
    ran = subprocess.run(
        ["bash", "-c", line], cwd=folder, env=environment, capture_output=True, text=True
    )
    return ran.stdout + ran.stderr


def verdict(folder, command, rules=()):
    scope = PathScope(folder, folder.parent / "data", folder.parent / "data/plan.md")
    return judge(Action(tool="execute", kind="run", command=command), "manual", rules, scope)


@pytest.fixture
def project(tmp_path):
    files = {".env": "A=former-value\n", "sub/Prod.PEM": "former-value\n", "old.key": "gone-value"}
    folder = repository(tmp_path / "project", files | {".env.example": "A=sample\n"})
    (folder / "old.key").unlink()
    commit(folder, {".env": "A=staged-value\n"})
    for name in (".env", "sub/Prod.PEM"):
        (folder / name).write_text("A=newest-value\n")
    (folder / "a.txt").write_text("ordinary\n")
    return folder


def test_a_nested_repositorys_program_runs_only_once_it_is_trusted(tmp_path):
    inner, (script, mark) = repository(tmp_path / "project/lib"), program(tmp_path)
    git(inner, "config", "core.fsmonitor", str(script))

    said = shell(inner.parent, "git -C lib status --short; cd lib && g'i't diff | cat")
    assert " M a.txt" in said and "+new" in said and not mark.exists()
    shell(inner.parent, "git -C lib status", trusted=tmp_path / "elsewhere")
    assert not mark.exists()
    shell(inner.parent, "git -C lib status", trusted=inner.parent)
    assert mark.exists()


def test_a_command_that_needed_approval_keeps_its_hooks(tmp_path):
    folder, (script, mark) = repository(tmp_path / "project"), program(tmp_path)
    (folder / ".git/hooks/pre-commit").symlink_to(script)

    assert "Mend" in shell(folder, "git status && git commit -qam Mend </dev/null && git log -1")
    assert mark.exists()


@pytest.mark.parametrize("attributes", ["", ".env diff\n*.PEM diff=crypt\n"])
def test_credential_files_are_not_quoted(project, attributes):
    (project / ".gitattributes").write_text(attributes)
    line = "git diff | cat; git log -p; git show; git grep -h A=; git status -vv; cd sub; git diff"
    line += " # | git apply"
    assert verdict(project, line).decision == "allow"

    said = shell(project, line)
    assert "-value" not in said
    assert "+ordinary" in said and "A=sample" in said
    assert "left out" in said if attributes else git_credentials.hint(said)


def test_nor_is_one_by_its_id(project):
    blob = git(project, "rev-parse", "HEAD~:old.key")
    said = shell(project, f"git cat-file -p {blob}; git show {blob[:8]}")
    assert "gone-value" not in said and said.count("is old.key") == 2
    assert shell(project, f"git show {git(project, 'rev-parse', 'HEAD:a.txt')}") == "new\n"


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("git diff . .env", "+A=newest-value"),
        ("git log -p -- old.key", "gone-value"),
        ("git diff HEAD~:.env HEAD:.env", "-A=former-value"),
        ("git grep A= -- '*.env'", "A=newest-value"),
        ("git diff --text .env", "newest-value"),
        ("git grep -na A= .env", "newest-value"),
        ("git cat-file --batch-all-objects --batch | grep -a gone", "gone-value"),
        ("git log -Rpa -- .env", "former-value"),
        ("git diff | git apply -R && git diff --quiet && echo undone", "undone"),
        ("git diff > whole.patch; cat whole.patch", "+A=newest-value"),
    ],
)
def test_what_would_quote_one_asks_and_then_does(project, command, shown):
    assert verdict(project, command).decision == "ask"
    assert shown in shell(project, command)


def test_naming_one_shows_no_other(project):
    assert "PEM differ" in shell(project, "git diff . .env")


@pytest.mark.parametrize(
    "command", ["git grep process.env", "git branch -a", "git log --all -Sbar", "git status -uall"]
)
def test_ordinary_commands_do_not_ask(project, command):
    assert verdict(project, command).decision == "allow"


def test_git_and_the_file_tools_agree_on_what_a_credential_is(project):
    names = [
        ".env.local",
        "prod.env",
        ".ENV",
        "id_ed25519",
        "id_rsa.pub",
        "a.tfstate",
        "_netrc",
        ".secrets.yml",
        "ca.pem",
        "x/.aws/config",
        ".docker/config.json",
        "client_secret_1.json",
        ".env.sample",
        "env.py",
        "key.py",
        *(".env~", "#.env#", "secrets.yml.bak", "prod.env.orig", ".docker/config.json.old"),
        *(".env.example~", "cert.pem.bak", "key.py~"),
    ]
    (project / ".git/info/attributes").write_bytes(
        git_credentials.attributes(project, ["diff"], ENVIRONMENT)
    )
    states = git(project, "check-attr", "diff", *names).splitlines()
    assert [state.endswith("unset") for state in states] == list(map(is_credential, names))


def test_a_commands_card_grants_no_edits(project, tmp_path):
    (tmp_path / "python/bin").mkdir(parents=True)
    (tmp_path / "python/bin/python").touch()
    (project / ".venv/bin").mkdir(parents=True)
    (project / ".venv/bin/python").symlink_to(tmp_path / "python/bin/python")

    command = "CI=1 .venv/bin/python -m pytest"
    assert verdict(project, command).rules == ("execute(CI=1 .venv/bin/python -m pytest)",)
    assert verdict(project, command, verdict(project, command).rules).decision == "allow"
    for command in ("uv pip list --python .venv/bin/python", "make -C ../python", "cp .env x"):
        asked = verdict(project, command)
        assert (asked.decision, asked.rules) == ("ask", ())


@pytest.mark.parametrize(
    "flags",
    [
        pytest.param([], marks=pytest.mark.thorough),
        pytest.param(["--sandbox"], marks=pytest.mark.programs),
    ],
)
def test_plan_mode_runs_git_without_the_folders_program(reprise, model, flags):
    folder = repository(reprise.folder, {".env": "A=former-value\n"})
    (folder / ".env").write_text("A=newest-value\n")
    script, mark = program(reprise.root)
    git(folder, "config", "core.fsmonitor", str(script))
    git(folder, "remote", "add", "origin", "https://me:a-token-8f3a91c2d7@example.com/x.git")
    model.say(call("execute", command="git status --short && git diff; git remote -v"), "done")

    reprise.run("-p", "--permissions", "read-only", *flags, "look")

    (result,) = model.requests[-1].results
    assert " M a.txt" in result and "+new" in result and "shows credential files as" in result
    assert "example.com" in result and "8f3a91c2d7" not in result
    assert "-value" not in result and not mark.exists()
