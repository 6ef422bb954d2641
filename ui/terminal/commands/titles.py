"""Titles for the most recent sessions."""

from contextlib import suppress

from reprise.actors.protocol.conversation import Amend
from reprise.actors.protocol.store import Amendment, ListSessions
from reprise.actors.protocol.titles import SuggestTitle
from reprise.actors.runtime.errors import Refused
from reprise.ui.terminal.screen import Screen

RECENT_ROWS = 3


async def on_start(screen: Screen) -> None:
    if screen.startup.has_model and screen.startup.settings.auto_title:
        screen.spawn(_title_recent_sessions, screen)


async def _title_recent_sessions(screen: Screen) -> None:
    """They are not opened, so another terminal can have any of them meanwhile."""
    listing = await screen.call(ListSessions(folder=screen.view.info.folder, limit=RECENT_ROWS))
    for info in (listed.info for listed in listing.sessions):
        if not info.named and info.id not in screen.conversations.known:
            with suppress(Refused):  # it is in use or gone; opening it will ask again
                if title := (await screen.call(SuggestTitle(session=info.id))).title:
                    await screen.call(Amend(amendment=Amendment(title=title)), info.id)
