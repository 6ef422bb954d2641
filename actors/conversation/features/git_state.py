"""What git says of the workspace, in words for the model. It blocks, each call for a second."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from reprise.actors.runtime import git
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.files import git_pointer
from reprise.actors.settings.paths import repository_root
from reprise.actors.text.figures import counted
from reprise.actors.text.safe_text import clean, one_line

WITHIN_S = 1.0
NO_REPOSITORY = "The workspace is not in a git repository."
UNKNOWN_CHANGES = "Whether there are uncommitted changes is not known: git status will say."
_MAX_PATHS = 10
_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase or git am",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisection",
}


def is_in_repository(folder: Path) -> bool:
    return os.path.exists(repository_root(folder) / ".git")


def position(folder: Path, environment: Mapping[str, str]) -> str:
    """The branch, the worktree and any operation under way: what edits and commits leave as it is.
    Raises `Refused` if git cannot tell."""
    if not is_in_repository(folder):
        return NO_REPOSITORY
    # Neither question enters a submodule, so one reading of the settings guards both.
    guarded = git.prepare(folder, ["rev-parse"], environment, timeout_s=WITHIN_S).environment
    question = ("--path-format=absolute", "--git-dir", "--git-common-dir", "--show-toplevel")
    places = _ask(folder, guarded, "rev-parse", *question).split("\n")
    if len(places) != 3:
        raise Refused("invalid", "git does not take this for a repository")
    own, common, top = places
    if branch := _ask(folder, guarded, "symbolic-ref", "--quiet", "--short", "HEAD"):
        facts = [f"Git is on the branch {one_line(branch, 200)}."]
    else:
        facts = ["Git is on no branch: HEAD is detached."]
    if Path(top) != folder:
        facts.append(f"The repository's root is {top}.")
    if own != common:
        main = common.removesuffix("/.git")
        facts.append(f"This is a linked worktree of {main}. Work here, and not there.")
    facts += (
        f"A {operation} is under way."
        for name, operation in _OPERATIONS.items()
        if os.path.lexists(os.path.join(own, name))
    )
    return clean(" ".join(facts))


def head_stamp(folder: Path) -> bytes:
    """Differs after a change of branch. It runs no git, so it is cheap enough for every step."""
    own = repository_root(folder) / ".git"
    own = git_pointer(own) or own
    with suppress(OSError):
        for file in (own / "reftable/tables.list", own / "HEAD"):
            if file.is_file():
                with file.open("rb") as opened:
                    return opened.read(8192)
    return b""


def changes(folder: Path, environment: Mapping[str, str]) -> str:
    """The uncommitted changes, with the first few by name."""
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=normal")
    try:
        done = git.run(folder, "status", *options, environment=environment, timeout_s=WITHIN_S)
    except Refused:
        return UNKNOWN_CHANGES
    if done.returncode:
        return UNKNOWN_CHANGES
    if not (rows := done.stdout.split(b"\0")[:-1]):
        return "Nothing is uncommitted."
    named = [one_line(row.decode(errors="replace"), 100) for row in rows[:_MAX_PATHS]]
    more = ["…"] if rows[_MAX_PATHS:] else []
    return "\n".join([f"Uncommitted, {counted(len(rows), 'path')}:", *named, *more])


def _ask(folder: Path, guarded: Mapping[str, str], *arguments: str) -> str:
    done = git.capture(folder, arguments, guarded, WITHIN_S)
    return "" if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")
