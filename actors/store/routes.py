"""Reading where a session's text goes, and whether it is confined.

Both are in slots. A session of database format 1 or 2 may have neither, and then its entries say:
each answer has an origin, and the model was told of the sandbox."""

import json
import sqlite3
from contextlib import suppress
from typing import Any

from reprise.actors.protocol.routes import (
    LOCAL,
    ROUTE_SLOT,
    SANDBOX_SLOT,
    ModelRoute,
    ReadSavedChoices,
    SandboxChoice,
    SavedChoices,
)
from reprise.actors.providers import servers

_HAS_SERVER = "json_extract(body, '$.origin.base_url') != ''"
_NEWEST_OF_ALL = """
SELECT body, seq FROM reach CROSS JOIN entries ON seq = entry
WHERE session = :session AND kind = :kind AND {condition} ORDER BY entry DESC LIMIT 1
"""
# The newest such entry, unless an import brought it: that says nothing of this machine.
_NEWEST = f"""
SELECT body FROM ({_NEWEST_OF_ALL}) AS newest WHERE NOT EXISTS (
    SELECT 1 FROM reach CROSS JOIN imports USING (session) WHERE entry = newest.seq AND (
        newest.seq <= (SELECT seq FROM entries WHERE id = imports.tip)
        OR imports.tip = (SELECT tip FROM sessions WHERE id = :session)))
"""


def read_saved_choices(sql: sqlite3.Connection, query: ReadSavedChoices) -> SavedChoices:
    return SavedChoices(
        route=route_of(sql, query.session), sandboxed=_is_sandboxed(sql, query.session)
    )


def route_of(sql: sqlite3.Connection, session: str) -> ModelRoute | None:
    if saved := _slot(sql, session, ROUTE_SLOT):
        return ModelRoute.model_validate_json(saved)
    if answer := _newest(sql, session, "assistant", _HAS_SERVER):
        with suppress(ValueError):  # a bundle may have brought any text for an address
            server = servers.of_origin(answer["origin"]["base_url"])
            # The local model's answers have the name of its file, by which it cannot be fetched.
            return ModelRoute(
                server=server, model="" if server == LOCAL else answer["origin"]["model"]
            )
    return None


def copy(sql: sqlite3.Connection, source: str, fork: str) -> None:
    """A fork keeps what its source does, even if it lacks the entries that say so."""
    kept = read_saved_choices(sql, ReadSavedChoices(session=source))
    confined = SandboxChoice(enabled=kept.sandboxed)
    for key, value in ((ROUTE_SLOT, kept.route), (SANDBOX_SLOT, confined)):
        if value is not None:
            sql.execute("REPLACE INTO slots VALUES (?, ?, ?)", (fork, key, value.model_dump_json()))


def is_held_with(sql: sqlite3.Connection, session: str, server: str, *, imported: bool) -> bool:
    """Whether the session's text may go to `server`. An import that has had no turn here may if
    `imported` says so, or if that server wrote its last answer, which only a bundle tells."""
    if route := route_of(sql, session):
        return route.server == server
    if imported:
        return True
    answer = _newest(sql, session, "assistant", _HAS_SERVER, _NEWEST_OF_ALL)
    with suppress(ValueError):
        return answer is not None and servers.of_origin(answer["origin"]["base_url"]) == server
    return False


def _is_sandboxed(sql: sqlite3.Connection, session: str) -> bool:
    if saved := _slot(sql, session, SANDBOX_SLOT):
        return SandboxChoice.model_validate_json(saved).enabled
    told = _newest(sql, session, "reminder", "json_extract(body, '$.topic') = 'sandbox'")
    return told is not None and told["text"].startswith("You work in a sandbox")


def _slot(sql: sqlite3.Connection, session: str, key: str) -> str | None:
    query = "SELECT value FROM slots WHERE session = ? AND key = ?"
    row = sql.execute(query, (session, key)).fetchone()
    return row[0] if row else None


def _newest(
    sql: sqlite3.Connection, session: str, kind: str, condition: str, template: str = _NEWEST
) -> Any:
    query = template.format(condition=f"iif(json_valid(body), {condition}, 0)")
    row = sql.execute(query, {"session": session, "kind": kind}).fetchone()
    return json.loads(row[0]) if row else None
