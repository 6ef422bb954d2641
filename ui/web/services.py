"""What the browser view needs of the front end that it runs in."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from reprise.ui.session.client import SessionClient
from reprise.ui.session.startup import Startup
from reprise.ui.web.drafts import PageDrafts


@dataclass(frozen=True)
class WebServices:
    startup: Startup
    # The front end's own. Each tab connects to its supervisor, and shares its sessions' settings.
    client: SessionClient
    first_session: Callable[[], str | None]  # what a page opens on; None for a new one

    @cached_property
    def drafts(self) -> PageDrafts:
        return PageDrafts(self.startup)

    @property
    def folder(self) -> str:
        return self.startup.options.folder

    @property
    def last_port(self) -> Path | None:
        """The file that has the port on which this folder was last served."""
        is_saved = not self.startup.options.in_memory
        return self.startup.home.project(self.folder) / "web-port" if is_saved else None
