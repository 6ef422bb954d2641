"""`reprise sessions`. What only reads goes straight to the database, and imports little."""

import argparse
import json
import os
import sys
from dataclasses import asdict
from typing import Any

from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.actors.store import catalog
from reprise.actors.store.read_only import read_only
from reprise.actors.text.cleaning import clean
from reprise.actors.text.figures import ago, counted, utc_stamp
from reprise.ui.cli import exporting, importing, pruning, rewind, search
from reprise.ui.cli.finding import find
from reprise.ui.cli.tables import table
from reprise.ui.output import DONE, Parser, say, show, workspace


def sessions(words: list[str]) -> int:
    if words[:1] == ["resume"]:
        from reprise.ui.cli import converse, options

        return converse.run(options.parse(["--resume", *words[1:]]))
    if not words or (words[0].startswith("-") and words[0] not in ("-h", "--help")):
        words = ["list", *words]
    if words[0] == "tag" and not {"-h", "--help"} & set(words):
        words = ["tag", "--", *words[1:]]  # or `-name` would be taken for a flag
    given = _parser().parse_args(words)
    status: int | None = given.run(Home.find(), given)
    return status or DONE


def _parser() -> Parser:
    parser = Parser(
        prog="reprise sessions", description="ID is an id, its start or end, or a name."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Any, text: str, *, takes_id: bool = True) -> Any:
        one = commands.add_parser(name, help=text, description=text)
        one.set_defaults(run=run)
        if takes_id:
            one.add_argument("id", metavar="ID")
        return one.add_argument

    add = command("list", _list, "this folder's sessions, newest first", takes_id=False)
    add("--all", action="store_true", help="those of every folder")
    add("--tag", metavar="T", help="only those with this tag")
    add("--json", action="store_true", help="as a JSON array")
    command("resume", None, "open a session; it takes the flags of `reprise`")
    add = command("show", _show, "print a session's facts and its conversation")
    add("--json", action="store_true", help="as a JSON object, with its entries")
    command("rename", _rename, "give a session a title")("title", nargs="+", metavar="TITLE")
    command("tag", _tag, "add tags, or remove those written -NAME")(
        "tags", nargs="+", metavar="TAG"
    )
    add = command("compact", _compact, "replace a session's older messages with a summary")
    add("hint", nargs="*", metavar="HINT", help="what the summary should keep")
    add("-m", "--model", help="move the session to this model first")
    add("--local", action="store_true", default=None, help="move it to the local model first")
    for module in (search, exporting, importing, rewind, pruning):
        module.add_commands(command)
    return parser


def _list(home: Home, given: argparse.Namespace) -> None:
    with read_only(home.database) as sql:
        page, _ = catalog.newest(sql, None if given.all else workspace(), tag=given.tag)
        elsewhere = 0 if page or given.all else catalog.newest(sql, None, tag=given.tag, limit=1)[1]
    if given.json:
        print(json.dumps([_record(info) for info, _ in page], indent=2))
    elif page:
        show(table([_row(info, given.all) for info, _ in page]))
    else:
        say("no sessions here" + (f"; --all lists {elsewhere} elsewhere" if elsewhere else ""))


def _row(info: SessionInfo, with_folder: bool) -> list[str]:
    title = " ".join([info.title or info.gist, *(f"#{tag}" for tag in info.tags)])
    folder = info.folder + ("" if os.path.isdir(info.folder) else " (gone)")
    count = counted(info.messages, "message")
    return [info.id, ago(info.updated), count, title, *([folder] if with_folder else [])]


def _record(info: SessionInfo) -> dict[str, Any]:
    names = ("id", "title", "folder", "messages", "tool_calls", "tags", "model", "origin")
    record = {name: getattr(info, name) for name in names}
    times = {"created": utc_stamp(info.created), "updated": utc_stamp(info.updated)}
    return {**record, **times, "usage": asdict(info.totals)}


def _show(home: Home, given: argparse.Namespace) -> None:
    if given.json:
        info, entries = exporting.read(home, given.id)
        dumped = [entry.model_dump(mode="json") for entry in entries]
        print(json.dumps({**_record(info), "entries": dumped}, indent=2))
    else:
        sys.stdout.write(exporting.as_markdown(home, given.id))


def _compact(home: Home, given: argparse.Namespace) -> int:
    from reprise.ui.cli.compact import compact

    flags = {"model": given.model, "local": given.local}
    return compact(home, given.id, " ".join(given.hint), flags)


def _rename(home: Home, given: argparse.Namespace) -> None:
    title = clean(" ".join(given.title))
    if not title.strip():
        raise Refused("usage", "the title is empty")
    _amend(home, given.id, title=title, named=True)


def _tag(home: Home, given: argparse.Namespace) -> None:
    tags = [clean(tag) for tag in given.tags]
    if any(len(tag.removeprefix("-").split()) != 1 for tag in tags):
        raise Refused("usage", "a tag is one word")
    added = [tag for tag in tags if not tag.startswith("-")]
    removed = [tag[1:] for tag in tags if tag.startswith("-")]
    _amend(home, given.id, add_tags=added, remove_tags=removed)


def _amend(home: Home, reference: str, **changes: Any) -> None:
    info = find(home, reference)
    from reprise.actors.protocol.conversation import Amend
    from reprise.actors.protocol.store import Amendment
    from reprise.ui.cli.one_shot import run_errand

    run_errand(home, Amend(amendment=Amendment(**changes)), info.id)
