"""The files that `@` completes. Everything here blocks, for a bounded time."""

import heapq
import os
import re
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reprise.actors.settings.paths import repository_root
from reprise.actors.text.safe_text import inert

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MAX_ENTRIES = 50_000
MAX_WALK_S = 1.5
FRESH_S = 10.0
MAX_MATCHES = 50

_IGNORE_FILES = (".git/info/exclude", ".gitignore", ".ignore")
_NEVER = {".git", ".hg", ".svn", "__pycache__", "node_modules", ".venv"}

_Rules = tuple[tuple[str, "GitIgnoreSpec"], ...]
"""Outermost first, each with the folder that its patterns are relative to."""


def _with_rules_of(folder: str, rules: _Rules) -> _Rules:
    from pathspec import GitIgnoreSpec

    for name in _IGNORE_FILES:
        if os.path.isfile(path := folder + name):
            with suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as file:
                lines: list[Any] = []
                for line in file.read(200_000).splitlines():
                    # Git passes over a malformed pattern, and keeps the others.
                    with suppress(ValueError, re.error):
                        lines += GitIgnoreSpec.from_lines([line]).patterns
                rules = (*rules, (folder, GitIgnoreSpec(lines)))
    return rules


def _ignored(path: str, rules: _Rules) -> bool:
    verdicts = (spec.check_file(path[len(base) :]).include for base, spec in reversed(rules))
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _rules_above(folder: Path) -> _Rules:
    root, rules = repository_root(folder), _Rules()
    for parent in reversed(folder.parents):
        if parent.is_relative_to(root):
            rules = _with_rules_of(os.path.join(parent, ""), rules)
    # Whoever goes into an ignored folder on purpose wants to see what is there.
    return () if _ignored(os.path.join(folder, ""), rules) else rules


def walk(folder: Path, *, deep: bool = True) -> list[str]:
    """Relative names, with a slash after each folder. Breadth first, so that in a tree too big
    to finish it is the deepest files that are missed."""
    top = os.path.join(folder, "")
    names: list[str] = []
    queue = deque([(top, _rules_above(folder))])
    deadline = time.monotonic() + MAX_WALK_S
    while queue:
        current, rules = queue.popleft()
        rules = _with_rules_of(current, rules)
        with suppress(OSError), os.scandir(current) as entries:
            for entry in islice(entries, MAX_ENTRIES):
                if len(names) >= MAX_ENTRIES or (names and time.monotonic() > deadline):
                    return names
                is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()
                path = f"{entry.path}/" if is_folder else entry.path
                typeable = entry.name == inert(entry.name) and "\n" not in entry.name
                if entry.name in _NEVER or not typeable or _ignored(path, rules):
                    continue
                names.append(path[len(top) :])
                if deep and is_folder and not entry.is_symlink():
                    queue.append((path, rules))
    return names


def best(names: Iterable[str], query: str) -> list[str]:
    """A name that starts with the query, then one that holds it, then one with its letters."""
    query = query.lower()
    letters = re.compile("".join(f"[^{re.escape(one)}]*+{re.escape(one)}" for one in query))
    ranked = []
    for name in names:
        path = name.lower()
        if letters.match(path):
            base = path.rstrip("/").rpartition("/")[2]
            tests = (path == query, base.startswith(query), path.startswith(query), query in base)
            rank = (*tests, query in path, True).index(True)
            hidden = path.startswith(".") and not query.startswith(".")
            depth = path.rstrip("/").count("/")
            ranked.append((rank, hidden, depth, len(path) if query else 0, path, name))
    return [entry[-1] for entry in heapq.nsmallest(MAX_MATCHES, ranked)]


class FileFinder:
    """Finds paths by some of their letters. It reuses one walk of the folder for `FRESH_S`."""

    def __init__(self) -> None:
        self._walked: tuple[Path, float, list[str]] | None = None

    def find(self, folder: Path, query: str) -> list[str]:
        parent, slash, rest = query.rpartition("/")
        parent += slash
        listed = []
        # A folder that is spelt out is listed itself: it may be outside, ignored, or too deep.
        if "\0" not in query and os.path.isdir(inside := folder / os.path.expanduser(parent)):
            names = best(walk(Path(os.path.abspath(inside)), deep=False), rest)
            listed = [parent + name for name in names]
        if not rest or query.startswith(("/", "~/", "./", "../")):
            return listed
        walked = self._walked
        if not walked or walked[0] != folder or time.monotonic() > walked[1]:
            names = walk(folder)
            walked = self._walked = (folder, time.monotonic() + FRESH_S, names)
        return best({*listed, *walked[2]}, query)
