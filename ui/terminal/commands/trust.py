"""/trust."""

from pathlib import Path

import trio

from reprise.actors.settings import loader, trust
from reprise.actors.settings.paths import repository_root
from reprise.ui.terminal.rows import Row, fold, wrap
from reprise.ui.terminal.screen import Screen


async def trust_folder(screen: Screen, _: str) -> None:
    home, root = screen.startup.home, repository_root(Path(screen.view.info.folder))
    lines = trust.describe(loader.needing_trust(home, root))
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


HANDLERS = {"trust": trust_folder}
