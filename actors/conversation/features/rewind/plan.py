"""Deciding what a move does to files. Nothing here touches the disk."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from reprise.actors.protocol.files import MAX_JOURNALED_BYTES, FileChange, FileChanges, FileState
from reprise.actors.protocol.rewind import FileLine

ABSENT = FileState(kind="absent")
_NEW_FOLDER = FileState(kind="folder", mode=0o755)
_TOO_LARGE = f"is over {MAX_JOURNALED_BYTES >> 20} MB, so no copy is kept"


@dataclass
class PathSteps:
    """The changes to one path during a move, in order, each as its states before and after."""

    steps: list[tuple[FileState, FileState]] = field(default_factory=list)
    undo_count: int = 0  # how many of the steps, from the first, undo something
    doubt: str = ""

    @property
    def wanted(self) -> FileState:
        return self.steps[-1][1]


@dataclass
class MoveSteps:
    """All that a move does to files according to the journal, before the disk is looked at."""

    by_path: dict[str, PathSteps] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # uncertain paths, and why
    uncertain: set[str] = field(default_factory=set)
    caveats: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class PathStatus:
    """A path as it is on disk now. A path below a link or a file counts as absent."""

    state: FileState
    children: frozenset[str] = frozenset()
    writable: bool = True  # of a folder
    unreadable: str = ""


@dataclass
class RestorePlan:
    changes: list[FileChange] = field(default_factory=list)  # as if forced
    lines: dict[str, FileLine] = field(default_factory=dict)


def steps_of(
    back: Sequence[FileChanges],
    forth: Sequence[FileChanges],
    map_path: Callable[[str, str], str | None],
    *,
    uncertain: bool,
) -> MoveSteps:
    """`map_path` turns a journaled workspace and path into a path in this workspace, or None."""
    result, elsewhere = MoveSteps(), set()
    for index, entry in enumerate((*back, *forth)):
        undoing = index < len(back)
        result.caveats += entry.gaps
        for change in reversed(entry.changes) if undoing else entry.changes:
            path = map_path(entry.workspace, change.path)
            if path is None:
                elsewhere.add(change.path)
                continue
            if entry.by == "unknown":
                result.uncertain.add(path)
                if not uncertain:
                    result.skipped[path] = entry.doubt
                    continue
            history = result.by_path.setdefault(path, PathSteps())
            step = (change.before, change.after)
            history.steps.append((step[1], step[0]) if undoing else step)
            history.undo_count += undoing
            history.doubt = history.doubt or entry.doubt
    result.caveats += (
        f"{path} is not among this workspace's files, and is left as it is"
        for path in sorted(elsewhere)
    )
    result.caveats = list(dict.fromkeys(result.caveats))
    return result


def plan_restore(
    root: str, steps: MoveSteps, statuses: Mapping[str, PathStatus], kept: Collection[str]
) -> RestorePlan:
    """`statuses` has every path and the folders above it. `kept` has the blobs that are
    available."""
    planner = _Planner(root, steps, statuses, kept)
    for path in sorted(steps.by_path):  # a folder before what it holds
        planner.consider(path)
    for path in sorted(planner.changes, reverse=True):
        planner.keep_if_not_empty(path)
    lines = planner.lines
    for path, doubt in steps.skipped.items():
        why = uncertainty_note(doubt)
        lines.setdefault(path, FileLine(name=name_of(root, path), action="leave", why=why))
    return RestorePlan([planner.changes[path] for path in sorted(planner.changes)], lines)


class _Planner:
    def __init__(
        self, root: str, steps: MoveSteps, statuses: Mapping[str, PathStatus], kept: Collection[str]
    ) -> None:
        self.changes: dict[str, FileChange] = {}
        self.lines: dict[str, FileLine] = {}
        self._root = root
        self._by_path = steps.by_path
        self._statuses = statuses
        self._kept = kept

    def consider(self, path: str) -> None:
        history, now = self._by_path[path], self._statuses[path].state
        is_round_trip = history.wanted == history.steps[0][0] and not _is_uncopied(history.wanted)
        if is_round_trip and not any(now in step for step in history.steps):
            return  # the move leaves it as it was, so what happened to it since is no conflict
        if obstacle := self._obstacle(path, now, history.wanted):
            self._leave(path, obstacle, "blocked")
        elif now != history.wanted:
            for folder in reversed(list(folders_above(self._root, path))):
                if history.wanted != ABSENT and self._final(folder) == ABSENT:
                    self._change(folder, _NEW_FOLDER)
            conflict = _conflict(history, now)
            why = conflict or uncertainty_note(history.doubt)
            self._change(path, history.wanted, why, "conflict" if conflict else None)

    def keep_if_not_empty(self, path: str) -> None:
        change = self.changes[path]
        if change.before.kind != "folder" or change.after.kind == "folder":
            return
        inside = (f"{path}/{child}" for child in self._statuses[path].children)
        if any(one not in self.changes or self.changes[one].after != ABSENT for one in inside):
            del self.changes[path]
            if change.after == ABSENT and self.lines[path].trouble is None:
                self._leave(path, "it holds other files", None)
            else:
                self._leave(path, "is now a folder with files in it", "blocked")

    def _obstacle(self, path: str, now: FileState, wanted: FileState) -> str:
        if unreadable := self._statuses[path].unreadable:
            return f"cannot be read: {unreadable}"
        for folder in folders_above(self._root, path):
            kind = self._final(folder).kind
            unplanned = kind == "link" and folder not in self._by_path
            if unplanned or (kind in ("file", "link") and wanted != ABSENT):
                return f"is below {name_of(self._root, folder)}, which is now a {kind}"
        if _is_uncopied(now) or _is_uncopied(wanted):
            return _TOO_LARGE
        if now == wanted:
            return ""
        if wanted.blob and wanted.blob not in self._kept:
            return "has a saved copy that is missing or damaged"
        parent = os.path.dirname(path)
        if not self._statuses[parent].writable and parent not in self.changes:
            return "is in a folder that cannot be written"
        return ""

    def _final(self, path: str) -> FileState:
        return self.changes[path].after if path in self.changes else self._statuses[path].state

    def _change(
        self,
        path: str,
        wanted: FileState,
        why: str = "",
        trouble: Literal["conflict"] | None = None,
    ) -> None:
        change = FileChange(path=path, before=self._statuses[path].state, after=wanted)
        self.changes[path] = change
        self.lines[path] = line_of(self._root, change, why, trouble)

    def _leave(self, path: str, why: str, trouble: Literal["blocked"] | None) -> None:
        name = name_of(self._root, path) + "/" * (trouble is None)
        self.lines[path] = FileLine(name=name, action="leave", trouble=trouble, why=why)


def _is_uncopied(state: FileState) -> bool:
    return state.kind == "file" and state.blob is None


def _conflict(history: PathSteps, now: FileState) -> str:
    """Why going on would lose work that the journal does not account for."""
    # The file may match a later step, since a change is journaled before it is made.
    start = next((at for at, step in enumerate(history.steps) if now in step), None)
    if start is None:
        return "changed since that turn" + _difference(history.steps[0][0], now)
    later = {history.wanted}
    for at in reversed(range(start, len(history.steps))):
        if at < history.undo_count and history.steps[at][1] not in later:
            return "changed between two of these steps, by someone else"
        later.update(history.steps[at])
    return ""


def _difference(expected: FileState, now: FileState) -> str:
    if now.kind != expected.kind:
        return ": it is gone" if now == ABSENT else f": it is now a {now.kind}"
    return f": its mode is now {now.mode:03o}" if now.blob == expected.blob else ""


def uncertainty_note(doubt: str) -> str:
    return f"uncertain: it changed while {doubt}" if doubt else ""


def line_of(
    root: str, change: FileChange, why: str = "", trouble: Literal["conflict"] | None = None
) -> FileLine:
    kinds = {change.before.kind, change.after.kind}
    action: Literal["restore", "create", "remove"] = "restore"
    if "absent" in kinds:
        action = "remove" if change.after == ABSENT else "create"
    name = name_of(root, change.path) + "/" * (kinds <= {"folder", "absent"})
    return FileLine(name=name, action=action, trouble=trouble, why=why)


def name_of(root: str, path: str) -> str:
    return path.removeprefix(root.rstrip("/") + "/")


def folders_above(root: str, path: str) -> Iterable[str]:
    """Nearest first, and without `root`."""
    while len(path := os.path.dirname(path)) > len(root):
        yield path


def unclaimed(found: Sequence[FileChange], claims: Sequence[FileChange]) -> list[FileChange]:
    """The changes that a scan found, less those that others journaled in the meantime."""
    by_path: dict[str, list[FileChange]] = {}
    for claim in claims:
        by_path.setdefault(claim.path, []).append(claim)
    left = []
    for change in found:
        before, after, theirs = change.before, change.after, by_path.get(change.path, [])
        for claim in theirs:
            before = claim.after if claim.before == before else before
        for claim in reversed(theirs):
            after = claim.before if claim.after == after != before else after
        if before != after or not theirs:
            left.append(FileChange(path=change.path, before=before, after=after))
    return left
