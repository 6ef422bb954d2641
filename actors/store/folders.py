"""Recognising a folder under its earlier paths. Paths are saved and compared with links resolved,
and a folder that was renamed is known by its inode and time of birth."""

import os
import re
import sqlite3
import struct
import sys

_AT_FDCWD = -100
_STATX_BTIME = 0x800


def remember(sql: sqlite3.Connection, folder: str) -> None:
    sql.execute("INSERT OR REPLACE INTO folders VALUES (?, ?)", (folder, identity(folder)))


def aliases(sql: sqlite3.Connection, folder: str) -> list[str]:
    """`folder`, and the paths under which sessions were saved before it moved."""
    here = identity(folder)
    others = sql.execute("SELECT path, identity FROM folders WHERE path != ?", (folder,))
    return [folder] + [
        path
        for path, known in others
        if (here is not None and known == here) or os.path.realpath(path) == folder
    ]


def in_main_checkout(folder: str) -> str:
    """The same place in the main checkout, for a folder of a worktree that Reprise made. It goes by
    the path alone, so it also knows a worktree that is gone."""
    return re.sub(r"(?<=[^/])\.worktrees/[^/]+", "", folder, count=1)


def with_worktrees(sql: sqlite3.Connection, folder: str) -> list[str]:
    """The aliases of `folder`, and the same folder in its repository's other checkouts."""
    places = set(aliases(sql, in_main_checkout(folder)))
    others = sql.execute("SELECT path FROM folders WHERE instr(path, '.worktrees/')")
    return sorted({folder, *places, *(one for (one,) in others if in_main_checkout(one) in places)})


def identity(folder: str) -> str | None:
    """Return None where birth times are not kept, because inode numbers are soon reused."""
    try:
        status = os.stat(folder)
    except OSError:
        return None
    born = _linux_birth(folder) if sys.platform == "linux" else getattr(status, "st_birthtime", 0)
    return f"{status.st_ino}:{born}" if born else None


def _linux_birth(folder: str) -> str | None:
    import ctypes

    statx = getattr(ctypes.CDLL(None), "statx", None)
    result = ctypes.create_string_buffer(256)
    if statx is None or statx(_AT_FDCWD, os.fsencode(folder), 0, _STATX_BTIME, result) != 0:
        return None
    if not struct.unpack_from("I", result)[0] & _STATX_BTIME:
        return None
    seconds, nanoseconds = struct.unpack_from("qI", result, 80)
    return f"{seconds}.{nanoseconds:09}"
