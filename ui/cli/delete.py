"""`reprise sessions delete` and `prune`."""

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.actors.store import catalog, folders
from reprise.actors.store.read_only import read_only
from reprise.actors.text.figures import ago, counted
from reprise.actors.text.safe_text import one_line
from reprise.ui.cli.sessions import find
from reprise.ui.output import DONE, LOG_EVERY_S, ProgressLine, agrees, say, show, table, workspace

if TYPE_CHECKING:
    from reprise.supervisor.gateway.client import GatewayClient

_STEP_SESSIONS = 40


def run(given: argparse.Namespace) -> int:
    (_delete if given.action == "delete" else _prune)(Home.find(), given)
    return DONE


def _delete(home: Home, given: argparse.Namespace) -> None:
    info = find(home, given.id)
    question = f"delete {info.id} ({info.title}, {counted(info.messages, 'message')}) for good?"
    if not given.yes and sys.stdin.isatty() and not agrees(question):
        raise Refused("invalid", "nothing was deleted")
    if not given.yes and not sys.stdin.isatty() and given.id != info.id:
        meant = f"{given.id!r} stands for {info.id} ({one_line(info.title, 60)})"
        way = "there is no terminal to ask, so give the whole id or add --yes"
        raise Refused("invalid", f"nothing was deleted: {meant}, and {way}")
    from reprise.actors.protocol.gateway import DeleteSession
    from reprise.supervisor.leases.cleanup import make_room
    from reprise.ui.cli.one_shot import call_supervisor

    make_room(home)
    call_supervisor(home, DeleteSession(session=info.id))
    say(f"deleted {info.id}")


def _prune(home: Home, given: argparse.Namespace) -> None:
    due = _due(home, given)
    if due and not given.json:
        rows = ([one.id, ago(one.updated), one.title or one.gist, one.folder] for one in due)
        show(table([row if given.all else row[:-1] for row in rows]))
    deleted: list[str] = []
    asks = sys.stdin.isatty() and not given.json
    if not due:
        say("no session is due")
    elif given.yes or (asks and agrees(f"delete {_sessions(len(due))} for good?")):
        from reprise.supervisor.leases.cleanup import make_room
        from reprise.ui.cli.one_shot import with_supervisor

        make_room(home)
        deleted = with_supervisor(home, lambda client: _erase(client, due))
        spared = len(due) - len(deleted)
        since = f"; {spared} had been opened, changed or deleted meanwhile" if spared else ""
        say(f"deleted {_sessions(len(deleted))}{since}")
    else:
        say(f"nothing was deleted; --yes deletes {_sessions(len(due))}")
    if given.json:
        gone = set(deleted)
        records = [
            {"id": one.id, "title": one.title, "folder": one.folder, "deleted": one.id in gone}
            for one in due
        ]
        print(json.dumps(records, indent=2))


async def _erase(client: "GatewayClient", due: list[SessionInfo]) -> list[str]:
    from reprise.actors.protocol.retention import DueSession, PruneSessions

    deleted: list[str] = []
    progress = ProgressLine(delay_s=0 if sys.stderr.isatty() else LOG_EVERY_S)
    try:
        for start in range(0, len(due), _STEP_SESSIONS):
            progress.show(f"deleted {len(deleted):,} of {_sessions(len(due))}")
            step = due[start : start + _STEP_SESSIONS]
            chosen = tuple(DueSession(session=one.id, updated=one.updated) for one in step)
            deleted += (await client.call(PruneSessions(sessions=chosen, more=True))).deleted
    finally:
        progress.clear()
    await client.call(PruneSessions(sessions=()))
    return deleted


def _due(home: Home, given: argparse.Namespace) -> list[SessionInfo]:
    from reprise.actors.settings import loader
    from reprise.actors.settings.schema import Retention
    from reprise.actors.store import expiry
    from reprise.supervisor.leases import runs

    here = workspace()
    flagged = Retention(days=given.days or 0, max_sessions=given.max_sessions or 0)
    if not flagged.is_set:
        loaded = loader.load(home, Path(here), {}, {})
        for warning in loaded.warnings:
            say(warning)
        if not (loaded.settings.retention.is_set or given.all):
            text = "no retention is set here, so say what is old: --days N or --max-sessions N"
            raise Refused("usage", text)
    with read_only(home.database) as sql:
        names = folders.aliases(sql, here)

        def retention_of(folder: str) -> Retention:
            if not given.all and folder not in names:
                return Retention()
            return flagged if flagged.is_set else expiry.configured(home, folder)

        running = {run for run, seen in runs.statuses(home).items() if seen.alive}
        return [
            catalog.get(sql, one.id)
            for one in expiry.expired(sql, retention_of)
            if catalog.lease_of(sql, one.id).owner not in running
        ]


def _sessions(count: int) -> str:
    return counted(count, "session")
