"""`reprise sessions undo`, `redo` and `rewind`."""

import argparse
import json
import os
import sys
from functools import partial
from typing import TYPE_CHECKING, Any

from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.actors.store import catalog
from reprise.actors.store.read_only import read_only
from reprise.actors.text.cleaning import one_line, visible
from reprise.actors.text.figures import ago, counted
from reprise.ui.output import DONE, agrees, say, show, table, workspace

if TYPE_CHECKING:
    from reprise.actors.protocol.rewind import Move, Preview, Tree
    from reprise.ui.headless.follower import Follower
    from reprise.ui.session.client import SessionClient


def run(given: argparse.Namespace) -> int:
    return {"undo": _undo, "redo": _redo, "rewind": _rewind}[given.action](Home.find(), given)


def _undo(home: Home, given: argparse.Namespace) -> int:
    return _move(home, given, to="undo", scope=given.only or "both", uncertain=given.uncertain)


def _redo(home: Home, given: argparse.Namespace) -> int:
    return _move(home, given, to="redo")


def _rewind(home: Home, given: argparse.Namespace) -> int:
    from reprise.actors.protocol.rewind import ReadTree
    from reprise.actors.store.tree import read_tree

    with read_only(home.database) as sql:
        tree = read_tree(sql, ReadTree(session=catalog.find(sql, given.id).id))
    if given.turn is None:
        _list_turns(tree, given.json)
        return DONE
    scope = given.only or "both"
    return _move(home, given, **_target(tree, given.turn), scope=scope, uncertain=given.uncertain)


def _list_turns(tree: "Tree", as_json: bool) -> None:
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


def _target(tree: "Tree", word: str) -> dict[str, str]:
    turns = tree.turns()
    found = [one for one in tree.points if word in (one.id, tree.labels.get(one.id))]
    if word.isdecimal() and len(word) < 10 and 1 <= int(word) <= len(turns):
        found = [turns[int(word) - 1]]
    if len(found) > 1:
        raise Refused("invalid", f"{word} labels several: {', '.join(one.id for one in found)}")
    if not found:
        raise Refused(
            "missing", f"there is no turn, label or entry {word}; there are {len(turns)} turns"
        )
    if found[0].kind == "restore":
        return {"to": "overwritten", "entry": found[0].id}
    return {"to": "tip", "entry": found[0].tip}


def _move(home: Home, given: argparse.Namespace, **wanted: Any) -> int:
    """Opening a session can write to it, so it is opened only once the move is agreed."""
    from reprise.actors.protocol.previews import UNSETTLED, PreviewSaved
    from reprise.actors.protocol.rewind import Move, PreviewMove
    from reprise.actors.store import branches
    from reprise.ui.cli.one_shot import call_supervisor
    from reprise.ui.headless.start import run_work
    from reprise.ui.session.options import Options
    from reprise.ui.session.startup import Startup

    with read_only(home.database) as sql:
        info = catalog.find(sql, given.id)
        is_settled = not UNSETTLED & branches.slots(sql, info.id).keys()
    folder = workspace(info.folder if os.path.isdir(info.folder) else ".")
    startup = Startup(home, Options(folder=folder, front="line", how="existing", reference=info.id))
    move, agreed = Move(**wanted), None
    if given.dry_run or is_settled:
        command = PreviewMove(move=move, diffs=given.dry_run)
        request = PreviewSaved(session=info.id, setup=startup.setup("line"), command=command)
        agreed = call_supervisor(home, request)
        if not os.path.isdir(info.folder):
            say(f"{info.folder} is gone, so the files are compared with those in {folder}")
        _show(agreed)
        if given.dry_run:
            return DONE
        _confirm(agreed, given)

    async def work(follower: "Follower") -> int:
        await follower.meanwhile(partial(_make, follower.session.client, info, move, agreed, given))
        return DONE

    return run_work(startup, work, needs_model=False)


def _confirm(preview: "Preview", given: argparse.Namespace) -> None:
    if preview.troubles and not given.force:
        first, more = preview.troubles[0], len(preview.troubles) - 1
        trouble = f"{first.name} {first.why}" + (f" (and {more} more)" if more else "")
        overwrites = any(line.trouble == "conflict" for line in preview.troubles)
        way_out = "saves it and overwrites" if overwrites else "goes on without it"
        raise Refused("invalid", f"{trouble} · nothing rewound; --force {way_out}")
    if preview.touched and not given.yes:
        if not sys.stdin.isatty():
            raise Refused("invalid", "nothing rewound: there is no terminal to ask, so add --yes")
        if not agrees("change these files?"):
            raise Refused("invalid", "nothing rewound")


async def _make(
    client: "SessionClient",
    info: SessionInfo,
    move: "Move",
    preview: "Preview | None",
    given: argparse.Namespace,
) -> None:
    import trio

    from reprise.actors.protocol.rewind import MakeMove, PreviewMove

    if preview is None:  # it depends on the work that opening the session has just finished
        preview = await client.call(PreviewMove(move=move), info.id)
        _show(preview)
        await trio.to_thread.run_sync(_confirm, preview, given, abandon_on_cancel=True)
    await client.call(MakeMove(move=move, force=given.force, agreed=preview.digest), info.id)
    if move.to == "redo":
        say("redone")
    else:
        done = f"undid “{one_line(preview.prompt, 60)}”" if move.to == "undo" else "rewound"
        say(f"{done}; `reprise sessions redo {info.id}` takes that back")


def _show(preview: "Preview") -> None:
    for line in preview.files:
        name = one_line(visible(line.name), 4096)
        show(f"{line.action:<8}{name}" + (f"  ({line.why})" if line.why else ""))
    for line in preview.files:
        if line.diff:
            show(line.diff.removesuffix("\n"))
    for caveat in preview.caveats:
        say(caveat)
