"""Making a worktree that is ready to run."""

import os
import secrets
import shutil
import socket
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from reprise.actors.runtime import git
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.files import write_atomically
from reprise.actors.settings.credentials import is_credential
from reprise.actors.settings.paths import repository_root
from reprise.actors.text.figures import counted
from reprise.actors.text.safe_text import one_line
from reprise.actors.worktrees import removal
from reprise.actors.worktrees.checkout import (
    Access,
    Checkout,
    can_be_copied,
    checked,
    differing,
    holds,
)
from reprise.actors.worktrees.sides import Sides
from reprise.actors.worktrees.worktree import (
    Base,
    Origin,
    Repository,
    Worktree,
    all_of,
    containing,
    name_from,
)

_INCLUDE_FILE = ".worktreeinclude"
_PORTS = range(20000, 30000, 10)  # the nine after each are left for a project's other servers
_HINT_WORDS = 3


@dataclass(frozen=True)
class Created:
    worktree: Worktree
    folder: str  # the workspace: the same place in it as the one that it was made from
    notes: tuple[str, ...]

    def __str__(self) -> str:
        where = f"working in {self.folder}, on the new branch {self.worktree.branch}"
        return "; ".join((where, *self.notes))


def create(
    folder: str,
    access: Access,
    name: str = "",
    *,
    hint: str = "",
    with_changes: bool = False,
    nested: bool = False,
) -> Created:
    """Make a worktree from the commit that `folder` has checked out, or make nothing.

    Without a `name`, it gets a new one from the first words of `hint`. Uncommitted files that come
    `with_changes` do not count as its work. One that is made from another worktree lands where that
    one does, unless it is `nested`, and then it lands in that one."""
    repository, top = Repository.of(folder), repository_root(Path(folder))
    inside, target, start = os.path.relpath(folder, top), top, None
    if not nested and (outer := containing(top)):
        target = outer.target
        if with_changes:
            start = Base(commit=Sides(outer, access).base)
        else:
            top = target
    source = Checkout(top, access)
    source.run("rev-parse", "--git-dir")
    if not (head := source.commit_of("HEAD")):
        raise Refused("usage", f"a worktree starts from a commit, and {top} has none")
    hint = " ".join(hint.split()[:_HINT_WORDS])[:24].lower() or "work"
    name = name_from(name) or name_from(f"{hint} {secrets.token_hex(2)}")
    with repository.locked():
        removal.remove_unfinished(repository, source)
        made = Worktree(repository, repository.place_for(name), Origin())
        _check_free(made, source)
        shutil.rmtree(made.records, ignore_errors=True)
        made.records.mkdir()
        made.unfinished_mark.touch()
        try:
            new = _check_out(made, source, head, access)
            copied = _copy_included(source, made.top)
            first = Base(commit=head)
            if with_changes:
                changed, credentials = _copy_changes(source, made.top)
                copied += credentials
                first = _uncommitted_base(new, head, changed) if changed else first
            (made.top / inside).mkdir(parents=True, exist_ok=True)
            origin = Origin(
                target=str(target),
                start=start or first,
                port=_free_port({one.port for one in all_of(top)}),
                created=time.time(),
                copied=tuple(copied),
            )
            if origin.start.commit not in ("", head):
                source.run("update-ref", f"{made.pins}/start", origin.start.commit)
            made.setup_mark.touch()
            write_atomically(made.origin_file, origin.model_dump_json().encode(), sync=True)
            made.unfinished_mark.unlink()
        except BaseException:
            removal.remove_unfinished(repository, source)
            raise
    notes = _notes(source, new, len(copied), with_changes)
    return Created(replace(made, origin=origin), os.path.realpath(made.top / inside), notes)


def _check_free(wanted: Worktree, source: Checkout) -> None:
    name = wanted.name
    if any(one.name == name for one in all_of(source.top)):
        why = f"`reprise worktrees` lists it, and `reprise worktrees discard {name}` removes it"
    elif os.path.lexists(wanted.top) or wanted.top in wanted.repository.linked():
        why = f"{wanted.top} exists"
    elif source.commit_of(f"refs/heads/{wanted.branch}"):
        why = f"the branch {wanted.branch} exists"
    else:
        return
    raise Refused("usage", f"the worktree name {name} is taken: {why}")


def _check_out(made: Worktree, source: Checkout, head: str, access: Access) -> Checkout:
    add = ("worktree", "add", "--quiet", "-b", made.branch, str(made.top), head)
    if source.is_trusted:
        checked(source.top, git.capture(source.top, add, source.environment_with_hooks, None))
        return Checkout(made.top, access)
    # In two steps, since the new branch and folder can bring other settings into force.
    source.run(*add, "--no-checkout")
    new = Checkout(made.top, access)
    new.run("reset", "--quiet", "--hard", "--no-recurse-submodules")
    return new


def _copy_included(source: Checkout, new: Path) -> list[str]:
    """Copy the ignored files that the include file lists, and return their names."""
    if not (source.top / _INCLUDE_FILE).is_file():
        return []
    listed = source.names("ls-files", "-z", "--others", "--ignored", "-X", _INCLUDE_FILE)
    asked = source.attempt("check-ignore", "-z", "--stdin", given=(f"./{one}" for one in listed))
    ignored = (one.removeprefix("./") for one in os.fsdecode(asked.stdout).split("\0")[:-1])
    return [
        name for name in ignored if not os.path.lexists(new / name) and _copy(source.top, new, name)
    ]


def _copy_changes(source: Checkout, new: Path) -> tuple[list[str], list[str]]:
    """Returns those that a snapshot would have, and the untracked credential files."""
    untracked = source.names("ls-files", "--others", "--exclude-standard", "-z")
    changed = source.names("diff-index", "--name-only", "--no-renames", "-z", "HEAD")
    names = sorted({*changed, *untracked})
    for name in names:
        if holds(new, name):
            (new / name).unlink()
    for name in names:
        _copy(source.top, new, name)
    changed += (one for one in untracked if not is_credential(one) and can_be_copied(new / one))
    return sorted(changed), list(filter(is_credential, untracked))


def _copy(source: Path, new: Path, name: str) -> bool:
    copy = new / name
    if not holds(source, name) or copy.parent.resolve() != new.resolve() / os.path.dirname(name):
        return False
    if copy.is_dir():
        shutil.rmtree(copy)
    copy.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileNotFoundError):  # others may be at work in the source
        shutil.copy2(source / name, copy, follow_symlinks=False)
        return True
    return False


def _uncommitted_base(new: Checkout, head: str, changed: Collection[str]) -> Base:
    """Not a snapshot, since git would read every file that it has only just written."""
    with new.scratch_index() as (scratch, _):
        scratch.run("read-tree", head)
        gone = [name for name in changed if not holds(new.top, name)]
        scratch.run("update-index", "--remove", "-z", "--stdin", given=gone)
        there = sorted(set(changed).difference(gone))
        scratch.run("update-index", "--add", "--replace", "-z", "--stdin", given=there)
        tree = scratch.line("write-tree")
    committed = new.entries(head)
    names = differing(committed, new.entries(tree))
    replaced = tuple((name, committed.get(name, "")) for name in names)
    return Base(commit=new.commit(tree, head) if names else head, replaced=replaced)


def _free_port(taken: Collection[int]) -> int:
    for port in sorted(set(_PORTS).difference(taken), key=lambda _: secrets.randbits(16)):
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            return port
    return 0


def _notes(source: Checkout, new: Checkout, copied: int, with_changes: bool) -> tuple[str, ...]:
    notes = [f"{counted(copied, 'untracked file')} copied"] if copied else []
    if not with_changes and source.run("status", "--porcelain", "-uno", "--ignore-submodules"):
        notes.append(f"the uncommitted changes stay in {source.top}")
    if new.skipped_filters:
        skipped = one_line(", ".join(new.skipped_filters), 200)
        notes.append(f"it was checked out without {skipped}, since the folder is not trusted")
    if (new.top / ".gitmodules").is_file():
        notes.append("its submodules are empty until `git submodule update --init` runs there")
    return tuple(notes)
