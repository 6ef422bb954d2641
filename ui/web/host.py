"""What the browser view needs of the front end that it runs in."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from reprise.actors.protocol.conversation import Setup
from reprise.actors.settings.schema import Mode
from reprise.supervisor.launch import Launched
from reprise.ui.session.startup import Startup

_STRICTEST_FIRST: tuple[Mode, ...] = ("read-only", "manual", "accept-edits", "auto")


@dataclass
class Host:
    startup: Startup
    launched: Callable[[], Launched]  # it changes if the supervisor is replaced
    first_session: Callable[[], str | None]  # what a page opens on; None for a new one
    # The full screen's own choices for a session, such as its model and its mode.
    own_setup: Callable[[str], Setup | None] = lambda _: None
    modes: dict[str, Mode] = field(default_factory=dict)  # as each was when a page left it

    @property
    def folder(self) -> str:
        return self.startup.options.folder

    def setup(self, session: str, folder: str) -> tuple[Setup, Sequence[str]]:
        """A session goes on under the settings of its own folder, whose warnings come with them
        unless they were given at the start. Raises `Refused`."""
        startup, own = self.startup, self.own_setup(session)
        folder = os.path.realpath(folder)
        if own is None and folder != self.folder and os.path.isdir(folder):
            startup = Startup(startup.home, replace(startup.options, folder=folder))
        moves = startup.names_model and session == self.first_session()
        setup = own or startup.setup("screen", moves=moves)
        warnings = () if startup is self.startup else startup.warnings
        if (mode := self.modes.get(session)) is None:
            return setup, warnings
        if own is not None:  # which of the two was chosen last is not known
            mode = min(mode, own.settings.permissions, key=_STRICTEST_FIRST.index)
        settings = setup.settings.model_copy(update={"permissions": mode})
        return setup.model_copy(update={"settings": settings}), warnings
