"""Deleting sessions, on request or by retention, and all that is left of them.

A mark is made before each erasure and removed once its files and words are gone too, so a later
supervisor finishes what a crash cut off.
"""

import math
from collections.abc import Collection, Iterable
from contextlib import suppress

import trio

from reprise.actors.protocol.retention import Due, FindExpired, Pruned, Scrub
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.protocol.store import EraseSession, FindSession, Found, ListSessions
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings import session_files
from reprise.actors.settings.paths import Home
from reprise.actors.settings.retention import Retention
from reprise.supervisor import runs
from reprise.supervisor.rooms import Rooms
from reprise.supervisor.services import Services

_AFTER_OPEN_S = 1.0  # the first prompt is saved first
_TIDY_EVERY_S = 3600.0
_SCRUB_WITHIN_S = 600.0
_LOG_HELD = (
    "another program is reading the database, so deleted words stay in its log for now; "
    "the next start of Reprise clears them"
)


class Deleter:
    def __init__(self, services: Services, rooms: Rooms, *, in_memory: bool) -> None:
        self._services = services
        self._rooms = rooms
        self._marks = services.home.root / "deleting"
        self._tidy_at = math.inf if in_memory else 0.0
        self._in_memory = in_memory
        self._turn = trio.Lock()

    async def delete(self, session: str) -> None:
        room = self._rooms.open_now.get(session)
        if room is not None and room.lease is not None:
            await self._rooms.close(session, "it was deleted")
        async with self._turn:
            folders = []
            try:
                async with self._rooms.borrowed(session) as found:
                    await self._erase(found)
                folders.append(found.info.folder)
            except Refused as refusal:
                if refusal.code != "missing" or room is None:  # an open one may have no message yet
                    raise
            await self._finish([session], folders)

    async def prune(self, sessions: Iterable[Due]) -> Pruned:
        erased: list[SessionInfo] = []
        async with self._turn:
            for due in sessions:
                try:
                    erased += await self._erase_if_due(due)
                except Refused as refusal:
                    if refusal.code not in ("missing", "locked", "fenced"):
                        raise
            if erased:
                await self._finish([one.id for one in erased], {one.folder for one in erased})
        return Pruned(deleted=tuple(one.id for one in erased))

    def opened(self, retention: Retention) -> None:
        """A session has been opened, so somebody's start-up is over."""
        if trio.current_time() >= self._tidy_at and (retention.is_set or self._marked()):
            self._tidy_at = trio.current_time() + _TIDY_EVERY_S
            self._services.nursery.start_soon(self._tidy, retention)

    async def _tidy(self, retention: Retention) -> None:
        services = self._services
        await trio.sleep(_AFTER_OPEN_S)
        with suppress(Refused):  # the next start tries again
            await self._finish_others()
            if retention.is_set:
                expired = await services.store(FindExpired(home=str(services.home.root)))
                if count := len((await self.prune(expired.sessions)).deleted):
                    services.warn(f"retention deleted {count} old session{'s' * (count != 1)}")

    async def _erase_if_due(self, due: Due) -> list[SessionInfo]:
        found = await self._services.store(FindSession(reference=due.session, exact=True))
        owner = found.lease.owner
        if not self._is_due(found.info, due) or (
            owner is not None and runs.sight(self._services.home, owner).alive
        ):
            return []
        async with self._rooms.borrowed(due.session, patient=False) as found:
            if not self._is_due(found.info, due):  # only under the lease is this certain
                return []
            await self._erase(found)
        return [found.info]

    def _is_due(self, info: SessionInfo, due: Due) -> bool:
        is_spared = info.named or info.tags or info.parent or info.id in self._rooms.open_now
        return info.updated == due.updated and not is_spared

    async def _erase(self, found: Found) -> None:
        if not self._in_memory:
            with suppress(OSError):  # deleting is how a full disk is mended
                self._marks.mkdir(exist_ok=True)
                (self._marks / found.info.id).touch()
        erase = EraseSession(session=found.info.id, lease=found.lease, purge=False)
        await self._services.store(erase)

    def _marked(self) -> list[str]:
        return [mark.name for mark in self._marks.glob("*")]

    async def _finish_others(self) -> None:
        async with self._turn:
            gone = []
            for session in self._marked():
                try:
                    found = await self._services.store(FindSession(reference=session, exact=True))
                except Refused as refusal:
                    if refusal.code != "missing":
                        raise
                    if session not in self._rooms.open_now:  # else its id is in use again
                        gone.append(session)
                else:
                    if found.lease.owner is None:  # else its erasure may be on its way
                        (self._marks / session).unlink(missing_ok=True)
            if gone:
                await self._finish(gone, ())

    async def _finish(self, sessions: Collection[str], folders: Iterable[str]) -> None:
        services, home = self._services, self._services.home
        if self._in_memory:  # the data folder's files are other sessions', whatever their ids
            return
        left = await trio.to_thread.run_sync(_remove_files, home, set(sessions))
        for folder in folders:
            if not (await services.store(ListSessions(folder=folder, limit=1))).total:
                home.baseline(folder).unlink(missing_ok=True)
        if (await services.store(Scrub(), _SCRUB_WITHIN_S)).complete:
            for session in sessions:
                (self._marks / session).unlink(missing_ok=True)
        else:
            services.warn(_LOG_HELD)
        for text in left + await trio.to_thread.run_sync(_backups_of, home, sessions):
            services.warn(text)


def _remove_files(home: Home, sessions: Collection[str]) -> list[str]:
    """Returns a line for each copy that stays."""
    from reprise.actors.transcripts import shares

    session_files.remove(home, sessions)
    lines = [f"the export {path} stays" for path in session_files.exports(home, sessions)]
    for session in sessions:
        try:
            _, kept = shares.withdraw(home, session, outside=False)
            lines += [f"the shared copy {path} stays" for path in kept]
        except Refused as refusal:
            lines.append(refusal.text)
    return lines


def _backups_of(home: Home, sessions: Collection[str]) -> list[str]:
    from reprise.actors.store import backups

    only = next(iter(sessions)) if len(sessions) == 1 else None
    return [
        f"the backup {path} still holds {only or f'{count} of the deleted sessions'}"
        for path, count in backups.holding(home.database, sessions).items()
    ]
