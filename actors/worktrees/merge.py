"""Working out a merge between a worktree and its target. It changes no file of either."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from reprise.actors.runtime.errors import Refused
from reprise.actors.text.lines import open_regular
from reprise.actors.worktrees.checkout import (
    SUBMODULE,
    Checkout,
    Snapshot,
    differing,
    holds,
)
from reprise.actors.worktrees.line_endings import differ_only_in_endings, with_endings_of
from reprise.actors.worktrees.sides import Sides
from reprise.actors.worktrees.worktree import Base

_KINDS = {
    "contents": "both sides changed the same lines",
    "binary": "both sides changed this binary file",
    "modify/delete": "one side changed it, and the other deleted it",
    "rename/delete": "one side renamed it, and the other deleted it",
    "rename/rename": "the two sides gave it different names",
    "file/directory": "it is a file on one side, and a folder on the other",
    "directory rename suggested": "the other side renamed its folder",
}


@dataclass(frozen=True)
class Write:
    """One file of a merge. The modes are git's, and empty where there is no file."""

    old_mode: str
    mode: str
    data: bytes = b""  # the file's bytes, or a link's target
    permissions: int = 0  # those that git would give it


@dataclass(frozen=True)
class Merge:
    """What a merge would do to the working tree at `top`."""

    top: Path
    before: Snapshot  # what it was worked out from
    base: Base  # the worktree's, once it is made
    writes: dict[str, Write] = field(default_factory=dict)
    conflicts: dict[str, str] = field(default_factory=dict)  # with why; an edit can resolve them
    obstacles: dict[str, str] = field(default_factory=dict)  # only the user can clear these
    again: tuple[str, ...] = ()  # the files in which it brings back what was taken out


def into_target(sides: Sides, version: str = "", *, again: bool = False) -> Merge:
    """Merge the worktree, as it is or as it was in `version`, into its target. What was taken out
    of the target lands `again` if that is asked for, or if newer work in its file builds on it."""
    labels = ("target", f"worktree {sides.worktree.name}")

    def merged(names: tuple[str, ...]) -> Merge:
        commits, source = sides.commits(version, names), sides.worktree.top
        found = _merged(sides.target, source, sides.target_files, sides.base, commits, labels)
        return replace(found, again=names)

    merge = merged(tuple(sides.taken_out) if again else ())
    if not again and (needed := tuple(one for one in sides.taken_out if one in merge.conflicts)):
        merge = merged(needed)
    if not merge.conflicts:
        marker = re.compile(rf"^<{{7}} {re.escape(labels[1])}(:.*)?\r?$".encode(), re.MULTILINE)
        marked = (name for name, write in merge.writes.items() if marker.search(write.data))
        merge.conflicts.update(dict.fromkeys(marked, "it still has conflict markers"))
    for checkout, files in ((sides.target, sides.target_files), (sides.own, sides.own_files)):
        why = f"a merge or rebase has left it unmerged in {checkout and checkout.top}"
        merge.obstacles.update(dict.fromkeys(files.unmerged, why))
    return merge


def into_worktree(sides: Sides) -> Merge:
    """Merge the target into the worktree, with markers where they conflict. What was taken out of
    the target stays in the worktree, and in the new base, so that it stays out of a landing."""
    if sides.own is None:
        raise Refused("missing", f"{sides.worktree.top} is gone")
    labels = (f"worktree {sides.worktree.name}", "target")
    base, own = sides.commits(again=sides.taken_out)
    merge = _merged(sides.own, sides.target.top, sides.own_files, sides.base, (own, base), labels)
    if restored := {name: one.restored for name, one in sides.taken_out.items()}:
        base = sides.target.commit(sides.target.tree_with(base, restored), base)
    return replace(merge, base=Base(commit=base, previous=sides.base))


def _merged(
    checkout: Checkout,
    source: Path,
    before: Snapshot,
    previous: str,
    commits: Sequence[str],
    labels: Sequence[str],
) -> Merge:
    tree, paths, messages = checkout.merge(*commits)
    old, new = before.entries, checkout.entries(tree)
    modules = {name for one in (old, new) for name in one if one[name].startswith(SUBMODULE)}
    names = [name for name in differing(old, new) if name not in modules]
    replaced = tuple((name, old.get(name, "")) for name in names)
    base = Base(commit=commits[1], replaced=replaced, previous=previous)
    merge = Merge(checkout.top, before, base)
    for name, kind in _conflicts(paths, messages):
        if name not in modules:
            why = _KINDS.get(kind, f"git reports a conflict of the kind “{kind}”")
            merge.conflicts.setdefault(re.sub(f"~({'|'.join(commits)})$", "", name), why)
    with (
        _checked_out(checkout, tree, [name for name in names if name in new]) as results,
        _checked_out(checkout, before.tree, [n for n in names if n in old and n in new]) as stored,
    ):
        for name in names:
            modes = (old.get(name, "")[:6], new.get(name, "")[:6])
            data, permissions = _read(results / name) if name in new else (b"", 0)
            for commit, label in (
                zip(commits, labels, strict=True) if name in merge.conflicts else ()
            ):
                data = data.replace(f" {commit}".encode(), f" {label}".encode())
            if permissions and name in old:
                present = _contents(merge.top / name)
                if differ_only_in_endings(present, _read(stored / name)[0]):
                    data = with_endings_of(present, data)
            elif permissions and differ_only_in_endings(made := _contents(source / name), data):
                data = made
            merge.writes[name] = Write(*modes, data, permissions)
    merge.obstacles.update(_obstacles(checkout, merge))
    return merge


@contextmanager
def _checked_out(checkout: Checkout, tree: str, names: Sequence[str]) -> Iterator[Path]:
    """Yield a scratch folder that has these files of the tree, as git would write them."""
    with checkout.scratch_index() as (scratch, index):
        if names:
            scratch.run("read-tree", tree)
            flags = (f"--prefix={index.parent}/files/", "--ignore-skip-worktree-bits")
            scratch.run("checkout-index", *flags, "-z", "--stdin", given=names)
        yield index.parent / "files"


def _conflicts(paths: list[str], fields: list[str]) -> Iterator[tuple[str, str]]:
    """Each of git's messages has a count, that many paths, a kind and a text."""
    at = 0
    while at < len(fields) and fields[at].isdecimal():
        end = at + 1 + int(fields[at])
        if kind := re.fullmatch(r"CONFLICT ?\((.*)\)", fields[end]):
            yield fields[at + 1], kind[1]
        at = end + 2
    yield from ((name, "contents") for name in paths)


def _obstacles(checkout: Checkout, merge: Merge) -> Iterator[tuple[str, str]]:
    for name, write in merge.writes.items():
        if not write.old_mode and holds(merge.top, name):
            with suppress(OSError):
                if _read(merge.top / name)[0] == write.data:
                    continue
            yield name, f"a file that git does not track is in the way in {merge.top}"
    if checkout.skipped_filters:
        skipped = {
            key.removeprefix("filter.").rpartition(".")[0] for key in checkout.skipped_filters
        }
        found = checkout.names("check-attr", "-z", "--stdin", "filter", given=merge.writes)
        for name, driver in zip(found[::3], found[2::3], strict=True):
            if driver in skipped:
                yield name, f"it needs the filter {driver}, which runs after `reprise trust add`"


def _contents(path: Path) -> bytes:
    """Nothing, unless it is a file that can be read."""
    with suppress(OSError), open_regular(path) as file:
        return file.read()
    return b""


def _read(path: Path) -> tuple[bytes, int]:
    if path.is_symlink():
        return os.fsencode(os.readlink(path)), 0
    return path.read_bytes(), path.stat().st_mode & 0o777
