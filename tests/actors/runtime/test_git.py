import os
import subprocess

import pytest

from reprise.actors.runtime import git as safely
from reprise.actors.runtime.errors import Refused
from tests.support.repositories import ENVIRONMENT, commit, git, program, repository


def setting(key, attribute=""):
    def plant(folder, script):
        git(folder, "config", key, str(script))
        (folder / ".git/info/attributes").write_text(f"* {attribute}\n")

    return plant


def hook(folder, script):
    (folder / ".git/hooks/post-index-change").symlink_to(script)
    commit(folder, {"b.txt": "b"})
    os.utime(folder / "b.txt", (1, 1))


def included(folder, script):
    (folder / "more").write_text(f'[filter "a=b"]\nclean = {script}\nrequired = true\n')
    (folder / ".gitattributes").write_text("a.txt filter=a=b\n")
    git(folder, "config", "includeIf.onbranch:main.path", "../more")


def per_worktree(folder, script):
    git(folder, "config", "extensions.worktreeConfig", "true")
    git(folder, "config", "--worktree", "diff.external", str(script))


def nested(folder, script):
    inner = repository(folder / "lib")
    innermost = repository(inner / "deep")
    git(inner, "add", "deep")
    git(folder, "add", "lib")
    setting("filter.inner.clean", "filter=inner")(innermost, script)


def signed(folder, script):
    head, _, message = git(folder, "cat-file", "commit", "HEAD").partition("\n\n")
    signature = "gpgsig -----BEGIN PGP SIGNATURE-----\n \n -----END PGP SIGNATURE-----"
    text = f"{head}\n{signature}\n\n{message}\n"
    made = git(folder, "hash-object", "-t", "commit", "-w", "--stdin", given=text)
    git(folder, "update-ref", "HEAD", made)
    git(folder, "config", "log.showSignature", "true")
    git(folder, "config", "gpg.program", str(script))


def partial_clone(folder, script):
    blob = git(folder, "rev-parse", "HEAD:a.txt")
    (folder / ".git/objects" / blob[:2] / blob[2:]).unlink()
    git(folder, "config", "remote.origin.url", str(folder.parent))
    git(folder, "config", "remote.origin.promisor", "true")
    git(folder, "config", "remote.origin.uploadpack", str(script))


@pytest.mark.parametrize(
    ("plant", "command", "shown"),
    [
        (setting("core.fsmonitor"), "status --short", " M a.txt"),
        (setting("filter.x.clean", "filter=x"), "status --short", " M a.txt"),
        (setting("diff.external"), "diff", "+new"),
        (setting("diff.x.command", "diff=x"), "diff", "+new"),
        (setting("diff.x.textconv", "diff=x"), "log -p", "+old"),
        (setting("diff.x.textconv", "diff=x"), "blame a.txt", "new"),
        (hook, "status", "On branch main"),
        (included, "diff", "+new"),
        (per_worktree, "diff", "+new"),
        (nested, "status --short", "lib"),
        (signed, "log", "Change"),
        (partial_clone, "show", ""),
    ],
)
def test_a_repositorys_program_does_not_run(tmp_path, plant, command, shown):
    folder, (script, mark) = repository(tmp_path / "project"), program(tmp_path)
    plant(folder, script)
    mark.unlink(missing_ok=True)

    ran = safely.run(folder, *command.split(), environment=ENVIRONMENT)

    assert shown in ran.stdout.decode()
    assert not mark.exists()
    subprocess.run(["git", *command.split()], cwd=folder, env=ENVIRONMENT, capture_output=True)
    assert mark.exists(), "plain git would not have run it either"


def test_the_users_own_filter_still_runs(tmp_path):
    folder = repository(tmp_path / "project")
    script, mark = program(tmp_path)
    setting("filter.x.clean", "filter=x")(folder, script)
    (tmp_path / "own").write_text('[filter "x"]\nclean = tr a-z A-Z\n')
    environment = ENVIRONMENT | {"GIT_CONFIG_GLOBAL": str(tmp_path / "own")}

    assert b"+NEW" in safely.run(folder, "diff", environment=environment).stdout
    assert not mark.exists()


def test_another_folder_cannot_pass_for_the_repositorys(tmp_path):
    folder = repository(tmp_path / "project")
    (tmp_path / "a.txt").write_text("private\n")
    git(folder, "config", "core.worktree", str(tmp_path))

    with pytest.raises(Refused, match="names another folder"):
        safely.run(folder, "diff", environment=ENVIRONMENT)


def test_outside_a_repository_git_fails_as_usual(tmp_path):
    environment = ENVIRONMENT | {"GIT_CEILING_DIRECTORIES": str(tmp_path.parent)}
    assert b"not a git repository" in safely.run(tmp_path, "status", environment=environment).stderr
