"""The credential files of the user's other projects, which confined commands must not read."""

import os
import time
from contextlib import suppress
from pathlib import Path

from reprise.actors.sandbox.private import TMP
from reprise.actors.secrets.known import SKIPPED_FOLDERS
from reprise.actors.settings.credentials import is_credential
from reprise.actors.settings.paths import project_of

_SAMPLES = ("test", "tests", "testdata", "fixtures", "examples")
_MAX_DEPTH = 4
_MAX_FILES = 100  # each costs every command a mount
_WITHIN_S = 0.5


def other_credentials(workspace: Path, user: Path) -> list[str]:
    """Return those beside the workspace or its repository, or in the home folder, shallowest first.
    It blocks."""
    found: list[str] = []
    parents = (workspace.parent, project_of(workspace).parent)
    beside = [one for one in parents if one not in (Path("/"), TMP)]
    folders = [(str(one), 1) for one in dict.fromkeys((*beside, user))]
    seen = {str(workspace), *(name for name, _ in folders)}
    deadline = time.monotonic() + _WITHIN_S
    for folder, depth in folders:  # it grows meanwhile
        if time.monotonic() > deadline or len(found) >= _MAX_FILES:
            break
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    found += [entry.path] if is_credential(entry.path) else []
                elif depth < _MAX_DEPTH and entry.path not in seen and _is_searched(entry.name):
                    folders.append((entry.path, depth + 1))
    return found[:_MAX_FILES]


def _is_searched(name: str) -> bool:
    """Toolchains live in hidden folders, and their keys are samples that builds may need."""
    return name == ".config" or not (name.startswith(".") or name in (*SKIPPED_FOLDERS, *_SAMPLES))
