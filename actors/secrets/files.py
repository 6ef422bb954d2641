"""The credential files that are in reach, found once and then kept current by their times."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from reprise.actors.secrets.sources import from_file, from_mixed_file
from reprise.actors.secrets.values import Secret, looks_secret
from reprise.actors.settings.credentials import is_credential
from reprise.actors.settings.paths import repository_root
from reprise.actors.text.encodings import decode
from reprise.actors.text.lines import open_regular

_HOME_FOLDERS = (".ssh", ".aws", ".kube", ".azure", ".config/gcloud")
_HOME_FILES = (
    *(".docker/config.json", ".config/gh/hosts.yml", ".config/git/credentials", ".gitconfig"),
    *(".cargo/credentials.toml", ".gem/credentials", ".terraform.d/credentials.tfrc.json"),
    *(".cache/huggingface/token", ".claude/.credentials.json", ".codex/auth.json"),
)
# These hold much else that looks random, so only a secret's name or shape counts in them.
_PROFILES = (".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv", ".zprofile")
_MIXED_FILES = ("/.git/config", *(f"/{name}" for name in _PROFILES))
# They are large, and what looks like a credential in them is someone else's sample.
_SKIPPED = frozenset(
    {".git", ".hg", ".svn", ".jj", "node_modules", "site-packages", "__pycache__", ".venv"}
    | {".tox", ".cache", ".mypy_cache", "logs"}
)
_MAX_FILE_BYTES = 1 << 20
_QUICK_FOLDERS = 200
_MAX_FOLDERS = 50_000
_QUICK_S = 0.02
_THOROUGH_S = 1.0
_TICK_NS = 30_000_000  # what changed this recently can change again and keep its time

_Stamp = tuple[int, ...] | None


class CredentialFiles:
    """The credential files of a workspace, ignored or not, and the usual ones of the user.

    A folder is listed again, and a file read again, only when its time has changed. Everything
    blocks, and nothing raises: what cannot be read here cannot be read by a command either.
    """

    def __init__(self, folder: Path, environment: Mapping[str, str]) -> None:
        self._files: dict[str, _Stamp] = {}
        self._folders: dict[str, _Stamp] = {}
        self._order: list[tuple[str, bool]] = []  # shallowest first, and whether to descend
        top = repository_root(folder)
        self._add_folder(str(folder), descend=True)
        for parent in folder.parents:
            if parent.is_relative_to(top):
                self._add_folder(str(parent), descend=False)
        self.watch(f"{top}/.git/config")
        if home := environment.get("HOME"):
            self._add_folder(home, descend=False)
            for name in _HOME_FOLDERS:
                self._add_folder(f"{home}/{name}", descend=True)
            for name in (*_HOME_FILES, *_PROFILES):
                self.watch(f"{home}/{name}")
        for name, value in environment.items():
            names_one = looks_secret(name.removesuffix("FILE").rstrip("_")) or name == "KUBECONFIG"
            if value.startswith("/") and (names_one or is_credential(value)):
                self.watch(value)

    def watch(self, path: str) -> None:
        self._files.setdefault(path, None)

    def news(self, *, thorough: bool) -> Iterator[Secret]:
        """The secrets of the files that are new or changed. Unless it is `thorough`, only the
        shallowest folders are checked for new files."""
        deadline = time.monotonic() + (_THOROUGH_S if thorough else _QUICK_S)
        for index, (folder, descend) in enumerate(self._order):  # which grows meanwhile
            if (index >= _QUICK_FOLDERS and not thorough) or time.monotonic() > deadline:
                break
            if _has_changed(folder, self._folders):
                self._list(folder, descend)
        for path in list(self._files):
            if _has_changed(path, self._files):
                yield from secrets_of(path)

    def _add_folder(self, folder: str, *, descend: bool) -> None:
        if folder not in self._folders and len(self._order) < _MAX_FOLDERS:
            self._folders[folder] = None
            self._order.append((folder, descend))

    def _list(self, folder: str, descend: bool) -> None:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    if is_credential(entry.path):
                        self.watch(entry.path)
                elif descend and entry.name not in _SKIPPED:
                    self._add_folder(entry.path, descend=True)


def secrets_of(path: str) -> list[Secret]:
    try:
        with open_regular(path) as file:
            decoded = decode(file.read(_MAX_FILE_BYTES))
    except OSError:
        return []
    if decoded is None:
        return []
    if path.endswith(_MIXED_FILES):
        return list(from_mixed_file(decoded.text))
    return list(from_file(path, decoded.text))


def _has_changed(path: str, stamps: dict[str, _Stamp]) -> bool:
    try:
        status = os.stat(path)
    except OSError:
        return False
    stamp = (status.st_ctime_ns, status.st_size, status.st_ino)
    if stamp == stamps[path]:
        return False
    stamps[path] = stamp if time.time_ns() - status.st_ctime_ns > _TICK_NS else None
    return True
