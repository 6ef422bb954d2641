"""A worktree's ignored files. No landing takes them and no commit keeps them, so one that was made
there has no other copy."""

import filecmp
import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from reprise.actors.runtime import generated
from reprise.actors.worktrees.sides import Sides
from reprise.actors.worktrees.worktree import Worktree

_CACHE_ENDINGS = (".pyc", ".egg-info", ".tsbuildinfo", ".eslintcache", ".coverage", ".DS_Store")
_MOST_NAMED = 3  # a folder with more files is named in their place


def made(sides: Sides) -> list[str]:
    """All but dependencies, caches, copies, and what is still as the set-up left it."""
    from_setup, names = dict(sides.worktree.setup_changes().ignored), list[str]()
    for place in _places(sides):
        if place not in from_setup or from_setup[place] != _stamp(sides, place):
            files = list(islice(_made_at(sides, place), _MOST_NAMED + 1))
            names += files if len(files) <= _MOST_NAMED else [place]
    return names


def stamps(sides: Sides) -> dict[str, str]:
    """For each ignored file or folder that was made there, a text that changes with it."""
    return {place: _stamp(sides, place) for place in _places(sides) if any(_made_at(sides, place))}


def unique_files(worktree: Worktree, name: str) -> Iterator[str]:
    """The files at or below `name` that the target has no copy of, and that no tool makes again. A
    folder that cannot be read stands for its files."""
    path, original = worktree.top / name, worktree.target / name
    parts = Path(name).parts
    if any(one in generated.FOLDERS or one.endswith(_CACHE_ENDINGS) for one in parts):
        return
    with suppress(OSError):
        if path.is_symlink():
            if path.readlink() == original.readlink():
                return
        elif not path.is_dir():
            if filecmp.cmp(path, original):
                return
        elif os.access(path, os.X_OK):
            inside = sorted(os.listdir(path))
            if not any(marker in inside for marker in generated.MARKERS):
                for one in inside:
                    yield from unique_files(worktree, os.path.join(name, one))
            return
    yield name


def _places(sides: Sides) -> list[str]:
    """Git names a folder if all in it is ignored, and may then name its files as well."""
    if sides.own is None:
        return []
    flags = ("--others", "--ignored", "--exclude-standard", "--directory", "--no-empty-directory")
    places = list[str]()
    for name in sorted(sides.own.names("ls-files", *flags, "-z")):
        if not (places and places[-1].endswith("/") and name.startswith(places[-1])):
            places.append(name)
    return places


def _made_at(sides: Sides, place: str) -> Iterator[str]:
    """A file that both sides have had lands even if it is ignored now."""
    for name in unique_files(sides.worktree, place):
        if name not in sides.whole.entries and name not in sides.copied:
            yield name


def _stamp(sides: Sides, place: str) -> str:
    digest = hashlib.sha256()
    for name in _made_at(sides, place):
        with suppress(OSError):
            facts = (sides.worktree.top / name).lstat()
            digest.update(os.fsencode(f"{name}\0{facts.st_size} {facts.st_mtime_ns}\0"))
    return digest.hexdigest()
