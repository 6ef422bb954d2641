"""The session that an argument names."""

from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.settings.paths import Home
from reprise.actors.store import catalog
from reprise.actors.store.read_only import read_only


def find(home: Home, reference: str) -> SessionInfo:
    with read_only(home.database) as sql:
        return catalog.find(sql, reference)
