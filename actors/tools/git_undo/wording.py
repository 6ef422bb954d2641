"""Saying in a user's words what a move does to a repository."""

import os
import re
from collections.abc import Iterator, Sequence

from reprise.actors.protocol.git import GitStep
from reprise.actors.text.figures import counted
from reprise.actors.text.safe_text import one_line
from reprise.actors.tools.git_undo import layout
from reprise.actors.tools.git_undo.repository import Key, Repository

_MOST_REFS = 20
_OPERATIONS = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_START": "bisection",
    "rebase-merge/head-name": "rebase",
    "rebase-apply/next": "rebase or `git am`",
}


def shown(text: str) -> str:
    return one_line(os.fsencode(text).decode(errors="replace"), 400)


def short(ref: str) -> str:
    return re.sub(r"^(ref: )?refs/(heads|tags|remotes)/", "", ref)


def describe(repository: Repository, steps: Sequence[GitStep]) -> Iterator[str]:
    steps = [step for step in steps if step.before != step.after]
    refs = [one for one in steps if one.kind == "ref" and re.match("HEAD$|refs/", one.name)]
    remotes = [short(one.name) for one in refs if one.name.startswith(layout.REMOTES)]
    refs = [one for one in refs if not one.name.startswith(layout.REMOTES)]
    refs.sort(key=lambda step: step.name)  # HEAD first
    for step in refs[:_MOST_REFS]:
        yield from _stash(step) if step.name == layout.STASH else [_ref(repository, step)]
    if len(refs) > _MOST_REFS:
        yield f"{counted(len(refs) - _MOST_REFS, 'more ref')} will move"
    if remotes:
        yield f"what was fetched is put back as it was: {_names(remotes)}"
    for step in steps:
        if step.kind != "index" and (operation := _OPERATIONS.get(step.name)):
            fate = "is under way again" if step.after else "that is under way is dropped"
            yield f"the {operation} {fate}"
    if staged := sorted(step.name for step in steps if step.kind == "index"):
        yield f"the index is restored for {_names(staged)}"
    if branches := {one.name[7:].rpartition(".")[0] for one in steps if one.kind == "setting"}:
        yield f"the upstream is restored for {_names(sorted(branches))}"
    outer = [one.name for one in steps if one.kind == "file" and one.name.startswith("../")]
    if outer:
        names = [_name_of(repository, name) for name in outer]
        yield f"files that git changed outside the workspace are restored: {_names(names)}"


def moved(repository: Repository, key: Key, now: str) -> str:
    """Why a thing that is not as the turn left it stops the move."""
    kind, name = key
    if kind != "index" and (operation := _OPERATIONS.get(name)):
        return f"a {operation} was started or ended since"
    if key == ("ref", "HEAD"):
        is_on_branch = now.startswith(layout.SYMBOLIC)
        place = f"on branch {short(now)}" if is_on_branch else f"at {_commit(repository, now)}"
        return f"HEAD was moved by someone else, and is now {place}"
    if key == ("ref", layout.STASH):
        return "the stash was changed by someone else"
    if kind == "ref" and not now:
        return f"{short(name)} was deleted by someone else"
    if kind == "ref":
        return f"{short(name)} was moved by someone else, and is now at {_commit(repository, now)}"
    if kind == "index":
        return f"what is staged for {name} was changed by someone else"
    return f"{_name_of(repository, name) if kind == 'file' else name} was changed by someone else"


def pushed(repository: Repository, commit: str) -> str:
    where = repository.run(
        "for-each-ref", "--format=%(refname)", "--contains", commit, "refs/remotes"
    )
    names = [short(name) for name in where.split() if not name.endswith("/HEAD")]
    return f"{_commit(repository, commit)} was pushed to {_names(names)}"


def _ref(repository: Repository, step: GitStep) -> str:
    _, ref, before, after = step
    name = f"tag {short(ref)}" if ref.startswith("refs/tags/") else short(ref)
    full_name = f"branch {name}" if ref.startswith(layout.BRANCHES) else name
    if after.startswith(layout.SYMBOLIC):
        return (
            f"back on branch {short(after)}" if ref == "HEAD" else f"{name} follows {short(after)}"
        )
    if not after:
        return f"{full_name} is removed; it is at {_commit(repository, before)}"
    target = _commit(repository, after)
    if not before:
        return f"{full_name} comes back, at {target}"
    if before.startswith(layout.SYMBOLIC):
        return f"{name} is detached again, at {target}"
    left = len(repository.commits([before], [after]))
    gained = len(repository.commits([after], [before]))
    if left and not gained:
        return f"{name} goes back {counted(left, 'commit')}, to {target}"
    if gained and not left:
        return f"{name} goes forward {counted(gained, 'commit')}, to {target}"
    return f"{name} moves to {target}, from {_commit(repository, before)}"


def _stash(step: GitStep) -> Iterator[str]:
    before, after = (filter(None, value.split("\n")) for value in step[2:])
    for entry in (one for one in before if one not in step.after.split("\n")):
        yield f'the stash "{entry.partition(" ")[2]}" is dropped'
    for entry in (one for one in after if one not in step.before.split("\n")):
        yield f'the stash "{entry.partition(" ")[2]}" comes back'


def _commit(repository: Repository, value: str) -> str:
    found = repository.run("log", "-1", "--format=%h %s", "--end-of-options", value, may_fail=True)
    return one_line(found, 72) or value[:7]


def _name_of(repository: Repository, name: str) -> str:
    path = os.path.normpath(f"{repository.folder}/{name}")
    return os.path.relpath(path, layout.work_tree(repository.folder))


def _names(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
