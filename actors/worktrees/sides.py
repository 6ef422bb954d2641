"""The three sides of a landing: the worktree, its target, and what they last had in common."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from reprise.actors.runtime.errors import Refused
from reprise.actors.worktrees.checkout import (
    SUBMODULE,
    Access,
    Checkout,
    Entries,
    Snapshot,
    differing,
)
from reprise.actors.worktrees.worktree import Base, SetupChanges, Worktree


class Sides:
    """Both working trees as commits that are on no branch. Each has its `HEAD` and the base as its
    parents, so git finds what is new on each side, whatever was merged or rebased meanwhile."""

    def __init__(self, worktree: Worktree, access: Access) -> None:
        if not os.path.exists(worktree.target / ".git"):
            raise Refused("missing", f"{worktree.name} has no checkout to land in")
        self.worktree = worktree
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
        copied = set(self.worktree.origin.copied) - self.target_files.entries.keys()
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

    def setup_changes(self, before: Snapshot) -> SetupChanges:
        """Those of a set-up that has just ended, and that began with the files as in `before`."""
        now, head = self.whole.entries, self.target.entries(self._own_head)
        files = tuple(
            (name, now.get(name, ""), head.get(name, ""))
            for name in differing(before.entries, now)
            if before.entries.get(name) == self._start.get(name)
        )
        return SetupChanges(files=files)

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
        """The start, and the landings that the target has not thrown away."""
        files, present = dict(self.target_files.entries), list[Base]()
        for one in reversed(self._landings):
            # `git stash` and `git reset --hard` throw a landing away, but leave its new files.
            telling = [(name, old) for name, old in one.replaced if old] or one.replaced
            if not telling or any(files.get(name, "") != old for name, old in telling):
                present.insert(0, one)
                files.update(one.replaced)
        standing = [self.worktree.origin.start]
        for one in present:
            if any(one.previous == earlier.commit for earlier in standing):
                standing.append(one)
        return standing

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

    def own_commit(self, version: str = "") -> str:
        """As it is, or as it was in `version`. A branch alone may lack the base's files."""
        tree, _, head = (version or self.own_version).partition(" ")
        return self.target.commit(tree, head, self._parent if self.own else "")

    @cached_property
    def target_commit(self) -> str:
        """Its subject keeps it apart from an `own_commit` of the same files in the same second."""
        parents = (self.target.commit_of("HEAD"), self._parent)
        return self.target.commit(self.target_files.tree, *parents, subject="Target of a landing")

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
        """Changes that both sides once had, and that only the worktree still has."""
        now, own = self.target_files.entries, self.own_files.entries
        replaced = {name: entry for one in self._standing for name, entry in one.replaced}
        return [
            name for name, old in replaced.items() if now.get(name, "") == old != own.get(name, "")
        ]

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
