"""`reprise sessions list`, `show`, `rename` and `tag`.

Commands that only read go straight to the database. Those that write go through a supervisor.
"""

import argparse
import json
import os
import sqlite3
import sys
from typing import TYPE_CHECKING, Any

from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.protocol.status import Status
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.actors.store import catalog, folders
from reprise.actors.store.read_only import read_only
from reprise.actors.store.status import statuses
from reprise.actors.text.figures import ago, counted, utc_stamp
from reprise.actors.text.safe_text import clean
from reprise.ui.output import DONE, say, show, table, workspace

if TYPE_CHECKING:
    from reprise.actors.protocol.entries import Entry


def run(given: argparse.Namespace) -> int:
    actions = {"list": _list, "show": _show, "rename": _rename, "tag": _tag}
    actions[given.action](Home.find(), given)
    return DONE


def find(home: Home, reference: str) -> SessionInfo:
    with read_only(home.database) as sql:
        return catalog.find(sql, reference)


def branch_of(sql: sqlite3.Connection, info: SessionInfo) -> list["Entry"]:
    from reprise.actors.store import branches

    return branches.page(sql, info.tip) + branches.unfinished_answer(sql, info)


def _list(home: Home, given: argparse.Namespace) -> None:
    with read_only(home.database) as sql:
        paths = None if given.all else folders.with_worktrees(sql, workspace())
        page, _ = catalog.newest(sql, paths, tag=given.tag)
        elsewhere = 0 if page or given.all else catalog.newest(sql, None, tag=given.tag, limit=1)[1]
        status = statuses(sql, home.runs, None if given.all else [info.id for info, _ in page])
    if given.json:
        print(json.dumps([_record(info, status[info.id]) for info, _ in page], indent=2))
    elif page:
        with_folders = given.all or any(
            folders.in_main_checkout(one.folder) != one.folder for one, _ in page
        )
        show(table([_row(info, status[info.id], with_folders) for info, _ in page]))
    else:
        say("no sessions here" + (f"; --all lists {elsewhere} elsewhere" if elsewhere else ""))


def _row(info: SessionInfo, status: Status, with_folder: bool) -> list[str]:
    title = " ".join([info.title or info.gist, *(f"#{tag}" for tag in info.tags)])
    folder = (
        [info.folder + ("" if os.path.isdir(info.folder) else " (gone)")] if with_folder else []
    )
    count = counted(info.messages, "message")
    return [info.id, ago(info.updated), count, status.label, title, *folder]


def status_fields(status: Status) -> dict[str, str | None]:
    until = None if status.until is None else utc_stamp(status.until)
    return {"status": status.phase, "waiting_until": until}


def _record(info: SessionInfo, status: Status) -> dict[str, Any]:
    names = ("id", "title", "folder", "messages", "tool_calls", "tags", "model", "origin")
    record = {name: getattr(info, name) for name in names}
    times = {"created": utc_stamp(info.created), "updated": utc_stamp(info.updated)}
    return {**record, **times, **status_fields(status), "usage": vars(info.totals)}


def _show(home: Home, given: argparse.Namespace) -> None:
    from reprise.actors.transcripts import markdown

    with read_only(home.database) as sql:
        info = catalog.find(sql, given.id)
        entries = branch_of(sql, info)
        status = statuses(sql, home.runs, [info.id])[info.id]
    if given.json:
        dumped = [entry.model_dump(mode="json") for entry in entries]
        print(json.dumps({**_record(info, status), "entries": dumped}, indent=2))
    else:
        sys.stdout.write(markdown.render(info, entries, status.label))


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
    from reprise.ui.cli.one_shot import call_supervisor

    call_supervisor(home, Amend(amendment=Amendment(**changes)), info.id)
