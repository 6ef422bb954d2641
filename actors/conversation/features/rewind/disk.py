"""Reads the workspace, and changes it as planned. Every function blocks, and follows no link."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from reprise.actors.conversation.features.rewind.plan import ABSENT, PathStatus, folders_above
from reprise.actors.protocol.files import FileChange, FileState
from reprise.actors.runtime.files import DRAFT_NAME
from reprise.actors.settings.paths import repository_root
from reprise.actors.tools.states import put_state, read_state


def path_mapper(root: str) -> Callable[[str, str], str | None]:
    """Return a function that maps a path journaled in any workspace into `root`, if it belongs."""

    @cache
    def is_ours(workspace: str) -> bool:
        moved_here = not os.path.isdir(workspace)
        return workspace == root or moved_here or _checkout(workspace) == _checkout(root)

    def map_path(workspace: str, path: str) -> str | None:
        prefix = workspace.rstrip("/") + "/"
        if not path.startswith(prefix) or not is_ours(workspace):
            return None
        name = path.removeprefix(prefix)
        if {"", ".", "..", ".git"} & set(name.lower().split("/")):
            return None
        return os.path.join(root, name)

    return map_path


def _checkout(folder: str) -> tuple[str, str]:
    """Equal for the same folder in two worktrees of one repository."""
    top = repository_root(Path(folder))
    shared = str(top / ".git")
    with suppress(OSError, ValueError):
        pointer = (top / ".git").read_text().strip().removeprefix("gitdir: ")
        shared = os.path.realpath(top / pointer).rsplit("/worktrees/", 1)[0]
    return shared, os.path.relpath(folder, top)


def read_statuses(
    root: str, paths: Iterable[str]
) -> tuple[dict[str, PathStatus], dict[str, bytes]]:
    """The status of the paths and of the folders above them, and the files' bytes by blob key."""
    statuses = {root: PathStatus(FileState(kind="folder"), writable=os.access(root, os.W_OK))}
    blobs = {}
    for path in sorted({one for each in paths for one in (each, *folders_above(root, each))}):
        if statuses[os.path.dirname(path)].state.kind != "folder":
            statuses[path] = PathStatus(
                ABSENT, unreadable=statuses[os.path.dirname(path)].unreadable
            )
            continue
        try:
            snapshot = read_state(Path(path))
            statuses[path] = PathStatus(snapshot.state)
            if snapshot.state.kind == "folder":
                children = frozenset(os.listdir(path))
                statuses[path] = PathStatus(snapshot.state, children, os.access(path, os.W_OK))
            elif snapshot.state.blob and snapshot.data is not None:
                blobs[snapshot.state.blob] = snapshot.data
        except OSError as error:
            statuses[path] = PathStatus(ABSENT, unreadable=error.strerror or str(error))
    return statuses, blobs


def apply(changes: Sequence[FileChange], blobs: Mapping[str, bytes]) -> list[str]:
    """Bring each path to its `after`, from wherever an earlier attempt, in either direction, left
    it. Returns the paths that someone else has changed, which are left alone. Raises `OSError`."""
    ordered = sorted(changes, key=lambda change: change.path)
    conflicts = set()
    for change in ordered:  # a folder's own mode may forbid what has to be done inside it
        is_folder = "folder" in (change.before.kind, change.after.kind)
        now = _state(change) if is_folder and _is_direct(change.path) else None
        if now and now.kind == "folder" and now.mode & 0o700 != 0o700:
            os.chmod(change.path, now.mode | 0o700)
    for change in reversed(ordered):
        if change.after == ABSENT and _is_direct(change.path):
            if _state(change) is None:
                conflicts.add(change.path)
            elif not _is_filled(change.path):
                put_state(Path(change.path), ABSENT, None)
            else:
                conflicts.add(change.path)
    folders = []
    for change in ordered:
        path, after = Path(change.path), change.after
        if after == ABSENT:
            continue
        if not _is_direct(change.path) or (now := _state(change)) is None:
            conflicts.add(change.path)
        elif after.kind == "folder":
            put_state(path, FileState(kind="folder", mode=after.mode | 0o700), None)
            folders.append(change)
        elif now != after:
            put_state(path, after, blobs.get(after.blob or ""))
    for change in reversed(folders):
        os.chmod(change.path, change.after.mode)
    _sync({os.path.dirname(change.path) for change in ordered})
    return sorted(conflicts)


def remove_drafts(changes: Sequence[FileChange]) -> None:
    """Remove the temporary files that a killed process left behind."""
    for folder in {os.path.dirname(change.path) for change in changes}:
        with suppress(OSError):
            for name in filter(DRAFT_NAME.fullmatch, os.listdir(folder)):
                if _is_direct(path := os.path.join(folder, name)):
                    os.unlink(path)


def _state(change: FileChange) -> FileState | None:
    """The path's state, or None if that is neither side of the change nor a stage between them."""
    now, sides = read_state(Path(change.path)).state, (change.before, change.after)
    kinds = {side.kind for side in sides}
    is_stage = "folder" in kinds and (now.kind == "folder" or (now == ABSENT and len(kinds) > 1))
    return now if now in sides or is_stage else None


def _is_direct(path: str) -> bool:
    parent = os.path.dirname(path)
    return os.path.isdir(parent) and os.path.realpath(parent) == parent


def _is_filled(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path) and bool(os.listdir(path))


def _sync(folders: Iterable[str]) -> None:
    """Without this, a power cut could undo renames that the journal already calls finished."""
    for folder in folders:
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
