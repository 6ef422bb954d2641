"""The words, folders and credential files that a command mentions, however it uses them.

No shell syntax is understood here, so a path is also found inside a quoted script.
"""

import os
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from reprise.actors.secrets.sources import may_hold_secrets

MOST_NAMES = 20
_WORD = re.compile(r"[^\s;|&<>()`,=]+")
_MOST_FOLDERS = 4


def words_of(command: str) -> list[str]:
    return _WORD.findall(re.sub(r"""["'\\]""", "", command))


def folders_of(words: Sequence[str], folder: Path, environment: Mapping[str, str]) -> list[Path]:
    """The folder that the command starts in, and the first few that it enters."""
    folders = [folder]
    for before, word in pairwise(words):
        if before in ("cd", "pushd", "-C") and len(folders) < _MOST_FOLDERS:
            folders.append(_path(word, folders[-1], environment))
    return folders


def mentioned_files(command: str, folder: Path, environment: Mapping[str, str]) -> list[str]:
    """Those that exist and may hold secrets. They may be anywhere, such as in another project."""
    words = words_of(command)
    names = list(filter(may_hold_secrets, dict.fromkeys(words)))[:MOST_NAMES]
    folders = folders_of(words, folder, environment) if names else []
    paths = (os.path.abspath(_path(name, one, environment)) for name in names for one in folders)
    return list(filter(os.path.isfile, paths))


def _path(word: str, folder: Path, environment: Mapping[str, str]) -> Path:
    first, _, rest = word.partition("/")
    return Path(environment.get("HOME", "/"), rest) if first in ("~", "$HOME") else folder / word
