"""How a working tree differs from a commit."""

import os

from reprise.actors.worktrees.checkout import Access, Checkout
from reprise.actors.worktrees.comparison import changed_files
from tests.support.repositories import git


def test_a_binary_file_that_was_only_touched_has_not_changed(tmp_path):
    git(tmp_path, "init")
    for name in ("touched", "edited", "committed"):
        (tmp_path / name).write_bytes(b"\0" + name.encode())
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "-m", "First")
    (tmp_path / "committed").write_bytes(b"\0other")
    git(tmp_path, "commit", "--all", "-m", "Second")
    (tmp_path / "edited").write_bytes(b"\0more")
    os.utime(tmp_path / "touched", (1, 1))
    index = (tmp_path / ".git/index").read_bytes()

    found = changed_files(Checkout(tmp_path, Access()), "HEAD~")

    assert [one.name for one in found] == ["committed", "edited"]
    assert (tmp_path / ".git/index").read_bytes() == index
