"""The credential files that a call reads, whose values it may show if the user approved it."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from reprise.actors.permissions.commands import is_read_only, understand
from reprise.actors.permissions.reach import PathTracer
from reprise.actors.permissions.shell import NotPlain
from reprise.actors.protocol.actions import Action
from reprise.actors.secrets.files import secrets_of
from reprise.actors.settings.credentials import is_credential
from reprise.actors.settings.paths import Home


def credential_files(action: Action, workspace: Path, home: Home) -> list[str]:
    """Those that the call names. Of commands, only one that plainly just reads counts: to approve
    `source .env && ./deploy` is not to ask that the model see what `.env` holds."""
    paths = list(action.paths)
    if action.command is not None and is_read_only(action.command):
        reach = PathTracer(Path(action.folder or workspace), home.root)
        with suppress(NotPlain):
            paths += (str(touch.path) for touch in reach.of(understand(action.command)))
    return [path for path in paths if is_credential(path) or path == str(home.config)]


def values_in(paths: Iterable[str]) -> frozenset[str]:
    return frozenset(secret.value for path in paths for secret in secrets_of(path))
