"""/import."""

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from reprise.actors.runtime.errors import Refused
from reprise.ui.session.other_agents import TOOLS, tool_named
from reprise.ui.terminal.screen import Screen

if TYPE_CHECKING:
    from reprise.ui.session.importing import Outcome, Tally

_REFUSALS_SHOWN = 5


class _Report:
    def __init__(self, screen: Screen) -> None:
        self.session = ""  # of the file that was named
        self.refusals: list[str] = []
        self._screen = screen

    def finished(self, outcome: "Outcome") -> None:
        if outcome.receipt.outcome == "refused":
            self.refusals.append(f"{outcome.name} was not imported: {outcome.receipt.why}")
        elif outcome.asked_for:
            self.session = outcome.receipt.session

    def progressed(self, tally: "Tally") -> None:
        self._screen.flash(f"Importing: {tally.progress()}")


async def import_(screen: Screen, words: str) -> None:
    from reprise.ui.session import importing

    here, began_in = screen.view.info.folder, screen.view.info.id
    option = re.fullmatch(r"--from(?:[\s=]+(.*))?", words)
    tool = tool_named(option[1] or "") if option else None
    if not words or tool not in (None, *TOOLS):
        raise Refused("usage", f"Say what to import: /import FILE, or --from {' | '.join(TOOLS)}")
    report = _Report(screen)
    wanted = importing.Wanted(here, {} if tool else {words: _path(here, words)}, tool)
    tally = await importing.run(screen.call, wanted, report)
    screen.flash("")
    if report.refusals and tally.total == 1:
        raise Refused("invalid", report.refusals[0])
    if report.session and screen.view.info.id == began_in:
        await screen.conversations.open("existing", report.session)
    for refusal in report.refusals[:_REFUSALS_SHOWN]:
        screen.notice(refusal, "error")
    summary = tally.summary()
    where = "" if screen.view.info.id == report.session else ". /resume lists them."
    screen.notice(summary[0].upper() + summary[1:] + where)
    if screen.startup.options.in_memory:
        screen.notice("With --no-session, what is imported is gone when you leave.", "warning")
    elif warning := await importing.retention_warning(screen.call, screen.startup.home, tally):
        screen.notice(warning[0].upper() + warning[1:], "warning")


def _path(folder: str, words: str) -> Path:
    """As typed, or as a terminal quotes a dropped file, or as @ completes it."""
    names = [words]
    with suppress(ValueError):
        names.append(" ".join(shlex.split(words.removeprefix("@"))))
    paths = [Path(folder, os.path.expanduser(name)) for name in names]
    return next((path for path in paths if os.path.lexists(path)), paths[0])
