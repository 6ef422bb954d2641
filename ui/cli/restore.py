"""`reprise restore`: list the work that was cut off, in every project, and go on with it."""

import argparse
import json
import os
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import trio

from reprise.actors.protocol.conversation import INTERACTIVE
from reprise.actors.protocol.gateway import Attach, Detach, Leave, Open
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.protocol.work import ListRestarts, SavedCommand, SavedWork
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.actors.store import catalog
from reprise.actors.store.read_only import read_only
from reprise.actors.store.status import unfinished
from reprise.actors.text.figures import ago, short_path, utc_stamp
from reprise.actors.text.safe_text import inert, one_line
from reprise.supervisor import launch
from reprise.supervisor.gateway.client import GatewayClient, connect
from reprise.supervisor.leases.succession import Succession
from reprise.ui.output import DONE, FAILED, say, show
from reprise.ui.session.options import Options
from reprise.ui.session.startup import SessionSettings, Startup

_OLD_DAYS = 7
# The first release saved no mode, so its work asks before it changes anything.
_FIRST_RELEASE = SavedWork(socket=None, mode="manual")


@dataclass
class Job:
    saved: SavedCommand
    is_wanted: bool = False
    result: str = "not_started"  # or started, or failed
    reason: str = ""


@dataclass
class CutOff:
    """A session that lost work or jobs, and what has become of it."""

    info: SessionInfo
    work: SavedWork
    has_work: bool  # otherwise only its servers were ended
    jobs: list[Job] = field(default_factory=list)
    is_wanted: bool = False
    result: str = "listed"  # or restored, skipped, or failed
    reason: str = ""


def run(given: argparse.Namespace) -> int:
    home = Home.find()
    found = find(home, given.ids)
    if not found:
        say("nothing was cut off")
    asks = sys.stdin.isatty() and sys.stderr.isatty() and not (given.yes or given.json)
    if asks and found:
        print(report(found), file=sys.stderr)
    if asks or given.yes:
        choose(found, asks=asks, with_jobs=given.jobs)
    if wanted := [one for one in found if one.is_wanted]:
        launched = launch.launch(home, launch.SupervisorOptions())
        trio.run(go_on, home, launched, wanted)
    if given.json:
        print(json.dumps([_record(one) for one in found], indent=2))
    elif shown := wanted if asks else found:
        show(report(shown))
    if any(one.result == "restored" for one in found):
        say("`reprise ps` lists the work, and `reprise attach ID` returns to it")
    elif any(one.result == "listed" for one in found) and not asks:
        say("--yes goes on with the work, and --yes --jobs also starts its jobs again")
    results = [one.result for one in found] + [job.result for one in found for job in one.jobs]
    return FAILED if "failed" in results else DONE


def find(home: Home, references: Sequence[str] = ()) -> list[CutOff]:
    """Oldest first. It only reads. With `references`, only those sessions, however old."""
    found = []
    with read_only(home.database) as sql:
        named = {catalog.find(sql, reference).id for reference in references}
        for session, left in unfinished(sql, home.runs).items():
            work = SavedWork.model_validate(left.work) if left.work else _FIRST_RELEASE
            has_work = left.status.phase == "cut_off"
            has_jobs = work.commands and not left.is_held
            # A stop is noted there first, in case the supervisor dies before it is saved.
            stopped = work.socket and Succession(work.socket).stopped(session)
            is_stopped = stopped == "all" or (stopped and not work.paused)
            if is_stopped or not (has_work or has_jobs) or (named and session not in named):
                continue
            one = CutOff(catalog.get(sql, session), work, has_work, [*map(Job, work.commands)])
            if left.is_held:
                one.result, one.reason = "skipped", "another terminal has it open; use /retry there"
            elif _is_old(one) and not named:
                one.result = "skipped"
                one.reason = (
                    f"it is over {_OLD_DAYS} days old; `reprise restore {session}` takes it"
                )
            found.append(one)
    return sorted(found, key=lambda one: one.info.updated)


def _is_old(one: CutOff) -> bool:
    parked_until = (one.work.status and one.work.status.until) or 0
    return time.time() - max(one.info.updated, parked_until) > _OLD_DAYS * 86400


def choose(found: Sequence[CutOff], *, asks: bool = False, with_jobs: bool = False) -> None:
    """Mark what is to go on. A job needs the user's word for jobs, or for that job."""
    listed = [one for one in found if one.result == "listed"]
    if any(one.has_work for one in listed) and asks and not _agrees("Go on with this work?"):
        return
    for one in listed:
        for job in one.jobs:
            question = f"Start `{job.saved.command}` again, for {one.info.id}?"
            job.is_wanted = with_jobs or (asks and not job.saved.is_masked and _agrees(question))
        one.is_wanted = one.has_work or any(job.is_wanted for job in one.jobs)


def _agrees(question: str) -> bool:
    print(inert(question), end=" [y/N] ", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


async def go_on(home: Home, launched: launch.Launched, wanted: Sequence[CutOff]) -> None:
    """Hand the sessions to a supervisor, and leave it detached. One failure stops no other."""
    async with connect(launched.socket, launched.token) as client:
        await client.call(Attach(on_hangup="detach"))
        for one in wanted:
            try:
                await _restore(home, client, one)
            except Refused as refusal:
                one.result = "skipped" if refusal.code == "locked" else "failed"
                one.reason = refusal.text
        await client.call(Detach())


async def _restore(home: Home, client: GatewayClient, one: CutOff) -> None:
    session, folder = one.info.id, one.info.folder
    if not await trio.to_thread.run_sync(os.path.isdir, folder):
        advice = f"`reprise --session {session}` opens it in another"
        raise Refused("missing", f"its folder is gone; {advice}")
    now = await trio.to_thread.run_sync(partial(find, home, [session]))
    if not now or now[0].work != one.work or now[0].result != "listed":
        raise Refused("locked", "another Reprise has taken it up meanwhile")
    settings = SessionSettings(Startup(home, Options(folder=folder)), capabilities=INTERACTIVE)
    settings.mode, settings.choices = one.work.mode, one.work.choices(settings.values)
    jobs = [job for job in one.jobs if job.is_wanted]
    await client.call(
        Open(
            how="existing",
            reference=session,
            setup=settings.setup(),
            resume=one.has_work,
            restarts=tuple(job.saved for job in jobs),
        )
    )
    one.result = "restored"
    failures = (await client.call(ListRestarts(), session)).failures
    for job, failure in zip(jobs, failures, strict=False):  # there are none after another crash
        job.result, job.reason = ("failed", failure) if failure else ("started", "")
    await client.call(Leave(session=session))


def report(found: Sequence[CutOff]) -> str:
    lines = []
    for one in found:
        info = one.info
        word = "cut off" if one.has_work else "jobs ended"
        word = "restored" if one.result == "restored" else word
        title = one_line(info.title or info.gist, 60)
        gone = "" if os.path.isdir(info.folder) else " (gone)"
        facts = (info.id, word, ago(info.updated), one.work.mode, title, short_path(info.folder))
        lines.append("  ".join(facts) + gone)
        if one.reason:
            lines.append(f"  not restored: {one.reason}")
        for job in one.jobs:
            how = "started again" if job.result == "started" else "not started"
            place = f" (in {short_path(job.saved.folder, info.folder)})" if job.saved.folder else ""
            why = f": {job.reason}" if job.reason else ""
            command = job.saved.command.replace("\n", "\n    ")
            lines.append(f"  job `{command}`{place}, {how}{why}")
    return inert("\n".join(lines))


def _record(one: CutOff) -> dict[str, Any]:
    jobs = [
        {
            "command": job.saved.command,
            "folder": job.saved.folder or one.info.folder,
            "confined": job.saved.confined,
            "result": job.result,
            "reason": job.reason or None,
        }
        for job in one.jobs
    ]
    return {
        "id": one.info.id,
        "title": one.info.title,
        "folder": one.info.folder,
        "updated": utc_stamp(one.info.updated),
        "mode": one.work.mode,
        "cut_off": one.has_work,
        "result": one.result,
        "reason": one.reason or None,
        "jobs": jobs,
    }
