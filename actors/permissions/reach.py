"""The paths that a shell line names, as far as can be told without running it."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

from reprise.actors.permissions import git_credentials
from reprise.actors.permissions.commands import (
    TEXT_ONLY,
    git_subcommand,
    has_option,
    message_option,
    only_reads,
)
from reprise.actors.permissions.searches import SearchFilter, names_its_files, pattern_position
from reprise.actors.permissions.shell import NotPlain, ShellLine, Word
from reprise.actors.settings.credentials import is_credential

# This runs inside the conversation's loop, so its work is bounded. Past a bound, the user is asked.
_MAX_STEPS = 50_000
_MAX_GLOB_MATCHES = 2000
_MAX_FOLDERS = 16


@dataclass(frozen=True)
class PathAccess:
    path: Path  # with links resolved
    writes: bool  # it may


class PathTracer:
    """Finds the paths that a shell line may read or write. It may name too many, and raises
    `NotPlain` where it cannot tell."""

    def __init__(self, start: Path, home: Path) -> None:
        self._home = home
        # Whether a `cd` ran, and in which shell, is not known, so each adds a possibility.
        self._folders = {start}
        self._steps = 0

    def of(self, line: ShellLine) -> Iterator[PathAccess]:
        """Raises `NotPlain` where it cannot tell."""
        for words in line.commands:
            yield from self._of_command(words)
        for words, writes in ((line.reads, False), (line.writes, True)):
            for folder in self._folders:
                for text in self._expanded(words, folder):
                    yield PathAccess(_real(folder / text), writes)

    def _of_command(self, words: Sequence[Word]) -> Iterator[PathAccess]:
        name = words[0].text if words else "true"
        if name in TEXT_ONLY and not any(word.glob for word in words):
            return
        if name in ("cd", "pushd", "popd"):
            if len(words) != 2 or words[1].glob or words[1].text.startswith(("-", "+")):
                raise NotPlain("a change to a folder that it does not name")
            yield from self._enter(_at_home(words[1]))
            return
        writes = not only_reads(words)
        if name == "git":
            folders, subcommand = git_subcommand([_at_home(word) for word in words[1:]])
            for given in folders:
                yield from self._enter(given)
            for secret in () if writes else git_credentials.named(subcommand):
                path = secret.rpartition(":")[2]
                yield from (PathAccess(_real(folder / path), False) for folder in self._folders)
        # The program is run, not changed, also where assignments come before it.
        program = next((n for n, word in enumerate(words) if not re.match(r"\w+=", word.text)), 0)
        operands = [*words[:program], *words[program + 1 :]]
        for folder in list(self._folders):
            if name == "git" and any((one / "HEAD").is_file() for one in (folder, *folder.parents)):
                raise NotPlain("git inside a bare repository, whose settings can run commands")
            arguments = list(self._expanded(operands, folder))
            names = without_text(words, arguments)
            paths = [path for one in names for path in self._named(one, folder, writes)]
            yield from (PathAccess(path, writes) for path in paths)
            yield from (
                PathAccess(path, False) for path in self._within(name, arguments, paths, folder)
            )

    def _enter(self, given: str) -> Iterator[PathAccess]:
        for folder in list(self._folders):
            # bash takes `..` by name, and git by what is on disk
            for path in {Path(os.path.normpath(folder / given)), _real(folder / given)}:
                self._folders.add(path)
                if os.path.lexists(path):
                    yield PathAccess(_real(path), False)
        if len(self._folders) > _MAX_FOLDERS:
            raise NotPlain("too many changes of folder")

    def _expanded(self, words: Sequence[Word], folder: Path) -> Iterator[str]:
        for word in words:
            if word.glob is None:
                yield _at_home(word)
                continue
            pattern = os.path.expanduser(word.glob) if word.at_home else word.glob
            parts = pattern.split("/")
            wild = [part for part in parts if "*" in part or "?" in part]
            if len(wild) > 3 or any(part[0] == "." and fnmatchcase("..", part) for part in wild):
                raise NotPlain(
                    "a wildcard that may reach outside the folder"
                )  # in an older bash, .* matches ..
            found = list(islice(glob.iglob(pattern, root_dir=folder), _MAX_GLOB_MATCHES + 1))
            if len(found) > _MAX_GLOB_MATCHES:
                raise NotPlain("a wildcard that matches too many files to check")
            if any(one.startswith("-") for one in found):
                raise NotPlain("a wildcard that matches a file named like an option")
            yield from found or [_at_home(word)]

    def _named(self, argument: str, folder: Path, writes: bool) -> Iterator[Path]:
        """Any argument may be a path, or end with one: --file=x, -fx, HEAD:x, @x."""
        texts = {argument, argument.partition("=")[2], argument.rpartition(":")[2]}
        texts |= {argument.removeprefix("@")}
        if argument[:1] == "-" and argument[1:2] != "-":
            ends = range(2, min(len(argument), 24))
            texts |= {argument[at:] for at in ends if argument[1:at].isalnum()} - {"/"}
        for text in sorted(texts - {"", "/dev/null"}):
            self._step(10)
            if "://" in argument and text.startswith("//"):
                continue
            path, is_in_git = folder / text, ":" in argument and is_credential(text)
            creatable = writes and os.path.isdir(path.parent) and path.parent != Path("/")
            hidden = writes and not text.startswith("/") and text.startswith(".")
            if os.path.lexists(path) or creatable or hidden or is_in_git:
                yield _real(path)

    def _within(
        self, name: str, arguments: Sequence[str], paths: Sequence[Path], folder: Path
    ) -> Iterator[Path]:
        """The secrets inside the folders whose files a command prints."""
        if name == "rg":
            if "--files" in arguments:
                return
            hidden = has_option(
                arguments, "u.gt", "hidden", "unrestricted", "glob", "iglob", "type"
            )
        elif name == "diff" or (
            name.endswith("grep") and has_option(arguments, "rd", "recursive", "directories")
        ):
            hidden = True
        else:
            return
        roots = [path for path in paths if os.path.isdir(path)]
        if name != "diff" and not names_its_files(arguments, folder):
            roots.append(folder)
        picked = SearchFilter(name, arguments)
        for root in roots:
            yield from self._secrets(str(root), hidden, picked, links=name == "diff")

    def _secrets(
        self, root: str, hidden: bool, picked: SearchFilter, *, links: bool
    ) -> Iterator[Path]:
        pending = [root]
        while pending:
            with suppress(OSError), os.scandir(pending.pop()) as entries:
                for entry in entries:
                    self._step(1)
                    if entry.name == ".git" or (entry.name.startswith(".") and not hidden):
                        continue
                    if picked.skips(entry):
                        continue
                    if entry.is_symlink():
                        yield from [_real(Path(entry.path))] if links else []
                    elif entry.path == str(self._home) or is_credential(entry.path):
                        yield Path(entry.path)
                    elif entry.is_dir():
                        pending.append(entry.path)

    def _step(self, cost: int) -> None:
        self._steps += cost
        if self._steps > _MAX_STEPS:
            raise NotPlain("more files than can be checked for credentials")


def without_text(words: Sequence[Word], arguments: Sequence[str]) -> list[str]:
    """The arguments that may be paths, which a commit's message or a search's pattern is not."""
    if words and words[0].text in ("grep", "egrep", "fgrep", "rg"):
        at = pattern_position(arguments)
        filters = ("--exclude=", "--exclude-dir=", "--include=")
        return [one for n, one in enumerate(arguments) if n != at and not one.startswith(filters)]
    kept: list[str] = []
    option, rest = message_option(words), iter(arguments)
    for one in rest:
        if option is None or one == "--":
            return [*kept, one, *rest]
        if re.fullmatch(option, one):
            next(rest, None)
        elif not re.match(option, one):
            kept.append(one)
    return kept


def _at_home(word: Word) -> str:
    return os.path.expanduser(word.text) if word.at_home else word.text


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
