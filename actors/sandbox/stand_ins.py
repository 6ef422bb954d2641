"""Hiding credential files and secret variables from the commands of the mode `sandboxed`.

A file is hidden by mounting a stand-in over it. Git must not take that for a change, so it is told
to ignore the untracked ones. A tracked one's stand-in has the size and time that the index records,
and a filter gives git the indexed content whenever it looks closer.
"""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from reprise.actors.permissions.git_guard import UNCLEANED
from reprise.actors.protocol.job import Confinement
from reprise.actors.runtime import git
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.files import write_atomically
from reprise.actors.sandbox.bounds import git_folder, real, within
from reprise.actors.secrets.known import MIXED_FILES
from reprise.actors.secrets.sources import AGENT_FILES, from_environment
from reprise.actors.secrets.values import Secret
from reprise.actors.settings.credentials import FOLDERS, is_credential
from reprise.actors.settings.paths import repository_root
from reprise.actors.text.lines import open_regular

NOTICE = b"# Hidden by the sandbox.\n"
# Programs need the rest of these, so only the secrets in them are struck out.
_SETTINGS = (*MIXED_FILES, "/.gitconfig", "/.npmrc")
_FILTER = {
    "filter.reprise-hidden.clean": "git cat-file blob :0:%f",
    "filter.reprise-hidden.smudge": "cat",
    "filter.reprise-hidden.required": "true",
}
_MAX_BYTES = 16 << 20
_INDEX_ENTRY = re.compile(rb"([^\0]+)\0.*\n  mtime: (\d+):(\d+)\n.*\n.*\n  size: (\d+).*\n")


@dataclass(frozen=True)
class _IndexEntry:
    mtime_ns: int
    size: int


class StandIns:
    """Works out what to hide from a command, and keeps the stand-ins in `folder`. It blocks. Git is
    asked again only when an index has changed, and is looked for on `environment`'s PATH."""

    def __init__(self, folder: Path, workspace: Path, environment: Mapping[str, str]) -> None:
        self._folder = folder
        self._workspace = real(workspace)
        self._environment = git.without_hooks(environment) | {"GIT_ALLOW_PROTOCOL": ""}
        self._user = real(environment.get("HOME") or "/nonexistent")
        self._variables = [
            name for name, value in environment.items() if any(from_environment({name: value}))
        ]
        self._indexes: dict[Path, tuple[object, dict[Path, _IndexEntry]]] = {}

    def name_of(self, path: Path) -> str:
        """The name by which a call or a rule asks for a hidden file."""
        for root, prefix in ((self._workspace, ""), (self._user, "~/")):
            if within(path, [root]):
                return f"{prefix}{path.relative_to(root)}"
        return str(path)

    def hide(
        self, sandbox: Confinement, files: Mapping[str, Sequence[Secret]], granted: Sequence[str]
    ) -> Confinement:
        """Return `sandbox`, hiding all but what is `granted`. `files` are those that may hold
        credentials, with the secrets found in each. Raises `OSError`."""
        named = (
            self._user / one[2:] if one[:2] == "~/" else self._workspace / one for one in granted
        )
        # A grant names what is hidden. One for a folder above does not open all that is in it.
        opened = [one for one in map(real, named) if not one.is_dir() or self._is_store(one)]
        folders = [one for one in self._stores if one.is_dir() and not within(one, opened)]
        by_repository: dict[Path, dict[Path, str]] = defaultdict(dict)
        for name, secrets in files.items():
            # Without a secret in it, such a file is only settings, or a certificate.
            is_private = is_credential(name) and not name.endswith((*_SETTINGS, ".pem"))
            is_hidden = (secrets or is_private) and os.path.isfile(name)
            if is_hidden and not within(path := real(name), (*opened, *folders)):
                by_repository[repository_root(path.parent)][path] = name
        stand_ins: dict[Path, Path] = {}
        settings: dict[str, str] = {}
        for top, names in by_repository.items():
            is_ours = within(top, [self._workspace]) or within(self._workspace, [top])
            data = git_folder(top) if is_ours else None
            tracked = self._tracked(top, data[0], names) if data else {}
            # What is in the history and holds no secret is a sample, such as a test's.
            names = {path: one for path, one in names.items() if files[one] or path not in tracked}
            for path, name in names.items():
                stand_ins[path] = self._stand_in(path, name, files[name], tracked.get(path))
            if data and names:
                stand_ins |= self._attributes(data[1], [one.relative_to(top) for one in names])
                settings |= _FILTER
            if tracked.keys() & names.keys():  # a stand-in's inode and owner are not the index's
                settings["core.checkStat"] = "minimal"
        inside = (one for names in by_repository.values() for one in names if one in stand_ins)
        ignored = {
            one.name for one in inside if within(one, [self._workspace]) and is_credential(one)
        }
        ignored |= {  # by their paths, since other files have names such as config.toml
            f"/{path.relative_to(top)}"
            for top, names in by_repository.items()
            for path, name in names.items()
            if path in stand_ins and within(path, [self._workspace]) and name.endswith(AGENT_FILES)
        }
        with suppress(OSError):  # `git clean` and `git stash -u` would fail to remove it
            ignored |= set() if os.listdir(self._workspace / ".reprise") else {".reprise"}
        if ignored and self._users_excludes is not None:
            lines = os.fsencode("\n".join(["", *map(_pattern, sorted(ignored)), ""]))
            settings["core.excludesFile"] = str(self._keep(self._users_excludes + lines))
        settings[UNCLEANED] = "\n".join(map(_pattern, sorted({".reprise", *ignored})))
        shown = [one for one in opened if within(one, folders) and one.exists()]
        shown = [one for one in shown if not within(one, map(real, sandbox.hidden))]
        return sandbox.model_copy(
            update={
                "hidden": (*sandbox.hidden, *map(str, folders)),
                "readable": (*sandbox.readable, str(self._folder), *map(str, shown)),
                "stand_ins": tuple((str(path), str(one)) for path, one in stand_ins.items()),
                "hidden_variables": tuple(one for one in self._variables if one not in granted),
                "git_settings": tuple(settings.items()),
            }
        )

    @property
    def _stores(self) -> list[Path]:
        return [real(one) for name in FOLDERS if os.path.isdir(one := f"{self._user}/{name}")]

    def _is_store(self, folder: Path) -> bool:
        return is_credential(folder) or within(folder, self._stores)

    def _stand_in(
        self, path: Path, name: str, secrets: Sequence[Secret], entry: _IndexEntry | None
    ) -> Path:
        content = NOTICE
        if name.endswith(_SETTINGS):
            content = _read(path)
            for value in sorted((os.fsencode(one.value) for one in secrets), key=len, reverse=True):
                content = content.replace(value, b"x" * len(value))
        mode = 0o600 | path.stat().st_mode & 0o100
        if entry is None:
            return self._keep(content, mode)
        size = min(entry.size or len(content), _MAX_BYTES)  # git writes 0 for one that it doubts
        return self._keep(content.ljust(size, b"\n")[:size], mode, entry.mtime_ns)

    def _attributes(self, data: Path, names: Iterable[Path]) -> dict[Path, Path]:
        """This file outranks the repository's attributes, which may name another filter."""
        path = data / "info/attributes"
        lines = (re.sub(r'["\\]', r"\\\g<0>", _pattern(f"/{name}")) for name in names)
        added = os.fsencode("".join(f'\n"{line}" filter=reprise-hidden' for line in lines))
        with suppress(OSError):  # then git cannot write there either
            if real(path) == path:
                path.parent.mkdir(exist_ok=True)
                if not path.exists():
                    path.touch(exist_ok=False)
                return {path: self._keep(_read(path) + added + b"\n")}
        return {}

    def _tracked(self, top: Path, data: Path, paths: Iterable[Path]) -> dict[Path, _IndexEntry]:
        names = [f":(literal){path.relative_to(top)}" for path in paths]
        with suppress(OSError, Refused):
            status = (data / "index").stat()
            stamp = (status.st_ino, status.st_ctime_ns, names)
            if self._indexes.get(top, (None,))[0] != stamp:
                listed = git.capture(top, ["ls-files", "-z", "--debug", *names], self._environment)
                self._indexes[top] = (
                    stamp,
                    {
                        top / os.fsdecode(name): _IndexEntry(int(s) * 10**9 + int(ns), int(size))
                        for name, s, ns, size in _INDEX_ENTRY.findall(listed.stdout)
                    },
                )
            return self._indexes[top][1]
        return {}

    @cached_property
    def _users_excludes(self) -> bytes | None:
        """None if the repository names a file of its own, which may be one that is hidden."""
        settings = self._environment.get("XDG_CONFIG_HOME") or self._user / ".config"
        with suppress(OSError, Refused):
            question = ["config", "-z", "--show-scope", "--path", "core.excludesFile"]
            said = git.capture(self._workspace, question, self._environment).stdout
            scope, _, name = os.fsdecode(said).rstrip("\0").partition("\0")
            if scope in ("local", "worktree"):
                return None
            return _read(Path(name) if name else Path(settings, "git/ignore"))
        return b""

    def _keep(self, content: bytes, mode: int = 0o600, mtime_ns: int = 0) -> Path:
        path = self._folder / f"{hashlib.sha256(content).hexdigest()[:20]}-{mode:o}-{mtime_ns}"
        if not path.exists():
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            write_atomically(path, content)
            path.chmod(mode)
            os.utime(path, ns=(mtime_ns, mtime_ns))
        return path


def _read(path: Path) -> bytes:
    with open_regular(str(path)) as file:
        return file.read(_MAX_BYTES)


def _pattern(name: str) -> str:
    """The pattern by which git matches this name."""
    return re.sub(r"[\\*?[!# ]", r"\\\g<0>", name).replace("\n", "?")
