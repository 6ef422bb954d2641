"""The one way in which tools change files: draft, approve, verify, journal, write."""

import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import trio

from reprise.actors.protocol.actions import Action
from reprise.actors.protocol.files import FileChange, FileState
from reprise.actors.text.cleaning import clean
from reprise.actors.text.figures import sized
from reprise.actors.tools import diffs
from reprise.actors.tools.base import Output, Plan, ToolError, Workspace
from reprise.actors.tools.places import Place, looking, missing, place_of
from reprise.actors.tools.states import ABSENT, Snapshot, file_snapshot, put_state, read_state
from reprise.actors.tools.textfile import TextFile

MAX_EDITED_BYTES = 64 * 1024 * 1024
_BATCH_BYTES = 24 * 1024 * 1024  # of blobs in one message to the store

# It can be read only by setting it, which is not safe once there are threads.
_UMASK = os.umask(0o077)
os.umask(_UMASK)


@dataclass(frozen=True)
class Change:
    place: Place
    before: Snapshot
    after: Snapshot


class Draft:
    """Changes that are not yet made, in the order in which they will be. Its methods block."""

    def __init__(self, folder: Path) -> None:
        self.diff: str | None = None  # if not the diff of every change
        self.paths: list[Path] = []  # those to be approved
        self._folder = folder
        self._changes: dict[Path, Change] = {}

    @property
    def changes(self) -> list[Change]:
        return [one for one in self._changes.values() if one.before != one.after]

    def look(self, place: Place) -> Snapshot:
        """As it will be after the changes so far."""
        if place.path not in self._changes:
            if clean(str(place.path)) != str(place.path):
                raise ToolError(
                    f"The name {place.name} is not valid Unicode, so a change to it could not be "
                    "recorded. Use execute."
                )
            now = read_state(place.path, MAX_EDITED_BYTES)
            self._changes[place.path] = Change(place, now, now)
        return self._changes[place.path].after

    def text(self, place: Place) -> TextFile:
        now = self.look(place)
        if now.state.kind == "absent":
            raise missing(place)
        if now.state.kind != "file":
            raise ToolError(f"{place.name} is a {now.state.kind}, not a file.")
        if now.data is None:
            raise ToolError(f"{place.name} is too large to edit: over {sized(MAX_EDITED_BYTES)}.")
        file = TextFile.of(place.name, now.data)
        if file is None:
            raise ToolError(f"{place.name} is a binary file, and cannot be edited as text.")
        return file

    def write(self, place: Place, data: bytes, *, mode: int | None = None) -> None:
        now = self.look(place).state
        if now.kind == "folder":
            raise ToolError(f"{place.name} is a folder, not a file.")
        if now.kind != "file":
            self._make_parents(place)
        elif not now.mode & 0o222 or (place.path.exists() and not os.access(place.path, os.W_OK)):
            raise ToolError(f"{place.name} is read-only (mode {now.mode:03o}); it was not changed.")
        if mode is None:
            mode = now.mode if now.kind == "file" else 0o666 & ~_UMASK
        self.paths.append(place.path)
        self._put(place, file_snapshot(data, mode))

    def make_executable(self, place: Place, executable: bool) -> None:
        now = self.look(place)
        assert now.data is not None
        mode = now.state.mode & ~0o111 | ((now.state.mode & 0o444) >> 2 if executable else 0)
        self.write(place, now.data, mode=mode)

    def remove(self, place: Place) -> None:
        if self.look(place).state.kind == "absent":
            raise missing(place)
        self._put(place, ABSENT)

    def _put(self, place: Place, after: Snapshot) -> None:
        self._changes[place.path] = Change(place, self._changes.pop(place.path).before, after)

    def _make_parents(self, place: Place) -> None:
        parent = place_of(place.path.parent, self._folder)
        kind = self.look(parent).state.kind
        if kind == "absent":
            self._make_parents(parent)
            above = self.look(place_of(parent.path.parent, self._folder)).state.mode
            mode = 0o777 & ~_UMASK | above & stat.S_ISGID
            self._put(parent, Snapshot(FileState(kind="folder", mode=mode)))
        elif kind != "folder":
            raise ToolError(f"{parent.name} is a {kind}, so nothing can be put inside it.")


async def plan_changes(
    tool: str, workspace: Workspace, places: Sequence[Place], fill: Callable[[Draft], str]
) -> Plan:
    """`fill` drafts the changes to `places`, and returns what to tell the model afterwards."""
    draft = Draft(workspace.folder)
    try:
        summary = await looking(lambda: fill(draft))
    except (ToolError, OSError) as error:
        # Why an edit fails tells of what is in the file, so saying it is judged as reading it.
        failure = error

        async def fail() -> Output:
            raise failure

        paths = tuple(clean(str(place.path)) for place in places)
        return Plan(Action(tool=tool, kind="read", paths=paths), fail)
    changes = draft.changes
    diff = await looking(lambda: diffs.bounded(draft.diff or "".join(map(diff_of, changes))))

    async def run() -> Output:
        await looking(lambda: _verify(changes))
        for batch in _batches(changes):
            await workspace.journal([_record(one) for one in batch], _blobs(batch))
        with trio.CancelScope(shield=True):  # a thread that writes cannot be given a deadline
            await trio.to_thread.run_sync(_apply, changes)
        return Output(summary, diff=diff or None)

    paths = tuple(dict.fromkeys(map(str, (*(place.path for place in places), *draft.paths))))
    return Plan(Action(tool=tool, kind="write", paths=paths, diff=diff or None), run)


def diff_of(change: Change) -> str:
    name, sides = change.place.name, (change.before, change.after)
    if any(side.state.kind == "folder" for side in sides):
        return ""
    texts: list[str | None] = []
    for side in sides:
        file = None if side.data is None else TextFile.of(name, side.data)
        if file is None and side is not ABSENT:
            header = diffs.header(name, change.before is not ABSENT, change.after is not ABSENT)
            return f"{header}\\ A binary or very large file\n"
        texts.append(file.text if file else None)
    old, new = change.before.state, change.after.state
    is_chmod = old.kind == new.kind == "file" and old.mode != new.mode
    note = f"\\ The mode changes from {old.mode:03o} to {new.mode:03o}\n" if is_chmod else ""
    return diffs.unified(name, texts[0], texts[1]) + note


def _record(change: Change) -> FileChange:
    return FileChange(
        path=str(change.place.path), before=change.before.state, after=change.after.state
    )


def _blobs(changes: Sequence[Change]) -> dict[str, bytes]:
    sides = (side for change in changes for side in (change.before, change.after))
    return {side.state.blob: side.data or b"" for side in sides if side.state.blob}


def _batches(changes: Sequence[Change]) -> Iterator[list[Change]]:
    batch: list[Change] = []
    size = 0
    for change in changes:
        batch.append(change)
        size += sum(map(len, _blobs([change]).values()))
        if size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _verify(changes: Sequence[Change]) -> None:
    paths = {change.place.path for change in changes}
    for change in changes:
        path = change.place.path
        now = read_state(path, MAX_EDITED_BYTES)
        moved = os.path.realpath(path.parent) != str(path.parent)
        filled = now.state.kind == "folder" and not paths.issuperset(path.iterdir())
        if now != change.before or moved or filled:
            raise ToolError(
                f"{change.place.name} changed while this call waited, so nothing was written. "
                "Read it again."
            )


def _apply(changes: Sequence[Change]) -> None:
    """All of them, or none."""
    _verify(changes)  # again, since the journal may have waited for the database
    for done, change in enumerate(changes):
        try:
            put_state(change.place.path, change.after.state, change.after.data)
        except OSError as error:
            stuck = [one.place.name for one in reversed(changes[: done + 1]) if not _undo(one)]
            left = f"Not put back: {', '.join(stuck[:20])}." if stuck else "Nothing was changed."
            raise ToolError(f"{change.place.name}: {error.strerror}. {left}") from None


def _undo(change: Change) -> bool:
    with suppress(OSError):
        if read_state(change.place.path, MAX_EDITED_BYTES) != change.before:
            put_state(change.place.path, change.before.state, change.before.data)
        return True
    return False
