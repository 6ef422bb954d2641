"""The three sides of a landing: the worktree, its target, and what they last had in common."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from reprise.actors.runtime.errors import Refused
from reprise.actors.worktrees import taken_out
from reprise.actors.worktrees.checkout import (
    SUBMODULE,
    Access,
    Checkout,
    Entries,
    Snapshot,
    differing,
)
from reprise.actors.worktrees.worktree import Base, SetupChanges, Worktree, check_linked


class Sides:
    """Both working trees as commits that are on no branch. Each has its `HEAD` and the base as its
    parents, so git finds what is new on each side, whatever was merged or rebased meanwhile."""

    def __init__(self, worktree: Worktree, access: Access) -> None:
        if not os.path.exists(worktree.target / ".git"):
            raise Refused("missing", f"{worktree.name} has no checkout to land in")
        check_linked(worktree.top)
        self.worktree = worktree
        self.copied = frozenset(worktree.origin.copied)
        self.target = Checkout(worktree.target, access)
        if worktree.confined_mark.exists():  # a filter there may be a script that the model changed
            access = replace(access, trusted_folders=())
        self.own = Checkout(worktree.top, access) if worktree.exists else None
        self._landings = worktree.landings()
        # A file that both sides have had does not count as deleted when one begins to ignore it.
        bases = (one.commit for one in (worktree.origin.start, *self._landings[-1:]) if one.commit)
        self._shared = {name for one in bases for name in self.target.entries(one)}
        self.target_files = self.read_target()

    def read_target(self) -> Snapshot:
        return self.target.snapshot(self._shared)

    def read_own(self) -> Snapshot:
        return self._without_setup(self._read_whole())

    def _read_whole(self) -> Snapshot:
        """Of a worktree whose folder is gone, what is left is its branch."""
        if self.own is None:
            tree = self.target.line("rev-parse", f"{self._own_head}^{{tree}}")
            return Snapshot(tree, self.target.entries(tree))
        copied = self.copied - self.target_files.entries.keys()
        return self.own.snapshot(self._shared, copied, credentials=True)

    @cached_property
    def whole(self) -> Snapshot:
        """The worktree's files, with what its set-up changed."""
        return self._read_whole()

    @cached_property
    def own_files(self) -> Snapshot:
        return self._without_setup(self.whole)

    @cached_property
    def _start(self) -> Entries:
        commit = self.worktree.origin.start.commit
        return self.target.entries(commit) if commit else {}

    def _without_setup(self, files: Snapshot) -> Snapshot:
        """What the set-up changed is not work until it is changed again, or committed."""
        if self.own is None or not (changed := self.worktree.setup_changes().files):
            return files
        head = self.target.entries(self._own_head)
        originals = {
            name: self._start.get(name, "")
            for name, left, committed in changed
            if files.entries.get(name, "") == left and head.get(name, "") == committed
        }
        return self.own.with_entries(files, originals)

    def setup_changes(self, before: Snapshot, ignored: tuple[tuple[str, str], ...]) -> SetupChanges:
        """Those of a set-up that has just ended, and that began with the files as in `before`."""
        now, head = self.whole.entries, self.target.entries(self._own_head)
        files = tuple(
            (name, now.get(name, ""), head.get(name, ""))
            for name in differing(before.entries, now)
            if before.entries.get(name) == self._start.get(name)
        )
        return SetupChanges(files=files, ignored=ignored)

    def set_up_only(self) -> list[str]:
        """The files that do not land, since only the set-up has changed them."""
        return differing(self.whole.entries, self.own_files.entries)

    def whole_commit(self) -> str:
        return self.own_commit(f"{self.whole.tree} {self._own_head}")

    @cached_property
    def _own_head(self) -> str:
        if self.own is not None:
            return self.own.commit_of("HEAD")
        branch = self.target.commit_of(f"refs/heads/{self.worktree.branch}")
        return branch or self.target.commit_of("HEAD")

    @cached_property
    def _standing(self) -> Sequence[Base]:
        """The start, and the landings that lead from it to the newest base. One that builds on a
        landing which was undone is not among them."""
        start = self.worktree.origin.start
        newest = [start]
        chains = {start.commit: newest}
        for one in self._landings:
            if one.previous in chains:
                newest = chains[one.commit] = [*chains[one.previous], one]
        return newest

    @property
    def base(self) -> str:
        return self._standing[-1].commit

    @property
    def has_landed(self) -> bool:
        return len(self._standing) > 1

    @cached_property
    def _parent(self) -> str:
        """The base, unless the worktree has since merged commits that rewrite its lines."""
        merged = self.target.attempt("merge-base", "HEAD", self._own_head).stdout.decode().strip()
        if not (merged and self.base) or merged == self.base:
            return self.base
        conflicts = self.target.attempt("merge-tree", "--write-tree", self.base, merged).returncode
        return "" if conflicts == 1 else self.base

    @property
    def own_version(self) -> str:
        """It stays the same for as long as the worktree's files and `HEAD` do."""
        return f"{self.own_files.tree} {self._own_head}"

    def own_commit(self, version: str = "", parent: str = "") -> str:
        """As it is, or as it was in `version`. A branch alone may lack the base's files."""
        tree, _, head = (version or self.own_version).partition(" ")
        return self.target.commit(tree, head, (parent or self._parent) if self.own else "")

    @cached_property
    def target_commit(self) -> str:
        return self._target_commit(self._parent)

    def _target_commit(self, parent: str) -> str:
        """Its subject keeps it apart from an `own_commit` of the same files in the same second."""
        parents = (self.target.commit_of("HEAD"), parent)
        return self.target.commit(self.target_files.tree, *parents, subject="Target of a landing")

    def commits(self, version: str = "", again: Collection[str] = ()) -> tuple[str, str]:
        """The target's and the worktree's. What was taken out of the files in `again` counts as
        never landed."""
        if not again:
            return self.target_commit, self.own_commit(version)
        tree = self.target.tree_with(self.base, {name: self.taken_out[name].base for name in again})
        parent = self.target.commit(tree, self.base)
        return self._target_commit(parent), self.own_commit(version, parent)

    @cached_property
    def taken_out(self) -> dict[str, taken_out.TakenOut]:
        """The changes that have landed, and that only the worktree still has. If the base is not
        in use, they are new work like any other."""
        if not (self.has_landed and self.own and self._parent):
            return {}
        now, own = self.target_files.entries, self.own_files.entries
        found = taken_out.find(self.target, self.target_files, self._standing[1:])
        return {
            name: one
            for name, one in sorted(found.items())
            if own.get(name, "") not in (one.base, now.get(name, ""))
        }

    @cached_property
    def common(self) -> str:
        """The commit or tree that the worktree's own changes are measured against."""
        found = self.target.attempt("merge-base", "--all", self.own_commit(), self.target_commit)
        match found.stdout.decode().split():
            case []:
                raise Refused("invalid", f"{self.worktree.name} shares no commit with its target")
            case [only]:
                return only
            case several:
                merged = self.target.attempt("merge-tree", "--write-tree", *several[:2])
                return merged.stdout.decode(errors="replace").partition("\n")[0] or several[0]

    def dropped(self) -> list[str]:
        """The uncommitted changes that the worktree began with, and that only it still has."""
        now, own = self.target_files.entries, self.own_files.entries
        brought = self.worktree.origin.start.replaced
        return [name for name, old in brought if now.get(name, "") == old != own.get(name, "")]

    def lost(self) -> list[str]:
        """The uncommitted changes that the worktree began with, and that only its target still
        has. A landing would take them out of the target too."""
        start, now, own = self.worktree.origin.start, self.target_files.entries, self.own_files
        if not start.replaced:
            return []
        # A file lacks a change if that would merge into it once more.
        without_start = self.target.commit(own.tree, self.target.line("rev-parse", self._first))
        tree, conflicts, _ = self.target.merge(without_start, start.commit)
        lacking = set(differing(own.entries, self.target.entries(tree))).difference(conflicts)
        return [
            name for name, old in start.replaced if name in lacking and now.get(name, "") != old
        ]

    @property
    def _first(self) -> str:
        """The commit that the worktree began from."""
        start = self.worktree.origin.start
        return f"{start.commit}^" if start.replaced else start.commit

    def has_left_start(self) -> bool:
        """Whether the worktree's `HEAD` lacks the commit that it began from."""
        asked = self.target.attempt("merge-base", "--is-ancestor", self._first, self._own_head)
        return asked.returncode == 1

    def left_out(self) -> list[str]:
        """Work that no landing takes: submodules, nested repositories, large new files, and what
        cannot be read."""
        own, common = self.own_files.entries, self.target.entries(self.common)
        modules = (name for name, one in (common | own).items() if one.startswith(SUBMODULE))
        changed = [one for one in modules if own.get(one) != common.get(one) or self._is_dirty(one)]
        files = self.own_files
        return [*(f"{name}/" for name in changed), *files.skipped, *files.unreadable]

    def _is_dirty(self, submodule: str) -> bool:
        if self.own is None:
            return False
        if os.path.exists(self.own.top / submodule / ".git"):
            flags = ("--porcelain", "--ignore-submodules=none")
            return bool(self.own.run("status", *flags, "--", f":(literal){submodule}"))
        with suppress(OSError):
            return bool(os.listdir(self.own.top / submodule))
        return False
