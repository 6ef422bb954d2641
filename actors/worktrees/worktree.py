"""Finding a repository's worktrees, and what Reprise records about each. Nothing here runs git.

The records are in `.git/reprise/NAME`. A worktree from the first release has none.
"""

import fcntl
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO, TypeVar

from pydantic import Field

from reprise.actors.protocol.files import FilePath
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.files import git_pointer, lock_blocking
from reprise.actors.runtime.message import Value
from reprise.actors.settings.paths import project_of, repository_root
from reprise.actors.text.safe_text import clean, one_line

V = TypeVar("V", bound=Value)

_FIRST_RELEASE_NAME = re.compile(r"[0-9a-f]{6}")
_MAX_NAME_BYTES = 80
_LOCK_WAIT_S = 600.0


class Base(Value):
    """A commit whose files the target has had, so that only what came later is left to land."""

    commit: str = Field(default="", pattern="^[0-9a-f]*$")
    # For each file that came with it, the target's entry until then, or "" if it had none.
    replaced: tuple[tuple[FilePath, str], ...] = ()
    previous: str = ""  # the base that it was merged from


class Origin(Value):
    """How a worktree was made."""

    target: FilePath = ""
    start: Base = Base()
    port: int = 0
    created: float = 0
    copied: tuple[FilePath, ...] = ()  # files that are never landed, such as `.env`


class SetupChanges(Value):
    """The files that the set-up command changed, and that had no work in them before."""

    # For each, its entry as the command left it, and the one in `HEAD`. "" stands for none.
    files: tuple[tuple[FilePath, str, str], ...] = ()
    ignored: tuple[tuple[FilePath, str], ...] = ()  # the files and folders that it made, stamped


@dataclass(frozen=True)
class Repository:
    common: Path  # git's folder, which all its worktrees share
    main: Path  # the main checkout

    @classmethod
    def of(cls, folder: str | Path) -> "Repository":
        top = repository_root(Path(folder))
        if not os.path.exists(top / ".git"):
            raise Refused("usage", f"{folder} is not a git repository, so it has no worktrees")
        check_linked(top)
        own = git_pointer(top / ".git") or top / ".git"
        common, main = git_pointer(own / "commondir") or own, project_of(top)
        beside = top.parent.with_name(top.parent.stem) if top.parent.suffix else top
        # The git folder of a submodule does not lead back to its checkout.
        return cls(common, beside if git_pointer(beside / ".git") == common else main)

    @property
    def records(self) -> Path:
        return self.common / "reprise"

    def place_for(self, name: str) -> Path:
        """Beside the repository: inside it, every search and build would meet the copy."""
        return self.main.with_name(f"{self.main.name}.worktrees") / name

    def linked(self) -> dict[Path, Path]:
        """The linked worktrees that git knows, each with git's folder for it."""
        found = ((git_pointer(own / "gitdir"), own) for own in self.common.glob("worktrees/*"))
        return {link.parent: own for link, own in found if link}

    @property
    def landing_lock(self) -> Path:
        """Held during a landing. It names the landing's session until that has ended."""
        return self.records / ".landing"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold this to add or remove a worktree, since git can fail if two do so at once."""
        try:
            self.records.mkdir(exist_ok=True)
            with open(self.records / ".lock", "a") as lock:
                lock_blocking(lock, _LOCK_WAIT_S)
                yield
        except OSError as error:
            text = f"{error.filename or self.records}: {error.strerror}"
            raise Refused("unwritable", clean(text)) from None


@dataclass(frozen=True)
class Worktree:
    """A worktree that Reprise made. Its folder may have been removed by hand."""

    repository: Repository
    top: Path
    origin: Origin

    @property
    def name(self) -> str:
        return self.top.name

    @property
    def branch(self) -> str:
        return f"reprise/{self.name}"

    @property
    def pins(self) -> str:
        """The refs below this keep git from collecting its bases."""
        return f"refs/reprise/{self.name}"

    @property
    def exists(self) -> bool:
        return os.path.exists(self.top / ".git")

    @property
    def target(self) -> Path:
        """The checkout that it lands in."""
        named = Path(self.origin.target)
        own = self.repository.linked().get(named)
        return (
            named if own and git_pointer(named / ".git") == own.resolve() else self.repository.main
        )

    @property
    def port(self) -> int:
        return self.origin.port

    @property
    def records(self) -> Path:
        return self.repository.records / self.name

    @property
    def origin_file(self) -> Path:
        return self.records / "origin.json"

    @property
    def unfinished_mark(self) -> Path:
        """It exists while the worktree is being made or removed."""
        return self.records / "unfinished"

    @property
    def setup_mark(self) -> Path:
        """It exists until a conversation starts the set-up command."""
        return self.records / "not-set-up"

    @property
    def setup_result(self) -> Path:
        """It holds a fingerprint of the files as the set-up command left them."""
        return self.records / "after-set-up"

    @property
    def setup_changes_file(self) -> Path:
        return self.records / "set-up-changes.json"

    def setup_changes(self) -> SetupChanges:
        return _read(self.setup_changes_file, SetupChanges) or SetupChanges()

    @property
    def confined_mark(self) -> Path:
        """It exists once a conversation has worked here in a sandbox."""
        return self.records / "confined"

    def landings(self) -> list[Base]:
        """Oldest first. Each is a file that its landing wrote, and that an undo removes."""
        return list(filter(None, (_read(file, Base) for file in self._landing_files())))

    def next_landing_file(self) -> Path:
        last = max((int(file.suffix[1:]) for file in self._landing_files()), default=0)
        return self.records / f"landed-{self.origin.created:.0f}.{last + 1:06}"

    def _landing_files(self) -> list[Path]:
        return sorted(self.records.glob(f"landed-{self.origin.created:.0f}.{'[0-9]' * 6}"))

    def use(self) -> TextIO:
        """Mark it as in use until the result is closed. Raises `OSError`."""
        self.records.mkdir(parents=True, exist_ok=True)
        file = open(self.records / "in-use", "a")  # noqa: SIM115
        fcntl.flock(file, fcntl.LOCK_SH)
        return file

    def is_in_use(self, wait_s: float = 0) -> bool:
        """Whether a conversation is still open in it after `wait_s`."""
        try:
            with suppress(FileNotFoundError), open(self.records / "in-use") as file:
                lock_blocking(file, wait_s)
        except BlockingIOError:
            return True
        return False


def check_linked(top: Path) -> None:
    """Raises `Refused` for a worktree whose link to its repository leads nowhere."""
    own = git_pointer(top / ".git")
    if own and own.parent.name == "worktrees" and not os.path.exists(own):
        repair = f"`git worktree repair {shlex.quote(str(top))}`"
        text = f"{top.name} has lost its repository; if you moved that, run {repair} there"
        raise Refused("missing", clean(text))


def name_from(words: str) -> str:
    """A name that suits a folder and a branch. It is empty if the words have no letter or digit."""
    name = re.sub(r"[^\w.]+|\.{2,}", "-", clean(words)).encode()[:_MAX_NAME_BYTES]
    return re.sub(r"\.(?=lock$)", "-", name.decode(errors="ignore").strip("-."))


def containing(folder: str | Path) -> Worktree | None:
    top = repository_root(Path(folder))
    if top.parent.suffix != ".worktrees" or project_of(top) == top:
        return None
    return _load(Repository.of(top), top)


def all_of(folder: str | Path) -> list[Worktree]:
    """Those of the repository that `folder` is in, oldest first. Those whose names differ only in
    a final number stand together in its order, since attempts make theirs all at once."""
    repository = Repository.of(folder)
    recorded = (file.parent.name for file in repository.records.glob("*/origin.json"))
    tops = {name: repository.place_for(name) for name in recorded}
    for top in repository.linked():
        has_moved = not os.path.exists(top) and os.path.exists(tops.get(top.name, top))
        if top.parent.suffix == ".worktrees" and not has_moved:
            tops[top.name] = top
    found = filter(None, (_load(repository, top) for top in tops.values()))
    groups: dict[str, list[Worktree]] = {}
    for one in sorted(found, key=lambda one: (one.origin.created, one.name)):
        groups.setdefault(one.name.rstrip("0123456789"), []).append(one)
    return [
        one
        for group in groups.values()
        for one in sorted(group, key=lambda one: (len(one.name), one.name))
    ]


def find(folder: str | Path, name: str) -> Worktree:
    """By its name, its branch, or the title that it was named after."""
    known = all_of(folder)
    for one in known:
        if name == one.branch or name_from(name) == one.name:
            return one
    names = one_line(", ".join(one.name for one in known), 300) or "none"
    raise Refused("missing", f"there is no worktree {one_line(name, 80)} (there are: {names})")


def _load(repository: Repository, top: Path) -> Worktree | None:
    blank = Worktree(repository, top, Origin())
    if blank.unfinished_mark.exists():
        return None
    if origin := _read(blank.origin_file, Origin):
        return Worktree(repository, top, origin)
    return blank if _FIRST_RELEASE_NAME.fullmatch(top.name) else None


def _read(file: Path, kind: type[V]) -> V | None:
    try:
        return kind.model_validate_json(file.read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValueError):
        raise Refused("damaged", f"{file} cannot be read; mend or remove it") from None
