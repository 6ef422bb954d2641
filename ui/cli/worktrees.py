"""`reprise worktrees list`, `diff`, `land` and `discard`."""

import argparse
import json
import os
import shlex
import sys
from functools import partial
from typing import Any

import trio

from reprise.actors.runtime.errors import Refused
from reprise.actors.secrets.known import mask_for
from reprise.actors.settings import trust
from reprise.actors.settings.paths import Home
from reprise.actors.text.figures import short_path
from reprise.actors.text.safe_text import visible
from reprise.actors.worktrees import status
from reprise.actors.worktrees.checkout import Access
from reprise.actors.worktrees.worktree import Repository, Worktree, check_linked, find
from reprise.ui.headless.follower import Follower
from reprise.ui.headless.start import run_work
from reprise.ui.output import DONE, INCOMPLETE, agrees, say, show, table, workspace
from reprise.ui.session.commands.results import Confirmation, as_text
from reprise.ui.session.commands.worktrees import Advice, propose_discard, propose_landing
from reprise.ui.session.options import Options
from reprise.ui.session.startup import Startup
from reprise.ui.session.worktree import ListedWorktree, cut_off_landing, listed, session_of

_BOLD = 1
_COLOURS = {"+": 32, "-": 31, "@": 36}


def run(given: argparse.Namespace) -> int:
    home, folder = Home.find(), workspace()
    access = Access(trust.listed(home))
    if given.action != "land" and (session := cut_off_landing(home, Repository.of(folder))):
        say("a landing was cut off, so it is finished or taken back first")
        options = Options(folder=folder, front="line", how="existing", reference=session)
        run_work(Startup(home, options), _only_open, needs_model=False)
    if given.action == "list":
        _list(*listed(home, folder, access), as_json=given.json)
        return DONE
    worktree = find(folder, given.name)
    if given.action == "land":
        return _land(home, worktree, given)
    if given.action == "diff":
        text = status.diff(worktree, access)
        if sys.stdout.isatty():
            _show_diff(home, worktree, text.decode(errors="replace"))
        else:
            sys.stdout.buffer.write(text)
        return DONE
    asked = propose_discard(worktree, access)
    if asked.changes.files:
        _confirm(asked, "nothing discarded", given)
    say(trio.run(asked.accept).text)
    return DONE


def _show_diff(home: Home, worktree: Worktree, diff: str) -> None:
    """With secrets masked, control characters spelt out, and git's colours."""
    settings = Startup(home, Options(folder=str(worktree.target))).settings
    mask = mask_for(home, worktree.target, os.environ, settings)
    mask.add(mask_for(home, worktree.top, os.environ, settings).secrets)
    is_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    in_heading = False
    for line in visible(mask.text(diff).replace("\r\n", "\n")).split("\n")[:-1]:
        if line.startswith(("diff --git", "@@")):
            in_heading = line.startswith("diff")
        style = _BOLD if in_heading else _COLOURS.get(line[:1])
        print(f"\x1b[{style}m{line}\x1b[m" if style and not is_plain else line)


async def _only_open(_: Follower) -> int:
    return DONE


def _list(found: list[ListedWorktree], warnings: list[str], *, as_json: bool) -> None:
    for warning in warnings:
        say(warning)
    if as_json:
        print(json.dumps(list(map(_record, found)), indent=2))
    elif found:
        show(table(list(map(_row, found))))
    elif not warnings:
        say("no worktrees here; `reprise --worktree -n NAME` makes one")


def _row(one: ListedWorktree) -> list[str]:
    folder = short_path(str(one.worktree.top))
    return [one.worktree.name, one.changes.state, one.changes.summary, one.session_label, folder]


def _record(one: ListedWorktree) -> dict[str, Any]:
    worktree, changes, session = one.worktree, one.changes, one.session
    return {
        "name": worktree.name,
        "branch": worktree.branch,
        "folder": str(worktree.top),
        "port": worktree.port or None,
        "state": changes.state,
        "files": [file.name for file in changes.files],
        "added": changes.added,
        "removed": changes.removed,
        "cannot_land": changes.left,
        "taken_out": changes.taken_out,
        "ignored": changes.ignored,
        "session": session and session.info.id,
        "status": session and session.status.phase,
    }


def _land(home: Home, worktree: Worktree, given: argparse.Namespace) -> int:
    """The worktree's own session journals the landing if it is at rest, or else a new one does."""
    check_linked(worktree.top)
    used = session_of(home, worktree)
    folder = str(worktree.top if worktree.exists else worktree.target)
    options = Options(folder=folder, front="line")
    # One that worked in a sandbox would be opened outside it.
    is_free = worktree.exists and not (worktree.is_in_use() or worktree.confined_mark.exists())
    if used and is_free and used.status.phase in ("done", "failed", "stopped"):
        options = Options(used.info.folder, front="line", how="existing", reference=used.info.id)
    where = f"--session {used.info.id}" if used else shlex.quote(folder)
    resolve = "/land --resolve" + " --again" * given.again

    async def land(follower: Follower) -> int:
        session = follower.session
        advice = Advice(f"`reprise sessions undo {session.id}`", f"`reprise {where} '{resolve}'`")
        result = await propose_landing(
            session, worktree, advice, checks=not given.no_check, again=given.again
        )
        if isinstance(result, Confirmation):
            confirm = partial(_confirm, result, "nothing landed", given)
            await trio.to_thread.run_sync(confirm, abandon_on_cancel=True)
            result = await result.accept()
        show(as_text(result))
        return INCOMPLETE if result.is_partial else DONE

    async def work(follower: Follower) -> int:
        return await follower.meanwhile(partial(land, follower))

    return run_work(Startup(home, options), work, needs_model=False)


def _confirm(asked: Confirmation, otherwise: str, given: argparse.Namespace) -> None:
    show(asked.detail)
    if given.yes:
        return
    if not sys.stdin.isatty():
        raise Refused("invalid", f"{asked.question} There is no terminal to ask, so add --yes")
    if not agrees(asked.question):
        raise Refused("invalid", otherwise)
