"""The queue in which all writers of one database wait their turn.

SQLite's own busy handler sleeps and retries, which starves writers under load; the kernel wakes
those waiting for a file lock at once. The holder stamps the file with who it is and a counter that
moves while it works, so that a waiter can tell a frozen holder and end it.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from reprise.actors.runtime import processes
from reprise.actors.runtime.files import try_lock
from reprise.actors.runtime.processes import Process

_STAMP_BYTES = 64


class WriteLock:
    """One connection's place in the queue. The kernel frees the lock if its holder dies."""

    def __init__(self, database: Path) -> None:
        self._descriptor = os.open(f"{database}.lock", os.O_RDWR | os.O_CREAT, 0o600)
        self._me = processes.current()
        self._progress = 0
        self._held = False
        self.waiting = False

    @contextmanager
    def held(self) -> Iterator[None]:
        self.waiting = True
        fcntl.flock(self._descriptor, fcntl.LOCK_EX)
        self.waiting, self._held = False, True
        try:
            self.advance()
            yield
        finally:
            self._held = False
            self._stamp("")
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)

    def take_if_free(self) -> bool:
        """Take the lock if it is free. The caller must then enter `held`, which will not wait."""
        return try_lock(self._descriptor)

    def advance(self) -> None:
        if self._held:
            self._progress += 1
            self._stamp(f"{self._me.pid} {self._me.started} {self._progress}")

    def holder(self) -> tuple[Process, int] | None:
        """Who holds the lock, and how far it has got."""
        try:
            pid, started, progress = map(int, os.pread(self._descriptor, _STAMP_BYTES, 0).split())
        except ValueError:
            return None
        return Process(pid, started), progress

    def close(self) -> None:
        os.close(self._descriptor)

    def _stamp(self, text: str) -> None:
        with suppress(OSError):  # a full disk is reported by the write that follows
            os.pwrite(self._descriptor, text.ljust(_STAMP_BYTES).encode(), 0)
