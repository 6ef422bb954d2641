"""`reprise sessions delete` and `prune`."""

import argparse
import sys
from collections.abc import Callable
from typing import Any

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.ui.cli.finding import find
from reprise.ui.cli.output import say


def add_commands(command: Callable[..., Any]) -> None:
    add = command("delete", _delete, "delete a session for good; files are left as they are")
    add("-y", "--yes", action="store_true", help="do not ask (a script is never asked)")


def _delete(home: Home, given: argparse.Namespace) -> None:
    info = find(home, given.id)
    if sys.stdin.isatty() and not given.yes:
        say(f"delete {info.id} ({info.title}, {info.messages} messages) for good? [y/N]")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise Refused("invalid", "nothing was deleted")
    from reprise.actors.protocol.gateway import DeleteSession
    from reprise.ui.cli.errand import run_errand

    run_errand(home, DeleteSession(session=info.id))
    say(f"deleted {info.id}")
    for copy in sorted(home.root.glob(f"{home.database.name}.*.backup")):
        say(f"the backup {copy} may still hold it")
