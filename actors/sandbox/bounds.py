"""Where a sandbox begins and ends, for commands and for file tools alike."""

import os
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from reprise.actors.protocol.job import Confinement
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.files import git_pointer
from reprise.actors.settings.paths import Home, repository_root
from reprise.actors.settings.schema import Sandbox

# Variables that say where programs and libraries are looked for.
SEARCH_PATHS = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "LD_AUDIT")
# Git takes its settings from where these say. It cannot bear empty ones, so none can be put there.
_OTHER_AGENTS_SETTINGS = (
    *(".mcp.json", ".claude/settings.json", ".claude/settings.local.json"),
    *(".codex/config.toml", ".codex/hooks.json", ".codex/rules"),
)
_GIT_REDIRECTS = ("commondir", "config.worktree")
_GIT_PATHS = re.compile(r'^\s*(hooksPath|path)\s*=\s*"?([^"#;\n]*[^"#;\s])', re.I | re.M)
_MAX_GIT_CONFIG_CHARS = 1 << 20
_MAX_LINKS = 40


@dataclass(frozen=True)
class Bounds:
    """What a confined command may read and write. All paths are absolute."""

    workspace: Path
    data: Path  # Reprise's data folder, which searches pass over
    temporary: Path
    writable: tuple[Path, ...]
    hidden: tuple[Path, ...]
    shown: tuple[Path, ...]  # readable though inside `hidden`
    kept: tuple[Path, ...]  # read-only though inside `writable`, as they would run unconfined later
    absent: tuple[Path, ...]  # the same, for what does not exist and cannot be held in place
    confinement: Confinement
    caches: Path | None  # holds the project's own, which stand in for the user's

    @property
    def network(self) -> bool:
        return self.confinement.network

    @property
    def private(self) -> tuple[Path, ...]:
        """The real folders behind the sandbox's own /tmp and caches."""
        return (self.temporary, *filter(None, [self.caches]))

    def hides(self, path: Path) -> bool:
        """A workspace may be kept inside the data folder without being part of it."""
        opened = (*self.writable, *self.shown, *self.private)
        return any(
            within(path, [secret])
            and not within(path, (one for one in opened if _is_above(secret, one)))
            for secret in self.hidden
        )

    def hidden_from(self, path: Path, *, searching: bool) -> Path | None:
        """What a file tool would reach there that commands cannot. Reprise's own entries in /proc
        hold its keys."""
        if self.hides(path) or path.is_relative_to("/proc"):
            return path
        below = (one for one in (Path("/proc"), *self.hidden) if searching and path in one.parents)
        return next((one for one in below if one != self.data and one.exists()), None)

    def lets_write(self, path: Path) -> bool:
        held = (*self.kept, *self.absent, *self.shown)
        is_above = any(_is_above(path, one) for one in (*held, *self.hidden))
        is_held = within(path, held) or is_above or self.hides(path)
        return within(path, (*self.writable, *self.private)) and not is_held

    def untainted(self, environment: Mapping[str, str]) -> dict[str, str]:
        """Return the environment for an unconfined program, with no search path that a confined
        command can write to."""

        def is_safe(entry: str) -> bool:
            steps = (*links_to(Path(entry)), real(entry))
            return os.path.isabs(entry) and not any(within(one, self.writable) for one in steps)

        safe = dict(environment)
        for name in SEARCH_PATHS:
            if entries := list(filter(is_safe, safe.pop(name, "").split(os.pathsep))):
                safe[name] = os.pathsep.join(entries)
        return safe


def find_bounds(sandbox: Sandbox, home: Home, folder: Path, temporary: Path) -> Bounds:
    """Work out the bounds afresh, since a command may have made a repository. Raises `Refused`."""
    workspace, data = real(folder), real(home.root)
    # The settings may be a link into a folder of dotfiles, and hold a key.
    secrets = {data, real(home.config), *map(real, sandbox.hidden)}
    confinement = sandbox if isinstance(sandbox, Confinement) else Confinement(**dict(sandbox))
    # Git's data is outside a worktree, and outside a folder below the repository's root.
    repository = (git_folder(repository_root(workspace)) or ())[1:]
    named = [workspace, temporary, *repository, *map(Path, sandbox.writable)]
    targets = list(map(real, named))
    # A link that a command could have made must not lead it anywhere new.
    wanted = {
        target
        for name, target in zip(named, targets, strict=True)
        if target.exists() and not any(within(link, targets) for link in links_to(name))
    }
    writable = sorted(
        one for one in wanted if not any(_encloses(other, one, secrets) for other in wanted)
    )
    for one in writable:
        if one in secrets or one == Path("/"):
            raise Refused("usage", f"the sandbox cannot let commands write in {one}")
    kept: set[Path] = set()
    absent: list[Path] = []
    # Mounting what is inside a hidden folder would bring it back into sight.
    outer_secrets = [one for one in secrets if not any(_is_above(one, root) for root in writable)]
    for path in _guarded(workspace, sorted(wanted), repository, absent):
        if link := next(
            (one for one in links_to(path) if _is_unprotected(one, writable, kept)), None
        ):
            text = f"the sandbox cannot protect {link}: it is a link, which a command could replace"
            raise Refused("usage", text)
        if _is_unprotected(target := real(path), writable, [*kept, *outer_secrets]):
            kept.add(target)
    return Bounds(
        workspace=workspace,
        data=data,
        temporary=temporary,
        writable=tuple(writable),
        hidden=tuple(sorted(one for one in secrets if not within(one.parent, secrets))),
        shown=tuple(filter(Path.exists, [data / "skills", *map(real, confinement.readable)])),
        kept=tuple(sorted(kept)),
        absent=tuple(one for one in absent if within(one, writable)),
        confinement=confinement,
        caches=real(home.project(str(workspace)) / "caches"),
    )


def git_folder(top: Path) -> tuple[Path, Path] | None:
    """Where git keeps a working tree's index, and where its objects. A command can write a `.git`
    file that names any repository, so one counts only if that repository owns the tree."""
    link = real(top) / ".git"
    if os.path.isdir(link):
        return (link, link) if os.path.exists(link / "HEAD") else None
    if (own := git_pointer(link)) is None:
        return None
    is_worktree = own.parent.name == "worktrees" and os.path.isfile(own.parent.parent / "HEAD")
    if is_worktree and git_pointer(own / "gitdir") == link:
        return own, own.parent.parent
    is_submodule = within(own, (above / ".git/modules" for above in link.parent.parents))
    return (own, own) if is_submodule else None


def temporary_folder(run_folder: Path, session: str) -> Path:
    """Return a session's temporary folder, made on first use. Clean-up finds it by its link."""
    link = run_folder / f"{session}.tmp"
    if not link.is_symlink():
        fresh = real(tempfile.mkdtemp(prefix="reprise-tmp-"))
        try:
            link.symlink_to(fresh)
        except FileExistsError:  # a subagent was first
            fresh.rmdir()
    folder = link.readlink()
    with suppress(FileExistsError):
        folder.mkdir(0o700)  # the system clears away old ones
    if folder.is_symlink() or folder.stat().st_uid != os.getuid():
        raise Refused("invalid", f"the sandbox's temporary folder, {folder}, has been replaced")
    return folder


def _guarded(
    workspace: Path, roots: Iterable[Path], repository: tuple[Path, ...], absent: list[Path]
) -> Iterator[Path]:
    """Yield the paths that must stay read-only, each folder before the links in it."""
    top = repository_root(workspace)
    # Reprise's own code, since its processes import some of it late.
    yield from map(real, (sys.prefix, sys.base_prefix))
    package = Path(__file__).resolve().parents[2]
    yield from (package / name for name in ("actors", "supervisor", "ui"))
    for folder in dict.fromkeys((top, workspace)):
        yield from _with_links(folder / ".reprise")
        for path in map(real, (folder / name for name in _OTHER_AGENTS_SETTINGS)):
            if path.exists():
                yield path
            else:
                absent.append(path)
    for root in dict.fromkeys((top, *roots)):
        if root == top / ".git":
            continue
        git = root if root.name == ".git" or root in repository else root / ".git"
        if git.is_file():  # it names the real folder
            yield git
        elif git.is_dir():
            yield from _git_settings(git, top if root in repository else root, absent)


def _git_settings(git: Path, tree: Path, absent: list[Path]) -> Iterator[Path]:
    if not (git / "commondir").exists():  # else it is a worktree's, which has neither
        yield git / "config"
        yield from _with_links(git / "hooks")
        if (git / "reprise").is_dir():  # it says where worktrees land, and with what
            yield git / "reprise"
    for name in _GIT_REDIRECTS:
        if os.path.lexists(git / name):
            yield git / name
        else:
            absent.append(git / name)
    if (git / "config").is_file():
        with open(git / "config", errors="replace") as config:
            text = config.read(_MAX_GIT_CONFIG_CHARS).replace("\0", "")
        for key, value in _GIT_PATHS.findall(text):
            path = (git if key.lower() == "path" else tree) / os.path.expanduser(value)
            if os.path.lexists(path) or key.lower() != "path":
                yield from _with_links(path)
    for group in ("modules", "worktrees"):
        for folder, inner, files in os.walk(git / group):
            if "HEAD" in files:
                inner.clear()
                yield from _git_settings(Path(folder), Path(folder), absent)


def _with_links(folder: Path) -> Iterator[Path]:
    yield folder
    with suppress(OSError):
        yield from [one for one in folder.iterdir() if one.is_symlink() and one.exists()]


def links_to(path: Path) -> list[Path]:
    """Where each link is that is followed on the way to `path`."""
    links: list[Path] = []
    if ".." not in path.parts and _resolved(path) == str(path):
        return links
    here, ahead = Path("/"), list(path.absolute().parts)
    while ahead and len(links) < _MAX_LINKS:
        part = ahead.pop(0)
        step = here.parent if part == ".." else here / part
        if os.path.islink(step):
            links.append(step)
            ahead[:0] = step.readlink().parts
        else:
            here = step
    return links


def _encloses(outer: Path, inner: Path, secrets: Iterable[Path]) -> bool:
    return _is_above(outer, inner) and not any(
        _is_above(outer, one) and _is_above(one, inner) for one in secrets
    )


def _is_above(outer: Path, inner: Path) -> bool:
    return outer != inner and within(inner, [outer])


def _is_unprotected(path: Path, writable: Iterable[Path], kept: Iterable[Path]) -> bool:
    return within(path, writable) and not within(path, kept)


def within(path: Path, roots: Iterable[Path]) -> bool:
    """By text: `is_relative_to` is slow, and this is asked often for each call."""
    inner = f"{path}/"
    return any(inner.startswith(f"{root}/".replace("//", "/")) for root in roots)


def real(path: str | Path) -> Path:
    return Path(_resolved(path))


def _resolved(path: str | Path) -> str:
    """The kernel is several times as fast as `realpath`, and each command needs a hundred."""
    if sys.platform == "linux":
        with suppress(OSError):
            handle = os.open(path, os.O_PATH)
            try:
                name = os.readlink(f"/proc/self/fd/{handle}")
            finally:
                os.close(handle)
            if name.startswith("/") and not name.endswith("deleted)"):
                return name
    return os.path.realpath(path)
