"""`reprise sessions undo`, `redo`, `rewind` and `revert`."""

import argparse
import json
import os
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import trio

from reprise.actors.protocol.conversation import UNATTENDED
from reprise.actors.protocol.previews import UNSETTLED, PreviewSaved
from reprise.actors.protocol.rewind import MakeMove, Move, Preview, PreviewMove, ReadTree, Tree
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.actors.store import branches, catalog
from reprise.actors.store.read_only import is_upgraded_copy, read_only
from reprise.actors.store.tree import read_tree
from reprise.actors.text.figures import ago, counted
from reprise.actors.text.safe_text import one_line
from reprise.ui.cli.one_shot import call_supervisor
from reprise.ui.headless.follower import Follower
from reprise.ui.headless.start import run_work
from reprise.ui.output import DONE, INCOMPLETE, agrees, say, show, table, workspace
from reprise.ui.session.commands.points import move_to, obstacle, quoted, require_point, undone
from reprise.ui.session.commands.preview_lines import file_lines, shortfall
from reprise.ui.session.options import Options
from reprise.ui.session.session import Session
from reprise.ui.session.startup import Startup


def run(given: argparse.Namespace) -> int:
    home = Home.find()
    if given.action == "redo":
        return _move(home, given, Move(to="redo"))
    move = Move(to="undo")
    if given.action in ("rewind", "revert"):
        with read_only(home.database) as sql:
            tree = read_tree(sql, ReadTree(session=catalog.find(sql, given.id).id))
        if given.turn is None:
            _list_turns(tree, given.json)
            return DONE
        point = require_point(tree, given.turn)
        move = move_to(point) if given.action == "rewind" else Move(to="revert", entry=point.id)
    choices = {"scope": getattr(given, "only", None) or "both", "uncertain": given.uncertain}
    return _move(home, given, move.model_copy(update=choices))


def _list_turns(tree: Tree, as_json: bool) -> None:
    turns = list(enumerate(tree.turns(), 1))
    if as_json:
        records = [
            {"turn": number, "entry": one.id, "text": one.text, "files": one.files}
            | {"label": tree.labels.get(one.id)}
            for number, one in turns
        ]
        print(json.dumps(records, indent=2))
        return
    rows = []
    for number, one in turns:
        label = f"[{tree.labels[one.id]}] " if one.id in tree.labels else ""
        files = counted(one.files, "file") if one.files else ""
        rows.append([str(number), ago(one.at), files, label + one_line(one.text, 80)])
    for one in tree.points:
        if one.kind == "restore":
            rows.append([one.id, ago(one.at), "", f"before overwriting {one_line(one.text, 80)}"])
    if rows:
        show(table(rows))
    else:
        say("there is no turn to go back to")


def _move(home: Home, given: argparse.Namespace, move: Move) -> int:
    """Opening a session can write to it, so it is opened only once the move is agreed."""
    with read_only(home.database) as sql:
        info = catalog.find(sql, given.id)
        is_settled = not UNSETTLED & branches.slots(sql, info.id).keys()
    folder = workspace(info.folder if os.path.isdir(info.folder) else ".")
    startup = Startup(home, Options(folder=folder, front="line", how="existing", reference=info.id))
    agreed = None
    if given.dry_run or is_settled:
        command = PreviewMove(move=move, diffs=given.dry_run or _asks_with_diffs(given))
        request = PreviewSaved(session=info.id, setup=startup.setup(UNATTENDED), command=command)
        agreed = _preview(home, request)
        if not os.path.isdir(info.folder):
            say(f"{info.folder} is gone, so the files are compared with those in {folder}")
        _show(agreed, whole=given.dry_run)
        if given.dry_run:
            return DONE
        _confirm(move, agreed, given)

    async def work(follower: Follower) -> int:
        return await follower.meanwhile(partial(_make, follower.session, move, agreed, given))

    return run_work(startup, work, needs_model=False)


def _preview(home: Home, request: PreviewSaved) -> Preview:
    """A store upgrades the database that it opens, so for an older one it is given a copy."""
    with ExitStack() as stack:
        with read_only(home.database) as sql:
            if is_upgraded_copy(sql):
                home = Home(Path(stack.enter_context(TemporaryDirectory(dir=home.root))))
                sql.execute("VACUUM INTO ?", (str(home.database),))
        return call_supervisor(home, request)


def _asks_with_diffs(given: argparse.Namespace) -> bool:
    """What a merge leaves cannot be told from the files' names."""
    return given.action == "revert" and not given.yes


def _confirm(move: Move, preview: Preview, given: argparse.Namespace) -> None:
    if not given.force and (why := obstacle(move, preview)):
        raise Refused("invalid", why)
    if preview.touched and not given.yes:
        if not sys.stdin.isatty():
            why = "there is no terminal to ask, so add --yes"
            raise Refused("invalid", f"{move.nothing_done}: {why}")
        if not agrees("change these files?"):
            raise Refused("invalid", move.nothing_done)


async def _make(
    session: Session, move: Move, preview: Preview | None, given: argparse.Namespace
) -> int:
    if preview is None:  # it depends on the work that opening the session has just finished
        preview = await session.call(PreviewMove(move=move, diffs=_asks_with_diffs(given)))
        _show(preview)
        await trio.to_thread.run_sync(_confirm, move, preview, given, abandon_on_cancel=True)
    made = await session.call(MakeMove(move=move, force=given.force, agreed=preview.digest))
    verbs = {"undo": f"undid {undone(made)}", "revert": f"reverted {quoted(made.prompt)}"}
    done = verbs.get(move.to, "redone" if move.to == "redo" else "rewound")
    if made.partial:
        done = f"partly {done}; {shortfall(made)}"
    say(
        done
        if move.to == "redo"
        else f"{done}; `reprise sessions redo {session.id}` takes that back"
    )
    return INCOMPLETE if made.partial else DONE


def _show(preview: Preview, *, whole: bool = False) -> None:
    for text in file_lines(preview, whole=whole):
        show(text)
    for line in preview.files:
        if line.diff:
            show(line.diff.removesuffix("\n"))
    for caveat in preview.caveats:
        say(caveat)
