"""The words, folders and credential files that a command mentions, however it uses them.

No shell syntax is understood here, so a path is also found inside a quoted script.
"""

import os
import re
from collections.abc import Mapping, Sequence
from glob import iglob
from itertools import islice, pairwise
from pathlib import Path
from string import Template

from reprise.actors.secrets.sources import may_hold_secrets

MOST_NAMES = 20
_WORD = re.compile(r"[^\s;|&<>()`,=]+")
_UP_TO_VARIABLE = re.compile(r".*\$[^/]*/")
_MOST_FOLDERS = 4
_MOST_MATCHES = 200


def words_of(command: str) -> list[str]:
    return _WORD.findall(re.sub(r"""["'\\]""", "", command))


def folders_of(words: Sequence[str], folder: Path, environment: Mapping[str, str]) -> list[Path]:
    """The folder that the command starts in, and the first few that it enters."""
    folders = [folder]
    for before, word in pairwise(words):
        if before in ("cd", "pushd", "-C") and len(folders) < _MOST_FOLDERS:
            folders.append(folders[-1] / _expanded(word, environment))
    return folders


def credential_names(command: str) -> list[str]:
    """The words and patterns that stand for files that may hold secrets."""
    words = dict.fromkeys(word.strip("{}") or word for word in words_of(command))
    return [word for word in words if may_hold_secrets(word.strip("*"))][:MOST_NAMES]


def computes_names(command: str) -> bool:
    """Whether the shell may make paths of which the command's words are only pieces."""
    return any(sign in command for sign in "$`{")


def mentioned_files(command: str, folder: Path, environment: Mapping[str, str]) -> list[str]:
    """Those that exist and may hold secrets. They may be anywhere, such as in another project.

    A name is also looked for in each folder that the command names, which finds the file of
    `D=../api; cat $D/.env`. It blocks."""
    words, names = words_of(command), credential_names(command)
    places = [word for word in dict.fromkeys(words) if "/" in word or word[0] in ".~$"][:MOST_NAMES]
    tails = {_UP_TO_VARIABLE.sub("", name) for name in names}
    names += (f"{place}/{tail}" for place in places for tail in tails)
    paths = (
        os.path.abspath(one / found)
        for one in folders_of(words, folder, environment)
        for name in (_expanded(name, environment) for name in names)
        for found in (name, *islice(iglob(name, root_dir=one), _MOST_MATCHES))
    )
    return [
        path for path in dict.fromkeys(paths) if may_hold_secrets(path) and os.path.isfile(path)
    ]


def _expanded(word: str, environment: Mapping[str, str]) -> str:
    return Template(re.sub(r"^~(?=/|$)", "$HOME", word)).safe_substitute(environment)
