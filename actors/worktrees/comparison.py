"""How a working tree differs from a commit. It writes nothing, not even git's index."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import repository_root
from reprise.actors.text.lines import open_regular
from reprise.actors.text.safe_text import clean, one_line
from reprise.actors.worktrees.checkout import Access, Checkout
from reprise.actors.worktrees.status import FileCount, Status

_TRUNKS = ("main", "master", "trunk")
_MOST_COUNTED_BYTES = 2 * 1024 * 1024


class ChangedFile(NamedTuple):
    name: str
    source: str  # its name in the commit
    added: int | None  # lines; None if git does not track it
    removed: int = 0


def head_tree(checkout: Checkout) -> str:
    """What is committed, which is nothing before the first commit."""
    return checkout.commit_of("HEAD") or checkout.line("hash-object", "-t", "tree", "--stdin")


def branch_name(checkout: Checkout) -> str:
    return os.fsdecode(checkout.attempt("symbolic-ref", "-q", "--short", "HEAD").stdout).strip()


def branch_point(checkout: Checkout, base: str, parent: str = "") -> tuple[str, str]:
    """The base, and the commit at which the branch left it. Without a `base`, it is the nearest of
    `parent` and the usual main branches. For one of those, it is what has been pushed."""
    branch = branch_name(checkout)
    names = [parent, *_TRUNKS, "develop", *(f"origin/{one}" for one in (*_TRUNKS, "HEAD"))]
    if branch in _TRUNKS:
        names = [f"origin/{branch}"]
    found = []
    for name in [base] if base else [one for one in names if one not in ("", branch)]:
        commit = checkout.commit_of(name)
        if commit and (point := checkout.attempt("merge-base", "HEAD", commit).stdout.strip()):
            ahead = int(checkout.line("rev-list", "--count", f"{commit}..HEAD"))
            found.append((ahead, name, point.decode()))
    if found:
        return min(found, key=lambda one: one[0])[1:]
    if base:
        raise Refused("missing", f"no commit named {one_line(base, 80)} shares history with HEAD")
    raise Refused("missing", "this branch has no known base; name one, as in /diff branch main")


def changed_files(checkout: Checkout, commit: str) -> list[ChangedFile]:
    """Staged or not, and then those that are neither tracked nor ignored."""
    found = {}
    try:
        rows = iter(checkout.names("diff-index", "--numstat", "-z", "--find-renames", commit, "--"))
    except Refused:  # one file that cannot be read stops git from counting, but not from naming
        names = checkout.names("diff-index", "--name-only", "-z", commit, "--")
        rows = (f"-\t-\t{name}" for name in names)
    for row in rows:
        added, removed, name = row.split("\t", 2)
        source, name = (name, name) if name else (next(rows), next(rows))
        found[name] = ChangedFile(name, source, *(int(n.strip("-") or 0) for n in (added, removed)))
    if uncounted := {name for name, one in found.items() if not one.added and not one.removed}:
        # Git also names a binary file of which only the time has changed.
        states = checkout.names("status", "-z", "-uno", "--no-renames")
        indexed = checkout.names("diff-index", "--cached", "--name-only", "-z", commit, "--")
        for name in uncounted.difference(indexed, (row[3:] for row in states)):
            del found[name]
    for name in checkout.names("ls-files", "--others", "--exclude-standard", "-z"):
        found.setdefault(name, ChangedFile(name, name, None))
    return list(found.values())


def staged_and_changed(checkout: Checkout) -> list[str]:
    """The files whose staged version is neither the committed one nor the working tree's."""
    rows = checkout.names("status", "-z", "-uno", "--no-renames", "--ignore-submodules")
    return [row[3:] for row in rows if row[0] in "AMT" and row[1] in "DMT"]


def converted(checkout: Checkout, names: list[str]) -> set[str]:
    """Those that a checkout may write with other bytes than git stores."""
    if checkout.line("config", "--type=bool-or-str", "--default=no", "core.autocrlf") == "true":
        return set(names)
    rows = checkout.names("check-attr", "-z", "--stdin", "--all", given=names)
    return {
        name
        for name, attribute, value in zip(rows[::3], rows[1::3], rows[2::3], strict=True)
        if attribute in ("working-tree-encoding", "ident") or value == "crlf"
    }


def uncommitted(folder: Path, access: Access) -> Status:
    checkout = Checkout(repository_root(folder), access)
    files = tuple(
        FileCount(clean(name), _lines(checkout.top / name) if added is None else added, removed)
        for name, _, added, removed in changed_files(checkout, head_tree(checkout))
    )
    return Status("changed" if files else "unchanged", files, ())


def _lines(path: Path) -> int:
    with suppress(OSError), open_regular(path) as file:
        data = file.read(_MOST_COUNTED_BYTES)
        return 0 if b"\0" in data else len(data.splitlines())
    return 0
