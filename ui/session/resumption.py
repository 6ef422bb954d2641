"""Whether a session can be opened again, as the database itself has it when a front end leaves."""

from typing import Literal

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.actors.store.read_only import read_only

SavedStatus = Literal["listed", "unlisted", "missing"]


def saved_status(home: Home, session: str) -> SavedStatus:
    try:
        with read_only(home.database) as sql:
            row = sql.execute("SELECT listed FROM sessions WHERE id = ?", (session,)).fetchone()
    except Refused as refusal:
        # A database that is busy, or that a later release has upgraded, has lost nothing.
        return "listed" if refusal.code in ("busy", "newer") else "missing"
    return "missing" if row is None else "listed" if row["listed"] else "unlisted"


def not_saved_text(home: Home, session: str) -> str:
    return f"{session} is not saved: it cannot be found in {home.database}"
