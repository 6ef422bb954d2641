"""Finding the other names of a file that has hard links."""

import os
import time

from reprise.actors.tracing import files
from reprise.actors.tracing.scope import Scope

_SEARCH_S = 1.0


class HardLinks:
    """The names in the workspace by inode. They are listed once, when first asked for, and for a
    second at most. So a name that is given is right, but some may be missing."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._names: dict[int, list[str]] = {}
        self._is_listed = False

    def note(self, inode: int, *names: str) -> None:
        self._names.setdefault(inode, []).extend(names)

    def other_names(self, path: str, status: os.stat_result) -> list[str]:
        if len(self._known(path, status)) + 1 < status.st_nlink and not self._is_listed:
            self._list()
        return self._known(path, status)

    def _known(self, path: str, status: os.stat_result) -> list[str]:
        names = sorted({*self._names.get(status.st_ino, ())} - {path})
        return [name for name in names if files.stamp_at(name) == files.stamp_of(status)]

    def _list(self) -> None:
        self._is_listed, deadline = True, time.monotonic() + _SEARCH_S
        folders = [self._scope.workspace]
        while folders and time.monotonic() < deadline:
            for entry in files.entries_of(folders.pop()):
                if not entry.is_dir(follow_symlinks=False):
                    self.note(entry.inode(), entry.path)
                elif self._scope.is_saved(entry.path):
                    folders.append(entry.path)
