"""A job's log: the bytes that it wrote, up to a limit."""

import errno
import os
from pathlib import Path

_TAIL_BYTES = 2048
_ALWAYS_BYTES = 16 * 1024
_STORE_BYTES = 64 * 1024 * 1024  # or half of a smaller disk


class LogWriter:
    def __init__(self, path: str, limit_bytes: int) -> None:
        Path(path).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self._room = limit_bytes
        self._size = 0
        self.tail = b""

    def write(self, data: bytes) -> bool:
        """Returns whether it all fitted. Raises `OSError` on a disk that is getting full."""
        kept = data[: self._room]
        if self._size + len(kept) > _ALWAYS_BYTES and self._size + len(kept) > self._share():
            self._size += len(kept)  # so that no later piece is written after the gap
            raise OSError(errno.ENOSPC, "the rest of the disk is kept for saving sessions")
        self._room -= len(kept)
        self._size += len(kept)
        self.tail = (self.tail + kept[-_TAIL_BYTES:])[-_TAIL_BYTES:]
        unwritten = memoryview(kept)
        while unwritten:
            unwritten = unwritten[os.write(self._descriptor, unwritten) :]
        return len(kept) == len(data)

    def close(self) -> None:
        os.close(self._descriptor)

    def _share(self) -> int:
        """How large the log may be. This depends on the space that is free now, so any number of
        logs together leave room for the store."""
        disk = os.fstatvfs(self._descriptor)
        free, total = disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize
        if not total:  # some file systems do not say
            return self._size + self._room
        return max((free - min(total // 2, _STORE_BYTES)) // 2, free // 128)
