"""What a worktree holds that is not landed."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from reprise.actors.text.figures import counted
from reprise.actors.text.safe_text import clean
from reprise.actors.worktrees import ignored
from reprise.actors.worktrees.checkout import SUBMODULE, Access
from reprise.actors.worktrees.sides import Sides
from reprise.actors.worktrees.worktree import Worktree


class FileCount(NamedTuple):
    name: str
    added: int  # lines; none for a binary file
    removed: int


@dataclass(frozen=True)
class Status:
    state: Literal["unchanged", "changed", "landed", "missing"]
    files: tuple[FileCount, ...]
    left: tuple[str, ...]  # work that no landing takes, such as that inside a submodule
    taken_out: tuple[str, ...] = ()  # files whose landed changes the target no longer has
    ignored: tuple[str, ...] = ()  # made in the worktree, and never landed

    @property
    def unlanded(self) -> list[str]:
        """The names of all the work that only the worktree has."""
        names = (*(one.name for one in self.files), *self.left, *self.taken_out, *self.ignored)
        return list(dict.fromkeys(names))

    @property
    def added(self) -> int:
        return sum(one.added for one in self.files)

    @property
    def removed(self) -> int:
        return sum(one.removed for one in self.files)

    @property
    def summary(self) -> str:
        parts = []
        if self.files:
            parts.append(f"{counted(len(self.files), 'file')} +{self.added} -{self.removed}")
        if self.left:
            parts.append(f"{counted(len(self.left), 'path')} that cannot land")
        if self.taken_out:
            parts.append(f"{counted(len(self.taken_out), 'file')} taken out since landing")
        if self.ignored:
            parts.append(counted(len(self.ignored), "ignored path"))
        return ", ".join(parts) or "no changes"


def read(worktree: Worktree, access: Access) -> Status:
    return of_sides(Sides(worktree, access))


def of_sides(sides: Sides) -> Status:
    own, target = sides.own_files.entries, sides.target_files.entries
    rows = sides.target.names(*_comparison(sides), "--numstat", "--no-renames", "-z")
    files = tuple(
        FileCount(clean(name), int(added.strip("-") or 0), int(removed.strip("-") or 0))
        for added, removed, name in (row.split("\t", 2) for row in rows)
        if own.get(name) != target.get(name) and not own.get(name, "").startswith(SUBMODULE)
    )
    left = tuple(map(clean, sides.left_out()))
    if sides.own is None:
        return Status("missing", files, left)
    taken_out, made = tuple(map(clean, sides.taken_out)), tuple(map(clean, ignored.made(sides)))
    if files or left or taken_out:
        return Status("changed", files, left, taken_out, made)
    return Status("landed" if rows or sides.has_landed else "unchanged", (), (), (), made)


def diff(worktree: Worktree, access: Access) -> bytes:
    sides = Sides(worktree, access)
    return sides.target.run(*_comparison(sides), "--patch", "--find-renames")


def _comparison(sides: Sides) -> tuple[str, ...]:
    return ("diff-tree", "-r", sides.common, sides.own_files.tree)
