"""The branch that a folder has checked out, cheaply enough to be asked for every frame."""

import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.files import git_pointer
from reprise.actors.settings.paths import repository_root
from reprise.actors.text.lines import open_regular
from reprise.actors.text.safe_text import one_line

_IN_TABLES = ".invalid"  # what HEAD names in a repository whose refs are not files


def branch_of(folder: str) -> str:
    """Its name, "detached at COMMIT", or "" outside a repository."""
    with suppress(OSError, Refused):
        own = repository_root(Path(folder)) / ".git"
        own = git_pointer(own) or own
        with open_regular(own / "HEAD") as file:
            head = file.read(1024).decode(errors="replace").strip()
        if not head.startswith("ref:"):
            return head and f"detached at {one_line(head[:7], 7)}"
        name = head.removeprefix("ref:").strip().removeprefix("refs/heads/")
        if name == _IN_TABLES:
            name = _ask_git(folder, os.stat(own / "reftable/tables.list").st_mtime_ns)
        return one_line(name, 100)
    return ""


@lru_cache(maxsize=32)
def _ask_git(folder: str, _changed_ns: int) -> str:
    from reprise.actors.runtime import git

    ran = git.run(folder, "symbolic-ref", "--quiet", "--short", "HEAD", timeout_s=1)
    return ran.stdout.decode(errors="replace") or "detached"
