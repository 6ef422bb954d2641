"""Giving the blocks under a database's free pages back to the file system, without moving a page.

SQLite never reads what a leaf of its free list holds, so a hole may take its place. This needs no
space and can stop anywhere. See "The Freelist" in SQLite's description of its file format.
"""

import ctypes
import os
import struct
import sys
from collections.abc import Callable, Iterator
from itertools import groupby

_FIRST_TRUNK_AT = 32
_PUNCH_HOLE_AND_KEEP_SIZE = 0x03


def punch(descriptor: int, page_bytes: int, advance: Callable[[], None]) -> None:
    """The caller must hold SQLite's write lock, and the write-ahead log must be empty. It does
    nothing where the system cannot make holes."""
    if sys.platform != "linux":
        return
    library = ctypes.CDLL(None)
    fallocate = getattr(library, "fallocate64", None) or library.fallocate
    fallocate.argtypes = (ctypes.c_int, ctypes.c_int, ctypes.c_int64, ctypes.c_int64)
    for leaves in _free_leaves(descriptor, page_bytes):
        advance()
        for _, neighbours in groupby(enumerate(sorted(leaves)), lambda one: one[1] - one[0]):
            pages = [page for _, page in neighbours]
            start, length = (pages[0] - 1) * page_bytes, len(pages) * page_bytes
            if fallocate(descriptor, _PUNCH_HOLE_AND_KEEP_SIZE, start, length) != 0:
                return


def _free_leaves(descriptor: int, page_bytes: int) -> list[tuple[int, ...]]:
    """The page numbers under each trunk, or none if the list does not agree with the header."""
    trunk, expected = struct.unpack("!II", os.pread(descriptor, 8, _FIRST_TRUNK_AT))
    last = os.fstat(descriptor).st_size // page_bytes
    trunks = dict(_trunks(descriptor, page_bytes, trunk, last))
    pages = {*trunks, *(page for leaves in trunks.values() for page in leaves)}
    is_sound = len(pages) == expected and all(1 < page <= last for page in pages)
    return list(trunks.values()) if is_sound else []


def _trunks(
    descriptor: int, page_bytes: int, trunk: int, last: int
) -> Iterator[tuple[int, tuple[int, ...]]]:
    seen = set()
    while 1 < trunk <= last and trunk not in seen:
        seen.add(trunk)
        page = os.pread(descriptor, page_bytes, (trunk - 1) * page_bytes)
        following, count, *leaves = struct.unpack(f"!{page_bytes // 4}I", page)
        yield trunk, tuple(leaves[:count])
        trunk = following
