"""`reprise sessions import`."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.ui.cli.meter import Meter
from reprise.ui.output import DONE, FAILED, say, workspace
from reprise.ui.session.other_agents import TOOLS, tool_named

if TYPE_CHECKING:
    from reprise.supervisor.gateway.client import Client
    from reprise.ui.session.importing import Outcome, Tally


def add_commands(command: Callable[..., Any]) -> None:
    text = "make sessions from bundles, other agents' sessions or any text"
    add = command("import", _import, text, takes_id=False)
    add("files", nargs="*", metavar="FILE", help="its kind is told from its content")
    add(
        "--from",
        dest="tool",
        type=tool_named,
        choices=TOOLS,
        metavar="TOOL",
        help=f"a whole history: {', '.join(TOOLS)}",
    )


def _import(home: Home, given: argparse.Namespace) -> int:
    if bool(given.files) == bool(given.tool):
        raise Refused("usage", "name files to import, or a whole history with --from TOOL")
    from reprise.ui.cli.one_shot import with_supervisor

    here = workspace()
    report = _Report(here, whole_history=bool(given.tool))

    async def work(client: "Client") -> "Tally":
        from reprise.ui.session import importing

        files = {name: Path(name) for name in given.files}
        tally = await importing.run(client.call, importing.Wanted(here, files, given.tool), report)
        report.meter.clear()
        if warning := await importing.retention_warning(client.call, home, tally):
            say(warning)
        return tally

    try:
        tally = with_supervisor(home, work)
    finally:
        report.meter.clear()
    if tally.total > 1 or not tally.outcomes["refused"]:
        say(tally.summary())
    return FAILED if tally.outcomes["refused"] else DONE


class _Report:
    def __init__(self, here: str, *, whole_history: bool) -> None:
        self._here = here
        self._shown: set[str] = set()
        self.meter = Meter(at_once=whole_history)

    def finished(self, outcome: "Outcome") -> None:
        receipt = outcome.receipt
        self.meter.clear()
        if receipt.outcome == "refused":
            say(f"{outcome.name} was not imported: {receipt.why}")
        elif (receipt.outcome == "new" or outcome.asked_for) and receipt.session not in self._shown:
            self._shown.add(receipt.session)
            print(receipt.session, flush=True)
        if receipt.outcome == "new" and outcome.asked_for and outcome.folder != self._here:
            say(f"{receipt.session} belongs to {outcome.folder}")

    def progressed(self, tally: "Tally") -> None:
        self.meter.show(tally.progress())
