"""Drafts on disk, so that what was typed outlives a screen that is killed.

Each terminal writes files of its own, and keeps them locked. The kernel frees a lock when its
holder dies, and only then can another terminal take the draft.
"""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from reprise.actors.protocol.content import new_key
from reprise.actors.runtime.files import atomic_file, try_lock


@dataclass(frozen=True)
class SavedDraft:
    session: str
    folder: str
    is_first: bool  # its session has no message, so there is no way back to that session
    text: str  # marked text


class DraftFiles:
    """The files of one terminal. Its methods block, and `save` raises `OSError`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._owner = new_key()
        self._locks: dict[str, int] = {}

    def save(self, draft: SavedDraft) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        path = self._path(draft.session)
        with ExitStack() as on_failure:
            with atomic_file(path, private=True, sync=True, draft=path.with_suffix(".new")) as file:
                lock = os.dup(file.fileno())  # it keeps the lock when the file is closed
                on_failure.callback(os.close, lock)
                try_lock(lock)
                file.write(json.dumps(asdict(draft)).encode())
            on_failure.pop_all()
        self._release(draft.session)
        self._locks[draft.session] = lock

    def remove(self, session: str) -> None:
        self._path(session).unlink(missing_ok=True)
        self._release(session)

    def abandoned(self) -> list[SavedDraft]:
        """The drafts of terminals that are gone, newest first."""
        return [draft for _, draft in self._unlocked()]

    def adopt(self, draft: SavedDraft, as_draft: SavedDraft) -> bool:
        """Make an abandoned draft this terminal's, unless another terminal was quicker."""
        for path, found in self._unlocked():
            if found == draft:
                self.save(as_draft)
                path.unlink(missing_ok=True)
                return True
        return False

    def close(self) -> None:
        for session in list(self._locks):
            self._release(session)

    def _unlocked(self) -> Iterator[tuple[Path, SavedDraft]]:
        """Each stays locked until the next is asked for."""
        for path in sorted(self._folder.glob("*.json"), key=_changed_at, reverse=True):
            with suppress(OSError, ValueError, TypeError), path.open("rb") as file:
                if try_lock(file) and os.path.samestat(os.fstat(file.fileno()), path.stat()):
                    yield path, SavedDraft(**json.load(file))

    def _path(self, session: str) -> Path:
        return self._folder / f"{session}.{self._owner}.json"

    def _release(self, session: str) -> None:
        if session in self._locks:
            os.close(self._locks.pop(session))


def _changed_at(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0.0
