"""What every front end starts from: the flags, the settings, and a supervisor of its own. Each
session's settings are its own folder's, the flags, and what was chosen for it alone."""

import os
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from reprise.actors.protocol.attempts import PlanAttempts
from reprise.actors.protocol.budgets import BudgetFlags
from reprise.actors.protocol.conversation import INTERACTIVE, Capabilities, Setup
from reprise.actors.protocol.gateway import Attach
from reprise.actors.protocol.goals import SetGoal
from reprise.actors.protocol.job import pack_environment
from reprise.actors.runtime.message import Done, Returns
from reprise.actors.settings import endpoint, loader
from reprise.actors.settings.paths import Home
from reprise.actors.settings.schema import Mode, Settings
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
        cost, tokens = self.flags.get("max_cost"), self.flags.get("max_tokens")
        budget = BudgetFlags(pid=os.getpid(), max_cost=cost, max_tokens=tokens)
        return Setup(
            folder=self.options.folder,
            settings=self.settings,
            environment=pack_environment(os.environ),
            capabilities=capabilities,
            moves_session=moves,
            leaves_sandbox=self.flags.get("sandbox") == {"enabled": False},
            mode_is_default=self.flags.get("permissions") is None,
            budget_flags=budget if cost or tokens else None,
            output_schema=self.options.output_schema,
        )

    def opening_commands(self) -> list[Returns[Done]]:
        """What the flags ask of the first session, before its first message."""
        until, models = self.options.until, self.options.attempts
        commands: list[Returns[Done]] = [PlanAttempts(models=models)] if models else []
        return [*commands, SetGoal(command=until)] if until else commands

    def attach_request(self) -> Attach:
        return Attach(on_hangup=self.settings.on_hangup, terminal=_terminal_name())


def _terminal_name() -> str | None:
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):
            return os.ttyname(stream.fileno())
    return None


class SessionSettings:
    """All that a front end brings each time that it opens a session. The supervisor saves none of
    it, so this outlasts the session's process and a lost connection."""

    def __init__(
        self,
        base: Startup,
        folder: str | None = None,
        capabilities: Capabilities = INTERACTIVE,
    ) -> None:
        """`base` is what the front end started with. Raises `Refused` if the settings are wrong."""
        self.base = base
        self.folder = folder or base.options.folder
        base.options.opened_folders.add(self.folder)
        self.choices: dict[str, Any] = {}
        self.mode: Mode | None = None  # the last that the session had while it was owned here
        self.capabilities = capabilities
        self.advises_retry = True  # as in `Setup`
        self.read_folder()

    def read_folder(self) -> None:
        """Another folder's files are read again. The base's only change when it is reloaded."""
        self.startup = self.base.in_folder(self.folder)

    def reload(self) -> None:
        self.base.reload()
        self.read_folder()

    def for_another(self, folder: str | None = None) -> "SessionSettings":
        """For a session that is opened from this one. It keeps the choices, but not the mode."""
        other = SessionSettings(self.base, folder, self.capabilities)
        other.choices = dict(self.choices)
        return other

    @property
    def values(self) -> Settings:
        mode = {} if self.mode is None else {"permissions": self.mode}
        return self.startup.settings.model_copy(update=self.choices | mode)

    @property
    def folder_warnings(self) -> tuple[str, ...]:
        """Those that the front end did not already give when it started."""
        return () if self.startup is self.base else self.startup.warnings

    def setup(self, *, moves: bool = False) -> Setup:
        """With `moves`, a saved session gives up its own provider and model for these."""
        setup = self.startup.setup(self.capabilities, moves=moves)
        update = {"settings": self.values, "connected": not self.base.signed_out}
        update["advises_retry"] = self.advises_retry
        if self.mode is not None:
            update["mode_is_default"] = False
        return setup.model_copy(update=update)

    def known_models(self) -> list[str]:
        names = (self.values.model, self.startup.settings.model, *self.values.providers)
        return [name for name in dict.fromkeys(names) if name]
