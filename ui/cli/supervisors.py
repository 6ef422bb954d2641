"""`reprise ps`, `attach` and `stop`: the supervisors of this data folder."""

import argparse
import json
import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

import trio

from reprise.actors.protocol.gateway import CloseSession, DropWork
from reprise.actors.protocol.status import UNDER_WAY
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.interpreter import python_command
from reprise.actors.settings.paths import Home
from reprise.actors.store import catalog
from reprise.actors.store.read_only import read_only
from reprise.actors.store.status import unfinished
from reprise.actors.text.figures import counted
from reprise.supervisor.gateway.client import connect
from reprise.supervisor.gateway.survey import RunningSupervisor, survey
from reprise.supervisor.leases import cleanup, runs
from reprise.supervisor.leases.succession import RETURN_WITHIN_S, Succession
from reprise.ui.cli import conversation
from reprise.ui.cli.one_shot import call_supervisor
from reprise.ui.cli.options import parse
from reprise.ui.cli.sessions import status_fields
from reprise.ui.output import DONE, say, show, table, workspace
from reprise.ui.session.options import Options
from reprise.ui.session.overview import Overview
from reprise.ui.session.startup import Startup

_STOP_WITHIN_S = 45.0  # the supervisor may wait for the conversation, and then for the database


def run(given: argparse.Namespace) -> int:
    match given.command:
        case "ps":
            return ps(as_json=given.json)
        case "attach":
            return attach(given.id)
    return stop(given.id)


def ps(*, as_json: bool) -> int:
    overview = Overview(Home.find())
    trio.run(overview.refresh)
    trio.run(overview.count_changes, None)
    running = overview.supervisors
    cut_off = sum(one.status.phase == "cut_off" for one in overview.work.values())
    if as_json:
        print(json.dumps([_record(one, overview) for one in running], indent=2))
        return DONE
    if running:
        show(
            "\n".join(line for one in running for line in _lines(_record(one, overview), overview))
        )
    else:
        say("nothing is running")
    if cut_off:
        say(f"{counted(cut_off, 'session')} cut off; see `reprise restore`")
    return DONE


def attach(reference: str | None) -> int:
    home = Home.find()
    chosen, session = find(home, reference)
    if chosen is None:  # its work is over
        assert session is not None
        if not sys.stdin.isatty():
            refuse_ended(session)
        return conversation.run(parse(["--session", session]))
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise Refused(
            "usage", "attach needs a terminal; `reprise sessions show ID` prints a session"
        )
    startup, session = startup_for(home, chosen, session)
    from reprise.ui.cli.conversation import leave_worktrees
    from reprise.ui.terminal.start import attach_screen

    socket, began = chosen.heartbeat.socket, time.time()
    try:
        status = attach_screen(startup, socket, runs.token(home), session)
    except Refused as refusal:
        if refusal.code != "gone" or session is None or not Succession(socket).has_ended():
            raise
        # The work ended while the screen was loading. This process may have threads by now, so it
        # cannot fork a supervisor of its own.
        os.execv(sys.executable, python_command("reprise.ui.cli", "--session", session))
    leave_worktrees(home, startup.options, began)
    return status


def find(home: Home, reference: str | None) -> tuple[RunningSupervisor | None, str | None]:
    """The supervisor and the session that `reference` names, or else the one that is detached."""
    running = trio.run(survey, home)
    return _choose(home, running, reference) if reference else _only_detached(running)


def startup_for(
    home: Home, chosen: RunningSupervisor, session: str | None
) -> tuple[Startup, str | None]:
    """How a front end joins a running supervisor, and the session that it shows first."""
    # What needs the user comes first.
    by_need = sorted(chosen.sessions, key=lambda one: (not one.state.cards, not one.state.running))
    owned = next((one for one in by_need if session in (None, one.info.id)), None)
    # The sandbox also applies to what this terminal opens next, or opens again after a crash.
    sandbox = owned and owned.state.sandbox
    flags = {"sandbox": sandbox and sandbox.model_dump(mode="json")}
    folder = owned.info.folder if owned else workspace()
    return Startup(home, Options(folder=folder, flags=flags)), owned.info.id if owned else None


def stop(reference: str) -> int:
    home = Home.find()
    chosen, session = _choose(home, trio.run(survey, home), reference)
    if chosen is None and session and _await_successor(home, session):
        chosen, session = _choose(home, trio.run(survey, home), session)
    sessions = [session] if session else []
    if chosen is not None:
        if session is None and chosen.overview is None:  # it is ended before it can save anything
            with suppress(Refused), read_only(home.database) as sql:
                held = unfinished(sql, home.runs)
                sessions = [one for one in held if catalog.lease_of(sql, one).owner == chosen.id]
        try:
            trio.run(_stop, home, chosen, session)
        except Refused as refusal:
            if refusal.code != "gone" or session is None:
                raise
            _await_successor(home, session)  # which finds the stop noted
    if not (sessions and _drop_work(home, sessions)) and chosen is None:
        refuse_ended(session)
    say(f"stopped {session}" if session or not chosen else f"stopped supervisor {chosen.id}")
    return DONE


def _await_successor(home: Home, session: str) -> bool:
    """Wait while the session's supervisor is being replaced. Returns whether it was."""
    has_waited, deadline = False, time.monotonic() + RETURN_WITHIN_S
    while time.monotonic() < deadline:
        with read_only(home.database) as sql:
            lease = catalog.lease_of(sql, session)
        has_died = lease.owner and not runs.status_of(home, lease.owner).alive
        if not (has_died and lease.socket and Succession(lease.socket).is_coming_back()):
            break
        has_waited = True
        time.sleep(0.1)
    return has_waited


def _drop_work(home: Home, sessions: Sequence[str]) -> bool:
    """Give up what is left of their work for `reprise restore`. Returns whether there was any."""
    with read_only(home.database) as sql:
        found = unfinished(sql, home.runs)
    left = [
        session
        for session in sessions
        if (one := found.get(session))
        and not one.is_held
        and (one.status.phase == "cut_off" or (one.work and one.work.get("commands")))
    ]
    for session in left:
        call_supervisor(home, DropWork(session=session))
    return bool(left)


async def _stop(home: Home, chosen: RunningSupervisor, session: str | None) -> None:
    succession = Succession(chosen.heartbeat.socket)
    if session is None:
        succession.note_end()
    elif chosen.overview is not None:
        succession.note_stop(session, "all")
    if chosen.overview is not None:
        with trio.move_on_after(_STOP_WITHIN_S):
            async with connect(chosen.heartbeat.socket, runs.token(home)) as client:
                if session is None:
                    await client.quit(everyone=True)
                else:
                    await client.call(CloseSession(session=session))
                return
    if session is not None:
        why = "is of another version" if chosen.is_other_version else "does not answer"
        raise Refused("busy", f"its supervisor {why}; `reprise stop {chosen.id}` ends that")
    await cleanup.end_run(home, chosen.id, chosen.heartbeat)


def _choose(
    home: Home, running: list[RunningSupervisor], reference: str
) -> tuple[RunningSupervisor | None, str | None]:
    for one in running:
        if reference in (one.id, str(one.heartbeat.pid)):
            return one, None
        if any(reference == owned.info.id for owned in one.sessions):
            return one, reference
    try:
        with read_only(home.database) as sql:
            session = catalog.find(sql, reference).id
            owner = catalog.lease_of(sql, session).owner
    except Refused as refusal:
        by_prefix = [one for one in running if one.id.startswith(reference)]
        if refusal.code == "missing" and len(by_prefix) == 1:
            return by_prefix[0], None
        raise
    return next((one for one in running if one.id == owner), None), session


def refuse_ended(session: str | None) -> NoReturn:
    raise Refused("missing", f"{session} is not running; `reprise --session {session}` opens it")


def _only_detached(running: list[RunningSupervisor]) -> tuple[RunningSupervisor, None]:
    detached = [one for one in running if one.state == "detached"]
    if not detached:
        raise Refused("missing", "nothing is detached; `reprise -c` opens the last session")
    if len(detached) > 1:
        names = ", ".join(one.id for one in detached)
        raise Refused("invalid", f"several are detached: {names}; see `reprise ps`, and name one")
    return detached[0], None


def _record(one: RunningSupervisor, overview: Overview) -> dict[str, Any]:
    return {
        "id": one.id,
        "pid": one.heartbeat.pid,
        "state": one.state,
        "terminal": one.heartbeat.terminal,
        "sessions": [_session_record(owned.info.id, overview) for owned in one.sessions],
    }


def _session_record(session: str, overview: Overview) -> dict[str, Any]:
    work = overview.work[session]
    info, state, status = work.info, work.state, work.status
    changes = overview.changes.get(info.folder)
    cards = []
    for card in state.cards:
        if card.action is not None:
            cards.append({"tool": card.action.tool, "about": card.action.subject})
        elif card.plan is not None:
            cards.append({"tool": "plan", "about": card.plan.text.partition("\n")[0]})
        else:
            cards.append({"tool": "question", "about": card.questions[0].question})
    return {
        "id": info.id,
        "title": info.title,
        "folder": info.folder,
        "state": "waiting" if state.cards else "running" if status.phase in UNDER_WAY else "idle",
        **status_fields(status),
        "branch": work.branch or None,
        "changes": changes
        and {"files": len(changes.files), "added": changes.added, "removed": changes.removed},
        "cost_usd": info.totals.cost_usd or (None if info.totals.requests else 0.0),
        "sandbox": state.sandbox is not None,
        "jobs": [
            {"id": job.id, "kind": job.kind, "label": job.label, "log": job.log_file}
            for job in state.jobs
            if job.state == "running"
        ],
        "cards": cards,
    }


def _lines(record: dict[str, Any], overview: Overview) -> list[str]:
    place = record["terminal"] or ""
    lines = [
        table([[f"supervisor {record['id']}", f"pid {record['pid']}", record["state"], place]])
    ]
    for session in record["sessions"]:
        work = overview.work[session["id"]]
        about = [work.info.id, work.status.label, work.info.title, work.info.folder]
        lines.append("  " + table([[*about, *overview.facts(work)]]))
        rows = [[job["id"], job["kind"].replace("_", " "), job["label"]] for job in session["jobs"]]
        rows += [["card", card["tool"], card["about"]] for card in session["cards"]]
        lines += ["    " + line for line in table(rows).split("\n") if line]
    return lines
