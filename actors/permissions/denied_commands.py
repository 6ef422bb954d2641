"""Whether a shell line runs a denied command, or names a denied path."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path

from reprise.actors.permissions.commands import TEXT_ONLY, has_option
from reprise.actors.permissions.denied_paths import DeniedPaths
from reprise.actors.permissions.loose_shell import UNKNOWN, LooseLine, program
from reprise.actors.permissions.reach import without_text
from reprise.actors.permissions.searches import SearchFilter, names_its_files
from reprise.actors.permissions.shell import NotPlain, Word
from reprise.actors.runtime import git
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.rules import is_named

_MAX_PATHS = 5000
_LIST_WITHIN_S = 5.0  # this runs inside the conversation's loop
_SHORT_OPTIONS = {"--force": "-f", "--recursive": "-r", "-R": "-r"}
_INTERPRETER = re.compile(r"(python|node|ruby|perl|php|awk)[\d.]*")
_WRITERS = frozenset(
    {"rm", "rmdir", "unlink", "shred", "mv", "tee", "touch", "truncate", "chmod", "chown", "patch"}
)
_WRITE_THEIR_LAST = ("cp", "ln", "install", "rsync")
_TAKE_FOLDERS = ("cp", "mv", "rsync", "scp", "tar", "zip", "diff")
_SHOW_ONLY_NAMES = ("ls", "du", "stat", "find")
_IGNORED = ("-oi", "--exclude-standard", "--directory")
_FIND_ACTIONS = frozenset({"-exec", "-execdir", "-ok", "-okdir", "-delete"})


def runs(line: LooseLine, denied: Sequence[str], folder: Path) -> bool:
    """Whether a command is the denied program, with its words in order and its options anywhere.
    Raises `NotPlain` if that depends on a variable."""
    is_in_doubt = False
    for words in line.commands:
        linked = os.path.realpath(folder / words[0].replace(UNKNOWN, "")) if "/" in words[0] else ""
        for name in {program(words), os.path.basename(linked)} - {""}:
            if is_named(" ".join((name, *words[1:])), [" ".join(denied)]):
                return True
            if _fits([name, *words[1:]], denied):
                if UNKNOWN not in "".join((name, *words[1:])):
                    return True
                is_in_doubt = True
    if is_in_doubt:
        raise NotPlain(f"what may be {' '.join(denied)}, once its variables are filled in")
    return False


def _fits(words: Sequence[str], denied: Sequence[str]) -> bool:
    def may_be(word: str, wanted: str) -> bool:
        return is_named(word, [wanted]) or (
            UNKNOWN in word and is_named(wanted, [word.replace(UNKNOWN, "*")])
        )

    if not may_be(
        words[0].replace("*", UNKNOWN).replace("?", UNKNOWN).lower(), program(denied).lower()
    ):
        return False
    given = _options(words[1:])
    if not all(any(is_named(one, [option]) for one in given) for option in _options(denied[1:])):
        return False
    wanted = [word for word in denied[1:] if word[:1] != "-"]
    is_anchored = True  # the first of them is a subcommand, so only options may come before it
    for before, word in pairwise(words):
        while wanted[:1] == ["*"]:
            wanted, is_anchored = wanted[1:], False
        if wanted and word[:1] != "-":
            is_value = before[:1] == "-" and "=" not in before
            if may_be(word, wanted[0]) and not (is_value and UNKNOWN in word):
                wanted, is_anchored = wanted[1:], False
            elif is_anchored and not is_value:
                return False
    return not {*wanted} - {"*"}


def _options(words: Sequence[str]) -> set[str]:
    found: set[str] = set()
    for word in words:
        if re.fullmatch(r"-[A-Za-z]+", word):
            found |= {f"-{letter}" for letter in word[1:]}
        elif word[:1] == "-":
            found |= {word, word.partition("=")[0]}
    return {_SHORT_OPTIONS.get(one, one) for one in found}


def touched(
    line: LooseLine, folder: Path, unreadable: DeniedPaths, unwritable: DeniedPaths
) -> Iterator[str | None]:
    """The rules that cover what the line names. Raises `Refused` for a file in a folder that it
    names, and `NotPlain` if there is too much to check."""
    folders = {folder}
    # Otherwise what `echo` prints cannot become another command's argument.
    has_xargs = any(one[0] == "xargs" for one in line.commands)
    is_indirect = has_xargs or any(UNKNOWN in "".join(one) for one in line.commands)
    for words in line.commands:
        name, arguments = program(words), words[1:]
        if name in ("cd", "pushd") or (name, arguments[:1]) == ("git", ["-C"]):
            folders |= {*islice(_paths(arguments[:2], folders), 16)}
        if name in TEXT_ONLY and not is_indirect:
            continue
        named = without_text([Word(one) for one in (name, *arguments)], arguments)
        if _INTERPRETER.fullmatch(name):
            named += re.findall(r"""(?<=["'])[^\s"']+(?=["'])""", " ".join(arguments))
        elif name in _SHOW_ONLY_NAMES and not (is_indirect or _FIND_ACTIONS & {*arguments}):
            named = [one for one in named if not glob.has_magic(one)]
        elif name in ("source", "."):
            named = [one for one in named if not one.endswith("/bin/activate")]
        paths = list(_paths(named, folders))
        yield from map(unreadable.covering, paths)
        _check_folders(name, arguments, paths, folders, unreadable, has_xargs=has_xargs)
        if has_xargs and (name, *arguments[:1]) == ("git", "ls-files"):
            for one in folders:
                unreadable.check_all(_listed_by_git(one, arguments[1:]))
        for path in _paths(_written(name, arguments), folders):
            yield unwritable.covering(path)
            if name in ("rm", "mv"):
                unwritable.check_inside(path)
    yield from map(unreadable.covering, _paths(line.reads, folders))
    yield from map(unwritable.covering, _paths(line.writes, folders))


def _written(name: str, arguments: Sequence[str]) -> Sequence[str]:
    """The arguments that a common program changes. Others may only be read, as `pytest tests`."""
    if name in _WRITE_THEIR_LAST and arguments:
        inside = (f"{arguments[-1]}/{os.path.basename(one)}" for one in arguments[:-1])
        return [arguments[-1], *inside]
    is_writer = (
        name in _WRITERS
        or (name in ("sed", "perl") and has_option(arguments, "i", "in-place"))
        or (name == "git" and bool({"rm", "mv", "restore", "checkout"} & {*arguments[:3]}))
        or (name == "find" and "-delete" in arguments)
    )
    return arguments if is_writer else [one for one in arguments if one.startswith("of=")]


def _check_folders(
    name: str,
    arguments: Sequence[str],
    paths: list[Path],
    folders: set[Path],
    denied: DeniedPaths,
    *,
    has_xargs: bool,
) -> None:
    """Checks the files inside the folders that the command would read whole, or list for xargs."""
    is_search = (name == "rg" and (has_xargs or "--files" not in arguments)) or (
        name.endswith("grep") and has_option(arguments, "rRd", "recursive", "dereference-recursive")
    )
    if is_search:
        paths = [*paths, *(one for one in folders if not names_its_files(arguments, one))]
    elif name in ("cp", "mv", "rsync", "scp"):
        paths = list(_paths(arguments[:-1], folders))
    elif name not in _TAKE_FOLDERS and not (name == "find" and (has_xargs or "-exec" in arguments)):
        return
    picked = SearchFilter(name, arguments if is_search or name == "find" else ())
    roots = [path for path in dict.fromkeys(paths) if denied.globs and os.path.isdir(path)]
    is_choosy = name == "rg" and not _widens_rg(arguments)
    ignored = {path for root in roots if is_choosy for path in _listed_by_git(root, _IGNORED)}

    def skips(entry: os.DirEntry[str]) -> bool:
        return picked.skips(entry) or entry.path in ignored or (is_choosy and entry.name[0] == ".")

    for root in roots:
        denied.check_inside(root, skips)


def _widens_rg(arguments: Sequence[str]) -> bool:
    """Whether it may search hidden or ignored files. A glob that leaves files out adds none."""
    options = [one for one, value in pairwise((*arguments, "")) if one != "-g" or value[:1] != "!"]
    widening = r"-[^-]*[u.gt].*|--(hidden|unrestricted|i?glob(?!=!)|type|no-ignore|ignore-file).*"
    return any(re.fullmatch(widening, one) for one in options)


def _listed_by_git(folder: Path, arguments: Sequence[str]) -> list[str]:
    with suppress(Refused, OSError, ValueError):
        listed = git.run(folder, "ls-files", "-z", *arguments, timeout_s=_LIST_WITHIN_S).stdout
        return [str(folder / name) for name in os.fsdecode(listed).split("\0") if name]
    return []


def _paths(words: Sequence[str], folders: set[Path]) -> Iterator[Path]:
    """Any word may be a path or end with one, as `--file=x` and `HEAD:x` do. Each is given as it is
    written, and with its links resolved."""
    count = 0
    for word in words:
        ends = {word, re.split(r"[=:@]", word)[-1], word[2:] if word[:1] == "-" else word}
        for text in (
            os.path.expanduser(one.replace(UNKNOWN, "*")) for one in ends if one.strip(UNKNOWN)
        ):
            for folder in folders if len(text) < 1000 else ():
                matches = glob.iglob(text, root_dir=folder) if glob.has_magic(text) else ()
                for name in (text, *islice(matches, _MAX_PATHS)):
                    if (count := count + 1) > _MAX_PATHS:
                        raise NotPlain("more paths than can be checked")
                    yield from {
                        Path(os.path.normpath(folder / name)),
                        Path(os.path.realpath(folder / name)),
                    }
