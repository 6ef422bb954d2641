"""The one place that knows the secret values."""

import os
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from reprise.actors.secrets.mask import Mask
from reprise.actors.secrets.sources import configured_secrets, from_file, from_mixed_file
from reprise.actors.secrets.values import Secret, looks_secret
from reprise.actors.settings.credentials import is_credential
from reprise.actors.settings.paths import Home, repository_root
from reprise.actors.settings.schema import Settings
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
MIXED_FILES = ("/.git/config", *(f"/{name}" for name in _PROFILES))
# They are large, and what looks like a credential in them is someone else's sample.
SKIPPED_FOLDERS = frozenset(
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


class KnownSecrets:
    """The secrets of an environment, the settings, and the credential files in reach: those of a
    workspace, ignored or not, and the usual ones of the user.

    Each call of `find` reports what is new, for a `Mask` to keep. So a value stays masked after its
    file has changed or gone, and the search can run in a thread while the mask is in use.

    A folder is listed again, and a file read again, only when its time has changed. Everything
    blocks, and nothing raises: what cannot be read here cannot be read by a command either.
    """

    def __init__(
        self, home: Home, folder: Path, environment: Mapping[str, str], settings: Settings | None
    ) -> None:
        self._unreported = configured_secrets(environment, settings)
        self.by_file: dict[str, list[Secret]] = {}  # each file that may hold credentials
        self._files: dict[str, _Stamp] = {}
        self._folders: dict[str, _Stamp] = {}
        self._order: list[tuple[str, bool]] = []  # shallowest first, and whether to descend
        top = repository_root(folder)
        self._add_folder(str(folder), descend=True)
        for parent in folder.parents:
            if parent.is_relative_to(top):
                self._add_folder(str(parent), descend=False)
        self._watch(f"{top}/.git/config")
        if user_home := environment.get("HOME"):
            self._add_folder(user_home, descend=False)
            for name in _HOME_FOLDERS:
                self._add_folder(f"{user_home}/{name}", descend=True)
            for name in (*_HOME_FILES, *_PROFILES):
                self._watch(f"{user_home}/{name}")
        for name, value in environment.items():
            names_one = looks_secret(name.removesuffix("FILE").rstrip("_")) or name == "KUBECONFIG"
            if value.startswith("/") and (names_one or is_credential(value)):
                self._watch(value)
        for own in (home.config, home.token, home.mcp_tokens):
            self._watch(str(own))

    def find(self, *, thorough: bool = True, also: Iterable[str] = ()) -> list[Secret]:
        """Returns the secrets that may be new since the last call. `also` names credential files
        that are out of the usual reach. Unless it is `thorough`, only the shallowest folders are
        checked for new files."""
        for path in also:
            self._watch(path)
        deadline = time.monotonic() + (_THOROUGH_S if thorough else _QUICK_S)
        for index, (folder, descend) in enumerate(self._order):  # which grows meanwhile
            if (index >= _QUICK_FOLDERS and not thorough) or time.monotonic() > deadline:
                break
            if _has_changed(folder, self._folders):
                self._list(folder, descend)
        found, self._unreported = self._unreported, []
        for path in list(self._files):
            if _has_changed(path, self._files):
                self.by_file[path] = secrets_of(path)
                found += self.by_file[path]
        return found

    def _watch(self, path: str) -> None:
        self._files.setdefault(path, None)

    def _add_folder(self, folder: str, *, descend: bool) -> None:
        if folder not in self._folders and len(self._order) < _MAX_FOLDERS:
            self._folders[folder] = None
            self._order.append((folder, descend))

    def _list(self, folder: str, descend: bool) -> None:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    if is_credential(entry.path):
                        self._watch(entry.path)
                elif descend and entry.name not in SKIPPED_FOLDERS:
                    self._add_folder(entry.path, descend=True)


def mask_for(
    home: Home, folder: Path, environment: Mapping[str, str], settings: Settings | None
) -> Mask:
    """Blocks. A mask of all that is known now, for one use such as an export."""
    return Mask(KnownSecrets(home, folder, environment, settings).find())


def secrets_of(path: str) -> list[Secret]:
    try:
        with open_regular(path) as file:
            decoded = decode(file.read(_MAX_FILE_BYTES))
    except OSError:
        return []
    if decoded is None:
        return []
    if path.endswith(MIXED_FILES):
        return list(from_mixed_file(decoded))
    return list(from_file(path, decoded))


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
