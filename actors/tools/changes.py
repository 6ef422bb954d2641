"""The one way in which tools change files: draft, approve, verify, journal, write."""

import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import trio

from reprise.actors.protocol.actions import Action
from reprise.actors.protocol.content import FileView
from reprise.actors.protocol.files import MAX_JOURNALED_BYTES, FileChange, FileState
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.figures import counted, sized
from reprise.actors.text.safe_text import clean
from reprise.actors.tools import diffs, losses
from reprise.actors.tools.base import CallContext, PreparedCall, ToolError, ToolOutput
from reprise.actors.tools.commits import MAX_EDITED_BYTES, Change, commit, verify
from reprise.actors.tools.paths import ResolvedPath, looking, missing, place_of, twin_hint, twin_of
from reprise.actors.tools.seen import SeenFiles
from reprise.actors.tools.states import ABSENT, PathContents, file_snapshot, read_state
from reprise.actors.tools.textfile import TextFile

_BATCH_BYTES = 24 * 1024 * 1024  # of blobs in one message to the store

_umask = 0


def _note_umask() -> None:
    """It can be read only by setting it, which is not safe once there are threads."""
    global _umask
    _umask = os.umask(0o077)
    os.umask(_umask)


_note_umask()
os.register_at_fork(after_in_child=_note_umask)  # a warm start takes on its caller's


class FileDraft:
    """Changes that are not yet made, in the order in which they will be. Its methods block."""

    def __init__(self, folder: Path, seen: SeenFiles) -> None:
        self.diff: str | None = None  # if not the diff of every change
        self.paths: list[Path] = []  # those to be approved
        self._folder = folder
        self._seen = seen
        self._changes: dict[Path, Change] = {}
        self._discarded: set[Path] = set()  # their old content goes as a whole, unquoted
        self._sources: dict[Path, Path] = {}  # of the files that are moved, by where they go

    @property
    def changes(self) -> list[Change]:
        return [one for one in self._changes.values() if one.before != one.after]

    def look(self, place: ResolvedPath) -> PathContents:
        """What the path will hold after the changes so far."""
        if place.path not in self._changes:
            if clean(str(place.path)) != str(place.path):
                raise ToolError(
                    f"The name {place.name} is not valid Unicode, so a change to it could not be "
                    "recorded. Use execute."
                )
            now = read_state(place.path, MAX_EDITED_BYTES)
            self._changes[place.path] = Change(place, now, now)
        return self._changes[place.path].after

    def text(self, place: ResolvedPath) -> TextFile:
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

    def is_outdated(self, place: ResolvedPath) -> bool:
        """Whether the model last saw another version, so that its line numbers may be wrong."""
        return losses.is_outdated(self._seen, place, self._changes[place.path].before)

    def write(self, place: ResolvedPath, data: bytes, *, mode: int | None = None) -> None:
        now = self.look(place).state
        if now.kind == "folder":
            raise ToolError(f"{place.name} is a folder, not a file.")
        if now.kind != "file":
            self._refuse_twin(place)
            self._make_parents(place)
        elif not now.mode & 0o222 or (place.path.exists() and not os.access(place.path, os.W_OK)):
            raise ToolError(f"{place.name} is read-only (mode {now.mode:03o}); it was not changed.")
        if mode is None:
            mode = now.mode if now.kind == "file" else 0o666 & ~_umask
        self.paths.append(place.path)
        self._put(place, file_snapshot(data, mode))

    def replace(self, place: ResolvedPath, data: bytes) -> None:
        """Replaces a whole file. Unlike an edit it quotes nothing, so the model must have seen what
        goes."""
        self.write(place, data)
        self._discarded.add(place.path)

    def move(self, place: ResolvedPath, target: ResolvedPath, data: bytes) -> None:
        mode = self.look(place).state.mode
        self._put(place, ABSENT)
        self.write(target, data, mode=mode)
        self._sources[target.path] = self._sources.pop(place.path, place.path)

    def make_executable(self, place: ResolvedPath, executable: bool) -> None:
        now = self.look(place)
        assert now.data is not None
        mode = now.state.mode & ~0o111 | ((now.state.mode & 0o444) >> 2 if executable else 0)
        self.write(place, now.data, mode=mode)

    def remove(self, place: ResolvedPath) -> None:
        if self.look(place).state.kind == "absent":
            raise missing(place)
        self._put(place, ABSENT)
        self._discarded.add(self._sources.pop(place.path, place.path))

    def check_losses(self) -> None:
        """Raises `ToolError` if text would go that the model has not seen."""
        for one in self._discarded_files():
            if one.after.state.kind == "file":
                losses.check_replacement(self._seen, one.place, one.before, one.after)
            else:
                losses.check_deletion(self._seen, one.place, one.before)

    def views(self) -> Iterator[FileView | None]:
        """What the model will know of each file that it writes."""
        for path, one in self._changes.items():
            if one.after.state.kind != "file":
                continue
            source = self._changes[self._sources.get(path, path)]
            if source.before.state.kind != "file" or source.place.path in self._discarded:
                yield losses.view_of_own(one.place, one.after)
            else:
                yield losses.view_of_edited(
                    self._seen, source.place, source.before, one.place, one.after
                )

    def syntax_errors(self, is_diagnosed: Callable[[Path], bool]) -> Iterator[str]:
        """A note for each file that these changes give a syntax error."""
        from reprise.actors.syntax.errors import new_error

        for one in (one for one in self.changes if not is_diagnosed(one.place.path)):
            source = self._changes[self._sources.get(one.place.path, one.place.path)]
            if error := new_error(one.place.path, source.before.data, one.after.data):
                yield f"There is a new syntax error: {one.place.name}:{error.line}: {error.text}"

    def irreversible(self) -> str:
        """Why something would be lost for good, if it would."""
        files = [one for one in self.changes if one.before.state.kind == "file"]
        if large := [one for one in files if _is_too_large(one.before) or _is_too_large(one.after)]:
            return f"undo cannot restore {_named(large)}: over {sized(MAX_JOURNALED_BYTES)}"
        # Undo leaves these alone. What the model has seen of them is still in the conversation.
        root = self._folder.resolve()
        if beyond := [
            one
            for one in self._discarded_files()
            if not one.place.path.is_relative_to(root)
            or one.place.name.lower().partition("/")[0] == ".git"
            if one.after == ABSENT and not losses.is_known_whole(self._seen, one.place, one.before)
        ]:
            return f"undo cannot restore {_named(beyond)}: outside the workspace, or in .git"
        return ""

    def _discarded_files(self) -> list[Change]:
        files = (one for one in self.changes if one.before.state.kind == "file")
        return [one for one in files if one.place.path in self._discarded]

    def _put(self, place: ResolvedPath, after: PathContents) -> None:
        self._changes[place.path] = Change(place, self._changes.pop(place.path).before, after)

    def _refuse_twin(self, place: ResolvedPath) -> None:
        """Refuses a new name that only looks like an existing one, unless this draft removes that
        one."""
        twin = twin_of(place)
        change = self._changes.get(twin) if twin else None
        if twin and (change is None or change.after != ABSENT):
            raise ToolError(
                f"{place.name} would be the twin of another name. {twin_hint(place, twin)}"
            )

    def _make_parents(self, place: ResolvedPath) -> None:
        parent = place_of(place.path.parent, self._folder)
        kind = self.look(parent).state.kind
        if kind == "absent":
            self._make_parents(parent)
            above = self.look(place_of(parent.path.parent, self._folder)).state.mode
            mode = 0o777 & ~_umask | above & stat.S_ISGID
            self._put(parent, PathContents(FileState(kind="folder", mode=mode)))
        elif kind != "folder":
            raise ToolError(f"{parent.name} is a {kind}, so nothing can be put inside it.")


def _is_too_large(side: PathContents) -> bool:
    return side.state.kind == "file" and side.state.blob is None


def _named(changes: Sequence[Change]) -> str:
    more = f" and {counted(len(changes) - 1, 'more file')}" if changes[1:] else ""
    return changes[0].place.name + more


def _saved(workspace: CallContext, key: str) -> bytes | None:
    with suppress(Refused):
        return trio.from_thread.run(workspace.blob, key)
    return None


async def plan_changes(
    tool: str,
    workspace: CallContext,
    places: Sequence[ResolvedPath],
    fill: Callable[[FileDraft], str],
) -> PreparedCall:
    """`fill` drafts the changes to `places`, and returns what to tell the model afterwards."""
    seen = SeenFiles(workspace.entries, workspace.folder, partial(_saved, workspace))
    draft = FileDraft(workspace.folder, seen)

    def prepare() -> tuple[str, str, tuple[FileView, ...]]:
        summary = fill(draft)
        draft.check_losses()
        summary = "\n".join([summary, *draft.syntax_errors(workspace.is_diagnosed)])
        return summary, clean(draft.irreversible()), tuple(filter(None, draft.views()))

    def named() -> tuple[str, ...]:
        paths = (*(place.path for place in places), *draft.paths)
        return tuple(dict.fromkeys(clean(str(path)) for path in paths))

    try:
        summary, irreversible, views = await looking(prepare)
    except (ToolError, OSError) as error:
        # Why an edit fails tells of what is in the file, so saying it is judged as reading it.
        failure = error

        async def fail() -> ToolOutput:
            raise failure

        return PreparedCall(Action(tool=tool, kind="read", paths=named()), fail)
    changes = draft.changes
    diff = await looking(lambda: diffs.bounded(draft.diff or "".join(map(diff_of, changes))))

    async def run() -> ToolOutput:
        await looking(lambda: verify(changes))
        for batch in _batches(changes):
            await workspace.journal([_record(one) for one in batch], _blobs(batch))
        with trio.CancelScope(shield=True):  # a thread that writes cannot be given a deadline
            await trio.to_thread.run_sync(commit, changes)
        told = f"{summary}\nNote that {irreversible}." if irreversible else summary
        return ToolOutput(told, diff=diff or None, views=views)

    action = Action(
        tool=tool, kind="write", paths=named(), diff=diff or None, irreversible=irreversible
    )
    return PreparedCall(action, run)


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
    if change.after is ABSENT:
        return diffs.removal(name, texts[0] or "")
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
