"""The picker inside the terminal: showing it, and acting on what was picked."""

import os
from collections.abc import Awaitable, Callable, Mapping

from reprise.actors.protocol.conversation import Amend
from reprise.actors.protocol.gateway import Activity, DeleteSession
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.protocol.store import Amendment, FindSession, ListSessions
from reprise.actors.protocol.titles import BrowseSessions, SessionPage
from reprise.actors.text.figures import short_path
from reprise.ui.terminal.picker.session_rows import title_of
from reprise.ui.terminal.picker.sessions import Picked, SessionPicker
from reprise.ui.terminal.screen import Screen

_ROWS = 22
_SUCCESSORS = 10


class Host:
    def __init__(self, shell: Screen) -> None:
        self._shell = shell

    @property
    def activity(self) -> Mapping[str, Activity]:
        return self._shell.conversations.activity

    async def browse(self, query: BrowseSessions) -> SessionPage:
        return await self._shell.call(query)

    async def amend(self, session: str, amendment: Amendment) -> None:
        await self._shell.call(Amend(amendment=amendment), session)

    async def delete(self, info: SessionInfo) -> None:
        conversations = self._shell.conversations
        if known := conversations.known.get(info.id):
            known.being_deleted = True
        try:
            await self._shell.call(DeleteSession(session=info.id))
        finally:
            if known:
                known.being_deleted = False
        conversations.forget(info.id)
        if conversations.current.id == info.id:
            successor = await self._available_in(info.folder)
            await conversations.open("existing" if successor else "new", successor or "")

    async def _available_in(self, folder: str) -> str | None:
        listing = await self._shell.call(ListSessions(folder=folder, limit=_SUCCESSORS))
        for session in (listed.info.id for listed in listing.sessions):
            lease = (await self._shell.call(FindSession(reference=session, exact=True))).lease
            if (
                lease.owner is None
                or session in self._shell.link.client.views
                or self._runs(session)
            ):
                return session
        return None

    def _runs(self, session: str) -> bool:
        return session in self.activity and self.activity[session].busy

    def spawn(self, work: Callable[[], Awaitable[None]]) -> None:
        self._shell.spawn(work)

    def redraw(self) -> None:
        self._shell.redraw()


async def pick(shell: Screen, search: str = "", *, summarized: bool = False) -> None:
    info = shell.view.info

    def build(done: Callable[[Picked | None], None]) -> SessionPicker:
        return SessionPicker(
            Host(shell), info.folder, done, current=info.id, search=search, summarized=summarized
        )

    picked = await shell.overlays.show(build, _ROWS, SessionPicker.run)
    if picked and await open_picked(shell, picked.info) and picked.summarized:
        await shell.run("/compact")


async def open_picked(shell: Screen, info: SessionInfo) -> bool:
    conversations, here = shell.conversations, shell.view.info.folder
    there = short_path(info.folder)
    if info.id in conversations.known or os.path.realpath(info.folder) == here:
        await conversations.open("existing", info.id)
    elif os.path.isdir(info.folder):
        await conversations.open("fork", info.id)
        shell.notice(f"This is a copy of {info.id}, which stays in {there}")
    elif await shell.overlays.confirm(
        f"Move “{title_of(info)}” to this folder?", f"Its own folder, {there}, is gone.", "move it"
    ):
        await conversations.open("existing", info.id)
    else:
        return False
    return True
