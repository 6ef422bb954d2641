"""/name and /tag, and titles for the most recent sessions."""

from contextlib import suppress

from reprise.actors.protocol.conversation import Amend
from reprise.actors.protocol.store import Amendment, ListSessions
from reprise.actors.protocol.titles import SuggestTitle
from reprise.actors.runtime.errors import Refused
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.table import SlashCommand

RECENT_ROWS = 3


async def name(screen: Screen, title: str) -> None:
    if title:
        await screen.call(Amend(amendment=Amendment(title=title, named=True)))
        screen.notice(f"This session is now called “{screen.view.info.title}”")
    else:
        now = screen.view.info.title
        state = f"is called “{now}”" if now else "has no title yet"
        screen.notice(f"This session {state}. /name TITLE names it.")


async def tag(screen: Screen, words: str) -> None:
    given = [(word.startswith("-"), word.lstrip("-#")) for word in words.split()]
    if any(not word for _, word in given):
        raise Refused("usage", "/tag NAME adds a tag, and /tag -NAME removes one")
    if given:
        added = tuple(word for removes, word in given if not removes)
        removed = tuple(word for removes, word in given if removes)
        await screen.call(Amend(amendment=Amendment(add_tags=added, remove_tags=removed)))
    tags = " ".join(f"#{one}" for one in screen.view.info.tags)
    screen.notice(f"Tags: {tags}" if tags else "This session has no tags. /tag NAME adds one.")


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


COMMANDS = [
    SlashCommand("name", "Give this session a title", name, aliases=("rename",), usage="[title]"),
    SlashCommand("tag", "Tag this session, or untag it", tag, usage="[name | -name]..."),
]
