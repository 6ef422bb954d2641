"""Changes of which only the name is kept: outside the workspace, and in dependency folders."""

import os

from reprise.actors.protocol.files import OUTSIDE, Omission, OmissionReason
from reprise.actors.runtime.files import with_folders
from reprise.actors.tracing import files
from reprise.actors.tracing.scope import Scope
from reprise.actors.tracing.spool import Record, SpoolWriter


class UnsavedPaths:
    """Names each such path once, and knows which of them the command made itself. Whatever is in
    a folder that it made counts as made, and is not named again."""

    def __init__(self, spool: SpoolWriter, scope: Scope) -> None:
        self._spool = spool
        self._scope = scope
        self._made: set[str] = set()
        self._numbers: dict[tuple[str, OmissionReason], int] = {}

    def touch(self, path: str, *, removes: bool = False) -> None:
        status = files.status_of(path)
        if files.is_special(status) or self.is_made(path):
            return
        if not (os.access(os.path.dirname(path), os.W_OK) or os.access(path, os.W_OK)):
            return  # the call will fail
        if status is None:
            self._made.add(path)
        if folder := self._scope.generated(path):
            self._name(folder, "generated", () if path == folder and not status else None)
        elif not (removes and files.is_folder(status)):  # the files that it held are named
            self._name(path, "removed_outside" if removes else "outside", files.stamp_of(status))

    def note_made(self, folder: str) -> None:
        """A folder that the command made has turned out to be a dependency or cache folder."""
        self._made.add(folder)
        self._name(folder, "generated", ())

    def note_changed(self, path: str) -> None:
        """The command has changed the copy with which it moved a file to another file system."""
        self._name(path, "outside", None)

    def is_made(self, path: str) -> bool:
        return not self._made.isdisjoint(with_folders(path))

    def made_below(self, folder: str) -> list[str]:
        return sorted(one for one in self._made if one.startswith(f"{folder}/"))

    def disown(self, path: str) -> None:
        """Something that the command did not make has been moved here."""
        self._made.difference_update(with_folders(path))

    def withdraw(self, path: str) -> None:
        """A step of the journal accounts for the path after all."""
        for reason in OUTSIDE:
            if number := self._numbers.pop((path, reason), None):
                self._spool.add(Record(number=number))

    def _name(self, path: str, reason: OmissionReason, stamp: files.Stamp | None) -> None:
        """The name is dropped if the path has `stamp` in the end, as a temporary file does."""
        if (path, reason) not in self._numbers:
            number = self._numbers[path, reason] = self._spool.next_number()
            omission = Omission(path=path, reason=reason)
            void_if = None if stamp is None else (path, stamp)
            self._spool.add(Record(number=number, omission=omission, void_if=void_if))
