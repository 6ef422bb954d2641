"""One look at everything in a workspace, without reading a file."""

import os
import stat
import time
from collections.abc import Callable
from pathlib import Path

from reprise.actors.protocol.files import MAX_JOURNALED_BYTES
from reprise.actors.tools.file_tree import (
    IGNORE_FILES,
    VERSION_CONTROL,
    inherited_ignores,
    is_ignored,
    open_folder,
)

MAX_PATHS = 50_000
MAX_BYTES = 500_000_000
UNSETTLED = 0  # equal to no stamp, so the file is read again
IGNORED = 1

# Ignored even in a folder that has no ignore file: they are large, and made from other files.
GENERATED = frozenset({"node_modules", "__pycache__", ".venv"})
_RULES = frozenset({".git", *IGNORE_FILES})
_FINE_TICK_NS = 30_000_000
_COARSE_TICK_NS = 2_000_000_000


class Uncovered(Exception):
    """Why this workspace can have no baseline."""


class OverCap(Uncovered):
    """The workspace is too large. Finding that out takes a long walk, so the answer is kept."""


def stamp_of(status: os.stat_result) -> int:
    """Changes whenever the file does. No program can set the change time, as it can the other."""
    if stat.S_ISDIR(status.st_mode):
        return status.st_mode
    return hash(
        (status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino, status.st_mode)
    )


def is_settled(status: os.stat_result) -> bool:
    """A file that changed in this tick of the file system's clock can change again unnoticed."""
    tick_ns = _FINE_TICK_NS if status.st_ctime_ns % 10_000_000 else _COARSE_TICK_NS
    return stat.S_ISDIR(status.st_mode) or time.time_ns() - status.st_ctime_ns > tick_ns


def check_root(root: Path, user_home: Path) -> None:
    if user_home.is_relative_to(root):
        what = "your home folder" if root == user_home else "above your home folder"
        raise Uncovered(f"{root} is {what}")


def survey(
    root: Path, data: Path, known: dict[str, int], pulse: Callable[[], None]
) -> tuple[dict[str, int], set[str]]:
    """The stamp of each path from `root`, and the paths that are not as `known` has them. Of an
    ignored folder only the folder itself is listed."""
    found = _survey(root, data, known, pulse)
    stale = _differing(found, known)
    if known and any(name.endswith(IGNORE_FILES) for name in stale):
        found = _survey(root, data, {}, pulse)
        stale = _differing(found, known)
    return found, stale


def _differing(found: dict[str, int], known: dict[str, int]) -> set[str]:
    return {name for name, _ in found.items() ^ known.items()}


def _survey(
    root: Path, data: Path, known: dict[str, int], pulse: Callable[[], None]
) -> dict[str, int]:
    found: dict[str, int] = {}
    prefix, size_bytes, data_folder = len(str(root)) + 1, 0, str(data)
    if root == data:
        raise Uncovered(f"{root} is Reprise's data folder")
    pending = [(str(root), inherited_ignores(root, root))]
    while pending:
        pulse()
        folder, above = pending.pop()
        try:
            statuses = _statuses(folder)
            ignores = above if _RULES.isdisjoint(statuses) else open_folder(folder, above)[1]
        except OSError:
            if folder == str(root):
                raise
            found[folder[prefix:]] = IGNORED
            continue
        for last, status in statuses.items():
            path = f"{folder}/{last}"
            if last in VERSION_CONTROL or path == data_folder:
                continue
            name, stamp = path[prefix:], stamp_of(status)
            if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                # Matching costs more than all the rest, and an unchanged file passed it before.
                if known.get(name) != stamp and is_ignored(path, ignores):
                    stamp = IGNORED
                elif status.st_size <= MAX_JOURNALED_BYTES:
                    size_bytes += status.st_size
            elif not stat.S_ISDIR(status.st_mode):
                continue
            elif last in GENERATED or (
                known.get(name) != stamp and is_ignored(f"{path}/", ignores)
            ):
                stamp = IGNORED
            else:
                pending.append((path, ignores))
            found[name] = stamp
            if len(found) > MAX_PATHS:
                raise OverCap(f"the workspace has more than {MAX_PATHS:,} files")
        if size_bytes > MAX_BYTES:
            raise OverCap(f"the workspace holds more than {MAX_BYTES / 1e6:,.0f} MB")
    return found


def _statuses(folder: str) -> dict[str, os.stat_result]:
    """By the folder's descriptor, so that its path is not looked up again for each file."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    statuses = {}
    try:
        for name in os.listdir(descriptor):
            try:
                statuses[name] = os.lstat(name, dir_fd=descriptor)
            except FileNotFoundError:
                continue
    finally:
        os.close(descriptor)
    return statuses
