"""The paths that deny rules put out of reach."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from reprise.actors.permissions.shell import NotPlain
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import project_of, repository_root
from reprise.actors.settings.rules import parse_denial
from reprise.actors.text.globs import Glob, escape, is_glob
from reprise.actors.text.safe_text import visible

_MAX_ENTRIES = 100_000  # this runs inside the conversation's loop


class DeniedPaths:
    """The paths that the rules with these names cover, in any case, and all that is inside them.

    A relative glob counts from the workspace and from its repository's root. One with no slash
    fits a name at any depth below them. What is denied in a repository is so in its worktrees.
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
        if not self.globs:
            return None
        name = unicodedata.normalize("NFC", str(path).lower())
        found = (glob for glob, clue in self._clues if clue in name and _glob(glob).matches(name))
        return self.globs.get(next(found, ""))

    def check_all(self, paths: Iterable[str]) -> None:
        """Raises `Refused` if a rule covers one of these files, which a command would reach."""
        for path in paths:
            if rule := self.covering(path):
                raise Refused(
                    "invalid",
                    f"it would reach {visible(path)}, which the user's rule {rule} denies. Name "
                    "folders or files that leave it out. To search, use the grep tool, which "
                    "leaves it out by itself.",
                )

    def check_inside(
        self, folder: str | Path, skips: Callable[[os.DirEntry[str]], bool] = lambda _: False
    ) -> None:
        """Raises `Refused` if a rule covers a file in the folder, and `NotPlain` if it holds too
        many to tell."""
        pending, count = [str(folder)], 0
        anywhere = tuple(glob.partition("**")[0] for glob in self.globs if "/**/" in glob)
        while pending:
            here = pending.pop()
            reaching = (_glob(glob).reaches(here.lower()) for glob in self.globs)
            if not (here.startswith(anywhere) or any(reaching)):
                continue
            with suppress(OSError), os.scandir(here) as entries:
                for entry in (one for one in entries if one.name != ".git" and not skips(one)):
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
                    else:
                        self.check_all([entry.path])
                    if (count := count + 1) > _MAX_ENTRIES:
                        raise NotPlain("a folder with more files than can be checked")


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
    top, main = repository_root(workspace), project_of(workspace)
    for root in {workspace, top, main}:
        start = root.joinpath(*parts[:fixed])
        spellings = {os.path.normpath(start), os.path.realpath(start)}
        if top != main:
            inside = (Path(one) for one in spellings if Path(one).is_relative_to(main))
            spellings |= {str(top / one.relative_to(main)) for one in inside}
        for spelling in sorted(spellings):
            yield "/".join((escape(spelling).rstrip("/"), *parts[fixed:]))
        if "/" not in target.rstrip("/") and target[0] not in "~/":
            yield f"{escape(str(root)).rstrip('/')}/**/{target.rstrip('/')}"
