"""How a supervisor that dies is replaced, and what its successor must know.

A successor listens at the same socket. So the socket names the whole line of them, and its folder
holds what has to outlast each one. The keeper loads this, so it uses only the standard library.
"""

import fcntl
import os
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

if TYPE_CHECKING:
    from reprise.actors.protocol.work import Stopped

RETURN_WITHIN_S = 15.0


class Succession:
    """The files beside a supervisor's socket. No method fails if they are gone."""

    def __init__(self, socket_path: str) -> None:
        self.socket = socket_path
        self._folder = Path(socket_path).parent
        self._lock: int | None = None

    # Who replaces it: the one front end or keeper that holds a kernel lock.

    def claim(self, *, wait: bool = False) -> bool:
        """Become the one that replaces it, for as long as this process lives."""
        if self._lock is None:
            self._lock = self._take(os.O_CREAT, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        return self._lock is not None

    def is_claimed(self) -> bool:
        if (lock := self._take(0, fcntl.LOCK_SH | fcntl.LOCK_NB)) is not None:
            os.close(lock)
        return lock is None and (self._folder / "successor.lock").exists()

    def is_served(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            return probe.connect_ex(self.socket) == 0

    def is_coming_back(self) -> bool:
        """Whether a successor is about to take up the sessions of a supervisor that died."""
        if not self.is_claimed() or self.has_ended():
            return False
        with suppress(OSError):
            is_new = abs(time.time() - os.stat(self.socket).st_mtime) < RETURN_WITHIN_S
            return is_new or not self.is_served()
        return True

    # What the user has stopped. It is noted before it is asked for, so that no death undoes it.

    def note_stop(self, session: str, what: "Stopped") -> None:
        self._note(_name(session, what), True)

    def forget_stop(self, session: str) -> None:
        for what in ("all", "turn"):
            self._note(_name(session, what), False)

    def stopped(self, session: str) -> "Stopped | None":
        if os.path.exists(self._folder / _name(session, "all")):
            return "all"
        return "turn" if os.path.exists(self._folder / _name(session, "turn")) else None

    def note_end(self) -> None:
        self._note("stop", True)

    def note_quit(self, is_asked: bool) -> None:
        """A terminal has asked it to quit, which ends it unless it serves or has others."""
        self._note("stop.asked", is_asked)

    def has_ended(self, *, if_asked: bool = False) -> bool:
        """Whether it was stopped, so that none of its work may go on."""
        names = ("stop", "stop.asked") if if_asked else ("stop",)
        return not self._folder.is_dir() or any((self._folder / one).exists() for one in names)

    def remove(self) -> None:
        with suppress(OSError):
            self.note_end()
            for path in (Path(self.socket), *self._folder.glob("stop.*")):
                path.unlink(missing_ok=True)
            for name in ("successor.lock", "stop"):
                self._note(name, False)
            self._folder.rmdir()

    def _note(self, name: str, is_present: bool) -> None:
        with suppress(OSError):
            if is_present:
                (self._folder / name).touch()
            else:
                (self._folder / name).unlink()

    def _take(self, flags: int, operation: int) -> int | None:
        with suppress(OSError):
            lock = os.open(self._folder / "successor.lock", os.O_RDONLY | flags, 0o600)
            with suppress(OSError):
                fcntl.flock(lock, operation)
                return lock
            os.close(lock)
        return None


def _name(session: str, what: str) -> str:
    return f"stop.{what}.{quote(session, safe='', errors='replace')}"
