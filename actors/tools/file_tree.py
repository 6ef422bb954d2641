"""The files under a folder that its ignore files leave in."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from reprise.actors.settings.paths import repository_root
from reprise.actors.text.encodings import decode
from reprise.actors.text.lines import open_regular

IGNORE_FILES = (".gitignore", ".ignore", ".rgignore")  # later ones win
VERSION_CONTROL = frozenset({".git", ".hg", ".svn", ".jj"})
_MAX_IGNORE_BYTES = 1 << 20
_ANY_DEPTH = "^(?:.+/)?"  # how pathspec begins the expression for a pattern such as `*.log`


class Ignores:
    """The patterns of one folder."""

    def __init__(self, folder: str, lines: Sequence[str]) -> None:
        from pathspec import GitIgnoreSpec

        self._prefix = len(folder.rstrip("/")) + 1
        self._patterns: list[tuple[re.Pattern[str], bool]] = []
        for line in reversed(lines):
            line = re.sub(r"/\*\*(/?) *$", r"/**/*\1", line)  # what is in a folder, not itself
            with suppress(ValueError, re.error):  # git too passes over a line that it cannot read
                for one in GitIgnoreSpec.from_lines([line]).patterns:
                    if one.include is not None and one.regex is not None:
                        self._patterns.append((one.regex, one.include))
        # Most files match nothing, and one search for that is much faster than one a pattern.
        self._any = _any_of(regex for regex, _ in self._patterns)

    def verdict(self, path: str) -> bool | None:
        """True if ignored, False if let back in. A folder's path ends with a slash."""
        relative = path[self._prefix :]
        if self._any.search(relative):
            for regex, ignores in self._patterns:
                # A match on a parent does not count: that was settled on the way down.
                for found in regex.finditer(relative):
                    if found.lastgroup is None or found.end(found.lastgroup) == len(relative):
                        return ignores
        return None


def _any_of(regexes: Iterable[re.Pattern[str]]) -> re.Pattern[str]:
    """Matches where one of them does. Those that apply at any depth share their beginning, so that
    a path's folders are passed over once, and not once for each of them."""
    texts = [re.sub(r"\(\?P<\w+>", "(?:", regex.pattern) for regex in regexes]
    choices = [text for text in texts if not text.startswith(_ANY_DEPTH)]
    if endings := [text.removeprefix(_ANY_DEPTH) for text in texts if text.startswith(_ANY_DEPTH)]:
        choices.append(f"{_ANY_DEPTH}(?:{'|'.join(endings)})")
    return re.compile("|".join(choices))


def _ignores_of(folder: str, names: Sequence[str]) -> list[Ignores]:
    lines: list[str] = []
    for name in names:
        with suppress(OSError), open_regular(os.path.join(folder, name)) as file:
            if decoded := decode(file.read(_MAX_IGNORE_BYTES)):
                lines += re.split(r"\r\n?|\n", decoded)
    return [Ignores(folder, lines)] if lines else []


def is_ignored(path: str, ignores: Sequence[Ignores]) -> bool:
    for one in reversed(ignores):
        if (verdict := one.verdict(path)) is not None:
            return verdict
    return False


def inherited_ignores(root: Path, workspace: Path) -> list[Ignores]:
    """The patterns of the folders above. They do not apply in a folder that they ignore, since that
    was asked for by name."""
    top = repository_root(root)
    if not (top / ".git").exists() and root.is_relative_to(workspace):
        top = workspace
    ignores: list[Ignores] = []
    for name in root.relative_to(top).parts:
        ignores += _ignores_of(str(top), (".git/info/exclude", *IGNORE_FILES))
        top /= name
        if is_ignored(f"{top}/", ignores):
            return []
    return ignores


def walk(
    root: Path,
    workspace: Path,
    pulse: Callable[[], None],
    unreadable: list[str],
    skipped_names: frozenset[str] = VERSION_CONTROL,
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """All but folders, by name, with their paths from `root`. Links are not followed. `pulse` is
    called for each folder, and may raise. Folders that cannot be opened join `unreadable`."""
    prefix = len(str(root).rstrip("/")) + 1
    pending = [open_folder(str(root), inherited_ignores(root, workspace.resolve()))]
    while pending:
        entries, ignores = pending[-1]
        entry = next(entries, None)
        if entry is None:
            pending.pop()
        elif entry.name in skipped_names:
            continue
        elif not entry.is_dir(follow_symlinks=False):
            if not is_ignored(entry.path, ignores):
                yield entry.path[prefix:], entry
        elif not is_ignored(entry.path + "/", ignores):
            pulse()
            try:
                pending.append(open_folder(entry.path, ignores))
            except OSError:
                unreadable.append(f"{entry.path[prefix:]}/")


def open_folder(
    folder: str, above: list[Ignores]
) -> tuple[Iterator[os.DirEntry[str]], list[Ignores]]:
    with os.scandir(folder) as scan:
        entries = sorted(scan, key=lambda entry: entry.name)
    names = {entry.name for entry in entries}
    files = [name for name in IGNORE_FILES if name in names]
    if ".git" in names:  # another repository, with rules of its own
        above, files = [], [".git/info/exclude", *files]
    return iter(entries), above + _ignores_of(folder, files)
