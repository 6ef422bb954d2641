import shutil
import subprocess
from pathlib import Path

import pytest

from reprise.actors.runtime.errors import Refused
from reprise.actors.worktrees import removal, status
from reprise.actors.worktrees.checkout import Access
from reprise.actors.worktrees.creation import create
from reprise.actors.worktrees.worktree import all_of, containing, find, name_from
from tests.support.repositories import ENVIRONMENT, commit, git, program, repository
from tests.support.rewind_harness import picture

ACCESS = Access(environment=ENVIRONMENT)


@pytest.fixture
def top(tmp_path):
    return repository(tmp_path.resolve() / "top", {".gitignore": ".env\n*.local\n.venv\n"})


def sh(folder, script):
    subprocess.run(["sh", "-ec", script], cwd=folder, env=ENVIRONMENT, check=True)


def test_the_repositorys_programs_run_only_if_it_is_trusted(top, tmp_path):
    script, mark = program(tmp_path)
    for hook in ("post-checkout", "reference-transaction", "post-index-change"):
        (top / ".git/hooks" / hook).symlink_to(script)
    (top / ".git/info/attributes").write_text("* filter=x\n")
    (top / ".git/more").write_text(f'[filter "x"]\nsmudge = {script}\nclean = {script}\n')
    git(top, "config", "includeIf.onbranch:reprise/.path", "more")
    git(top, "config", "core.fsmonitor", str(script))

    made = create(str(top), ACCESS, with_changes=True)
    assert (made.worktree.top / "a.txt").read_text() == "new\n"
    assert "without filter.x.smudge" in str(made)
    (made.worktree.top / "a.txt").write_text("newer\n")
    assert b"+newer" in status.diff(made.worktree, ACCESS)
    removal.discard(made.worktree, ACCESS)
    assert not mark.exists()
    git(top, "config", "--unset", "core.fsmonitor")
    (top / ".git/more").unlink()
    script.write_text(f"#!/bin/sh\ntouch {mark}\n")
    create(str(top), Access([str(top)], ENVIRONMENT))
    assert mark.exists()


def test_no_filter_runs_where_a_sandbox_could_have_changed_it(top, tmp_path):
    script, mark = program(tmp_path)
    trusted = Access([str(top)], ENVIRONMENT)
    made = create(str(top), trusted).worktree
    (top / ".git/info/attributes").write_text("new filter=x\n")
    git(top, "config", "filter.x.clean", f"./{script.name}")
    shutil.copy(script, made.top)
    (made.top / "new").write_text("1\n")
    made.confined_mark.touch()
    assert status.read(made, trusted).state == "changed" and not mark.exists()
    made.confined_mark.unlink()
    assert status.read(made, trusted).state == "changed" and mark.exists()


def test_a_fork_has_the_uncommitted_changes_and_they_are_not_its_work(tmp_path):
    top = tmp_path.resolve() / "repository"
    inner = top / "inner"
    inner.mkdir(parents=True)
    with pytest.raises(Refused, match="not a git repository"):
        create(str(inner), ACCESS, with_changes=True)
    git(top, "init", "-q")
    with pytest.raises(Refused, match="has none"):
        create(str(inner), ACCESS, with_changes=True)
    with pytest.raises(Refused, match="git is not installed"):
        create(str(inner), Access(environment={"PATH": str(inner)}))
    commit(inner, dict.fromkeys(("edited", "gone", "turned"), "0"))
    sh(inner, "echo 1 | tee edited .env; rm gone turned; mkdir turned; : > turned/x; ln -s a link")
    made = create(str(inner), ACCESS, with_changes=True)
    assert picture(Path(made.folder)) == picture(inner)
    assert status.read(made.worktree, ACCESS).state == "unchanged"
    assert not removal.losses(made.worktree, ACCESS)
    git(top, "checkout", "inner/edited")
    assert removal.losses(made.worktree, ACCESS) == ["inner/edited"]


def test_any_title_gives_a_name_that_git_takes(top):
    titles = ("fix: the login?", "a..b", "-x", "feat/x", "x.lock", "@{1}", "../../up", "迁" * 99)
    for title in titles:
        git(top, "check-ref-format", f"refs/heads/reprise/{name_from(title)}")
        assert "/" not in name_from(title)
    made = create(str(top), ACCESS, titles[0]).worktree
    assert (made.name, made.top.parent.name) == ("fix-the-login", "top.worktrees")
    assert git(made.top, "branch", "--show-current") == "reprise/fix-the-login"
    assert find(top, titles[0]) == containing(made.top) == made
    assert create(str(top), ACCESS, "?!", hint="Add a new flag").worktree.name[:-4] == "add-a-new-"


def test_a_name_that_is_taken_is_refused_and_nothing_is_touched(top):
    create(str(top), ACCESS, "one")
    sh(top, "git branch reprise/two; mkdir ../top.worktrees/three; : > ../top.worktrees/three/f")
    for name in ("one", "two", "three"):
        with pytest.raises(Refused, match=f"name {name} is taken"):
            create(str(top), ACCESS, name)
    assert [one.name for one in all_of(top)] == ["one"]
    assert git(top, "branch", "--list", "reprise/two")
    assert (top.parent / "top.worktrees/three/f").exists()


def test_numbered_ones_are_listed_in_order_whichever_was_made_first(top):
    for name in ("try-10", "other", "try-2"):
        create(str(top), ACCESS, name)
    assert [one.name for one in all_of(top)] == ["try-2", "try-10", "other"]


def test_one_that_was_half_made_is_not_listed_and_frees_its_name(top):
    create(str(top), ACCESS, "one").worktree.unfinished_mark.touch()
    assert not all_of(top)
    assert create(str(top), ACCESS, "one").worktree.exists


def test_included_files_are_copied_and_never_count_as_its_changes(top):
    sh(top, "printf '.env\\nloose\\n' > .worktreeinclude; echo k=1 | tee .env x.local loose")
    made, other = (create(str(top), ACCESS).worktree for _ in range(2))
    assert sorted(one.name for one in made.top.iterdir()) == [".env", ".git", ".gitignore", "a.txt"]
    assert made.port != other.port
    sh(made.top, "mkdir .venv; : > .venv/x")
    assert not removal.losses(made, ACCESS)
    sh(made.top, "echo k=2 > .env; : > notes.local; git add -f .env; git commit -qm all")
    assert not status.diff(made, ACCESS)
    assert removal.losses(made, ACCESS) == [".env", "notes.local"]


def test_one_that_was_removed_by_hand_still_has_its_commits(top):
    made = create(str(top), ACCESS, "one").worktree
    commit(made.top, {"b": "1\n2\n"})
    shutil.rmtree(made.top)
    git(top, "worktree", "prune")
    found = status.read(find(top, "one"), ACCESS)
    assert (found.state, found.summary) == ("missing", "1 file +2 -0")
    assert git(top, "show", f"{removal.discard(made, ACCESS)}:b") == "1\n2"
    assert git(top, "for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert not all_of(top) and not made.top.parent.exists()


@pytest.mark.parametrize("with_worktrees", [False, True])
def test_the_repair_is_named_after_the_repository_has_moved(top, with_worktrees):
    made = create(str(top), ACCESS, "one").worktree
    (made.top / "b").write_text("1\n")
    moved = top.rename(top.with_name("moved"))
    if with_worktrees:
        made.top.parent.rename(top.with_name("moved.worktrees"))
    found = find(moved, "one")
    for folder in (found.top, moved):
        with pytest.raises(Refused, match=f"`git worktree repair {found.top}`"):
            status.read(find(folder, "one"), ACCESS)
    git(moved, "worktree", "repair", str(found.top))
    assert status.read(find(moved, "one"), ACCESS).summary == "1 file +1 -0"


def test_a_discard_keeps_a_branch_that_the_worktree_has_left(top):
    made = create(str(top), ACCESS, "one").worktree
    commit(made.top, {"b": "1"})
    git(made.top, "switch", "--detach", "HEAD~")
    removal.discard(made, ACCESS)
    assert git(top, "show", "reprise/one:b") == "1"


def test_an_editable_install_of_a_discarded_worktree_leads_to_the_main_checkout(top):
    made = create(str(top), ACCESS, "one").worktree
    packages = top / ".venv/lib/python3.12/site-packages"
    packages.mkdir(parents=True)
    (packages / "thing.pth").write_text(f"{made.top}/src\n{made.top}-more/src\n{made.top}")
    removal.discard(made, ACCESS)
    assert (packages / "thing.pth").read_text() == f"{top}/src\n{made.top}-more/src\n{top}"
