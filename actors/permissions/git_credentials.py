"""Keeping credential files out of what git prints, unless the command names them.

Git is told that they are binary, so a diff, a log or a search says that one differs or matches
without quoting it. That holds for every version in the history, and before any pipe."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatch
from pathlib import Path

from reprise.actors.runtime import git
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.credentials import BACKUPS, FOLDERS, NAMES, TOKEN_STORES, is_credential
from reprise.actors.text.globs import alternatives, escape

# What `is_credential` lets pass, as globs. Tracked files are checked against it one by one.
_PUBLIC = """
    *.example *.sample *.template *.dist *.example.* *.sample.* *.template.* *.dist.* id_*.pub
    ca.pem cacert.pem cacerts.pem cert.pem chain.pem fullchain.pem public.pem
"""
_STORES = (
    *(f"/{folder}/**" for folder in FOLDERS),
    *TOKEN_STORES,
    *(f"{store}{after}" for store in TOKEN_STORES for before, after in BACKUPS if not before),
)
_DENIED = "reprise-denied"  # the attribute of the files that a deny rule covers
_ALWAYS_QUOTE = ("diff", "show", "grep", "blame", "cat-file")
_PATCH_OPTION = re.compile(
    r"-[^-SG]*[pucULW].*|--(patch|cc|dd|unified|word-diff|color-words|binary"
    r"|function-context|remerge-diff|diff-merges).*"
)
_WITHHELD = re.compile(r"^Binary files? (.+) (?:differ|matches)$", re.MULTILINE)


def may_quote(arguments: Sequence[str]) -> bool:
    """Whether this git command, given from its subcommand on, can print the text of files."""
    subcommand, *rest = arguments
    if subcommand == "status":
        return any(re.fullmatch(r"-[sbz]*v.*|--v.*", one) for one in rest)
    if subcommand in ("log", "diff-tree", "reflog", "stash"):
        return any(map(_PATCH_OPTION.fullmatch, rest))
    return subcommand in _ALWAYS_QUOTE


def named(arguments: Sequence[str]) -> list[str]:
    """The credential files that it names, which need approval whether or not they still exist."""
    if not arguments or not may_quote(arguments):
        return []
    subcommand, *rest = arguments
    if subcommand == "grep":  # what comes before may be a pattern, such as process.env
        rest = rest[rest.index("--") :] if "--" in rest else []
    return [one for one in rest if one[:1] not in "-:" and is_credential(one.rpartition(":")[2])]


def attributes(folder: Path, arguments: Sequence[str], environment: Mapping[str, str]) -> bytes:
    """The user's own attributes file, followed by the lines that hide credential files."""
    lines = [f"{_any_case(pattern)} -diff" for pattern in _with_backups(NAMES)]
    lines += [f"{_any_case(pattern)} !diff" for pattern in _with_backups(_PUBLIC.split())]
    lines += [f"**{_any_case(pattern)} -diff" for pattern in _STORES]
    for path in _from_top(folder, named(arguments), environment):
        quoted = re.sub(r'["\\]', r"\\\g<0>", path).replace("\n", "\\n")
        lines.append(f'"{"" if path.startswith("*") else "/"}{quoted}" !diff')
    return _own_attributes(folder, environment) + os.fsencode("\n".join(["", *lines, ""]))


def denied_attributes(folder: Path, globs: Sequence[str], environment: Mapping[str, str]) -> bytes:
    """The lines that hide what these absolute globs cover in the repository."""
    top = _text(folder, ["rev-parse", "--show-toplevel"], environment)[:-1] if globs else ""
    inside = (
        one.removeprefix(escape(top)) for one in globs if one.startswith((f"{escape(top)}/", "/**"))
    )
    patterns = (re.sub(r'["\\]', r"\\\g<0>", one) for glob in inside for one in alternatives(glob))
    lines = (f'"{one}{end}" -diff {_DENIED}\n' for one in patterns for end in ("", "/**"))
    return os.fsencode("".join(lines))


def exclusions(folder: Path, arguments: Sequence[str], environment: Mapping[str, str]) -> list[str]:
    """Pathspecs that leave out the tracked credential and denied files that git would still quote,
    since the repository's attributes outrank ours. Raises `Refused` if the command takes none."""
    if arguments[0] in ("blame", "cat-file") or not may_quote(arguments):
        return []
    listed = _text(folder, ["ls-files", "-z", ":/"], environment).split("\0")
    asked = [os.path.normpath(name.rpartition(":")[2]) for name in named(arguments)]
    secret = (path for path in listed if path and is_credential(path))
    tracked = [path for path in secret if not any(fnmatch(path, one) for one in asked)]
    denied = ["ls-files", "-z", f":(top,attr:{_DENIED})", ":(top,exclude,attr:-diff)"]
    tracked += filter(None, _text(folder, denied, environment).split("\0"))
    if not tracked:
        return []
    fields = _text(folder, ["check-attr", "-z", "diff", "--", *tracked], environment).split("\0")
    states = zip(fields[::3], fields[2::3], strict=False)
    exposed = [path for path, state in states if state != "unset"]
    if exposed and arguments[0] in ("status", "stash"):
        raise Refused("invalid", f"it could show {exposed[0]}, which git diff would leave out")
    return [f":(exclude,literal){path}" for path in exposed]


def check_blobs(folder: Path, arguments: Sequence[str], environment: Mapping[str, str]) -> None:
    """Raises `Refused` if an argument is the id of a credential file's text, which has no name."""
    if arguments[0] not in ("show", "cat-file", "diff", "grep"):
        return
    for given in arguments[1:]:
        if not re.fullmatch(r"[0-9a-fA-F]{4,64}([\^@].*)?", given):
            continue
        question = ["rev-parse", "--quiet", "--verify", f"{given}^{{blob}}"]
        if not (blob := _text(folder, question, environment).strip()):
            continue
        search = ["log", "--all", "--reflog", "-m", "-z", "--name-only", "--format="]
        paths = _text(folder, [*search, f"--find-object={blob}"], environment).split("\0")
        staged = _text(folder, ["ls-files", "--stage", "-z", ":/"], environment).split("\0")
        paths += [line.partition("\t")[2] for line in staged if f" {blob} " in line]
        if path := next((one for one in paths if one and is_credential(one)), None):
            text = f"{given} is {path}, which may hold credentials; name it as REVISION:PATH"
            raise Refused("invalid", text)


def hint(output: str) -> str | None:
    """Says why git called a text file binary."""
    names = (name for found in _WITHHELD.findall(output) for name in found.split(" and "))
    if any(is_credential(name.strip('"').rpartition(":")[2]) for name in names):
        return "[git shows credential files as binary; naming one after -- asks the user]"
    return None


def _from_top(folder: Path, names: Sequence[str], environment: Mapping[str, str]) -> Iterator[str]:
    top = names and _text(folder, ["rev-parse", "--show-toplevel"], environment).removesuffix("\n")
    for name in names if top else ():
        _, is_of_revision, path = name.rpartition(":")
        is_from_top = path.startswith("*") or (is_of_revision and not path.startswith("./"))
        yield path if is_from_top else os.path.relpath(folder.resolve() / path, str(top))


def _own_attributes(folder: Path, environment: Mapping[str, str]) -> bytes:
    question = ["config", "--global", "--includes", "--path", "core.attributesFile"]
    settings = environment.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    path = _text(folder, question, environment).removesuffix("\n") or f"{settings}/git/attributes"
    try:
        return Path(path).read_bytes()
    except OSError:
        return b""


def _with_backups(patterns: Sequence[str]) -> Iterator[str]:
    yield from patterns
    for before, after in BACKUPS:
        start = before and f"[{before}]"  # a line that began with "#" would be a comment
        yield from (f"{start}{one}{after}" for one in patterns if before or one[-1] != "*")


def _any_case(pattern: str) -> str:
    return re.sub(r"[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", pattern)


def _text(folder: Path, arguments: Sequence[str], environment: Mapping[str, str]) -> str:
    return os.fsdecode(git.capture(folder, arguments, environment).stdout)
