"""Noticing that Reprise was upgraded or removed while it runs.

Code is loaded when it is first needed, so a process that outlives its installation fails in ways
that look like bugs. The command imports this module first, and its forks inherit what it saw.
"""

import os
import time
from pathlib import Path

REPLACED = "Reprise was upgraded or removed while it was running, so restart it"

_FOLDERS = [Path(__file__).parents[2] / name for name in ("actors", "supervisor", "ui")]
_LOADED_AT = time.time()


def _stamp() -> tuple[int, int] | None:
    try:
        status = os.stat(__file__)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


_AT_START = _stamp()


def is_replaced() -> bool:
    """Check this one file, which any installer replaces."""
    return _stamp() != _AT_START


def explains(error: BaseException) -> bool:
    """Whether an unexpected error is to be blamed on a change of the installation. This also
    sees a change of only some files, as `git pull` makes in an editable one."""
    if isinstance(error, ModuleNotFoundError) and (error.name or "").startswith("reprise."):
        return True
    try:
        sources = (path for folder in _FOLDERS for path in folder.rglob("*.py"))
        return is_replaced() or any(
            _LOADED_AT < path.stat().st_mtime <= time.time() for path in sources
        )
    except OSError:
        return True
