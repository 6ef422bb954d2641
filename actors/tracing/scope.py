"""Which paths have their bytes saved, and how many bytes that may take."""

import os
from functools import cache

from reprise.actors.protocol.tracing import SpoolSpec
from reprise.actors.runtime.files import is_within
from reprise.actors.runtime.generated import FOLDERS, MARKERS
from reprise.actors.settings.credentials import is_credential
from reprise.actors.tracing.ignored import IgnoreRules

MAX_COMMAND_BYTES = 400_000_000  # old and new bytes together
_UNJUDGED_BYTES = 1_000_000  # reading ignore files would cost a small command more than copying
_RECORD_BYTES = 1000  # what a file costs besides its bytes


class Scope:
    """The rules for one spool. Each folder is looked at once, when a path in it first changes."""

    def __init__(self, spec: SpoolSpec) -> None:
        self.workspace = spec.workspace
        self.ignored_bytes = 0
        self._roots = list(filter(None, (spec.workspace, spec.parent_workspace)))
        self.rules = IgnoreRules(*self._roots)
        self._spec = spec
        self._bytes = 0
        self._marked: set[str] = set()  # the folders whose marker file was made or removed
        self._generated_above = cache(self._find_generated)

    def is_inside(self, path: str) -> bool:
        data = self._spec.data_folder
        for root in self._roots:
            if path != root and is_within(path, root):
                return not (is_within(path, data) and is_within(data, root))
        return False

    def is_isolated(self, path: str) -> bool:
        """Whether it is in an isolated subagent's worktree, which may be gone before an undo."""
        return bool(self._spec.parent_workspace) and is_within(path, self.workspace)

    def generated(self, path: str) -> str:
        """The dependency or cache folder that is or holds the path, or ""."""
        folder, _, name = path.rpartition("/")
        if name in MARKERS:
            self.mark(folder)
        is_known = name in FOLDERS or path in self._marked
        is_candidate = is_known and (os.path.isdir(path) or not os.path.lexists(path))
        return self._generated_above(path if is_candidate and not os.path.islink(path) else folder)

    def mark(self, folder: str) -> None:
        """The folder has, or is about to have, a marker file."""
        if folder not in self._marked:
            self._marked.add(folder)
            self._generated_above.cache_clear()

    def is_saved(self, path: str) -> bool:
        return self.is_inside(path) and not self.generated(path)

    def spend(self, path: str, size: int) -> bool:
        """Take a copy's size from the budgets, and return whether they had room for it."""
        size += _RECORD_BYTES
        if self._bytes + size > _UNJUDGED_BYTES and self.rules.is_ignored(path):
            has_room = self.ignored_bytes + size <= self._spec.ignored_bytes
            if not (has_room or (is_credential(path) and size < _UNJUDGED_BYTES)):
                return False
            self.ignored_bytes += size
        if self._bytes + size > MAX_COMMAND_BYTES:
            return False
        self._bytes += size
        return True

    def _find_generated(self, folder: str) -> str:
        if not folder or any(is_within(root, folder) for root in self._roots):
            return ""
        parent, _, name = folder.rpartition("/")
        if above := self._generated_above(parent):
            return above
        is_known = name in FOLDERS or folder in self._marked or name.startswith("pytest-of-")
        if is_known or any(os.path.exists(f"{folder}/{one}") for one in MARKERS):
            return "" if self.is_inside(folder) and self.rules.is_tracked(folder) else folder
        return ""
