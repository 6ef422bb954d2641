"""The settings of one session: its own folder's, the flags, and what was chosen for it alone."""

from typing import Any

from reprise.actors.protocol.conversation import INTERACTIVE, Capabilities, Setup
from reprise.actors.settings.schema import Mode, Settings
from reprise.ui.session.startup import Startup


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
        self.choices: dict[str, Any] = {}
        self.mode: Mode | None = None  # the last that the session had while it was owned here
        self.capabilities = capabilities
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
        return setup.model_copy(update=update)

    def known_models(self) -> list[str]:
        names = (self.values.model, self.startup.settings.model, *self.values.providers)
        return [name for name in dict.fromkeys(names) if name]
