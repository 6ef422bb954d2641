"""The net effect of a run of journaled steps: what ends up elsewhere, and what ends up different.

Nothing here touches the disk. A *start* is a path as it is before the steps, and every other path
is as it will be after them.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise, takewhile

from reprise.actors.protocol.files import (
    ABSENT,
    OUTSIDE,
    FileChange,
    FileChanges,
    FileState,
    OmissionReason,
    Rename,
    Step,
)
from reprise.actors.runtime.files import with_folders
from reprise.actors.text.safe_text import clean


@dataclass
class PathSteps:
    """The changes to one file, link or folder, in order, each as its states before and after."""

    path: str = ""  # for what is removed, the same as `start`
    start: str | None = None  # None if the place is one that a rename leaves empty
    steps: list[tuple[FileState, FileState]] = field(default_factory=list)
    undo_count: int = 0  # how many of the steps, from the first, undo something
    doubt: str = ""
    by_tool: bool = False  # a file tool made one of the steps
    by_landing: bool = False  # a landing made one of them, perhaps in another checkout
    changed_at: str = ""  # where a command changed it while it was outside the workspace
    links: tuple[str, str] = ("", "")  # another name of it, before and after

    @property
    def wanted(self) -> FileState:
        return self.steps[-1][1]

    @property
    def edits_between(self) -> list[tuple[FileState, FileState]]:
        """What someone else did to it between these changes."""
        return [(one[1], later[0]) for one, later in pairwise(self.steps) if one[1] != later[0]]


@dataclass(frozen=True)
class Renames:
    """Renames that all happen at once, so that each can be looked at alone."""

    sources: Mapping[str, str] = field(default_factory=dict)  # the start of each destination

    @cached_property
    def destinations(self) -> dict[str, str]:
        return {start: path for path, start in self.sources.items()}

    def start_of(self, path: str) -> str | None:
        """Where what will be at `path` is now, or None if the renames leave that place empty."""
        if not self.sources:
            return path
        end = next((one for one in with_folders(path) if one in self.sources), "")
        top = self.sources.get(end, "")
        start = top + path[len(end) :]
        below_top = takewhile(lambda one: one != top, with_folders(start))
        return None if any(one in self.destinations for one in below_top) else start

    def occupant(self, path: str) -> str | None:
        """Like `start_of`, as if nothing were renamed to `path` itself."""
        folder, name = os.path.split(path)
        above = self.start_of(folder)
        start = above and os.path.join(above, name)
        return None if start in self.destinations else start

    def end_of(self, start: str) -> str:
        moved = next((one for one in with_folders(start) if one in self.destinations), None)
        return self.destinations[moved] + start[len(moved) :] if moved else start


@dataclass
class MoveSteps:
    """All that a move does to files according to the journal, before the disk is looked at."""

    paths: list[PathSteps] = field(default_factory=list)
    renames: Renames = Renames()
    # Where someone else changed a file that came and went among the steps.
    edited_between: set[str] = field(default_factory=set)
    skipped: dict[str, str] = field(default_factory=dict)  # uncertain paths, and why
    uncertain: set[str] = field(default_factory=set)
    omissions: dict[str, OmissionReason] = field(default_factory=dict)
    rebuilt: list[str] = field(default_factory=list)  # build output that is left as it is now
    caveats: list[str] = field(default_factory=list)


def is_within_any(path: str, folders: Collection[str]) -> bool:
    return bool(folders) and any(one in folders for one in with_folders(path))


def steps_of(
    back: Sequence[FileChanges],
    forth: Sequence[FileChanges],
    map_step: Callable[[FileChanges, Step], Step | None],
    *,
    uncertain: bool,
) -> MoveSteps:
    """`map_step` gives a journaled step the paths that it has here, or None if it has no place."""
    result, tree, elsewhere = MoveSteps(), _Tree(), set[str]()
    changed_outside = defaultdict[str, set[str]](set)  # by their own paths and each folder above
    for index, entry in enumerate((*back, *forth)):
        undoing = index < len(back)
        result.caveats += entry.gaps
        result.omissions |= {one.path: one.reason for one in entry.omissions}
        for one in entry.omissions:
            for place in with_folders(one.path) if one.reason in OUTSIDE else ():
                changed_outside[place].add(one.path)
        for journaled in reversed(entry.changes) if undoing else entry.changes:
            if (step := map_step(entry, journaled)) is None:
                elsewhere.add(clean(journaled.path))
                continue
            if entry.by == "unknown":
                result.uncertain.add(step.path)
                if not uncertain:
                    result.skipped[step.path] = entry.doubt
                    continue
            step = step.inverted() if undoing else step
            if isinstance(step, Rename):
                tree.rename(step)
                for path in changed_outside.get(step.source, ()) if undoing else ():
                    tree.history_of(step.path + path.removeprefix(step.source)).changed_at = path
            else:
                tree.change(step, undoing, entry)
    result.caveats += (
        f"{path} is not among this workspace's files, and is left as it is"
        for path in sorted(elsewhere)
    )
    result.caveats = list(dict.fromkeys(result.caveats))
    tree.sum_up(result)
    return result


@dataclass
class _Node:
    start: str | None
    children: dict[str, "_Node"] = field(default_factory=dict)
    history: PathSteps = field(default_factory=PathSteps)
    places: set[str] = field(default_factory=set)  # where it was when it changed

    def start_below(self, name: str) -> str | None:
        return self.start and os.path.join(self.start, name)

    def child(self, name: str) -> "_Node":
        if name not in self.children:
            self.children[name] = _Node(self.start_below(name))
        return self.children[name]

    def walk(self, path: str) -> Iterator[tuple[str, "_Node", bool]]:
        """Each node below, with its path and whether it was renamed to there."""
        folders = [(path, self)]
        for above, folder in folders:  # which grows
            for name, child in folder.children.items():
                folders.append((f"{above}/{name}", child))
                yield f"{above}/{name}", child, child.start != folder.start_below(name)


class _Tree:
    """The paths that the steps touch. A rename takes a node along with all that is known below it,
    so a file's changes stay together whatever it and its folders are called meanwhile."""

    def __init__(self) -> None:
        self._top = _Node("/")
        self._replaced: list[_Node] = []

    def change(self, step: FileChange, undoing: bool, entry: FileChanges) -> None:
        node = self._find(step.path)
        node.places.add(step.path)
        history = node.history
        history.links = (history.links[0] if history.steps else step.before_link, step.after_link)
        history.steps.append((step.before, step.after))
        history.undo_count += undoing
        history.doubt = history.doubt or entry.doubt
        history.by_tool |= entry.by == "tool"
        history.by_landing |= bool(entry.landed)

    def history_of(self, path: str) -> PathSteps:
        return self._find(path).history

    def rename(self, step: Rename) -> None:
        moved, other = self._find(step.source), self._find(step.path)
        if not step.exchange:
            self._replaced.append(other)
            other = _Node(None)
        places = [(self._find(os.path.dirname(one)), os.path.basename(one)) for one in step.paths]
        for (folder, name), node in zip(places, (other, moved), strict=True):
            folder.children[name] = node

    def sum_up(self, result: MoveSteps) -> None:
        """What is made or removed along the way needs no rename: it is made where it ends up, or
        removed from where it starts."""
        placed = list(self._top.walk(""))
        replaced = [
            *self._replaced,
            *(node for top in self._replaced for _, node, _ in top.walk("")),
        ]
        result.renames = Renames(
            {
                path: node.start
                for path, node, is_renamed in placed
                if is_renamed and node.start and not _is_new(node) and not _is_removed(node)
            }
        )
        stays = {id(node) for path, node, _ in placed if node.start == path}
        removals: dict[str, PathSteps] = {}
        for node in filter(_is_removed, (*(node for _, node, _ in placed), *replaced)):
            if node.start and (id(node) in stays or not _is_new(node)):
                node.history.path = node.history.start = node.start
                removals[node.start] = node.history
            elif node.history.edits_between:
                result.edited_between |= node.places
        for path, node, _ in placed:
            if (history := node.history).steps and not _is_removed(node):
                history.path, history.start = path, result.renames.start_of(path)
                if earlier := removals.pop(history.start or "", None):
                    history.steps[:0] = earlier.steps
                    history.undo_count += earlier.undo_count
                result.paths.append(history)
            reason = result.omissions.pop(history.changed_at, None)
            if reason and not history.steps:  # there is no copy of it, so it is named where it is
                result.omissions[path] = reason
        result.paths += removals.values()
        result.paths.sort(key=lambda history: history.path)  # a folder before what it holds

    def _find(self, path: str) -> _Node:
        node = self._top
        for name in filter(None, path.split("/")):
            node = node.child(name)
        return node


def _is_new(node: _Node) -> bool:
    return bool(node.history.steps) and node.history.steps[0][0] == ABSENT


def _is_removed(node: _Node) -> bool:
    return bool(node.history.steps) and node.history.wanted == ABSENT
