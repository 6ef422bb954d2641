"""/login, /logout and /trust, and what the screen adds to /reload."""

from pathlib import Path

import trio

from reprise.actors.settings import loader, trust
from reprise.actors.settings.paths import repository_root
from reprise.ui.session.commands.models import reloaded
from reprise.ui.session.commands.results import Result
from reprise.ui.terminal.rows import Row, fold, wrap
from reprise.ui.terminal.screen import Screen


async def login(screen: Screen, _words: str) -> None:
    await screen.connection.sign_in()


async def reload(screen: Screen, _words: str) -> Result:
    """The screen's other conversations get the settings too."""
    screen.session.settings.reload()
    await screen.conversations.reconfigure(keep_choices=True)
    await screen.call(screen.startup.attach_request())
    await screen.review_commands()
    return reloaded(screen.session)


async def trust_folder(screen: Screen, _: str) -> None:
    home, root = screen.startup.home, repository_root(Path(screen.view.info.folder))
    lines = loader.awaiting_trust(home, root)
    if trust.covering(trust.listed(home), root):
        told = f"{root} is trusted; `reprise trust remove` takes that back."
        screen.notice("\n".join((told, *lines)))
        return
    if not lines:
        screen.notice(f"The settings of {root} ask for nothing that needs trust.")
        return
    caution = "These run as you, outside the sandbox. Trust also covers later changes to them."

    def detail(width: int) -> list[Row]:
        rows = [row for line in lines for row in fold([("", f"• {line}")], width)]
        return [*rows, [], *wrap([("dim", caution)], width)]

    if await screen.overlays.confirm(f"Trust {root}?", detail, "trust"):
        await trio.to_thread.run_sync(trust.grant, home, root)
        screen.notice(f"{root} is now trusted.")
        await screen.run("/reload")
