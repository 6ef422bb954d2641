"""The store's two connections, and keeping them on the file that is at the database's path."""

import os
from contextlib import suppress
from pathlib import Path

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.actors.store import transfer
from reprise.actors.store.database import Database, explained

_SUFFIXES = ("", "-wal", "-shm", ".lock")

Identity = tuple[int, int] | None


class Connections:
    """A writer and a reader, which follow the database's path if its file is taken away.

    A file that was removed, moved or replaced stays readable while it is open. So the sessions that
    this supervisor holds are copied from it to the path, and it is closed only once they are there.
    The methods block, and no other thread may use a connection during `open` or `close`.
    """

    def __init__(self, path: Path | None, owner: str) -> None:
        self.path = path
        self.writer: Database | None = None
        self.reader: Database | None = None
        self._owner = owner
        self._files: dict[str, Identity] = {}

    def is_current(self) -> bool:
        """Whether they are open, on the files that another process would find."""
        return self.reader is not None and self._files == self._identities()

    def open(self) -> list[str] | None:
        """Make them current. If the file had been taken away, returns the sessions that were saved
        again. Raises `Refused` if there can be no database at the path."""
        if self.is_current():
            return None
        if self.reader is not None:
            self._leave_files()
            if self._files[""] != self._identities()[""]:
                return self._move()
            self.close()  # only a file beside it has changed
        self._make_folder()
        self.writer = self.writer or Database(self.path)
        try:
            self.writer.prepare()
            self._adopt(self.writer)
        except Refused:
            self.close()
            raise
        return None

    def close(self) -> None:
        """The last connection to close folds the log back into the one file."""
        for database in dict.fromkeys((self.reader, self.writer)):
            if database is not None:
                database.close()
        self.writer = self.reader = None

    def _adopt(self, writer: Database) -> None:
        reader = Database(self.path) if self.path else writer
        with writer.reading():  # which makes the files beside it
            self.writer, self.reader, self._files = writer, reader, self._identities()

    def _leave_files(self) -> None:
        """Make the old file whole, wherever it is now. If its log stayed at the path, SQLite would
        apply it to whatever file is there next."""
        assert self.writer is not None
        is_same_file = self._files[""] == self._identities()[""]
        if not self.writer.empty_log() and is_same_file:
            raise Refused("unwritable", f"the log of {self.path} cannot be saved into it yet")
        if is_same_file and all(
            self._files[one] == self._identities()[one] for one in ("-wal", "-shm")
        ):
            return
        with explained(self.path), self.writer.queued():
            for suffix in ("-wal", "-shm"):
                if self._files[suffix] and self._files[suffix] == self._identities()[suffix]:
                    os.unlink(f"{self.path}{suffix}")

    def _move(self) -> list[str]:
        old = (self.reader, self.writer)
        assert self.reader is not None
        writer = None
        try:
            self._make_folder()
            writer = Database(self.path)
            writer.prepare()
            with self.reader.reading() as source, writer.writing(sync=True) as target:
                saved = transfer.copy_owned(source, target, self._owner)
            self._adopt(writer)
        except Refused as refusal:
            if writer is not None:
                writer.close()
            # The user can put this right, and until then the old file has the only copy.
            raise Refused("unwritable", f"the database was taken away: {refusal.text}") from None
        for database in filter(None, old):
            database.close()
        return saved

    def _make_folder(self) -> None:
        if self.path is not None and not os.path.isdir(self.path.parent):
            Home(self.path.parent).create()

    def _identities(self) -> dict[str, Identity]:
        return {one: _identity(f"{self.path}{one}") for one in _SUFFIXES} if self.path else {}


def _identity(path: str) -> Identity:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_dev, status.st_ino
    return None
