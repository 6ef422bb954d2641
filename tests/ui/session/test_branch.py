from reprise.ui.session.branch import branch_of
from tests.support.repositories import git, repository


def test_the_branch_is_found_from_a_subfolder_a_worktree_and_a_detached_head(tmp_path):
    assert branch_of(str(tmp_path)) == ""
    top = repository(tmp_path / "top", {"src/b.txt": ""})
    assert branch_of(str(top / "src")) == "main"
    git(top, "worktree", "add", "-q", "-b", "fix/läuft", str(tmp_path / "other"))
    assert branch_of(str(tmp_path / "other")) == "fix/läuft"
    git(top, "checkout", "-q", "--detach")
    assert branch_of(str(top)) == f"detached at {git(top, 'rev-parse', 'HEAD')[:7]}"
    (top / ".git/HEAD").write_text("ref: refs/heads/a\x1b[2Jb\n")
    assert branch_of(str(top)) == "ab"
