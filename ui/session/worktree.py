"""A worktree's sessions, and what a front end does about its worktrees when it leaves."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from reprise.actors.protocol.goals import GOAL_SLOT
from reprise.actors.protocol.rewind import RESTORING
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.protocol.status import Status
from reprise.actors.protocol.worktrees import RunCheck
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.files import try_lock
from reprise.actors.settings import trust
from reprise.actors.settings.paths import Home
from reprise.actors.store import branches, catalog
from reprise.actors.store.read_only import read_only
from reprise.actors.store.status import statuses
from reprise.actors.worktrees import removal, status
from reprise.actors.worktrees.checkout import Access
from reprise.actors.worktrees.worktree import Repository, Worktree, all_of, containing

_USED = """
SELECT id FROM sessions WHERE parent IS NULL AND instr(folder || '/', :top || '/') = 1
AND EXISTS (SELECT 1 FROM reach CROSS JOIN entries ON seq = entry
    WHERE session = sessions.id AND kind IN ('user', 'shell_run'))
AND updated >= :since ORDER BY recency DESC LIMIT 1
"""
_SUBAGENT = """
SELECT id FROM sessions WHERE parent IS NOT NULL AND instr(folder || '/', :top || '/') = 1
AND updated >= :since ORDER BY created LIMIT 1
"""
_PARENT = f"SELECT parent FROM sessions WHERE id = ({_SUBAGENT})"


@dataclass(frozen=True)
class WorktreeSession:
    info: SessionInfo
    status: Status
    goal: str  # its command, if it has had one


def session_of(home: Home, worktree: Worktree) -> WorktreeSession | None:
    """The newest that the user has given a message or a command there, or has copied there."""
    return _find(home, worktree, _USED)


def goal_of(home: Home, worktree: Worktree) -> RunCheck | None:
    """That of its session, or else of the attempt that it was made for."""
    for query in (_USED, _SUBAGENT):
        if (found := _find(home, worktree, query)) and found.goal:
            return RunCheck(command=found.goal, folder=found.info.folder)
    return None


def _find(home: Home, worktree: Worktree, query: str) -> WorktreeSession | None:
    values = {"top": str(worktree.top), "since": worktree.origin.created}
    with read_only(home.database) as sql:
        if (row := sql.execute(query, values).fetchone()) is None:
            return None
        info = catalog.get(sql, row[0])
        saved = branches.slots(sql, info.id).get(GOAL_SLOT)
        goal = json.loads(saved)["goal"]["command"] if saved else ""
        return WorktreeSession(info, statuses(sql, home.runs, [info.id])[info.id], goal)


@dataclass(frozen=True)
class ListedWorktree:
    worktree: Worktree
    changes: status.Status
    session: WorktreeSession | None  # its own, or else the one whose subagent worked in it

    @property
    def session_label(self) -> str:
        used = self.session
        return f"{used.info.id} {used.status.label}" if used else "no session"


def listed(home: Home, folder: str, access: Access) -> tuple[list[ListedWorktree], list[str]]:
    """The repository's worktrees, and a warning for each that git cannot read. Blocks."""
    found, warnings = [], []
    for one in all_of(folder):
        try:
            session = session_of(home, one) or _find(home, one, _PARENT)
            found.append(ListedWorktree(one, status.read(one, access), session))
        except Refused as refusal:
            warnings.append(f"{one.name}: {refusal.text}")
    return found, warnings


def cut_off_landing(home: Home, repository: Repository) -> str | None:
    """The session whose landing was cut off. Opening it finishes that."""
    with suppress(OSError), open(repository.landing_lock, errors="replace") as lock:
        if try_lock(lock) and (session := lock.read().strip()):
            with read_only(home.database) as sql:
                return session if RESTORING in branches.slots(sql, session) else None
    return None


def on_leaving(
    home: Home, folders: Iterable[str], began: float, *, is_saved: bool
) -> Iterator[str]:
    """Say what the folders' worktrees hold that is not landed. Remove those that were made since
    the front end `began`, and never used."""
    for folder in sorted(folders):
        with suppress(Refused):  # `reprise worktrees` says what is wrong
            if (worktree := containing(folder)) is None:
                continue
            access = Access(trust.listed(home))
            name, found = worktree.name, status.read(worktree, access)
            is_new = worktree.origin.created >= began and not worktree.is_in_use()
            if is_new and _is_unused(home, worktree, access, is_saved=is_saved):
                has_changed = found.files or worktree.setup_changes().files
                last = removal.discard(worktree, access)
                kept = f"; what changed during its set-up is in the commit {last[:12]}"
                yield f"the worktree {name} was never used, and is removed" + (
                    kept if has_changed else ""
                )
            elif found.state == "changed":
                yield f"{name} is not landed ({found.summary}): reprise worktrees land {name}"


def _is_unused(home: Home, worktree: Worktree, access: Access, *, is_saved: bool) -> bool:
    """If no saved session did anything in it, its ignored files are from the set-up."""
    if session_of(home, worktree):
        return False
    if not removal.losses(worktree, access, ignored=not is_saved):
        return True
    with suppress(OSError):  # no set-up has ended
        if is_saved and (after_setup := worktree.setup_result.read_text()):
            return after_setup == removal.fingerprint(worktree, access)
    return False
