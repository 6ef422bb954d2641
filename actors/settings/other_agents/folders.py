"""Where other agents keep the user's own files."""

from collections.abc import Mapping
from pathlib import Path

_VARIABLES = {"claude": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME"}


def user_folders(environment: Mapping[str, str]) -> dict[str, Path]:
    """By agent. A relative path could lead into an untrusted project, so it counts for nothing."""
    user = environment.get("HOME", "")
    folders = {
        agent: Path(environment.get(variable) or Path(user, f".{agent}"))
        for agent, variable in _VARIABLES.items()
    }
    return {agent: folder for agent, folder in folders.items() if folder.is_absolute()}
