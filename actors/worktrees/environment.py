"""The environment of a command in a worktree, which must find the worktree's code.

A user's shell is set up for the main checkout. If a search path or an editable Python install still
led there, a check would test the main checkout's code and could pass broken work.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from reprise.actors.text.lines import open_regular

_SEARCH_PATH = re.compile(r"\w*PATH|PERL5LIB|RUBYLIB|VIRTUAL_ENV")
# Where a Python environment keeps its packages. The second is for a folder of pyenv's shims.
_PACKAGE_FOLDERS = ("lib/python*/*-packages", "versions/*/lib/python*/*-packages")
# An editable install names its folder in a `.pth` file, or its modules in an import hook.
_MODULE_IN_HOOK = re.compile(r"'(/[^']+?)(?:/__init__\.py)?'")
_MAX_FILE_BYTES = 1 << 20


def in_worktree(environment: Mapping[str, str], top: Path) -> dict[str, str]:
    """Return `environment` with each search path that leads into another checkout of the repository
    leading to the same place in the worktree at `top`, if that place exists."""
    main = top.parent.with_suffix("")
    checkouts = re.compile(rf"{re.escape(str(main))}(?:\.worktrees/[^/]+)?(/.*)?")

    def counterpart(path: str) -> str | None:
        found = checkouts.fullmatch(os.path.realpath(path)) if os.path.isabs(path) else None
        return here if found and os.path.exists(here := f"{top}{found[1] or ''}") else None

    moved = dict(environment)
    for name in filter(_SEARCH_PATH.fullmatch, environment):
        entries = environment[name].split(os.pathsep)
        moved[name] = os.pathsep.join(counterpart(one) or one for one in entries)
    if installed := list(filter(None, map(counterpart, _editable_folders(environment, main)))):
        given = [moved["PYTHONPATH"]] if moved.get("PYTHONPATH") else []
        moved["PYTHONPATH"] = os.pathsep.join(dict.fromkeys([*given, *installed]))
    return moved


def _editable_folders(environment: Mapping[str, str], main: Path) -> Iterator[str]:
    """The folders from which the user's Pythons import editable installs. No Python is asked, since
    starting one runs code that a confined command may have written."""
    programs = [Path(one) for one in os.get_exec_path(environment) if os.path.isabs(one)]
    prefixes = [*(one.parent for one in programs), main / ".venv", main / "venv"]
    if home := environment.get("HOME"):
        prefixes.append(Path(home, ".local"))
    for prefix in dict.fromkeys(prefixes):
        for packages in (one for pattern in _PACKAGE_FOLDERS for one in prefix.glob(pattern)):
            with suppress(OSError):
                yield from _named_in(packages)


def _named_in(packages: Path) -> Iterator[str]:
    for name in sorted(os.listdir(packages)):
        if name.endswith(".pth"):
            yield from _read(packages / name).splitlines()
        elif name.endswith(".py") and name.lstrip("_").startswith("editable"):
            yield from map(os.path.dirname, _MODULE_IN_HOOK.findall(_read(packages / name)))


def _read(path: Path) -> str:
    with suppress(OSError), open_regular(path) as file:
        return os.fsdecode(file.read(_MAX_FILE_BYTES))
    return ""
