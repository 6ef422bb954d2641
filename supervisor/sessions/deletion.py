"""Deleting sessions, on request or by retention, and all that is left of them.

A mark is made before each erasure and removed once its files and words are gone too, so a later
supervisor finishes what a crash cut off.
"""

import math
import shutil
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager, suppress

import trio

from reprise.actors.protocol.retention import (
    DueSession,
    EraseUnowned,
    FindExpired,
    FindHistoryLines,
    FindSharers,
    Pruned,
    Scrub,
)
from reprise.actors.protocol.store import EraseSession, FindSession, Found, ListSessions
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings import input_history, session_files
from reprise.actors.settings.paths import Home
from reprise.actors.settings.schema import Retention
from reprise.actors.text.figures import counted
from reprise.supervisor.leases import runs
from reprise.supervisor.leases.cleanup import make_room
from reprise.supervisor.services import SupervisorServices
from reprise.supervisor.sessions.registry import SessionRegistry

_AFTER_OPEN_S = 1.0  # the first prompt is saved first
_TIDY_EVERY_S = 3600.0
_SCRUB_WITHIN_S = 600.0
_BATCH_SESSIONS = 20  # in one transaction, for which other terminals wait
_SHARERS_NAMED = 5


class SessionDeleter:
    """Deletes sessions, one request at a time. It never erases one that another owner holds."""

    def __init__(
        self, services: SupervisorServices, registry: SessionRegistry, *, in_memory: bool
    ) -> None:
        self._services = services
        self._registry = registry
        self._marks = services.home.root / "deleting"
        self._tidy_at = math.inf if in_memory else 0.0
        self._in_memory = in_memory
        self._lock = trio.Lock()
        self._erased: dict[str, str | None] = {}  # the folders of those whose files remain

    async def delete(self, session: str) -> None:
        services, opened = self._services, self._registry.sessions.get(session)
        make_room(services.home)
        if opened is not None and opened.lease is not None:
            await self._registry.close(session, "it was to be deleted")
        async with self._lock:
            sharers = (await services.store(FindSharers(session=session))).sessions
            try:
                async with self._registry.borrowed(session) as found, self._erasing((session,)):
                    await self._erase(found)
            except Refused as refusal:
                if refusal.code != "missing" or opened is None:  # an open one may be unsaved
                    raise
                self._erased[session] = None
            await self._finish()
        if sharers:
            names = ", ".join(sharers[:_SHARERS_NAMED])
            if len(sharers) > _SHARERS_NAMED:
                names += f" and {len(sharers) - _SHARERS_NAMED:,} more"
            services.warn(f"the messages that {session} shared with {names} stay there")

    async def prune(self, sessions: Sequence[DueSession], more: bool = False) -> Pruned:
        deleted: list[str] = []
        async with self._lock:
            for start in range(0, len(sessions), _BATCH_SESSIONS):
                deleted += await self._erase_due(sessions[start : start + _BATCH_SESSIONS])
            if not more:
                await self._finish()
        return Pruned(deleted=tuple(deleted))

    def opened(self, retention: Retention) -> None:
        """Apply retention soon, and at most once an hour. Start-up is over by now."""
        if trio.current_time() >= self._tidy_at and (retention.is_set or self._marked()):
            self._tidy_at = trio.current_time() + _TIDY_EVERY_S
            self._services.nursery.start_soon(self._tidy, retention)

    async def _tidy(self, retention: Retention) -> None:
        services = self._services
        await trio.sleep(_AFTER_OPEN_S)
        with suppress(Refused):  # the next start tries again
            query = FindExpired(home=str(services.home.root))
            due = (await services.store(query)).sessions if retention.is_set else ()
            if count := len((await self.prune(due)).deleted):
                services.warn(f"retention deleted {counted(count, 'old session')}")

    async def _erase_due(self, sessions: Sequence[DueSession]) -> list[str]:
        closed = tuple(due for due in sessions if due.session not in self._registry.sessions)
        async with self._erasing(tuple(due.session for due in closed)):
            outcome = await self._services.store(EraseUnowned(sessions=closed))
            self._erased |= outcome.folders
            for due in outcome.leased:
                try:
                    await self._erase_if_abandoned(due)
                except Refused as refusal:
                    if refusal.code not in ("missing", "locked", "fenced"):
                        raise
        return [due.session for due in closed if due.session in self._erased]

    async def _erase_if_abandoned(self, due: DueSession) -> None:
        found = await self._services.store(FindSession(reference=due.session, exact=True))
        owner = found.lease.owner
        if owner is None or not runs.status_of(self._services.home, owner).alive:
            async with self._registry.borrowed(due.session, asks_owner=False) as found:
                # Only under the lease is this certain.
                if due.holds_for(found.info) and due.session not in self._registry.sessions:
                    await self._erase(found)

    async def _erase(self, found: Found) -> None:
        erase = EraseSession(session=found.info.id, lease=found.lease, purge=self._in_memory)
        await self._services.store(erase)
        self._erased[found.info.id] = found.info.folder

    @asynccontextmanager
    async def _erasing(self, sessions: tuple[str, ...]) -> AsyncIterator[None]:
        """Mark sessions that the block may erase, and afterwards remove their lines from the input
        history. Which lines those are can be known only before."""
        services, typed_in = self._services, {}
        history = input_history.history_path(services.home.root)
        if not self._in_memory:
            with suppress(OSError):  # deleting is how a full disk is mended
                self._marks.mkdir(exist_ok=True)
                for session in sessions:
                    (self._marks / session).write_text(services.run.id)
            if lines := await trio.to_thread.run_sync(input_history.read, history):
                query = FindHistoryLines(
                    sessions=sessions, digests=frozenset(map(input_history.digest, lines))
                )
                typed_in = (await services.store(query)).by_session
        yield
        if digests := {one for id in typed_in if id in self._erased for one in typed_in[id]}:
            try:
                await trio.to_thread.run_sync(input_history.forget, history, digests)
            except OSError as error:
                services.warn(f"what you typed stays in {history}: {error.strerror}")

    def _marked(self) -> list[str]:
        return [mark.name for mark in self._marks.glob("*")]

    async def _is_gone(self, session: str) -> bool:
        """Whether a marked session was erased. If nobody is erasing it, its mark is removed."""
        services, mark = self._services, self._marks / session
        try:
            await services.store(FindSession(reference=session, exact=True))
        except Refused as refusal:
            if refusal.code != "missing":
                raise
            return session not in self._registry.sessions  # else its id is in use again
        with suppress(OSError):
            marker = mark.read_text(errors="replace")
            is_theirs = marker.isalnum() and marker != services.run.id
            if not (is_theirs and runs.status_of(services.home, marker).alive):
                mark.unlink()
        return False

    async def _finish(self) -> None:
        """Clear up after what was erased here, and after deletions that a crash cut off."""
        services, home = self._services, self._services.home
        erased, self._erased = self._erased, {}
        if self._in_memory:  # the data folder's files are other sessions', whatever their ids
            return
        marked = [one for one in self._marked() if one not in erased]
        sessions = {*erased, *[one for one in marked if await self._is_gone(one)]}
        if not sessions:
            return
        left = await trio.to_thread.run_sync(_remove_files, home, sessions)
        for folder in set(filter(None, erased.values())):
            query = ListSessions(folder=folder, with_worktrees=False, limit=1)
            if not (await services.store(query)).total:
                try:
                    home.baseline(folder).unlink(missing_ok=True)
                    shutil.rmtree(home.index(folder), ignore_errors=True)
                except OSError as error:
                    left.append(f"{error.filename} stays: {error.strerror}")
        obstacle = (await services.store(Scrub(), _SCRUB_WITHIN_S)).obstacle
        if obstacle is None:
            for session in sessions:
                with suppress(OSError):  # the next start looks again
                    (self._marks / session).unlink()
        else:
            services.warn(f"{obstacle}; the next start of Reprise clears it away")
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
