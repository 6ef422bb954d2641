"""Knowing a test's own processes where their environment cannot be read.

Reprise's processes are not dumpable, so only root sees their `REPRISE_HOME`. A resource limit is
inherited too, its owner can always read it, and Linux does not enforce the one on file locks.
"""

import hashlib
import os
import sys
from contextlib import suppress

import psutil


def mark_children(home):
    """The processes that this one starts from now on belong to that data folder."""
    if sys.platform == "linux":
        _, hard = psutil.Process().rlimit(psutil.RLIMIT_LOCKS)
        psutil.Process().rlimit(psutil.RLIMIT_LOCKS, (_mark(home), hard))


def belongs_to(process, home):
    with suppress(psutil.Error):
        try:
            return process.environ().get("REPRISE_HOME") == str(home)
        except psutil.AccessDenied:
            has_limits = sys.platform == "linux" and process.status() != psutil.STATUS_ZOMBIE
            return has_limits and process.rlimit(psutil.RLIMIT_LOCKS)[0] == _mark(home)
    return False


def _mark(home):
    return int.from_bytes(hashlib.sha256(os.fsencode(home)).digest()[:7])
