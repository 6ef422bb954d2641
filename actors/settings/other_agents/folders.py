"""Where other agents keep their files."""

import glob
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from reprise.actors.settings.paths import project_of, repository_root

_VARIABLES = {"claude": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME"}


def user_folders(environment: Mapping[str, str]) -> dict[str, Path]:
    """By agent. A relative path could lead into an untrusted project, so it counts for nothing."""
    user = environment.get("HOME", "")
    folders = {
        agent: Path(environment.get(variable) or Path(user, f".{agent}"))
        for agent, variable in _VARIABLES.items()
    }
    return {agent: folder for agent, folder in folders.items() if folder.is_absolute()}


@dataclass(frozen=True)
class SettingsFile:
    path: Path
    is_users: bool  # otherwise it is a project's
    key: str  # by which it is adopted: its path, which for a worktree is that in its repository

    @property
    def in_place(self) -> bool:
        """Whether it counts without being adopted."""
        return self.path.name == ".mcp.json"

    @property
    def may_deny(self) -> bool:
        return self.path.name.startswith("settings.") or self.path.suffix == ".rules"


def settings_files(folder: Path, environment: Mapping[str, str]) -> list[SettingsFile]:
    """Those that exist, weakest first. A worktree also has its repository's uncommitted ones."""
    users, user, root = (
        user_folders(environment),
        environment.get("HOME", ""),
        repository_root(folder),
    )
    own = [path for agent, home in users.items() for path in _files_in(home, agent)]
    if "claude" in users:
        own.append(Path(environment.get(_VARIABLES["claude"]) or user, ".claude.json"))
    if os.path.isabs(user):
        own.append(Path(user, ".mcp.json"))
    theirs: dict[Path, Path] = {}  # by their place in the repository
    main = project_of(root)
    for top, inside in dict.fromkeys(
        ((main, Path()), (root, Path()), (root, folder.relative_to(root)))
    ):
        paths = [
            path for agent in _VARIABLES for path in _files_in(top / inside / f".{agent}", agent)
        ]
        found = filter(os.path.exists, (*paths, top / inside / ".mcp.json"))
        theirs |= {path.relative_to(top): path for path in found if path not in own}
    return [
        *(SettingsFile(path, True, str(path)) for path in own if os.path.exists(path)),
        *(SettingsFile(path, False, str(main / inside)) for inside, path in theirs.items()),
    ]


def _files_in(home: Path, agent: str) -> list[Path]:
    if not os.path.isdir(home):
        return []
    if agent == "claude":
        return [home / "settings.json", home / "settings.local.json"]
    rules = sorted(glob.glob("rules/*.rules", root_dir=home))
    return [home / name for name in ("config.toml", "hooks.json", *rules)]
