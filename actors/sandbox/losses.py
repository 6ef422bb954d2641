"""What a command would destroy that undo cannot bring back, as far as its text shows.

The sandbox lets a command change all of the workspace and git's data. This guards against
accidents there: a script can do the same unseen.
"""

import glob
import os
import re
import shlex
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from itertools import islice, takewhile
from pathlib import Path

from reprise.actors.permissions.commands import git_subcommand, has_option
from reprise.actors.protocol.files import IGNORED_BYTES_PER_TURN, MAX_JOURNALED_BYTES
from reprise.actors.runtime import git
from reprise.actors.runtime.errors import Refused
from reprise.actors.sandbox.bounds import Bounds, real, within

_MAX_STEPS = 20_000  # this runs in the conversation's loop
_GIT_WITHIN_S = 2.0
_REMOVERS = ("rm", "unlink", "shred", "truncate")
_BEFORE_A_COMMAND = re.compile(r"\w+=.*|do|then|else|if|!|\{|time|command|env|nice|nohup|exec")
_HERE_DOCUMENT = re.compile(r"<<-?\s*(['\"]?)(\w+)\1([^\n]*)\n.*?\n\s*\2(?=\n|$)", re.DOTALL)
# What is in these is downloaded or built, and can be again.
_REBUILT = frozenset(
    {"node_modules", ".venv", "venv", "__pycache__", ".tox", "target", "build", "dist", ".next"}
    | {".mypy_cache", ".cache", ".gradle"}
)
_GIT_LOSSES = {
    r"stash (clear|drop)\b.*": "it drops stashed work",
    r"reflog (expire|delete)\b.*|prune( .*)?|gc .*--prune=.*": "it removes commits for good",
    r"push (.* )?(-f|--force.*|--mirror|--delete|-d|[+:]\S+)( .*)?": "it rewrites a remote",
    r"worktree remove (.* )?(-f|--force)( .*)?": "it removes a worktree with its changes",
}


def final_loss(command: str, folder: Path, bounds: Bounds) -> str | None:
    """Why the command must ask, if it must."""
    steps = (
        one for words, here in _commands(command, folder) for one in _losses(words, here, bounds)
    )
    why = next(filter(None, islice(steps, _MAX_STEPS)), None)
    return why and f"{why}, which undo cannot bring back"


def _commands(line: str, folder: Path) -> Iterator[tuple[list[str], Path]]:
    """Each simple command, also within loops and substitutions, with the folder that it runs in."""
    text = re.sub(r"(?m)^[ \t]*#.*|\\\n", "", _HERE_DOCUMENT.sub(r"\3", line))
    lexer = shlex.shlex(f"{text}\n", posix=True, punctuation_chars=";&|()\n<>`")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    words: list[str] = []
    with suppress(ValueError):  # a quote is left open
        for word in lexer:
            if not re.fullmatch(r"[;&|()\n`]+", word):
                words += [word] if words or not _BEFORE_A_COMMAND.fullmatch(word) else []
            elif words:
                if words[0] == "cd" and words[1:]:
                    folder = folder / words[-1]
                elif words[0] in ("sh", "bash") and words[1:2] == ["-c"] and words[2:]:
                    yield from _commands(words[2], folder)
                yield words, folder
                words = []


def _losses(words: Sequence[str], folder: Path, bounds: Bounds) -> Iterator[str | None]:
    """Yields None for each step that finds nothing, so that the work can be bounded."""
    name, arguments = os.path.basename(words[0]), words[1:]
    names = [after for before, after in zip(words, arguments, strict=False) if before == ">"]
    pattern = "*"
    if name in _REMOVERS:
        names += [one for one in arguments if not one.startswith("-")]
    elif name in ("mv", "cp") and arguments and os.path.isfile(folder / arguments[-1]):
        names.append(arguments[-1])
    elif name == "find" and ("-delete" in arguments or "rm" in arguments):
        names += takewhile(lambda one: one[:1] not in "-!", arguments)
        pattern = dict(zip(words, arguments, strict=False)).get("-name", pattern)
    elif name == "git":
        folders, subcommand = git_subcommand(arguments)
        folder = folder.joinpath(*folders)
        text = " ".join(subcommand)
        yield from (why for form, why in _GIT_LOSSES.items() if re.fullmatch(form, text, re.S))
        if subcommand[:1] == ["clean"] and not has_option(subcommand, "ni", "dry-run"):
            names += map(glob.escape, _cleaned(folder, subcommand[1:], bounds))
    for one in names:
        for match in glob.iglob(os.path.expanduser(one), root_dir=folder):
            target = folder / match
            if not target.is_symlink() or match.endswith("/"):
                yield from _in(real(target), pattern, bounds)


def _in(target: Path, pattern: str, bounds: Bounds) -> Iterator[str | None]:
    if not within(target, bounds.writable) or within(target, bounds.private):
        return
    pending, total = [target], 0
    while pending:
        path, status = pending.pop(), None
        is_inside = within(path, [bounds.workspace])
        name = path.relative_to(bounds.workspace) if is_inside else path
        if _REBUILT.intersection(name.parts) and is_inside:
            continue
        with suppress(OSError):
            status = path.lstat()
            if stat.S_ISDIR(status.st_mode):
                pending += path.iterdir()
        if status is None or not stat.S_ISREG(status.st_mode) or not fnmatch(path.name, pattern):
            yield None
        elif ".git" in name.parts:
            yield None if path.suffix == ".lock" else "it destroys git's own data"
        elif not is_inside:
            yield f"it destroys {name}, outside the workspace"
        elif status.st_size > MAX_JOURNALED_BYTES:
            yield f"it destroys {name}, a file over 20 MB"
        else:  # so much is mostly data that git ignores, and only that much of it is saved
            total += status.st_size
            is_too_much = total > IGNORED_BYTES_PER_TURN
            yield f"it destroys over 50 MB in {target.name}" if is_too_much else None


def _cleaned(folder: Path, arguments: Sequence[str], bounds: Bounds) -> list[str]:
    environment = git.with_settings(
        bounds.untainted(os.environ) | {"LC_ALL": "C"}, {"core.quotePath": "false"}
    )
    loud = (re.sub(r"^(-[a-zX]*)q", r"\1n", one) for one in arguments if one != "--quiet")
    with suppress(Refused):
        said = git.run(
            folder, "clean", "-n", *loud, environment=environment, timeout_s=_GIT_WITHIN_S
        )
        return re.findall("(?m)^Would remove (.*)", os.fsdecode(said.stdout))
    return ["."]
