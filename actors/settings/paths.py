"""The layout of the data folder."""

import hashlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.files import git_pointer


@dataclass(frozen=True)
class Home:
    """The data folder, and the path of each thing in it."""

    root: Path

    @classmethod
    def find(cls, environment: Mapping[str, str] = os.environ) -> "Home":
        if chosen := environment.get("REPRISE_HOME"):
            return cls(Path(chosen).expanduser().resolve())
        from platformdirs import user_data_path

        return cls(user_data_path("reprise").resolve())

    def create(self) -> None:
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.runs.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            why = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
            text = f"cannot use {self.root} as the data folder: {why}"
            raise Refused("unwritable", text) from None

    @property
    def database(self) -> Path:
        return self.root / "reprise.sqlite"

    @property
    def config(self) -> Path:
        return self.root / "config.toml"

    @property
    def token(self) -> Path:
        return self.root / "token"

    @property
    def mcp_tokens(self) -> Path:
        return self.root / "mcp-tokens.json"

    @property
    def log(self) -> Path:
        return self.root / "reprise.log"

    @property
    def message_log(self) -> Path:
        return self.root / "messages.log"

    @property
    def runs(self) -> Path:
        """A folder for each running supervisor."""
        return self.root / "run"

    @property
    def pairings(self) -> Path:
        """A file for each pairing with a phone that has no terminal."""
        return self.root / "remote"

    def project(self, folder: str) -> Path:
        """Scratch files that belong to one workspace."""
        name = re.sub(r"[^\w.-]", "_", Path(folder).name, flags=re.ASCII)[:40]
        digest = hashlib.sha256(os.fsencode(folder)).hexdigest()[:8]
        return self.root / "projects" / f"{name}-{digest}"

    def approvals(self, project: str) -> Path:
        """What the user has allowed always in a project."""
        return self.root / "approvals" / f"{self.project(project).name}.toml"

    def job_logs(self, folder: str) -> Path:
        return self.project(folder) / "background_jobs"

    def baseline(self, folder: str) -> Path:
        """A cache of the workspace's files, for commands that cannot be traced."""
        return self.root / "baselines" / f"{self.project(folder).name}.sqlite"

    def index(self, folder: str) -> Path:
        """The folder of the workspace's code index, which is a cache."""
        return self.root / "indexes" / self.project(folder).name

    def repositories(self, session: str) -> Path:
        """Keeps the git folders of repositories whose creation was undone, for redo."""
        return self.root / "repositories" / session

    def spools(self, session: str) -> Path:
        """The old versions of files that its commands changed, until they are journaled."""
        return self.root / "spools" / session

    def plan(self, session: str) -> Path:
        """The one file that plan mode may write."""
        return self.root / "plans" / f"{session}.md"


def repository_root(folder: Path) -> Path:
    """The nearest folder at or above `folder` that holds `.git`, or else `folder`."""
    places = chain([folder], folder.parents)
    return next((one for one in places if os.path.exists(f"{one}/.git")), folder)


def worktree_around(folder: Path) -> Path | None:
    """The top of the worktree that holds `folder`, if it is where Reprise makes worktrees."""
    top = repository_root(folder)
    return top if top.parent.suffix == ".worktrees" else None


def project_of(folder: Path) -> Path:
    """The same from every subfolder and worktree of a repository."""
    root = repository_root(folder)
    own = git_pointer(root / ".git")
    # Only the repository can name the worktree in return, from inside its own folder.
    if (
        own
        and own.parent.name == "worktrees"
        and git_pointer(own / "gitdir") == root.resolve() / ".git"
    ):
        common = own.parent.parent
        return common.parent if common.name == ".git" else common
    return root
