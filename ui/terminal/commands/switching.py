"""Starting another conversation, going back to the last, and taking one over."""

from reprise.actors.runtime.errors import Refused
from reprise.ui.session.commands.results import Result
from reprise.ui.terminal.screen import Screen


async def new(screen: Screen, title: str) -> None:
    """It switches in one step, so that a message typed straight after goes to the new session."""
    await screen.conversations.open("new", name=title or None)


async def go_back(screen: Screen, _words: str) -> None:
    if (previous := screen.conversations.previous) is not None:
        await screen.conversations.open("existing", previous)
    elif screen.view.tip is None:
        await screen.conversations.open("latest")
    else:
        raise Refused("missing", "No other session was open here; /resume lists the saved ones.")


async def take_over(screen: Screen, words: str) -> Result:
    return await screen.run_shared("takeover", words, "Asking the other terminal to hand it over")


HANDLERS = {"new": new, "continue": go_back, "takeover": take_over}
