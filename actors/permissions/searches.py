"""What `grep` and `rg` leave unread. Wherever their options are unclear, they may read anything."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from reprise.actors.permissions.commands import has_option

# Options after which the next argument is not their value.
_COMPLETE = re.compile(r"-[rnilwFEHISsovch]+|-[ABC]\d+|--[\w-]+=.*|[^-].*", re.DOTALL)
_GREP_FILTER = re.compile(r"--(include|exclude|exclude-dir)=([^\[\\/]+)")
_RG_FILTER = re.compile(r"(?:-g|--glob)=?(\*\.\w+)|(?:-t|--type)=?(py|js|ts|go|rust|java|cpp|md)")
_TAKE_A_FILTER = ("--include", "--exclude", "--exclude-dir", "-g", "--glob", "-t", "--type")


def pattern_position(arguments: Sequence[str]) -> int | None:
    """Which argument is certainly the text to search for, and so names no file."""
    if not has_option(arguments, "ef", "regexp", "file"):
        for at, one in enumerate(arguments):
            if not _COMPLETE.fullmatch(one):
                break
            if not one.startswith("-"):
                return at
    return None


class SearchFilter:
    """The options by which a recursive search picks its files, such as `--include=*.py`."""

    def __init__(self, program: str, arguments: Sequence[str]) -> None:
        self._filters: list[tuple[str, str]] = []  # the kind of each, and its glob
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
