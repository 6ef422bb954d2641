"""The one place that knows the secret values."""

import os
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from reprise.actors.secrets.mask import Mask
from reprise.actors.secrets.sources import (
    AGENT_FILES,
    configured_secrets,
    from_agent_file,
    from_file,
    from_mixed_file,
    may_hold_secrets,
)
from reprise.actors.secrets.values import Secret, looks_secret
from reprise.actors.settings.credentials import is_credential
from reprise.actors.settings.other_agents.folders import settings_files
from reprise.actors.settings.paths import Home, project_of, repository_root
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
_PROFILES = (
    *(".bashrc", ".bash_profile", ".bash_login", ".bash_aliases", ".profile", ".kshrc"),
    *(".zshrc", ".zshenv", ".zprofile", ".zlogin", ".cshrc", ".tcshrc"),
)
MIXED_FILES = (
    *("/.git/config", "/fish/config.fish", "/fish/fish_variables"),
    *(f"/{name}" for name in _PROFILES),
    *AGENT_FILES,
)
# They are large, and what looks like a credential in them is someone else's sample.
SKIPPED_FOLDERS = frozenset(
    {".git", ".hg", ".svn", ".jj", "node_modules", "site-packages", "__pycache__", ".venv"}
    | {".tox", ".cache", ".mypy_cache", "logs"}
)
_MAX_FILE_BYTES = 1 << 20
_MAX_CLAUDE_BYTES = 64 << 20  # ~/.claude.json also holds its history
_QUICK_FOLDERS = 200
_MAX_FOLDERS = 50_000
_QUICK_S = 0.02
_THOROUGH_S = 1.0
_TICK_NS = 30_000_000  # what changed this recently can change again and keep its time

_Stamp = tuple[int, ...] | None


class KnownSecrets:
    """The secrets of an environment, the settings, and the credential and settings files in reach:
    those of a workspace and its main checkout, ignored or not and trusted or not, and the usual
    ones of the user.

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
        if (main := project_of(top)) != top:  # a command in a worktree can reach the main checkout
            self._add_folder(str(main), descend=True)
        for project in (top, main):
            self._watch(f"{project}/.git/config")
            self._watch_agents(str(project))
        # A variable may have moved these, so that their paths do not say what they are.
        self._of_agents = {
            str(one.path)
            for one in settings_files(folder, environment)
            if one.is_users and one.path.suffix in (".json", ".toml")
        }
        for path in self._of_agents:
            self._watch(path)
        if user_home := environment.get("HOME"):
            self._add_folder(user_home, descend=False)
            for name in _HOME_FOLDERS:
                self._add_folder(f"{user_home}/{name}", descend=True)
            for name in (*_HOME_FILES, *_PROFILES):
                self._watch(f"{user_home}/{name}")
            self._watch_agents(user_home)
            config = environment.get("XDG_CONFIG_HOME") or f"{user_home}/.config"
            for name in ("fish/config.fish", "fish/fish_variables", "opencode/opencode.json"):
                self._watch(f"{config}/{name}")
            self._add_folder(f"{config}/fish/conf.d", descend=False)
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
                self.by_file[path] = secrets_of(path, is_agents=path in self._of_agents)
                found += self.by_file[path]
        return found

    def _watch(self, path: str) -> None:
        self._files.setdefault(path, None)

    def _watch_agents(self, folder: str) -> None:
        for name in AGENT_FILES:
            self._watch(folder + name)

    def _add_folder(self, folder: str, *, descend: bool) -> None:
        if folder not in self._folders and len(self._order) < _MAX_FOLDERS:
            self._folders[folder] = None
            self._order.append((folder, descend))

    def _list(self, folder: str, descend: bool) -> None:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    if may_hold_secrets(entry.path) or _is_fish_profile(entry.path):
                        self._watch(entry.path)
                elif descend and entry.name not in SKIPPED_FOLDERS:
                    self._add_folder(entry.path, descend=True)


def mask_for(
    home: Home, folder: Path, environment: Mapping[str, str], settings: Settings | None
) -> Mask:
    """Blocks. A mask of all that is known now, for one use such as an export."""
    return Mask(KnownSecrets(home, folder, environment, settings).find())


def secrets_of(path: str, *, is_agents: bool = False) -> list[Secret]:
    """`is_agents` says that it holds an agent's settings, whatever its name is."""
    most = _MAX_CLAUDE_BYTES if path.endswith("/.claude.json") else _MAX_FILE_BYTES
    try:
        with open_regular(path) as file:
            decoded = decode(file.read(most))
    except OSError:
        return []
    if decoded is None:
        return []
    if is_agents or path.endswith(AGENT_FILES):
        return from_agent_file(path, decoded)
    if path.endswith(MIXED_FILES) or _is_fish_profile(path):
        return list(from_mixed_file(decoded))
    return list(from_file(path, decoded))


def _is_fish_profile(path: str) -> bool:
    return path.endswith(".fish") and "/fish/conf.d/" in path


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
