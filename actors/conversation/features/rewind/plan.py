"""Deciding what a move does to files, given what is there now. Nothing here touches the disk."""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from reprise.actors.conversation.features.rewind.preview_text import (
    Effect,
    effect_of,
    name_of,
    rename_effect,
    uncertainty_note,
)
from reprise.actors.conversation.features.rewind.steps import (
    MoveSteps,
    PathSteps,
    Renames,
    is_within_any,
)
from reprise.actors.protocol.files import ABSENT, MAX_JOURNALED_BYTES, FileChange, FileState
from reprise.actors.protocol.rewind import FileLine
from reprise.actors.runtime.files import is_within, with_folders

CHANGED_OUTSIDE = "changed while it was outside the workspace"
NO_COPY = "has a saved copy that is damaged, or was left out of a bundle"
_NEW_FOLDER = FileState(kind="folder", mode=0o755)
_TOO_LARGE = f"is over {MAX_JOURNALED_BYTES >> 20} MB, so no copy is kept"
_EDITED_BETWEEN = "changed between two of these steps, by someone else"
_HAS_LINKS = "it has other names (hard links), which keep what they hold now"


@dataclass(frozen=True)
class PathStatus:
    """A path as it is on disk now. A path below a link or a file counts as absent."""

    state: FileState
    children: frozenset[str] = frozenset()  # read only where a folder may have to go
    writable: bool = True  # also a folder of the user's own that only its mode closes
    is_own: bool = True
    has_links: bool = False
    unreadable: str = ""


def paths_to_read(steps: MoveSteps) -> tuple[set[str], set[str]]:
    """The paths whose contents a plan needs, and those of which it needs only the kind."""
    renames = steps.renames
    whole = {one.start for one in steps.paths} | set(map(renames.occupant, renames.sources))
    ends = {os.path.dirname(path) for path in (*renames.sources, *(o.path for o in steps.paths))}
    folders = {renames.start_of(one) for end in ends for one in with_folders(end)}
    return set(filter(None, whole)), set(filter(None, (*folders, *renames.destinations)))


class RestorePlan:
    """What a move would do if it were forced, and a line for each path that says so.

    Whatever it replaces or removes has a copy. A rename that cannot be made holds back all that
    depends on it, so the only copy of a moved file is never written over.
    """

    def __init__(
        self, root: str, steps: MoveSteps, statuses: Mapping[str, PathStatus], kept: Collection[str]
    ) -> None:
        """`statuses` has `paths_to_read` and their folders. `kept` has the available blobs."""
        self.statuses = statuses
        self._root, self._steps, self._kept = root, steps, kept
        self._stuck: dict[str, str] = {}  # the renames that cannot be made, and why
        self._lost = {
            os.path.basename(path): path
            for path, reason in steps.omissions.items()
            if reason == "removed_outside"
        }
        while stuck := self._plan():
            self._stuck |= stuck

    def _plan(self) -> dict[str, str]:
        """Returns the renames that prove impossible. The plan must then be made without them."""
        every = self._steps.renames.sources
        self.renames = Renames({to: every[to] for to in every if to not in self._stuck})
        self.removals: dict[str, FileChange] = {}  # by where they are now
        self.writes: dict[str, FileChange] = {}  # by where they will be
        self.effects: list[Effect] = []
        held = {end for path in self._stuck for end in (path, every[path])}
        above = {folder for path in held for folder in with_folders(path)}
        if entangled := {
            path: "depends on another move that cannot be taken back"
            for path, start in self.renames.sources.items()
            if any(end in above or is_within_any(end, held) for end in (path, start))
        }:
            return entangled
        for path, why in self._stuck.items():
            self._leave(every[path], why)
        free = [
            one
            for one in self._steps.paths
            if not is_within_any(one.path, held) and not is_within_any(one.start or one.path, held)
        ]
        self._journaled = {one.start for one in free}
        self._rebuilt: set[str] = set()
        for history in reversed(free):
            if history.wanted == ABSENT:
                self._consider(history)
        writes = {one.path: one for one in free if one.wanted != ABSENT}
        # What has gone from where it was moved to is made again, if there is a copy of it.
        self._rebuilt = {
            to for to in writes.keys() & every if self._status(every[to]).state == ABSENT
        }
        stuck = {}
        for path in sorted({*writes, *self.renames.sources}):
            if path in self.renames.sources and (why := self._rename(every[path], path)):
                stuck[path] = why
            if path in writes:
                self._consider(writes[path])
        return stuck

    def _consider(self, history: PathSteps) -> None:
        path, wanted, status = history.path, history.wanted, self._status(history.start)
        now = status.state
        is_round_trip = wanted == history.steps[0][0] and not is_within_any(path, self._rebuilt)
        is_changed = all(now not in step for step in history.steps)
        if is_round_trip and is_changed and not (wanted.is_uncopied or history.changed_at):
            return  # the move leaves it as it was, so what happened to it since is no conflict
        conflict = _conflict(history, now) or self._other_loss(history, now)
        if obstacle := self._obstacle(history, status):
            self._leave(path, obstacle)
        elif now == wanted:
            return
        elif now.kind == "folder" != wanted.kind and not self._is_emptied(history.start):
            if wanted == ABSENT and not conflict:
                self._leave(f"{path}/", "it holds other files", None)
            else:
                self._leave(path, "is now a folder with files in it")
        elif conflict and now != ABSENT and not self._may_overwrite(history):
            self._leave(path, conflict)  # not even force overwrites others' work out there
        else:
            before_link, after_link = history.links
            change = FileChange(
                path=path, before=now, after=wanted, before_link=before_link, after_link=after_link
            )
            is_split = status.has_links and wanted != ABSENT and not before_link
            why = conflict or uncertainty_note(history.doubt) or (_HAS_LINKS if is_split else "")
            self._change(change, why, "conflict" if conflict else None)

    def _may_overwrite(self, history: PathSteps) -> bool:
        is_ours = history.by_landing or bool(history.changed_at)
        return is_ours or is_within(history.start or history.path, self._root)

    def _rename(self, start: str, path: str) -> str:
        """Plan it, or return why it cannot be made."""
        status, place = self.statuses[start], self.renames.occupant(path)
        name = name_of(self._root, path)
        if status.unreadable:
            return f"cannot be read: {status.unreadable}"
        if status.state == ABSENT and path not in self._rebuilt:
            return f"is gone, so it cannot be moved to {name}"
        if not self.statuses[os.path.dirname(start)].writable:
            return "is in a folder that cannot be written"
        if obstacle := self._obstacle_above(path):
            return f"cannot be moved to {name}, which {obstacle}"
        other = self._status(place)
        if place and place not in self.removals and (other.state != ABSENT or other.unreadable):
            can_be_saved = not (other.unreadable or other.state.is_uncopied)
            if not (can_be_saved and self._is_emptied(place) and is_within(place, self._root)):
                return f"cannot be moved to {name}, since something else is there now"
            why = f"is in the way of {name_of(self._root, start)}, which goes there"
            self._change(FileChange(path=place, before=other.state, after=ABSENT), why, "conflict")
        self._make_folders(path)
        if start != path and path not in self._rebuilt:
            self.effects.append(rename_effect(self._root, start, path, status.state.kind))
        return ""

    def _obstacle(self, history: PathSteps, status: PathStatus) -> str:
        now, wanted = status.state, history.wanted
        if status.unreadable:
            return f"cannot be read: {status.unreadable}"
        if now.is_uncopied or wanted.is_uncopied:
            return _TOO_LARGE
        if wanted == ABSENT:
            for folder in _folders_above(history.path):
                if self.statuses[folder].state.kind == "link" and folder not in self._journaled:
                    return f"is below {name_of(self._root, folder)}, which is now a link"
            is_closed = now != ABSENT and not self.statuses[os.path.dirname(history.path)].writable
            return "is in a folder that cannot be written" if is_closed else ""
        if now == wanted:
            return ""
        if wanted.blob and wanted.blob not in self._kept:
            return NO_COPY
        in_place = now.kind == wanted.kind != "link" and status.writable and not status.has_links
        return "" if in_place else self._obstacle_above(history.path)

    def _obstacle_above(self, path: str) -> str:
        """Why nothing can be put at `path`."""
        for folder in _folders_above(path):
            status = self._status(self.renames.start_of(folder))
            kind = self._final(folder).kind
            if status.unreadable:
                return f"cannot be read: {status.unreadable}"
            if kind in ("file", "link"):
                return f"is below {name_of(self._root, folder)}, which is now a {kind}"
            if kind == "folder":
                is_closed = status.state.kind == "folder" and not status.writable
                return "is in a folder that cannot be written" if is_closed else ""
        return ""

    def _other_loss(self, history: PathSteps, now: FileState) -> str:
        if history.path in self._steps.edited_between:
            return _EDITED_BETWEEN
        if self._lost and now.kind == "file" and history.wanted == ABSENT and history.undo_count:
            for name in name_of(self._root, history.path).split("/"):
                if name in self._lost:
                    lost = name_of(self._root, self._lost[name])
                    return f"may be the only copy of {lost}, which a command removed"
        return ""

    def _is_emptied(self, start: str | None) -> bool:
        inside = (f"{start}/{child}" for child in self._status(start).children)
        return all(one in self.removals or one in self.renames.destinations for one in inside)

    def _status(self, start: str | None) -> PathStatus:
        return self.statuses[start] if start else PathStatus(ABSENT)

    def _final(self, path: str) -> FileState:
        if path in self.writes:
            return self.writes[path].after
        start = self.renames.start_of(path)
        return ABSENT if start in self.removals else self._status(start).state

    def _make_folders(self, path: str) -> None:
        if self._final(folder := os.path.dirname(path)) == ABSENT:
            self._change(FileChange(path=folder, before=ABSENT, after=_NEW_FOLDER))

    def _change(
        self, change: FileChange, why: str = "", trouble: Literal["conflict"] | None = None
    ) -> None:
        if change.after == ABSENT:
            self.removals[change.path] = change
        else:
            self._make_folders(change.path)
            self.writes[change.path] = change
        self.effects.append(effect_of(self._root, change, why, trouble))

    def _leave(self, path: str, why: str, trouble: Literal["blocked"] | None = "blocked") -> None:
        name = name_of(self._root, path)
        self.effects.append(Effect(FileLine(name=name, action="leave", trouble=trouble, why=why)))


def _folders_above(path: str) -> Iterator[str]:
    return with_folders(os.path.dirname(path))


def _conflict(history: PathSteps, now: FileState) -> str:
    """Why going on would lose work that the journal does not account for."""
    # The file may match a later step, since a change is journaled before it is made.
    start = next((at for at, step in enumerate(history.steps) if now in step), None)
    if start is None and history.changed_at:
        return CHANGED_OUTSIDE
    if start is None:
        return "changed since that turn" + _difference(history.steps[0][0], now)
    later = {history.wanted}
    for at in reversed(range(start, len(history.steps))):
        if at < history.undo_count and history.steps[at][1] not in later:
            return _EDITED_BETWEEN
        later.update(history.steps[at])
    return ""


def _difference(expected: FileState, now: FileState) -> str:
    if now.kind != expected.kind:
        return ": it is gone" if now == ABSENT else f": it is now a {now.kind}"
    return f": its mode is now {now.mode:03o}" if now.blob == expected.blob else ""
