"""Which language servers a user has for a file."""

import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from reprise.actors.settings.diagnostics import Diagnostics
from reprise.actors.settings.paths import repository_root

_PROJECT_PROGRAMS = ("node_modules/.bin", ".venv/bin", "venv/bin")
# By language: its extensions, and then the commands to try in turn.
_KNOWN = {
    "python": (
        ".py .pyi",
        "basedpyright-langserver --stdio",
        "pyright-langserver --stdio",
        "ty server",
        "pyrefly lsp",
        "pylsp",
        "jedi-language-server",
    ),
    "typescript": (
        ".ts .tsx .mts .cts .js .jsx .mjs .cjs",
        "typescript-language-server --stdio",
        "tsc --lsp --stdio",  # from TypeScript 7 on
    ),
    "go": (".go", "gopls"),
    "rust": (".rs", "rust-analyzer"),
    "c": (".c .h .cc .cpp .cxx .hh .hpp", "clangd"),
    "java": (".java", "jdtls"),
    "ruby": (".rb", "ruby-lsp"),
    "php": (".php", "intelephense --stdio"),
}


class Launch(NamedTuple):
    commands: list[tuple[str, ...]]  # each is tried if the one before does not start
    search_path: str
    is_named: bool  # by the settings, so that the user expects it to work


def extensions(settings: Diagnostics) -> dict[str, str]:
    """The name of each extension's server. The settings win over what is known."""
    found = {one: name for name, (given, *_) in _KNOWN.items() for one in given.split()}
    for name, server in settings.servers.items():
        found |= dict.fromkeys(server.extensions, name)
    off = {name for name, server in settings.servers.items() if not server.enabled}
    return {one: name for one, name in found.items() if name not in off}


def unused(settings: Diagnostics) -> list[str]:
    """The tables that no file would lead to, as when a language's name is misspelt."""
    return [
        name for name, one in settings.servers.items() if not (name in _KNOWN or one.extensions)
    ]


def launch(
    name: str, folder: Path, settings: Diagnostics, environment: Mapping[str, str]
) -> Launch | None:
    """How to start the server for a file in `folder`, or None if the user has none. The project's
    own programs come first, so that a server also finds the project's Python."""
    search_path = os.pathsep.join([*_project_programs(folder), environment.get("PATH", os.defpath)])
    if (server := settings.servers.get(name)) and server.command:
        program = os.path.expanduser(server.command)
        program = shutil.which(program, path=search_path) or program
        return Launch([(program, *server.args)], search_path, is_named=True)
    commands = [
        (found, *arguments)
        for program, *arguments in map(str.split, _KNOWN.get(name, ())[1:])
        if (found := shutil.which(program, path=search_path))
    ]
    return Launch(commands, search_path, is_named=False) if commands else None


def _project_programs(folder: Path) -> Iterator[str]:
    root = repository_root(folder)
    for above in (folder, *folder.parents):
        yield from filter(os.path.isdir, (str(above / one) for one in _PROJECT_PROGRAMS))
        if above == root:
            return
