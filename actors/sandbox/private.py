"""The folders that a sandbox has its own of: /tmp, and the caches of development tools.

Each is mounted over the real one. What commands still need from the real one, such as a workspace
under /tmp, is shown inside it on a placeholder.
"""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from reprise.actors.sandbox.bounds import Bounds, links_to, real, within

TMP = real("/tmp")
# A variable that moves a cache -> where in the home folder that cache usually is.
_CACHES = {
    "XDG_CACHE_HOME": ".cache",
    "PIP_CACHE_DIR": ".cache/pip",
    "UV_CACHE_DIR": ".cache/uv",
    "GOCACHE": ".cache/go-build",
    "YARN_CACHE_FOLDER": ".cache/yarn",
    "npm_config_cache": ".npm",
}
# Builds read their dependencies from these, so a sandbox with no network keeps the user's.
_STORES = {
    "GOPATH": ".cache/go",
    "GOMODCACHE": ".cache/go/pkg/mod",
    "GRADLE_USER_HOME": ".cache/gradle",
    "NUGET_PACKAGES": ".cache/nuget",
    "YARN_GLOBAL_FOLDER": ".cache/yarn-berry",
    "BUN_INSTALL_CACHE_DIR": ".cache/bun",
    "pnpm_config_store_dir": ".cache/pnpm-store",
}
# Programs that were installed into ~/.cache.
_INSTALLED = ("ms-playwright", "puppeteer", "Cypress", "pypoetry/virtualenvs")
# A name that output is sent to is not one that the command means to read.
_IN_TMP = re.compile(r"""(>\s*["']?)?(?<![\w.~])(/tmp/[^/\s'":;,|&<>()`$\0]{1,255})""")
_PLACEHOLDER_NS = 1  # the modification time by which a placeholder is known


class PrivateFolders:
    """Which private folder stands at which name. None is ever a view of the user's own."""

    def __init__(self, bounds: Bounds, environment: Mapping[str, str]) -> None:
        self._bounds = bounds
        self._environment = environment
        self.covers: dict[Path, Path] = {}  # a name inside the sandbox -> the folder that is there
        self.variables = dict.fromkeys(("TMPDIR", "TMP", "TEMP"), "/tmp")
        # A check for updates would raise a card for a host that the task does not need.
        self.variables |= {
            "npm_config_update_notifier": "false",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        }
        if not within(TMP, bounds.writable):
            self.covers[TMP] = bounds.temporary
        if bounds.caches is not None:
            self._add_caches(bounds.caches, real(environment.get("HOME") or "/nonexistent"))

    def _add_caches(self, caches: Path, user: Path) -> None:
        downloads = self._bounds.confinement.asks or self._bounds.network
        cargo = real(self._environment.get("CARGO_HOME") or user / ".cargo")
        stores = (user / ".m2/repository", cargo / "registry", cargo / "git") if downloads else ()
        for name in (user / ".cache", user / ".npm", *stores):
            if name.name != ".npm":
                with suppress(OSError):  # only what exists can be mounted over
                    name.mkdir()
            if name.is_dir() and not within(real(name), self._bounds.writable):
                self.covers[real(name)] = caches / name.name.lstrip(".")

        def place(usual: str) -> str:
            if (user / usual.partition("/")[0]).is_dir():
                return str(user / usual)
            spare = user / ".cache" if (user / ".cache").is_dir() else Path("/tmp/.cache")
            return str(spare / usual.removeprefix(".cache").strip("./"))

        for variable, usual in (_CACHES | _STORES if downloads else _CACHES).items():
            given = self._environment.get(variable)
            if not given or not within(real(given), self._bounds.writable):
                self.variables[variable] = place(usual)
        if downloads and not cargo.is_dir():
            self.variables["CARGO_HOME"] = place(".cache/cargo")
        if downloads and not (user / ".m2").is_dir():
            options = self._environment.get("MAVEN_OPTS", "")
            self.variables["MAVEN_OPTS"] = f"{options} -Dmaven.repo.local={place('.cache/maven')}"

    def outside(self, name: Path) -> Path:
        """The real path of what a command knows by `name`."""
        cover = self._cover_of(name)
        if cover is None or within(name, self._bounds.writable):
            return name
        parts, folder = name.relative_to(cover).parts, self.covers[cover]
        is_theirs = parts and os.path.lexists(cover / parts[0])
        if is_theirs and not os.path.lexists(folder / parts[0]):
            return name
        steps = (folder.joinpath(*parts[: count + 1]) for count in range(len(parts)))
        return name if any(map(_is_placeholder, steps)) else folder.joinpath(*parts)

    def inside(self, path: Path) -> Path:
        """The name by which a command knows a real path."""
        names = (
            name / path.relative_to(folder)
            for name, folder in self.covers.items()
            if within(path, [folder])
        )
        return next(names, path)

    def show(self, arguments: Sequence[str], start: Path) -> set[Path]:
        """Make the folders and their placeholders, and return the real paths to mount on those.
        Once something of the real /tmp is shown, it is shown to every later command."""
        for folder in self.covers.values():
            folder.mkdir(0o700, parents=True, exist_ok=True)
        wanted = {path for one in self._needed(start) for path in (*links_to(one), real(one))}
        if TMP in self.covers:
            own = set(os.listdir(self.covers[TMP]))
            earlier = {name for name in own if _is_placeholder(self.covers[TMP] / name)}
            named = (one for one in self._named(arguments) if within(one.parent, [TMP]))
            names = {one.relative_to(TMP).parts[0] for one in named} - own
            wanted |= {TMP / name for name in names | earlier}
        shown = set()
        for path in wanted - {self._bounds.temporary}:
            if within(path.parent, [TMP]) and TMP in self.covers:
                shown.add(TMP / path.relative_to(TMP).parts[0])
            if self._cover_of(path) not in (None, TMP, path):
                shown.add(path)
        return {path for path in sorted(shown) if self._hold_place(path)}

    def _needed(self, start: Path) -> Iterator[Path]:
        bounds = self._bounds
        yield from [start] if self.inside(start) == start else []
        yield from (*bounds.writable, *bounds.shown, *self.covers, Path(__file__).parents[3])
        yield from map(Path, (sys.prefix, sys.base_prefix, os.path.realpath(__file__)))
        programs = [Path(one) for one in self._environment.get("PATH", "").split(os.pathsep)]
        programs += [
            real(bounds.workspace / one / "bin/python").parent for one in (".venv", "venv")
        ]
        yield from (one.parent if one.name == "bin" else one for one in programs if one.root)
        yield from (
            one / name for one in self.covers if one.name == ".cache" for name in _INSTALLED
        )

    def _named(self, arguments: Sequence[str]) -> Iterator[Path]:
        unused = (*self.variables, "SSH_AUTH_SOCK", "TMUX")
        values = [value for name, value in self._environment.items() if name not in unused]
        for text in (*arguments, *values):
            yield from (Path(name) for sent, name in _IN_TMP.findall(text) if not sent)
        yield from (Path(one) for one in values if one.startswith("/tmp/"))

    def _cover_of(self, path: Path) -> Path | None:
        return max((name for name in self.covers if within(path, [name])), default=None)

    def _hold_place(self, path: Path) -> bool:
        """Make the placeholder, and say whether `path` can be mounted on it."""
        cover = self._cover_of(path.parent)
        assert cover is not None
        place = self.covers[cover] / path.relative_to(cover)
        if path.name == ".." or any(within(one, [self.covers[cover]]) for one in links_to(place)):
            return False  # a command made the link, and it may lead anywhere
        with suppress(OSError):
            if not os.path.lexists(path):
                if _is_placeholder(place):
                    place.rmdir() if place.is_dir() else place.unlink()
            elif not os.path.lexists(place):
                place.parent.mkdir(parents=True, exist_ok=True)
                if path.is_symlink():  # a mount would follow it, round what is hidden there
                    place.symlink_to(path.readlink())
                    return False
                place.mkdir() if path.is_dir() else place.touch(exist_ok=False)
                os.utime(place, ns=(0, _PLACEHOLDER_NS), follow_symlinks=False)
            return path.exists() and not path.is_symlink() and place.is_dir() == path.is_dir()
        return False


def _is_placeholder(path: Path) -> bool:
    try:
        return path.lstat().st_mtime_ns == _PLACEHOLDER_NS
    except OSError:
        return False
