"""Reads the workspace, and changes it as planned. Every function blocks, and follows no link."""

import os
import stat
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from reprise.actors.conversation.features.rewind import transfer
from reprise.actors.conversation.features.rewind.order import is_aside
from reprise.actors.conversation.features.rewind.plan import PathStatus
from reprise.actors.protocol.files import (
    ABSENT,
    MAX_JOURNALED_BYTES,
    FileChange,
    FileChanges,
    FileState,
    Rename,
    Restore,
    Step,
)
from reprise.actors.runtime.files import DRAFT_NAME, git_pointer, is_within, new_draft, with_folders
from reprise.actors.settings.paths import repository_root
from reprise.actors.tools.states import put_state, read_state

_NO_FILE = "/"  # in place of a hard link's other name, where no link to that may be made


class _SavedMeanwhile(Exception):
    """Someone changed a file while its new bytes were being written beside it."""


def step_mapper(root: str) -> Callable[[FileChanges | Restore, Step], Step | None]:
    """Return a function that gives a step, journaled in any workspace, its paths for `root`. It
    returns None for a step that a restore here must not make.

    Outside the workspace, a restore touches only the far end of a rename, the folders that a move
    made or emptied there, and what an isolated subagent moved from there. It does not for an
    imported entry, nor for another worktree's, whose own folder holds what was moved."""

    @cache
    def is_same(workspace: str) -> bool:
        return workspace == root or not os.path.isdir(workspace)  # then it was moved here

    @cache
    def is_ours(workspace: str) -> bool:
        return is_same(workspace) or _checkout(workspace) == _checkout(root)

    def map_path(entry: FileChanges | Restore, path: str, may_leave: bool) -> str | None:
        name = path.removeprefix(entry.workspace.rstrip("/") + "/")
        names = name.removeprefix("/").lower().split("/")
        if not is_ours(entry.workspace) or {"", ".", ".."} & set(names):
            return None
        is_trusted = not entry.imported and is_same(entry.workspace)
        if name == path:
            is_far = path.startswith("/") and not is_within(root, path)
            return path if may_leave and is_far and is_trusted else None
        if name.startswith("/") or (".git" in names and not is_trusted):
            return None
        return None if _is_by_tool(entry) and names[0] == ".git" else os.path.join(root, name)

    def map_step(entry: FileChanges | Restore, step: Step) -> Step | None:
        if isinstance(step, Rename):
            source, path = (map_path(entry, one, True) for one in step.paths)
            if source and path and not is_within(source, path) and not is_within(path, source):
                return Rename(source=source, path=path, exchange=step.exchange)
            return None
        is_restore = isinstance(entry, Restore) or entry.by == "restore"
        is_folder = {step.before.kind, step.after.kind} == {"folder", "absent"}
        is_moved = is_folder or (isinstance(entry, FileChanges) and entry.isolated)
        path = map_path(entry, step.path, is_restore or (is_moved and not _is_by_tool(entry)))
        if is_restore and step.path == entry.workspace and not entry.imported:
            path = root  # its mode, which was opened for a moment
        links = {
            side: link and (map_path(entry, link, False) or _NO_FILE)
            for side, link in (("before_link", step.before_link), ("after_link", step.after_link))
        }
        return step.model_copy(update={"path": path, **links}) if path else None

    return map_step


def _is_by_tool(entry: FileChanges | Restore) -> bool:
    return isinstance(entry, FileChanges) and entry.by == "tool"


def _checkout(folder: str) -> tuple[str, str]:
    """Equal for the same folder in two worktrees of one repository."""
    top = repository_root(Path(folder))
    own = git_pointer(top / ".git")
    shared = str(own).rsplit("/worktrees/", 1)[0] if own else str(top / ".git")
    return shared, os.path.relpath(folder, top)


def read_statuses(
    whole: set[str], kinds: Iterable[str]
) -> tuple[dict[str, PathStatus], dict[str, bytes]]:
    """The status of the paths and of the folders above them, and by blob key the bytes of those
    that are to be read `whole`."""
    statuses, blobs = {"/": PathStatus(FileState(kind="folder"))}, dict[str, bytes]()
    paths = {*whole, *kinds}
    paths |= {one for folder in set(map(os.path.dirname, paths)) for one in with_folders(folder)}
    for path in sorted(paths):
        above = statuses[os.path.dirname(path)]
        try:
            if above.state.kind == "folder":
                statuses[path] = _status(path, blobs if path in whole else None)
            else:
                statuses[path] = PathStatus(ABSENT, unreadable=above.unreadable)
        except OSError as error:
            statuses[path] = PathStatus(ABSENT, unreadable=error.strerror or str(error))
    return statuses, blobs


def _status(path: str, blobs: dict[str, bytes] | None) -> PathStatus:
    contents = read_state(Path(path), -1 if blobs is None else MAX_JOURNALED_BYTES)
    if (state := contents.state) == ABSENT:
        return PathStatus(ABSENT)
    status, is_folder, children = os.lstat(path), state.kind == "folder", frozenset[str]()
    if blobs is not None and state.blob and contents.data is not None:
        blobs[state.blob] = contents.data
    if blobs is not None and is_folder:  # one that cannot be listed does not count as empty
        children = frozenset(os.listdir(path) if os.access(path, os.R_OK) else ["?"])
    is_own = os.geteuid() in (0, status.st_uid)
    writable = os.access(path, os.W_OK) or (is_folder and is_own and not state.mode & stat.S_IWUSR)
    return PathStatus(state, children, writable, is_own, not is_folder and status.st_nlink > 1)


def apply(steps: Sequence[Step], blobs: Mapping[str, bytes]) -> list[str]:
    """Make one half of a restore, from wherever an earlier attempt, in either direction, left it.
    Returns the paths that someone else has changed, which are left alone. Raises `OSError`."""
    conflicts = [
        step.path
        for step in steps
        if not (_rename(step) if isinstance(step, Rename) else _change(step, blobs))
    ]
    for folder in {os.path.dirname(path) for step in steps for path in step.paths}:
        transfer.sync(folder)
    return conflicts


def remove_drafts(
    steps: Sequence[Step], is_in_use: Callable[[str], bool] = lambda _: False
) -> None:
    """Remove the temporary files that a killed process left behind."""
    for folder in {os.path.dirname(step.path) for step in steps}:
        with suppress(OSError):
            for name in filter(DRAFT_NAME.fullmatch, os.listdir(folder)):
                if _is_direct(path := os.path.join(folder, name)) and not is_in_use(path):
                    os.unlink(path)


def _rename(step: Rename) -> bool:
    """One end is a name of the restore's own, which shows whether the rename has been made."""
    sets_aside = is_aside(step.path)
    aside, other = (step.path, step.source) if sets_aside else (step.source, step.path)
    name = os.path.basename(aside)
    transfer.settle(aside, other, f"{name}.out")
    transfer.settle(other, aside, f"{name}.in")
    if os.path.lexists(aside) == sets_aside:
        return True
    if not _is_direct(other) or os.path.lexists(other) != sets_aside:
        where = "" if sets_aside else f", so what belongs there is kept as {name}"
        raise OSError(0, f"it changed just now{where}", other)
    transfer.move(step.source, step.path, f"{name}.in" if sets_aside else f"{name}.out")
    return True


def _change(change: FileChange, blobs: Mapping[str, bytes]) -> bool:
    path, after, kinds = Path(change.path), change.after, {change.before.kind, change.after.kind}
    now = read_state(path).state if _is_direct(change.path) else None
    if now == after or (now in (None, ABSENT) and (after == ABSENT or kinds == {"folder"})):
        return True
    # Between a folder and something else, the place is empty for a moment.
    if now is None or not (now == change.before or ("folder" in kinds and _is_stage(now))):
        return False
    if now.kind == "folder" != after.kind and os.listdir(path):
        return False
    data = blobs.get(after.blob or "")
    twin = change.after_link
    is_twin = twin and _is_direct(twin) and _holds(twin, after)
    if after.kind == "file" and now.kind != "folder" and (is_twin or _has_links(path)):
        _replace(path, after, data, twin if is_twin else "")
        return True

    def check() -> None:
        if read_state(path).state != now:
            raise _SavedMeanwhile

    try:
        put_state(path, after, data, check)
    except _SavedMeanwhile:
        return False
    return True


def _is_stage(state: FileState) -> bool:
    return state.kind in ("folder", "absent")


def _replace(path: Path, state: FileState, data: bytes | None, twin: str) -> None:
    """Give the name to another file, so that the old file's other names keep what they hold."""
    draft = new_draft(path)
    try:
        with suppress(OSError):  # where no link can be made, a copy serves
            os.link(twin, draft)
        if not draft.exists():
            put_state(draft, state, data)
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def _holds(path: str, state: FileState) -> bool:
    with suppress(OSError):
        return read_state(Path(path)).state == state
    return False


def _has_links(path: Path) -> bool:
    return os.path.lexists(path) and path.lstat().st_nlink > 1


def _is_direct(path: str) -> bool:
    parent = os.path.dirname(path)
    return os.path.isdir(parent) and os.path.realpath(parent) == parent
