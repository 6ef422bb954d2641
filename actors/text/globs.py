"""Path globs: `*` stays within a name, `**` crosses folders, and `{a,b}` is either.
Composed and decomposed accents match each other."""

import re
import unicodedata
from collections.abc import Sequence
from fnmatch import fnmatchcase

MAX_ALTERNATIVES = 256
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


class Glob:
    def __init__(self, pattern: str) -> None:
        """Raises `ValueError` if its braces make too many patterns."""
        self._patterns = [
            one.split("/") for one in alternatives(unicodedata.normalize("NFC", pattern))
        ]

    def matches(self, path: str) -> bool:
        names = unicodedata.normalize("NFC", path).split("/")
        return any(_matches(pattern, names) for pattern in self._patterns)

    def reaches(self, folder: str) -> bool:
        """Whether something inside the folder could match."""
        names = unicodedata.normalize("NFC", folder.rstrip("/")).split("/")
        starts = (one[: n + 1] for one in self._patterns for n in range(len(one)))
        return any(_matches(start, names) for start in starts)


def is_glob(text: str) -> bool:
    return any(mark in text for mark in "*?[{")


def escape(text: str) -> str:
    return re.sub(r"[*?\[{}]", r"[\g<0>]", text).replace(",", "[,]")


def alternatives(pattern: str) -> list[str]:
    done, pending = [], [pattern]
    while pending:
        one = pending.pop()
        braces = (found for found in _BRACES.finditer(one) if not found[0].startswith("{]"))
        if found := next(braces, None):
            pending += (
                one[: found.start()] + it + one[found.end() :] for it in found[1].split(",")
            )
        else:
            done.append(one)
        if len(done) + len(pending) > MAX_ALTERNATIVES:
            raise ValueError(f"its braces make more than {MAX_ALTERNATIVES} patterns")
    return done


def _matches(pattern: Sequence[str], names: Sequence[str]) -> bool:
    reached = {0}  # how many names the pattern so far can have used up
    for part in pattern:
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            left = (at for at in reached if at < len(names))
            reached = {at + 1 for at in left if names[at] == part or fnmatchcase(names[at], part)}
        if not reached:
            return False
    return len(names) in reached
