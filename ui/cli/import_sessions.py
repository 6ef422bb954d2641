"""`reprise sessions import`."""

import argparse
from pathlib import Path

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.supervisor.gateway.client import GatewayClient
from reprise.ui.cli.one_shot import with_supervisor
from reprise.ui.output import DONE, FAILED, LOG_EVERY_S, ProgressLine, say, workspace
from reprise.ui.session import importing


def run(given: argparse.Namespace) -> int:
    if bool(given.files) == bool(given.tool):
        raise Refused("usage", "name files to import, or a whole history with --from TOOL")
    home, here = Home.find(), workspace()
    report = _ConsoleReport(here, whole_history=bool(given.tool))

    async def work(client: GatewayClient) -> importing.Tally:
        files = {name: Path(name) for name in given.files}
        tally = await importing.run(client.call, importing.Wanted(here, files, given.tool), report)
        report.progress.clear()
        if warning := await importing.retention_warning(client.call, home, tally):
            say(warning)
        return tally

    try:
        tally = with_supervisor(home, work)
    finally:
        report.progress.clear()
    if tally.total > 1 or not tally.outcomes["refused"]:
        say(tally.summary())
    return FAILED if tally.outcomes["refused"] else DONE


class _ConsoleReport:
    """Prints each new session's id on standard output, and all else on standard error."""

    def __init__(self, here: str, *, whole_history: bool) -> None:
        self._here = here
        self._shown: set[str] = set()
        self.progress = ProgressLine(delay_s=0 if whole_history else LOG_EVERY_S)

    def finished(self, outcome: importing.Outcome) -> None:
        receipt = outcome.receipt
        self.progress.clear()
        if receipt.outcome == "refused":
            say(f"{outcome.name} was not imported: {receipt.why}")
        elif (receipt.outcome == "new" or outcome.asked_for) and receipt.session not in self._shown:
            self._shown.add(receipt.session)
            print(receipt.session, flush=True)
        if receipt.outcome == "new" and outcome.asked_for and outcome.folder != self._here:
            say(f"{receipt.session} belongs to {outcome.folder}")

    def progressed(self, tally: importing.Tally) -> None:
        self.progress.show(tally.progress())
