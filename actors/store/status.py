"""The status of saved sessions. It only reads, and imports nothing heavy.

No supervisor is asked. A status comes from the session's saved work and its owner's kernel lock,
or else from the way that its last turn ended.
"""

import fcntl
import json
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from reprise.actors.protocol.status import Phase, Status, status_of


class Unfinished(NamedTuple):
    work: dict[str, Any] | None  # a `SavedWork`, which the first release did not keep
    status: Status
    is_held: bool  # by a living supervisor


def statuses(
    sql: sqlite3.Connection, runs: Path | None, sessions: Sequence[str] | None = None
) -> defaultdict[str, Status]:
    """Of these sessions, or of all. Those that are done have no row to read, so they cost nothing.
    `runs` holds the supervisors' folders; it is None for a database that has only one."""
    some = "" if sessions is None else " WHERE session IN (SELECT value FROM json_each(?))"
    values = () if sessions is None else (json.dumps(sessions),)
    endings = dict(sql.execute(f"SELECT session, ending FROM endings{some}", values).fetchall())
    ended = cache(Status)
    found = defaultdict(lambda: ended("done"), {one: ended(endings[one]) for one in endings})
    found.update({session: one.status for session, one in unfinished(sql, runs).items()})
    return found


def unfinished(sql: sqlite3.Connection, runs: Path | None) -> dict[str, Unfinished]:
    """The sessions that have work on record, under way or cut off. Subagents are left out."""
    slots: defaultdict[tuple[str, str | None, Phase], dict[str, Any]] = defaultdict(dict)
    for session, owner, ending, key, value in sql.execute(
        "SELECT id, owner, coalesce(ending, 'done'), key, value FROM slots INDEXED BY slots_of_work"
        " CROSS JOIN sessions ON id = slots.session LEFT JOIN leases ON leases.session = id"
        " LEFT JOIN endings ON endings.session = id"
        " WHERE key IN ('work', 'cut_off', 'turn', 'plan_card') AND parent IS NULL"
        " AND json_type(iif(json_valid(value), value, '0')) = 'object'"
    ):
        slots[session, owner, ending][key] = json.loads(value)
    is_alive = cache(lambda owner: runs is None or _is_locked(runs / owner / "pulse"))
    return {
        session: _judge(saved, ending, owner is not None and is_alive(owner))
        for (session, owner, ending), saved in slots.items()
    }


def _judge(slots: dict[str, Any], ending: Phase, is_held: bool) -> Unfinished:
    work, turn, has_owner = slots.get("work"), slots.get("turn"), is_held
    if "cut_off" in slots and not (work and work.get("status")):  # it was only opened since
        work, has_owner = slots["cut_off"], False
    doing = Status(**work["status"]) if work and work.get("status") else None
    if doing is None and turn is not None and not turn.get("asking"):
        doing = Status("working")
    elif turn is not None or "plan_card" in slots:
        ending = "waiting_for_you"  # the card comes back in whichever terminal opens the session
    return Unfinished(work, status_of(ending, doing, has_owner=has_owner), is_held)


def _is_locked(pulse: Path) -> bool:
    """The kernel frees the lock when its holder dies, so a reused pid misleads nobody."""
    try:
        with pulse.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
