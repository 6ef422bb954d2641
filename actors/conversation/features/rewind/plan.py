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
class Journey:
    """The states that one path goes through on the way."""

    steps: list[tuple[FileState, FileState]] = field(default_factory=list)
    taken_back: int = 0  # how many of the steps, from the first, undo something
    doubt: str = ""

    @property
    def wanted(self) -> FileState:
        return self.steps[-1][1]


@dataclass
class Itinerary:
    journeys: dict[str, Journey] = field(default_factory=dict)
    passed_over: dict[str, str] = field(default_factory=dict)  # uncertain paths, and why
    uncertain: set[str] = field(default_factory=set)
    caveats: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Standing:
    """A path as it is now. Below a link or a file, nothing is."""

    state: FileState
    children: frozenset[str] = frozenset()
    writable: bool = True  # of a folder
    unreadable: str = ""


@dataclass
class Plan:
    changes: list[FileChange] = field(default_factory=list)  # as if forced
    lines: dict[str, FileLine] = field(default_factory=dict)


def itinerary(
    back: Sequence[FileChanges],
    forth: Sequence[FileChanges],
    place: Callable[[str, str], str | None],
    *,
    uncertain: bool,
) -> Itinerary:
    """`place` turns a workspace and a path into a path of ours, or None if it is not ours."""
    result, elsewhere = Itinerary(), set()
    for index, entry in enumerate((*back, *forth)):
        undoing = index < len(back)
        result.caveats += entry.gaps
        for change in reversed(entry.changes) if undoing else entry.changes:
            path = place(entry.workspace, change.path)
            if path is None:
                elsewhere.add(change.path)
                continue
            if entry.by == "unknown":
                result.uncertain.add(path)
                if not uncertain:
                    result.passed_over[path] = entry.doubt
                    continue
            journey = result.journeys.setdefault(path, Journey())
            step = (change.before, change.after)
            journey.steps.append((step[1], step[0]) if undoing else step)
            journey.taken_back += undoing
            journey.doubt = journey.doubt or entry.doubt
    result.caveats += (
        f"{path} is not among this workspace's files, and is left as it is"
        for path in sorted(elsewhere)
    )
    result.caveats = list(dict.fromkeys(result.caveats))
    return result


def plan(
    root: str, trip: Itinerary, standing: Mapping[str, Standing], kept: Collection[str]
) -> Plan:
    """`standing` has every path and the folders above it; `kept` the blobs that can be had."""
    planner = _Planner(root, trip, standing, kept)
    for path in sorted(trip.journeys):  # a folder before what it holds
        planner.consider(path)
    for path in sorted(planner.changes, reverse=True):
        planner.spare_if_filled(path)
    lines = planner.lines
    for path, doubt in trip.passed_over.items():
        why = doubted(doubt)
        lines.setdefault(path, FileLine(name=name_of(root, path), action="leave", why=why))
    return Plan([planner.changes[path] for path in sorted(planner.changes)], lines)


class _Planner:
    def __init__(
        self, root: str, trip: Itinerary, standing: Mapping[str, Standing], kept: Collection[str]
    ) -> None:
        self.changes: dict[str, FileChange] = {}
        self.lines: dict[str, FileLine] = {}
        self._root = root
        self._journeys = trip.journeys
        self._standing = standing
        self._kept = kept

    def consider(self, path: str) -> None:
        journey, now = self._journeys[path], self._standing[path].state
        is_round_trip = journey.wanted == journey.steps[0][0] and not _is_uncopied(journey.wanted)
        if is_round_trip and not any(now in step for step in journey.steps):
            return  # the move leaves it as it was, so what happened to it since is no conflict
        if obstacle := self._obstacle(path, now, journey.wanted):
            self._leave(path, obstacle, "blocked")
        elif now != journey.wanted:
            for folder in reversed(list(folders_above(self._root, path))):
                if journey.wanted != ABSENT and self._final(folder) == ABSENT:
                    self._change(folder, _NEW_FOLDER)
            conflict = _conflict(journey, now)
            why = conflict or doubted(journey.doubt)
            self._change(path, journey.wanted, why, "conflict" if conflict else None)

    def spare_if_filled(self, path: str) -> None:
        change = self.changes[path]
        if change.before.kind != "folder" or change.after.kind == "folder":
            return
        inside = (f"{path}/{child}" for child in self._standing[path].children)
        if any(one not in self.changes or self.changes[one].after != ABSENT for one in inside):
            del self.changes[path]
            if change.after == ABSENT and self.lines[path].trouble is None:
                self._leave(path, "it holds other files", None)
            else:
                self._leave(path, "is now a folder with files in it", "blocked")

    def _obstacle(self, path: str, now: FileState, wanted: FileState) -> str:
        if unreadable := self._standing[path].unreadable:
            return f"cannot be read: {unreadable}"
        for folder in folders_above(self._root, path):
            kind = self._final(folder).kind
            unplanned = kind == "link" and folder not in self._journeys
            if unplanned or (kind in ("file", "link") and wanted != ABSENT):
                return f"is below {name_of(self._root, folder)}, which is now a {kind}"
        if _is_uncopied(now) or _is_uncopied(wanted):
            return _TOO_LARGE
        if now == wanted:
            return ""
        if wanted.blob and wanted.blob not in self._kept:
            return "has a saved copy that is missing or damaged"
        parent = os.path.dirname(path)
        if not self._standing[parent].writable and parent not in self.changes:
            return "is in a folder that cannot be written"
        return ""

    def _final(self, path: str) -> FileState:
        return self.changes[path].after if path in self.changes else self._standing[path].state

    def _change(
        self,
        path: str,
        wanted: FileState,
        why: str = "",
        trouble: Literal["conflict"] | None = None,
    ) -> None:
        change = FileChange(path=path, before=self._standing[path].state, after=wanted)
        self.changes[path] = change
        self.lines[path] = line_of(self._root, change, why, trouble)

    def _leave(self, path: str, why: str, trouble: Literal["blocked"] | None) -> None:
        name = name_of(self._root, path) + "/" * (trouble is None)
        self.lines[path] = FileLine(name=name, action="leave", trouble=trouble, why=why)


def _is_uncopied(state: FileState) -> bool:
    return state.kind == "file" and state.blob is None


def _conflict(journey: Journey, now: FileState) -> str:
    """Why going on would lose work that the journal does not account for."""
    # It may stand part of the way along: a change is journaled before it is made.
    start = next((at for at, step in enumerate(journey.steps) if now in step), None)
    if start is None:
        return "changed since that turn" + _difference(journey.steps[0][0], now)
    later = {journey.wanted}
    for at in reversed(range(start, len(journey.steps))):
        if at < journey.taken_back and journey.steps[at][1] not in later:
            return "changed between two of these steps, by someone else"
        later.update(journey.steps[at])
    return ""


def _difference(expected: FileState, now: FileState) -> str:
    if now.kind != expected.kind:
        return ": it is gone" if now == ABSENT else f": it is now a {now.kind}"
    return f": its mode is now {now.mode:03o}" if now.blob == expected.blob else ""


def doubted(doubt: str) -> str:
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
    """What a sweep found, less what was journaled by others while it watched."""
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
