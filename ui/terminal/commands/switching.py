"""Starting another conversation, going back to the last, and taking one over."""

from reprise.actors.protocol.gateway import TakeOver
from reprise.actors.runtime.errors import Refused
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.table import SlashCommand


async def new(shell: Screen, title: str) -> None:
    await shell.conversations.open("new", name=title or None)


async def go_back(shell: Screen, _words: str) -> None:
    if (previous := shell.conversations.previous) is not None:
        await shell.conversations.open("existing", previous)
    elif shell.view.tip is None:
        await shell.conversations.open("latest")
    else:
        raise Refused("missing", "No other session was open here; /resume lists the saved ones.")


async def take_over(shell: Screen, _words: str) -> None:
    if shell.view.holder is None:
        shell.flash("This terminal holds the session already")
        return
    shell.flash("Asking the other terminal to hand it over")
    try:
        await shell.call(TakeOver(session=shell.view.info.id))
    finally:
        shell.flash("")
    await shell.outbox.make_writable()


COMMANDS = [
    SlashCommand("new", "Start a new session; this one goes on", new, ("clear",), "[title]"),
    SlashCommand("continue", "Go back to the previous session, or to the latest", go_back),
    SlashCommand("takeover", "Take a session over from the terminal that holds it", take_over),
]
