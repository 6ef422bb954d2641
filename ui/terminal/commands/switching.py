"""Starting another conversation, going back to the last, and taking one over."""

from reprise.actors.protocol.gateway import TakeOver
from reprise.actors.runtime.errors import Refused
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.table import SlashCommand


async def new(screen: Screen, title: str) -> None:
    await screen.conversations.open("new", name=title or None)


async def go_back(screen: Screen, _words: str) -> None:
    if (previous := screen.conversations.previous) is not None:
        await screen.conversations.open("existing", previous)
    elif screen.view.tip is None:
        await screen.conversations.open("latest")
    else:
        raise Refused("missing", "No other session was open here; /resume lists the saved ones.")


async def take_over(screen: Screen, _words: str) -> None:
    if screen.view.holder is None:
        screen.flash("This terminal holds the session already")
        return
    screen.flash("Asking the other terminal to hand it over")
    try:
        await screen.call(TakeOver(session=screen.view.info.id))
    finally:
        screen.flash("")
    await screen.sender.make_writable()


COMMANDS = [
    SlashCommand("new", "Start a new session; this one goes on", new, ("clear",), "[title]"),
    SlashCommand("continue", "Go back to the previous session, or to the latest", go_back),
    SlashCommand("takeover", "Take a session over from the terminal that holds it", take_over),
]
