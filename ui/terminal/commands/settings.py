"""What the screen adds to /model, /reload and the restart of a plugin."""

from functools import partial

from reprise.ui.session.commands.models import reloaded
from reprise.ui.session.commands.results import Result
from reprise.ui.terminal.screen import Screen


async def model(screen: Screen, name: str) -> Result:
    return await screen.run_shared(
        "model", name, "" if name else "Asking the server for its models"
    )


async def reload(screen: Screen, _words: str) -> Result:
    """The screen's other conversations get the settings too."""
    screen.session.settings.reload()
    await screen.conversations.reconfigure(keep_choices=True)
    await screen.call(screen.startup.attach_request())
    await screen.review_commands()
    return reloaded(screen.session)


async def _plugins(name: str, screen: Screen, words: str) -> Result:
    return await screen.run_shared(name, words, words and f"Restarting {words.split()[-1]}")


HANDLERS = {
    "model": model,
    "reload": reload,
    "mcp": partial(_plugins, "mcp"),
    "extensions": partial(_plugins, "extensions"),
}
