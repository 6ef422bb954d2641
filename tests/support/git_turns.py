"""Shell commands that change a git repository, and a view of it that an undo must bring back."""

import subprocess

from tests.support.repositories import ENVIRONMENT

# Makes a repository in the current folder, with a branch that merges and one that conflicts.
SETUP = """
git init -q -b main; echo 1 > a; echo 1 > b; git add .; git commit -qm First
git tag -a v1 -m v1; git branch clash; git checkout -qb feat
echo feat > c; git add c; git commit -qm Feature
git checkout -q clash; echo clash > a; git commit -qam Clash
git checkout -q main; echo 2 > a; git commit -qam 'Fix x'
"""

# Each can be run in any state of such a repository, though some then fail.
OPERATIONS = (
    "echo more >> a; git commit -qam More",
    "echo more >> b; git commit -qa --amend -m Amended",
    "git checkout -q feat",
    "git switch -q main",
    "git checkout -q --detach HEAD~",
    "git switch -qc new",
    "git branch -D clash",
    "git branch -m feat feat/one",
    "git tag v2; git tag -d v1",
    "git reset -q --hard HEAD~",
    "git reset -q --soft HEAD~",
    "echo work >> b; echo u > u; git stash -qu",
    "git stash pop -q",
    "git stash drop -q",
    "echo n > n; git add n",
    "echo i > i; git add -N i",
    "git rm -qf b",
    "git mv a moved",
    "git merge -q --no-edit feat",
    "git merge -q --no-edit clash",
    "git merge --abort",
    "git rebase -q feat",
    "git rebase -q clash",
    "git rebase --abort",
    "git cherry-pick feat",
    "git cherry-pick clash feat",
    "git status; git pack-refs --all",
)

_VIEW = """
git status; git log --all --decorate --format='%H %d %s' | sort
git stash list --format='%H %gd %gs'
git for-each-ref --format='%(refname) %(objectname) %(upstream)'; git ls-files --stage -v
"""


def shell(folder, script, environment=ENVIRONMENT):
    environment = {**environment, "GIT_CEILING_DIRECTORIES": "/tmp", "GIT_EDITOR": "true"}
    ran = subprocess.run(
        ["sh", "-c", f"exec 2>&1\n{script}"], cwd=folder, env=environment, stdout=subprocess.PIPE
    )
    return ran.stdout.decode(errors="backslashreplace")


def git_view(folder, environment=ENVIRONMENT):
    return shell(folder, _VIEW, {**environment, "GIT_OPTIONAL_LOCKS": "0"})
