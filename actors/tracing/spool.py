"""A spool: the file that holds one call's changes and old bytes until they are journaled.

It is a log of lines of JSON, where a line `KEY SIZE` is followed by the bytes of a blob. A record
replaces an earlier one with its number. The writer holds a lock on the file, so one that is not
locked is complete, or was cut off by a crash.
"""

import errno
import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from reprise.actors.protocol.content import blob_key
from reprise.actors.protocol.files import FileChange, FilePath, Omission, Step
from reprise.actors.protocol.tracing import SpoolSpec
from reprise.actors.runtime.message import Value
from reprise.actors.tracing import files
from reprise.actors.tracing.files import Stamp

_KEPT_FREE_BYTES = 64 * 1024 * 1024  # or half of a smaller disk
_CHECK_DISK_EVERY_BYTES = 64 * 1024


class Record(Value):
    number: int  # the time in nanoseconds, which also orders the records of several spools
    steps: tuple[Step, ...] = ()
    omission: Omission | None = None
    gap: str = ""
    ignored_bytes: int = 0
    rewritten: FilePath = ""  # it was written, and holds what it held before
    # The rest is what a crash leaves to the reader.
    is_open: bool = False  # the step's `after` is whatever the path now holds
    unread: Stamp | None = None  # the same, but only if the path still has this stamp
    void_if: tuple[FilePath, Stamp] | None = None  # nothing happened if it still has this stamp


class SpoolWriter:
    """Appends to a spool, which is made by the first write. What `add` and `keep` were given
    survives the death of this process once they return."""

    def __init__(self, spec: SpoolSpec) -> None:
        self.spec = spec
        self._descriptor: int | None = None
        self._size = self._next_check = self._number = 0
        self._kept: set[str] = set()
        self._gaps: set[str] = set()
        self._unwritten: dict[int, Record] = {}

    def next_number(self) -> int:
        self._number = max(self._number + 1, time.time_ns())
        return self._number

    def add(self, record: Record) -> None:
        """On a full disk the record waits in memory, for a last try when the spool is closed."""
        try:
            self._write(record.model_dump_json().encode() + b"\n")
            self._unwritten.pop(record.number, None)
        except OSError:
            self._unwritten[record.number] = record

    def create(self) -> None:
        if not self._size:
            self.add(Record(number=0))

    def gap(self, text: str) -> None:
        if text not in self._gaps:
            self._gaps.add(text)
            self.add(Record(number=self.next_number(), gap=text))

    def keep(self, key: str, data: bytes) -> None:
        """Raises `OSError` rather than take the space that the command and the store need."""
        if key in self._kept:
            return
        if self._size + len(data) > self._next_check:
            disk = os.fstatvfs(self._open())
            free, total = disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize
            if total and free - len(data) < min(total // 2, _KEPT_FREE_BYTES, 16 * len(data)):
                raise OSError(errno.ENOSPC, "the disk is too full")
            self._next_check = self._size + len(data) + _CHECK_DISK_EVERY_BYTES
        self._write(f"{key} {len(data)}\n".encode() + data)
        self._kept.add(key)

    def close(self) -> None:
        for record in list(self._unwritten.values()):
            self.add(record)
        if self._descriptor is not None:
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)
            os.close(self._descriptor)

    def _open(self) -> int:
        if self._descriptor is None:
            with suppress(OSError):
                for folder in reversed(Path(self.spec.file).parents[:2]):
                    folder.mkdir(mode=0o700, exist_ok=True)
            self._descriptor = os.open(self.spec.file, os.O_WRONLY | os.O_CREAT, 0o600)
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)
        return self._descriptor

    def _write(self, data: bytes) -> None:
        if not self._size:
            data = self.spec.model_dump_json().encode() + b"\n" + data
        descriptor = self._open()
        if os.pwrite(descriptor, data, self._size) < len(data):
            os.ftruncate(descriptor, self._size)
            raise OSError(errno.ENOSPC, "the disk is full")
        self._size += len(data)


class Spool:
    """A spool as it has been written so far. A torn or damaged end is left out. It blocks."""

    def __init__(self, file: BinaryIO) -> None:
        """Raises `ValueError` if the file is no spool."""
        self.spec = SpoolSpec.model_validate_json(file.readline())
        self._file = file
        self._places: dict[str, tuple[int, int]] = {}
        self._read_late: dict[str, bytes] = {}
        self.records: dict[int, Record] = {}
        with suppress(ValueError):
            while (line := file.readline()).endswith(b"\n"):
                if line.startswith(b"{"):
                    record = Record.model_validate_json(line)
                    self.records[record.number] = record
                else:
                    key, size = line.split()
                    self._places[key.decode()] = (int(size), file.tell())
                    file.seek(int(size), os.SEEK_CUR)

    def blob(self, key: str) -> bytes | None:
        if key not in self._places:
            return self._read_late.get(key)
        data = os.pread(self._file.fileno(), *self._places[key])
        return data if blob_key(data) == key else None

    def completed(self) -> Iterator[Record]:
        """The records, with what their writer left open decided by what is on the disk now."""
        for record in self.records.values():
            if record.void_if and files.stamp_at(record.void_if[0]) == record.void_if[1]:
                continue
            if record.is_open or record.unread:
                [change] = record.steps
                assert isinstance(change, FileChange)
                if record.is_open or files.stamp_at(change.path) == record.unread:
                    record = self._with_present_state(record, change)
            yield record

    def _with_present_state(self, record: Record, change: FileChange) -> Record:
        try:
            after, data = files.read(change.path, files.status_of(change.path))
        except OSError:
            omission = Omission(path=change.path, reason="unreadable")
            return Record(number=record.number, omission=omission)
        if after.blob:
            self._read_late[after.blob] = data
        steps = files.as_steps(change.model_copy(update={"after": after}))
        return record.model_copy(update={"steps": steps})
