"""`reprise blame`."""

import argparse
import json
import shlex
from typing import Any

from reprise.actors.protocol.blame import Origin
from reprise.actors.settings.paths import Home
from reprise.actors.store.blame import read_blame
from reprise.actors.store.read_only import read_only
from reprise.actors.text.figures import ago, utc_stamp
from reprise.actors.text.safe_text import inert, one_line, visible
from reprise.ui.output import DONE, say, show, workspace
from reprise.ui.session.blame import NO_ORIGIN, opening_command, select, turn_name

_FACTS = ("session", "title", "turn", "prompt", "entry", "at", "on_branch", "open")


def run(given: argparse.Namespace) -> int:
    selection = select(workspace(), given.file)
    with read_only(Home.find().database) as sql:
        blame = read_blame(sql, selection.query)
    lines, runs = selection.lines, list(selection.runs(blame))
    if given.json:
        records = [
            {"line": number, "text": lines[number - 1]} | facts
            for numbers, origin in runs
            for facts in [_facts(origin)]
            for number in numbers
        ]
        print(json.dumps(records, indent=2))
        return DONE
    if not runs:
        say("the file is empty")
    width, described = len(str(selection.numbers.stop - 1)), set()
    for numbers, origin in runs:
        show(_heading(origin))
        if origin and origin not in described:
            described.add(origin)
            show(f"  open it: {_command_line(origin)}")
        show("\n".join(f"  {number:>{width}} │ {visible(lines[number - 1])}" for number in numbers))
    return DONE


def _heading(origin: Origin | None) -> str:
    if origin is None:
        return NO_ORIGIN
    where = f"{origin.session}, {turn_name(origin)}, {ago(origin.at)}"
    return f"{where}: “{one_line(origin.prompt, 160)}”"


def _command_line(origin: Origin) -> str:
    return shlex.join(("reprise", "--session", origin.session, opening_command(origin)))


def _facts(origin: Origin | None) -> dict[str, Any]:
    if origin is None:
        return dict.fromkeys(_FACTS)
    facts = origin.model_dump() | {"at": utc_stamp(origin.at), "open": _command_line(origin)}
    facts |= {"title": inert(origin.title), "prompt": inert(origin.prompt)}
    return {name: facts[name] for name in _FACTS}
