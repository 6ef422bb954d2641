import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.actors.settings.project_approvals import Approved, ProjectApprovals


@pytest.fixture
def approvals(tmp_path):
    script = (
        "git init -q repo; cd repo; git -c user.name=a -c user.email=a@b.invalid commit -qm a "
        "--allow-empty; git worktree add -q ../tree; mkdir web ../tree/web ../data"
    )
    subprocess.run(["bash", "-ec", script], cwd=tmp_path, check=True)
    return lambda folder: ProjectApprovals(Home(tmp_path / "data"), tmp_path / folder)


def test_a_rule_names_the_same_file_from_every_subfolder_and_worktree(approvals):
    given = ("execute(npm test)", "read(.env)", "secret(.env)", "secret(API_KEY)", "edit(/a/**)")
    approvals("repo/web").allow(given)
    assert approvals("tree/web").read().rules == given
    assert approvals("tree").read().rules[1:3] == ("read(web/.env)", "secret(web/.env)")
    approvals("tree").revoke("read(web/.env)")
    approvals("repo").allow(["edit(src/)"])
    assert approvals("repo/web").read().rules == (given[0], *given[2:], "edit(../src/)")


def test_a_folder_cannot_claim_another_projects_approvals(approvals, tmp_path):
    approvals("repo").allow(["execute"])
    own = tmp_path / "stranger/worktrees/own"
    own.mkdir(parents=True)
    (own / "gitdir").write_text(str(tmp_path / "stranger/.git"))
    (own / "commondir").write_text(str(tmp_path / "repo/.git"))
    for claimed in (own, tmp_path / "repo/.git/worktrees/tree", tmp_path / "repo/.git"):
        (tmp_path / "stranger/.git").write_text(f"gitdir: {claimed}")
        assert approvals("stranger").read() == Approved()


def test_writers_at_once_lose_nothing(approvals):
    rules = [f"execute(tool{number})" for number in range(16)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda rule: approvals("repo").allow([rule]), rules))
    assert sorted(approvals("repo").read().rules) == sorted(rules)


@pytest.mark.parametrize("text", ["allow = [", "allow = 'execute'", "sandboxed = 'yes'"])
def test_a_broken_file_is_named_and_left_as_it_is(approvals, text):
    project = approvals("repo")
    project.start_sandboxed(True)
    project.path.write_text(text)
    with pytest.raises(Refused, match=project.path.name):
        project.allow(["edit"])
    assert project.path.read_text() == text
