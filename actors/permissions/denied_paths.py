"""The paths that deny rules put out of reach."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from reprise.actors.permissions.shell import NotPlain
from reprise.actors.settings.paths import project_of, repository_root
from reprise.actors.settings.rules import parse_denial
from reprise.actors.text.globs import Glob, escape, is_glob

_MAX_ENTRIES = 20_000  # this runs inside the conversation's loop


class DeniedPaths:
    """The paths that the rules with these names cover, in any case, and all that is inside them.

    A relative glob counts from the workspace and from its repository's root. One with no slash
    fits a name at any depth below them.
    """

    def __init__(self, rules: Iterable[str], names: Iterable[str], workspace: Path) -> None:
        self.globs: dict[str, str] = {}  # absolute, each with the rule that it is from
        for text in rules:
            rule = parse_denial(text)
            if rule.name in names and rule.target:
                self.globs |= dict.fromkeys(_absolute(rule.target, workspace), text)
        self._clues = [(glob, _clue(glob)) for glob in self.globs]

    def covering(self, path: str | Path) -> str | None:
        """The rule that covers this absolute path, if one does."""
        name = unicodedata.normalize("NFC", str(path).lower())
        found = (glob for glob, clue in self._clues if clue in name and _glob(glob).matches(name))
        return self.globs.get(next(found, ""))

    def inside(
        self, folder: str | Path, skips: Callable[[os.DirEntry[str]], bool] = lambda _: False
    ) -> str | None:
        """The rule that covers something in the folder. Raises `NotPlain` if it holds too much."""
        pending, count = [str(folder)], 0
        while pending:
            here = pending.pop()
            if not any(_glob(glob).reaches(here.lower()) for glob in self.globs):
                continue
            with suppress(OSError), os.scandir(here) as entries:
                for entry in (one for one in entries if one.name != ".git" and not skips(one)):
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
                    elif rule := self.covering(entry.path):
                        return rule
                    if (count := count + 1) > _MAX_ENTRIES:
                        raise NotPlain("a folder with more files than can be checked")
        return None


@lru_cache(maxsize=1024)
def _glob(pattern: str) -> Glob:
    return Glob(f"{pattern.lower()}/**")


def _clue(pattern: str) -> str:
    """Text that every match holds. Looking for it is far quicker than matching each file."""
    last = re.split(r"[\[{].*[\]}]|[*?]", pattern.rstrip("/*"))[-1]
    return unicodedata.normalize("NFC", last.lower().strip("/"))


def _absolute(target: str, workspace: Path) -> Iterable[str]:
    """The globs for a rule's target, both as it is written and with its links resolved."""
    parts = Path(os.path.expanduser(target)).parts
    fixed = next((n for n, part in enumerate(parts) if is_glob(part)), len(parts))
    for root in {workspace, repository_root(workspace), project_of(workspace)}:
        start = root.joinpath(*parts[:fixed])
        for spelling in (os.path.normpath(start), os.path.realpath(start)):
            yield "/".join((escape(spelling).rstrip("/"), *parts[fixed:]))
        if "/" not in target.rstrip("/") and target[0] not in "~/":
            yield f"{escape(str(root)).rstrip('/')}/**/{target.rstrip('/')}"
