"""Removing a worktree, and saying first what would go with it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from reprise.actors.runtime import generated
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import clean, one_line
from reprise.actors.worktrees import status
from reprise.actors.worktrees.checkout import Access, Checkout
from reprise.actors.worktrees.environment import point_installs_back
from reprise.actors.worktrees.ignored import unique_files
from reprise.actors.worktrees.sides import Sides
from reprise.actors.worktrees.worktree import Origin, Repository, Worktree

_CLOSED_WITHIN_S = 5.0


def losses(worktree: Worktree, access: Access, *, ignored: bool = True) -> list[str]:
    """The names of the files that hold something which the target lacks. Of `ignored` files, all
    count but for unchanged copies, dependencies, caches and what the set-up made."""
    sides = Sides(worktree, access)
    found = status.of_sides(sides)
    names = [*(found if ignored else replace(found, ignored=())).unlanded, *sides.dropped()]
    if sides.own is None:
        if worktree.top.exists():  # git cannot say what it holds
            names.append(f"{worktree.top}/")
    else:
        others = [name for name in worktree.origin.copied if os.path.lexists(worktree.top / name)]
        names += (name for name in others if any(unique_files(worktree, name)))
        names += _unreadable_folders(worktree.top)
    return sorted(set(map(clean, names)))


def fingerprint(worktree: Worktree, access: Access) -> str:
    """It changes with the worktree's work and its copied files. It is empty if some of the work is
    in a folder that git does not look into."""
    names = losses(worktree, access, ignored=False)
    if any(name.endswith("/") for name in names):
        return ""
    paths = filter(os.path.lexists, (worktree.top / name for name in names))
    times = (str(path.lstat().st_ctime_ns) for path in paths)
    return " ".join((Sides(worktree, access).own_version, *times))


def _unreadable_folders(top: Path) -> Iterator[str]:
    """Git takes these to be empty."""
    for parent, folders, _ in os.walk(top):
        folders[:] = (name for name in folders if name not in generated.FOLDERS)
        for path in (Path(parent, name) for name in folders):
            if not (os.access(path, os.R_OK | os.X_OK) or os.path.islink(path)):
                yield f"{path.relative_to(top)}/"


def discard(worktree: Worktree, access: Access) -> str:
    """Remove its folder, branch and records, without asking. Returns a commit that has its files
    until git collects it. Raises `Refused` if it has a folder that nobody could have looked at."""
    if worktree.is_in_use(_CLOSED_WITHIN_S):
        text = f"a conversation is open in {worktree.name}; `reprise ps` shows where"
        raise Refused("locked", text)
    sides = Sides(worktree, access)
    if unreadable := sides.whole.unreadable:
        where = one_line(", ".join(unreadable), 300)
        text = f"{worktree.name} may have work in {where}, which cannot be read"
        raise Refused("unwritable", f"{text}; make that readable, or remove it yourself")
    last = sides.whole_commit()
    branch = sides.target.commit_of(f"refs/heads/{worktree.branch}")
    keeps_branch = sides.target.attempt("merge-base", "--is-ancestor", branch, last).returncode == 1
    with worktree.repository.locked():
        worktree.records.mkdir(exist_ok=True)
        if not keeps_branch:
            worktree.unfinished_mark.touch()
        _remove(worktree, sides.target, keeps_branch=keeps_branch)
    point_installs_back(access.environment, worktree.top)
    return last


def remove_unfinished(repository: Repository, checkout: Checkout) -> None:
    """Clear away the worktrees that were half made or half removed. Hold the repository's lock."""
    for mark in repository.records.glob("*/unfinished"):
        with suppress(OSError, Refused):  # it holds another user's files, so its name stays taken
            _remove(
                Worktree(repository, repository.place_for(mark.parent.name), Origin()), checkout
            )


def _remove(worktree: Worktree, checkout: Checkout, *, keeps_branch: bool = False) -> None:
    """`git worktree remove` refuses one that has submodules, or that is half there."""
    if os.path.lexists(worktree.top):
        _remove_folder(worktree.top)
    if own := worktree.repository.linked().get(worktree.top):
        shutil.rmtree(own)
    if not keeps_branch:
        checkout.attempt("branch", "--delete", "--force", worktree.branch)
    for pin in checkout.line("for-each-ref", "--format=%(refname)", worktree.pins).split("\n"):
        checkout.attempt("update-ref", "-d", pin)
    shutil.rmtree(worktree.records)
    with suppress(OSError):  # it holds other worktrees
        worktree.top.parent.rmdir()


def _remove_folder(top: Path) -> None:
    """Read-only folders go too, which some caches are."""
    try:
        _open_up(top)
        for parent, folders, _ in os.walk(top):
            for name in folders:
                _open_up(Path(parent, name))
        shutil.rmtree(top)
    except OSError as error:
        text = f"some of {top} cannot be removed ({error.strerror}); remove that folder yourself"
        raise Refused("unwritable", clean(text)) from None


def _open_up(folder: Path) -> None:
    if not (folder.is_symlink() or os.access(folder, os.R_OK | os.W_OK | os.X_OK)):
        folder.chmod(0o700)
