"""The environment of a command in a worktree, which must find the worktree's code.

A user's shell is set up for the main checkout. If a search path or an editable Python install still
led there, a check would test the main checkout's code and could pass broken work.
"""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from reprise.actors.runtime.files import write_atomically
from reprise.actors.text.lines import open_regular

_SEARCH_PATH = re.compile(r"\w*PATH|PERL5LIB|RUBYLIB|VIRTUAL_ENV")
# Where a Python environment keeps its packages. The second is for a folder of pyenv's shims.
_PACKAGE_FOLDERS = ("lib/python*/*-packages", "versions/*/lib/python*/*-packages")
# An editable install names its folder in a `.pth` file, or its modules in an import hook.
_EDITABLE_FILE = re.compile(r".*\.pth|_*editable.*\.py")
_MODULE_IN_HOOK = re.compile(r"'(/[^']+?)(?:/__init__\.py)?'")
_VENVS = (".venv", "venv")
_IN_VENV = re.compile(r"(?<![^\s;&|(])(?:\./)?(\.?venv)(?=/bin/)")
_MAX_FILE_BYTES = 1 << 20


def in_worktree(environment: Mapping[str, str], top: Path) -> dict[str, str]:
    """Return `environment` with each search path that leads into another checkout of the repository
    leading to the same place in the worktree at `top`, if that place exists."""
    main = _main_checkout(top)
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


def with_main_venv(command: str, top: Path) -> str:
    """A check such as `.venv/bin/pytest` uses the main checkout's environment, unless the worktree
    at `top` has its own."""

    def place(found: re.Match[str]) -> str:
        theirs = _main_checkout(top) / found[1]
        is_only = (theirs / "pyvenv.cfg").exists() and not (top / found[1]).exists()
        return shlex.quote(str(theirs)) if is_only else found[0]

    return _IN_VENV.sub(place, command)


def point_installs_back(environment: Mapping[str, str], top: Path) -> None:
    """`pip install -e .` in a worktree leads the user's own environment there. Call this as the
    worktree goes, to lead it to the main checkout instead."""
    main = _main_checkout(top)
    worktree = re.compile(rf"{re.escape(str(top))}(?=[/']|$)", re.MULTILINE)
    for file in _editable_files(environment, main):
        text, count = worktree.subn(lambda _: str(main), _read(file))
        if count:
            with suppress(OSError):
                write_atomically(file, os.fsencode(text))


def _main_checkout(top: Path) -> Path:
    """A worktree is at `REPOSITORY.worktrees/NAME`."""
    return top.parent.with_suffix("")


def _editable_folders(environment: Mapping[str, str], main: Path) -> Iterator[str]:
    for file in _editable_files(environment, main):
        if file.suffix == ".pth":
            yield from _read(file).splitlines()
        else:
            yield from map(os.path.dirname, _MODULE_IN_HOOK.findall(_read(file)))


def _editable_files(environment: Mapping[str, str], main: Path) -> Iterator[Path]:
    """The files that tell the user's Pythons where editable installs are. No Python is asked, since
    starting one runs code that a confined command may have written."""
    programs = [Path(one) for one in os.get_exec_path(environment) if os.path.isabs(one)]
    prefixes = [*(one.parent for one in programs), *(main / name for name in _VENVS)]
    if home := environment.get("HOME"):
        prefixes.append(Path(home, ".local"))
    for prefix in dict.fromkeys(prefixes):
        for packages in (one for pattern in _PACKAGE_FOLDERS for one in prefix.glob(pattern)):
            with suppress(OSError):
                names = sorted(os.listdir(packages))
                yield from (packages / name for name in names if _EDITABLE_FILE.fullmatch(name))


def _read(path: Path) -> str:
    with suppress(OSError), open_regular(path) as file:
        return os.fsdecode(file.read(_MAX_FILE_BYTES))
    return ""
