"""Keeping a confined command from leaving programs for the user's own git to start.

The workspace's repository has its settings and hooks mounted read-only. That cannot be done for
one that the command makes or clones, and even `git status` in a shell's prompt enters a nested
repository and obeys it. So the tracer reports what the command touches, and it is checked after.
"""

import os
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from reprise.actors.runtime import git
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.files import git_pointer, is_within
from reprise.actors.sandbox.bounds import Bounds, real, within
from reprise.actors.text.lines import open_regular

_CONFIGS = ("config", "config.worktree")
_POINTERS = (".git", "commondir")
_WATCHED = frozenset({*_CONFIGS, *_POINTERS, "HEAD", "objects", "refs", "hooks"})
_ASIDE = ".from-sandbox"
_MAX_BYTES = 1 << 20
# These start no program, and name no file to read or write.
_PLAIN = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|autocrlf"
    r"|precomposeunicode|eol|sparsecheckout\w*)|(extensions|advice|color|index|init)\.\w+"
    r"|user\.(name|email)|remote\..+\.(url|pushurl|fetch|push|promisor|partialclonefilter|mirror"
    r"|tagopt)|branch\..+\.(remote|merge|rebase)|submodule\.(.+\.)?(url|active)|gc\.auto"
    r"|(commit|tag)\.gpgsign|pull\.(rebase|ff)|push\.default|lfs\.repositoryformatversion"
)

_Files = dict[str, bytes]  # the settings, hooks and pointers of one folder, by their names in it


class RepositoryGuard:
    """Sets aside the hooks and the settings that one command adds to a repository, unless they are
    known to be harmless. What the repository had before stays, and no setting is lost."""

    def __init__(self, bounds: Bounds, environment: Mapping[str, str]) -> None:
        self._bounds = bounds
        self._environment = environment
        self._before: dict[str, _Files] = {}

    def note(self, operation: str, path: str, source: str) -> None:
        """The tracer's thread calls this before each change takes effect."""
        if operation == "rename" and path and os.path.isdir(source):
            self._watch(source)  # what it had goes with it
            for folder, files in list(self._before.items()):
                if is_within(folder, source):
                    self._before[path + folder.removeprefix(source)] = files
        for folder, name in map(os.path.split, (path, source)):
            if name in _WATCHED:
                self._watch(folder)
            if folder.endswith("/hooks"):
                self._watch(os.path.dirname(folder))

    def _watch(self, folder: str) -> None:
        if folder not in self._before and within(Path(folder), self._bounds.writable):
            self._before[folder] = _files(Path(folder))

    def disarm(self) -> Iterator[str]:
        """Yield a sentence for each file that is set aside or removed. It blocks."""
        bounds = self._bounds
        for path in filter(os.path.lexists, bounds.absent):
            with suppress(OSError):  # git can do nothing with a folder there
                if path.suffix in (".json", ".toml") or path.name == "rules":
                    yield _set_aside(path, "it decides what Reprise runs")
                else:
                    path.unlink()
                    yield f"the sandbox removed {path}"
        for name, before in list(self._before.items()):
            folder = Path(name)
            if within(folder, bounds.private) or real(folder) != folder:
                continue
            for file, content in _files(folder).items():
                path = folder / file
                if content != before.get(file) and not within(path, bounds.kept):
                    with suppress(OSError):
                        yield from self._check(path, before.get(file, b""), content)

    def _check(self, path: Path, before: bytes, content: bytes) -> Iterator[str]:
        if path.name in _POINTERS and path.parent.name != "hooks":
            if within(real(git_pointer(path) or path), self._bounds.private):
                yield _set_aside(path, "it leads into the sandbox's own folders")
        elif path.name not in _CONFIGS or path.parent.name == "hooks":
            yield _set_aside(path, "git would run hooks outside the sandbox")
        else:
            old, new = self._settings(before) or [], self._settings(content)
            given = old if new is None else new
            kept = [one for one in given if one in old or self._is_plain(path, *one)]
            if kept != new:
                names = ", ".join(dict.fromkeys(one[0] for one in new or () if one not in kept))
                said = _set_aside(path, f"git would obey {names or 'it'} outside the sandbox")
                with open(path, "xb") as file:
                    file.write(os.fsencode("".join(_config_lines(*one) for one in kept)))
                yield f"{said}; a new one has the other settings"

    def _is_plain(self, config: Path, key: str, value: str) -> bool:
        if key == "core.worktree":  # a submodule's
            return within(real(config.parent / value), [self._bounds.workspace])
        return bool(_PLAIN.fullmatch(key))

    def _settings(self, content: bytes) -> list[git.Setting] | None:
        """None if git cannot read them."""
        question = ["config", "--file", "-", "--no-includes", "--list", "-z"]
        with suppress(Refused):
            said = git.capture("/proc", question, self._environment, given=content)
            entries = (one.partition("\n") for one in os.fsdecode(said.stdout).split("\0")[:-1])
            if not said.returncode:
                return [(key, value if equals else "true") for key, equals, value in entries]
        return None


def _files(folder: Path) -> _Files:
    names = [".git"] if os.path.isfile(folder / ".git") or os.path.islink(folder / ".git") else []
    has = {one for one in ("HEAD", "objects", "refs") if os.path.lexists(folder / one)}
    if "HEAD" in has or len(has) == 2:
        names += (*_CONFIGS, "commondir")
        with suppress(OSError):
            hooks = (f"hooks/{one}" for one in os.listdir(folder / "hooks") if "." not in one)
            names += ["hooks"] if (folder / "hooks").is_symlink() else hooks
    return {name: _content(folder / name) for name in names if os.path.lexists(folder / name)}


def _content(path: Path) -> bytes:
    """What could be changed under another name, or is too long to check, is no valid settings."""
    with suppress(OSError):
        if path.is_symlink():
            return b"\0" + os.fsencode(path.readlink())
        with open_regular(str(path)) as file:
            content = file.read(_MAX_BYTES)
        is_plain = path.stat().st_nlink == 1 and len(content) < _MAX_BYTES
        return content if is_plain else b"\0" + content
    return b"\0"


def _set_aside(path: Path, why: str) -> str:
    aside = Path(f"{path}{_ASIDE}")
    if os.path.lexists(aside):
        aside = Path(f"{aside}-{secrets.token_hex(3)}")
    path.parent.chmod(path.parent.stat().st_mode | 0o700)
    path.rename(aside)
    return f"{path} is now {aside.name}, because {why}"


def _config_lines(key: str, value: str) -> str:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n") + '"'

    head, _, name = key.rpartition(".")
    section, dot, subsection = head.partition(".")
    return f"[{section}{f' {quoted(subsection)}' if dot else ''}]\n\t{name} = {quoted(value)}\n"
