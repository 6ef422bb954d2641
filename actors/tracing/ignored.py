"""Which of a workspace's paths are ignored, and which are tracked by git."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from reprise.actors.runtime import git
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.files import is_within
from reprise.actors.settings.paths import repository_root
from reprise.actors.tools.file_tree import Ignores, inherited_ignores, is_ignored, open_folder

_GIT_WITHIN_S = 5.0


class IgnoreRules:
    """A tracked file is never ignored. Each ignore file and index is read once, which blocks."""

    def __init__(self, *workspaces: str) -> None:
        self._workspaces = workspaces
        self._ignores_in = cache(self._read_ignores)
        tracked_in = cache(_tracked_paths)
        self._tracked_around = cache(lambda folder: tracked_in(repository_root(Path(folder))))

    def is_ignored(self, path: str) -> bool:
        ignores = self._ignores_in(os.path.dirname(path))
        return (ignores is None or is_ignored(path, ignores)) and not self.is_tracked(path)

    def _read_ignores(self, folder: str) -> list[Ignores] | None:
        """The rules for the files in a folder, or None if the folder itself is ignored."""
        if folder in self._workspaces:
            above = inherited_ignores(Path(folder), Path(folder))
        elif not any(is_within(folder, one) for one in self._workspaces):
            return []
        else:
            parents = self._ignores_in(os.path.dirname(folder))
            if parents is None or is_ignored(f"{folder}/", parents):
                return None
            above = parents
        with suppress(OSError):
            return open_folder(folder, above)[1]
        return above

    def is_tracked(self, path: str) -> bool:
        return path in self._tracked_around(os.path.dirname(path))


def _tracked_paths(repository: Path) -> set[str]:
    """The files that git tracks, and the folders above them."""
    paths: set[str] = set()
    if not os.path.exists(repository / ".git"):
        return paths
    with suppress(Refused):
        environment = git.without_hooks(os.environ) | {"GIT_ALLOW_PROTOCOL": ""}
        listed = git.capture(repository, ["ls-files", "-z"], environment, _GIT_WITHIN_S).stdout
        for name in os.fsdecode(listed).split("\0"):
            while name and (path := f"{repository}/{name}") not in paths:
                paths.add(path)
                name = name.rpartition("/")[0]
    return paths
