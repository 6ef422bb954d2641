"""What `grep`, `rg` and `find` leave unread. Where options are unclear, they may read anything."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from glob import iglob
from itertools import takewhile
from pathlib import Path

from reprise.actors.permissions.commands import has_option

# Options after which the next argument is not their value.
_COMPLETE = re.compile(r"-[rnilwFEHISsovch]+|-[ABC]\d+|--[\w-]+=.*|[^-].*", re.DOTALL)
_GREP_FILTER = re.compile(r"--(include|exclude|exclude-dir)=([^\[\\/]+)")
_RG_FILTER = re.compile(r"(?:-g|--glob)=?(\*\.\w+)|(?:-t|--type)=?(py|js|ts|go|rust|java|cpp|md)")
_TAKE_A_FILTER = ("--include", "--exclude", "--exclude-dir", "-g", "--glob", "-t", "--type")
_FIND_OPERATORS = frozenset({"-o", "-or", "!", "-not", ","})
_TAKE_A_VALUE = ("-A", "-B", "-C", "-m", "-e", *_TAKE_A_FILTER)
_FLAG = re.compile(r"-[rRnilwxaqFEPHISsovch]+|-[ABCm]\d+|--[\w-]+=.*|--hidden|--line-number")


def pattern_position(arguments: Sequence[str]) -> int | None:
    """Which argument is certainly the text to search for, and so names no file."""
    if not has_option(arguments, "ef", "regexp", "file"):
        for at, one in enumerate(arguments):
            if not _COMPLETE.fullmatch(one):
                break
            if not one.startswith("-"):
                return at
    return None


def names_its_files(arguments: Sequence[str], folder: Path) -> bool:
    """Whether a search is given a path, and so leaves the rest of the folder alone."""
    rest, has_pattern = iter(arguments), False
    for one in rest:
        if one in _TAKE_A_VALUE:
            has_pattern |= one == "-e"
            next(rest, None)
        elif one.startswith("-"):
            if not _FLAG.fullmatch(one):
                break
        elif has_pattern:
            return os.path.lexists(folder / one) or any(iglob(one, root_dir=folder))
        else:
            has_pattern = True
    return False


class SearchFilter:
    """The options by which a recursive search picks its files, such as `--include=*.py`."""

    def __init__(self, program: str, arguments: Sequence[str]) -> None:
        self._filters: list[tuple[str, str]] = []  # the kind of each, and its glob
        if program == "find":
            tests = list(takewhile(lambda one: one != "-exec", arguments))
            if "-name" in tests[:-1] and _FIND_OPERATORS.isdisjoint(arguments):
                self._filters = [("include", tests[tests.index("-name") + 1])]
            return
        rest, filters, is_option = iter(arguments if program != "diff" else ()), [], True
        for given in rest:
            one = f"{given}={next(rest, '')}" if given in _TAKE_A_FILTER else given
            found = (_RG_FILTER if program == "rg" else _GREP_FILTER).fullmatch(one)
            if found and is_option and program == "rg":
                filters.append(("include", found[1] or f"*.{found[2]}"))
            elif found and is_option:
                filters.append((found[1], found[2]))
            elif one == "--" or re.match(r"--(inc|exc|glob|iglob|type)|-\w*[gt]", one):
                return
            is_option = bool(found or _COMPLETE.fullmatch(one))
            if program == "rg" and re.fullmatch(r"-\w*[rE]", one):
                is_option = False
        self._filters = filters

    def skips(self, entry: os.DirEntry[str]) -> bool:
        folders = [glob for kind, glob in self._filters if kind == "exclude-dir"]
        files = [(kind, glob) for kind, glob in self._filters if kind != "exclude-dir"]
        if entry.is_dir():
            return any(fnmatchcase(entry.name, glob) for glob in folders)
        for kind, glob in reversed(files):  # the last that fits decides
            if fnmatchcase(entry.name, glob):
                return kind == "exclude"
        return bool(files) and files[0][0] == "include"
