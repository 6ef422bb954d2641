"""Which folders make one project: a repository with its subfolders, submodules and worktrees.

Each folder's repository is saved when a session is made there, since a worktree says whose it is
only while it exists.
"""

import json
import os
import sqlite3
from pathlib import Path

from reprise.actors.runtime.files import git_pointer, is_within
from reprise.actors.store import folders

_MAX_NESTING = 8


def repository_of(folder: str) -> str | None:
    """The main checkout of the outermost repository that `folder` is part of."""
    root = _checkout_of(os.path.realpath(folder))
    for _ in range(_MAX_NESTING):
        if root is None or (owner := _owner_of(root)) in (None, root):
            break
        root = owner
    return root


def root_of(folder: str) -> str:
    return repository_of(folder) or os.path.realpath(folder)


def remember(sql: sqlite3.Connection, folder: str) -> None:
    how = "REPLACE" if os.path.isdir(folder) else "IGNORE"
    sql.execute(f"INSERT OR {how} INTO projects VALUES (?, ?)", (folder, repository_of(folder)))


def note_origin(sql: sqlite3.Connection, session: str, folder: str) -> None:
    """The session holds words that were said in `folder`, so it is sensitive if that is."""
    if os.path.isabs(folder) and "\0" not in folder:
        sql.execute("INSERT OR IGNORE INTO provenance VALUES (?, ?)", (session, folder))
        remember(sql, folder)


def saved_root(sql: sqlite3.Connection, folder: str) -> str | None:
    row = sql.execute("SELECT root FROM projects WHERE folder = ?", (folder,)).fetchone()
    return row[0] if row else repository_of(folder)


def folders_of(sql: sqlite3.Connection, folder: str) -> list[str]:
    """Return the folders that have sessions of the project that `folder` is in."""
    root = root_of(folder)
    roots = set(folders.aliases(sql, root))
    found = {*roots, *(folders.aliases(sql, folder) if folder != root else ())}
    # Everything is below a home folder, which does not make it all one project.
    parents = roots - {"/", os.path.realpath(os.path.expanduser("~"))}
    rows = sql.execute(
        "SELECT folder, root, projects.folder IS NULL FROM"
        " (SELECT DISTINCT folder FROM sessions WHERE listed) LEFT JOIN projects USING (folder)"
    )
    for path, saved, unknown in rows.fetchall():
        is_below = any(is_within(path, parent) for parent in parents)
        if unknown or (is_below and saved is None):
            saved = repository_of(path)
        if (saved in parents) if saved and os.path.isdir(saved) else is_below:
            found.add(path)
    return sorted(found)


def condition(sql: sqlite3.Connection, folder: str | None) -> tuple[str, dict[str, str]]:
    """SQL that holds for the listed sessions of a project, or with None for those of all."""
    if folder is None:
        return "listed", {}
    values = {"folders": json.dumps(folders_of(sql, folder))}
    return "listed AND folder IN (SELECT value FROM json_each(:folders))", values


def _checkout_of(folder: str) -> str | None:
    while not os.path.exists(os.path.join(folder, ".git")):
        if folder == "/":
            return None
        folder = os.path.dirname(folder)
    return folder


def _owner_of(checkout: str) -> str | None:
    """In a worktree or a submodule, `.git` is a file that points into its owner's."""
    if (git := git_pointer(Path(checkout, ".git"))) is None:
        return None
    if "/.git/" in str(git):
        return str(git).partition("/.git/")[0] or "/"
    if bare := git_pointer(git / "commondir"):  # of a bare repository
        return str(bare.parent if os.path.isfile(bare.parent / ".git") else bare)
    return None
