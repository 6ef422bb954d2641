"""Reading a unified diff, in order to show it."""

import re
from collections import Counter
from collections.abc import Iterator

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_OMISSION = re.compile(r"^\\ \+(\d{1,9}) -(\d{1,9}) ", re.MULTILINE)
_KINDS = {"+": "add", "-": "del"}
_FILE_HEADERS = ("--- ", "+++ ", "diff ", "index ", "*** ")


def count_changes(diff: str) -> tuple[int, int]:
    """How many lines are added, and how many removed."""
    kinds = Counter(kind for kind, _, _ in diff_lines(diff))
    added, removed = count_omitted(diff)
    return kinds["add"] + added, kinds["del"] + removed


def omission(added: int, removed: int) -> str:
    """The line that stands for the rest of a file's diff."""
    return f"\\ +{added} -{removed} more changed lines are not shown"


def count_omitted(diff: str) -> tuple[int, int]:
    """The added and the removed lines that its `omission` lines stand for."""
    found = _OMISSION.findall(diff)
    return sum(int(added) for added, _ in found), sum(int(removed) for _, removed in found)


def diff_lines(diff: str) -> Iterator[tuple[str, str | None, str]]:
    """Each line's kind, number and text. Hunks are counted off, since a removed `-- comment`
    looks just like a file's header."""
    old = new = old_left = new_left = 0
    for line in diff.removesuffix("\n").split("\n"):
        sign = line[:1]
        if hunk := _HUNK.match(line):
            old, old_left, new, new_left = (int(number or 1) for number in hunk.groups())
            yield "hunk", None, line
        elif sign == "\\":
            if _OMISSION.match(line):
                old_left = new_left = 0
            yield "hunk", None, line
        elif (old_left <= 0 and new_left <= 0) or sign not in ("+", "-", " ", ""):
            # Outside a hunk, or in one that was cut short or whose counts a model made up.
            kind = "hunk" if line.startswith("@@") else _KINDS.get(sign, "same")
            yield "file" if line.startswith(_FILE_HEADERS) else kind, None, line
        else:
            kind = _KINDS.get(sign, "same")
            yield kind, str(old if kind == "del" else new), line
            if kind != "add":
                old, old_left = old + 1, old_left - 1
            if kind != "del":
                new, new_left = new + 1, new_left - 1
