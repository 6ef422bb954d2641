"""What every front end starts from: the flags, the settings, and a supervisor of its own."""

import os
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from reprise.actors.protocol.conversation import Capabilities, Setup
from reprise.actors.protocol.gateway import Attach
from reprise.actors.protocol.job import pack_environment
from reprise.actors.settings import endpoint, loader
from reprise.actors.settings.paths import Home
from reprise.supervisor import launch
from reprise.ui.session.options import Options


class Startup:
    """The command line, and the settings that it and one folder's files give."""

    def __init__(self, home: Home, options: Options) -> None:
        """Raises `Refused` if the settings are wrong."""
        self.home = home
        self.options = options
        self.flags: dict[str, Any] = dict(options.flags or {})
        self.signed_out = False
        self.reload()

    def reload(self) -> None:
        loaded = loader.load(self.home, Path(self.options.folder), os.environ, self.flags)
        self.endpoint = endpoint.resolve(loaded.settings, os.environ)
        self.settings, self.warnings = loaded.settings, loaded.warnings

    def in_folder(self, folder: str) -> "Startup":
        """With that folder's guards and sandbox, and none of this project's rules or plugins. A
        folder that is gone counts as this one. Raises `Refused`."""
        folder = os.path.realpath(folder)
        if folder == self.options.folder or not os.path.isdir(folder):
            return self
        return Startup(self.home, replace(self.options, folder=folder, flags=self.flags))

    @property
    def has_model(self) -> bool:
        return self.settings.local or self.endpoint is not None

    @property
    def names_model(self) -> bool:
        """Whether a flag does. It moves the session that the command line opens, and no other."""
        return bool(self.flags.get("model") or self.flags.get("local"))

    @property
    def supervisor_options(self) -> launch.SupervisorOptions:
        wait_s = self.settings.database_wait_s
        return launch.SupervisorOptions(in_memory=self.options.in_memory, database_wait_s=wait_s)

    def launch(self) -> launch.Launched:
        """Forks, so call it before trio or any thread starts."""
        return launch.launch(self.home, self.supervisor_options)

    def setup(self, capabilities: Capabilities, *, moves: bool = False) -> Setup:
        return Setup(
            folder=self.options.folder,
            settings=self.settings,
            environment=pack_environment(os.environ),
            capabilities=capabilities,
            moves_session=moves,
            leaves_sandbox=self.flags.get("sandbox") == {"enabled": False},
        )

    def attach_request(self) -> Attach:
        return Attach(on_hangup=self.settings.on_hangup, terminal=_terminal_name(), pid=os.getpid())


def _terminal_name() -> str | None:
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):
            return os.ttyname(stream.fileno())
    return None
