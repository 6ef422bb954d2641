"""Secrets that a command may print from git's history, as `git show HEAD~1:.env` does.

Such output has no header to say where it comes from, so the versions are read before it is printed.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path

from reprise.actors.runtime import git
from reprise.actors.runtime.errors import Refused
from reprise.actors.secrets.mentions import MOST_NAMES, folders_of, words_of
from reprise.actors.secrets.sources import from_version, may_hold_secrets
from reprise.actors.secrets.values import Secret
from reprise.actors.text.encodings import decode

_PRINTERS = frozenset({"show", "cat-file", "blame", "annotate", "archive"})
_OBJECT = re.compile(r"[0-9a-f]{6,64}")
_WRITTEN = re.compile(rb" ([0-9a-f]{40,64}) [AM]\0([^\0]+)")  # in the output of diff-tree
_MOST_COMMITS = 200
_MAX_FILE_BYTES = 1 << 20
_WITHIN_S = 3.0

_Git = Callable[..., bytes]  # runs git in one repository, and returns what it printed


def named_files(command: str) -> list[str]:
    """The words, as `PATH` or `REVISION:PATH`, by which the command may make git print a file that
    holds secrets."""
    words = words_of(command)
    if "git" not in map(os.path.basename, words):
        return []
    if _PRINTERS.isdisjoint(words):  # what comes before "--" may be a pattern, such as process.env
        words = words[words.index("--") :] if "grep" in words and "--" in words else []
    named = (word for word in words if may_hold_secrets(word.rpartition(":")[2]))
    return list(dict.fromkeys(named))[:MOST_NAMES]


def named_objects(command: str) -> list[str]:
    """The words that may be the hashes of files that the command makes git print."""
    words = words_of(command)
    if "git" not in map(os.path.basename, words) or _PRINTERS.isdisjoint(words):
        return []
    return list(dict.fromkeys(filter(_OBJECT.fullmatch, words)))[:MOST_NAMES]


def committed_secrets(command: str, folder: Path, environment: Mapping[str, str]) -> list[Secret]:
    """Blocks. The secrets of the versions that the command names, in the repositories that it
    enters. Git only lists and reads objects here, so it runs none of a repository's programs."""
    offline = git.without_hooks(environment) | {"GIT_ALLOW_PROTOCOL": ""}
    found: list[Secret] = []
    for one in folders_of(words_of(command), folder, environment):
        ask = partial(_ask, one, offline)
        with suppress(OSError, ValueError, Refused):
            by_hash = _hashed_versions(ask, named_objects(command))
            for path, data in chain(_versions(ask, named_files(command)), by_hash):
                found += from_version(path, decode(data[:_MAX_FILE_BYTES]) or "")
    return found


def _ask(
    folder: Path, environment: Mapping[str, str], *arguments: str, given: bytes = b""
) -> bytes:
    return git.capture(folder, arguments, environment, _WITHIN_S, given).stdout


def _hashed_versions(ask: _Git, hashes: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """A hash does not say which file it is, so the index and the history are searched for it."""
    if not hashes:
        return
    kinds = ask("cat-file", "--batch-check", given="\n".join([*hashes, ""]).encode())
    if blobs := re.findall(rb"(?m)^(\w+) blob ", kinds):
        listed = ask("rev-list", "--objects", "--all", "--reflog", "--indexed-objects")
        for key, name in re.findall(rb"(?m)^(%b) (.+)" % b"|".join(blobs), listed):
            if may_hold_secrets(path := os.fsdecode(name)):
                yield path, ask("cat-file", "blob", key.decode())


def _versions(ask: _Git, names: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """Each path with what it held. Where a name does not say which version it means, as with
    `$commit:.env`, the latest versions of every file of that name are read."""
    patterns = []
    for name in names:
        path = name.rpartition(":")[2]
        if data := ask("cat-file", "blob", "--", name):
            yield path, data
        else:
            patterns.append(f":(top,glob)**/{os.path.basename(path)}")
    if not patterns:
        return
    walk = ("--all", "--reflog", "--full-history", f"-n{_MOST_COMMITS}")
    commits = ask("rev-list", *walk, "--", *patterns)
    changes = ask(
        "diff-tree", "--stdin", "-r", "-m", "-z", "--root", "--", *patterns, given=commits
    )
    paths = {key: os.fsdecode(path) for key, path in _WRITTEN.findall(changes)}
    batch, at = ask("cat-file", "--batch", given=b"\n".join([*paths, b""])), 0
    for path in paths.values():  # each answer is "KEY blob SIZE" and the bytes, or "KEY missing"
        start = batch.index(b"\n", at) + 1
        size = batch[at:start].split()[2:]
        at = start + (int(size[0]) + 1 if size else 0)
        if size:
            yield path, batch[start : at - 1]
