"""The files that a command prints, so that a later change to one of them is noticed."""

from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePath

from reprise.actors.permissions.commands import understand
from reprise.actors.permissions.reach import PathTracer
from reprise.actors.permissions.shell import NotPlain, ShellLine
from reprise.actors.protocol.content import FileView
from reprise.actors.tools.seen import view_of

_PRINTERS = frozenset({"cat", "head", "tail", "nl", "tac", "sed", "less", "more", "bat"})
_MAX_FILES = 50


def may_print_files(command: str) -> bool:
    return any(name in command for name in _PRINTERS)


def printed_files(command: str, folder: Path, home: Path) -> tuple[FileView, ...]:
    """Their present versions, as far as the command names them plainly. Blocks."""
    paths = []
    with suppress(NotPlain, OSError):
        line = understand(command)
        kept = [
            words
            for words in line.commands
            if words and PurePath(words[0].text).name in (*_PRINTERS, "cd")
        ]
        for touch in islice(PathTracer(folder, home).of(ShellLine(kept, line.reads)), _MAX_FILES):
            paths.append(touch.path)
    return tuple(view for path in dict.fromkeys(paths) if (view := view_of(path)))
