"""The screen's lists and previews for going back."""

from functools import partial

from reprise.ui.session.commands.results import Result
from reprise.ui.terminal.screen import Screen


async def _run(name: str, screen: Screen, words: str) -> Result | None:
    from reprise.ui.terminal.rewind.moves import HANDLERS  # not needed to start

    return await HANDLERS[name](screen, words)


HANDLERS = {
    name: partial(_run, name)
    for name in ("undo", "redo", "rewind", "revert", "tree", "fork", "diff")
}
