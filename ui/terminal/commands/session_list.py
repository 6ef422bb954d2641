"""Going to another session, and titles for the sessions at the top of the list."""

import re
from contextlib import suppress
from functools import partial

from reprise.actors.protocol.conversation import Amend
from reprise.actors.protocol.store import Amendment, ListSessions
from reprise.actors.protocol.titles import SuggestTitle
from reprise.actors.runtime.errors import Refused
from reprise.ui.session.commands import sessions
from reprise.ui.terminal.bindings import Key
from reprise.ui.terminal.screen import Screen

RECENT_ROWS = 3


async def new(screen: Screen, title: str) -> None:
    """It switches in one step, so that a message typed straight after goes to the new session."""
    if "--worktree" in title.split():
        await screen.conversations.show_opened(partial(sessions.new, screen.session, title))
    else:
        await screen.conversations.open("new", name=title or None)


async def go_back(screen: Screen, _words: str) -> None:
    if (previous := screen.conversations.previous) is not None:
        await screen.conversations.open("existing", previous)
    elif screen.view.tip is None:
        await screen.conversations.open("latest")
    else:
        raise Refused("missing", "No other session was open here; /resume lists the saved ones.")


async def show_picker(screen: Screen, search: str = "", summarized: bool = False) -> None:
    from reprise.ui.terminal.picker.dialogs import pick

    await pick(screen, search, summarized=summarized)


async def show_running(screen: Screen, _words: str) -> None:
    from reprise.ui.terminal.picker.dialogs import pick

    await pick(screen, running=True)


async def resume(screen: Screen, words: str) -> None:
    words, summarized = re.subn(r"(?:^|\s)--summarized(?!\S)", "", words)
    words = words.strip()
    if tagged := re.fullmatch(r"--tag(?:[\s=]+#?(\S+))?", words):
        if tagged[1] is None:
            raise Refused("usage", "Say which tag: /resume --tag NAME")
        await show_picker(screen, f"tag:{tagged[1]}", bool(summarized))
    elif not words:
        await show_picker(screen, "", bool(summarized))
    else:
        await screen.conversations.open("existing", await _reference(screen, words))
        if summarized:
            await screen.run("/compact")


async def _reference(screen: Screen, words: str) -> str:
    """A small number is a place in the list, though it may be the end of an id too."""
    if not re.fullmatch(r"[1-9][0-9]{0,4}", words):
        return words
    query = ListSessions(folder=screen.view.info.folder, offset=int(words) - 1, limit=1)
    listing = await screen.call(query)
    if listing.sessions:
        return listing.sessions[0].info.id
    if len(words) < 4:
        raise Refused("missing", f"There is no session {words}: this folder has {listing.total}")
    return words


async def _title_recent_sessions(screen: Screen) -> None:
    """They are not opened, so another terminal can have any of them meanwhile."""
    listing = await screen.call(ListSessions(folder=screen.view.info.folder, limit=RECENT_ROWS))
    for info in (listed.info for listed in listing.sessions):
        if not info.named and info.id not in screen.conversations.known:
            with suppress(Refused):  # it is in use or gone; opening it will ask again
                if title := (await screen.call(SuggestTitle(session=info.id))).title:
                    await screen.call(Amend(amendment=Amendment(title=title)), info.id)


async def begin_as_asked(screen: Screen) -> None:
    """Do what the command line and the settings ask for, once the first session is open."""
    if screen.startup.has_model and screen.startup.settings.auto_title:
        screen.spawn(_title_recent_sessions, screen)
    options = screen.startup.options
    if options.how == "pick":
        await show_picker(screen, "", options.summarized)
    elif options.summarized and screen.view.tip is not None:
        screen.spawn(screen.run, "/compact")


KEYS = [Key("meta s", "Open the list of sessions", show_picker)]
