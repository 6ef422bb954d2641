"""A git worktree for one conversation, so that those that run side by side do not collide."""

import os
import secrets
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from subprocess import CompletedProcess

from reprise.actors.runtime import git
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings import trust
from reprise.actors.text.safe_text import clean, one_line


@dataclass(frozen=True)
class Worktree:
    top: Path
    folder: str  # the workspace: the same place in it as the one that it was made from
    branch: str
    skipped: tuple[str, ...] = ()  # the filters that an untrusted repository names

    def __str__(self) -> str:
        text = f"working in {self.folder}, on the new branch {self.branch}"
        if self.skipped:
            skipped = one_line(", ".join(self.skipped), 200)
            text += f"; it was checked out without {skipped}, since the folder is not trusted"
        return text


def create(folder: str, *, with_changes: bool, trusted_folders: Sequence[str] = ()) -> Worktree:
    """From the commit that `folder` has checked out. The repository's hooks and filters run only
    if it is trusted. It blocks, and raises `Refused`."""
    top = Path(_line(folder, "rev-parse", "--show-toplevel"))
    try:
        _git(top, "rev-parse", "--verify", "HEAD")
    except Refused:
        raise Refused("usage", f"a worktree starts from a commit, and {top} has none") from None
    main = Path(_line(top, "worktree", "list", "--porcelain").removeprefix("worktree "))
    name = secrets.token_hex(3)
    # Beside the repository: inside it, every search and build would meet the copy.
    new, branch = main.with_name(f"{main.name}.worktrees") / name, f"reprise/{name}"
    add = ("worktree", "add", "--quiet", "-b", branch)
    skipped: tuple[str, ...] = ()
    if trust.covering(trusted_folders, top):
        _checked(top, git.capture(top, [*add, str(new), "HEAD"], os.environ, timeout_s=None))
    else:
        # In two steps, since the new branch and folder can bring other settings into force.
        _git(top, *add, "--no-checkout", str(new), "HEAD")
        _git(new, "reset", "--quiet", "--hard", "--no-recurse-submodules")
        drivers = git.prepare(new, ["reset"], os.environ).skipped
        skipped = tuple(one for one in drivers if one.startswith("filter."))
    workspace = new / os.path.relpath(folder, top)
    try:
        if with_changes:
            _copy_changes(top, new)
        workspace.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        _git(top, "worktree", "remove", "--force", str(new))
        _git(top, "branch", "-D", branch)
        text = f"no worktree was made: {error.filename}: {error.strerror}"
        raise Refused("unwritable", clean(text)) from None
    return Worktree(new, os.path.realpath(workspace), branch, skipped)


def _copy_changes(top: Path, new: Path) -> None:
    """A conversation that is forked remembers edits that may not be committed yet."""
    listed = _git(top, "diff", "--name-only", "--no-renames", "-z", "HEAD")
    listed += _git(top, "ls-files", "--others", "--exclude-standard", "-z")
    names = sorted({os.fsdecode(name) for name in listed.split(b"\0") if name})
    for name in names:
        if _holds(new, name):
            (new / name).unlink()
    for name in names:
        source, copy = top / name, new / name
        if _holds(top, name):
            if copy.is_dir():
                shutil.rmtree(copy)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source, copy, follow_symlinks=False)


def _holds(top: Path, name: str) -> bool:
    """Whether a file or link is there, and not behind another link."""
    path = top / name
    is_direct = path.parent.resolve() == top.resolve() / os.path.dirname(name)
    return is_direct and (path.is_symlink() or path.is_file())


def _line(folder: str | Path, *arguments: str) -> str:
    return os.fsdecode(_git(folder, *arguments)).split("\n")[0]


def _git(folder: str | Path, *arguments: str) -> bytes:
    try:
        ran = git.run(folder, *arguments)
    except Refused as refusal:
        raise Refused("usage", f"cannot make a git worktree of {folder}: {refusal.text}") from None
    return _checked(folder, ran)


def _checked(folder: str | Path, ran: CompletedProcess[bytes]) -> bytes:
    if ran.returncode:
        why = one_line(ran.stderr.decode(errors="replace").removeprefix("fatal: "), 300)
        raise Refused("usage", f"cannot make a git worktree of {folder}: {why}")
    return ran.stdout
