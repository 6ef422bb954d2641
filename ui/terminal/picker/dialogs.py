"""Showing the session picker or the matches of /recall, and opening what was picked."""

import os
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from reprise.actors.protocol.conversation import Amend
from reprise.actors.protocol.gateway import Activity, DeleteSession
from reprise.actors.protocol.recall import ReadHits, SearchSessions
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.protocol.store import Amendment, FindSession, ListSessions, SessionList
from reprise.actors.store.folders import in_main_checkout
from reprise.actors.text.figures import short_path
from reprise.ui.terminal.picker.matches import MatchList, PickedMatch
from reprise.ui.terminal.picker.running_work import WorkList
from reprise.ui.terminal.picker.session_rows import title_of
from reprise.ui.terminal.picker.sessions import PickedSession, SessionPicker
from reprise.ui.terminal.screen import Screen

_ROWS = 22
_SUCCESSORS = 10


class ScreenPickerHost:
    """The `SessionSource` of a real screen. Deleting the current session opens another."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen

    @property
    def activity(self) -> Mapping[str, Activity]:
        return self._screen.conversations.activity

    async def browse(self, query: ListSessions) -> SessionList:
        return await self._screen.call(query)

    async def amend(self, session: str, amendment: Amendment) -> None:
        await self._screen.call(Amend(amendment=amendment), session)

    async def delete(self, info: SessionInfo) -> None:
        conversations = self._screen.conversations
        if known := conversations.known.get(info.id):
            known.being_deleted = True
        try:
            await self._screen.call(DeleteSession(session=info.id))
        finally:
            if known:
                known.being_deleted = False
        conversations.forget(info.id)
        if conversations.current.id == info.id:
            successor = await self._available_in(info.folder)
            await conversations.open("existing" if successor else "new", successor or "")

    async def _available_in(self, folder: str) -> str | None:
        listing = await self._screen.call(ListSessions(folder=folder, limit=_SUCCESSORS))
        for session in (listed.info.id for listed in listing.sessions):
            lease = (await self._screen.call(FindSession(reference=session, exact=True))).lease
            if (
                lease.owner is None
                or session in self._screen.conversations.known
                or self._runs(session)
            ):
                return session
        return None

    def _runs(self, session: str) -> bool:
        return session in self.activity and self.activity[session].busy

    def spawn(self, work: Callable[[], Awaitable[None]]) -> None:
        self._screen.spawn(work)

    def redraw(self) -> None:
        self._screen.redraw()


async def pick(
    screen: Screen, search: str = "", *, summarized: bool = False, running: bool = False
) -> None:
    """With `running`, it begins on the page of running work."""
    info = screen.view.info
    sessions = partial(
        SessionPicker,
        ScreenPickerHost(screen),
        info.folder,
        current=info.id,
        search=search,
        summarized=summarized,
    )
    picked: PickedSession | SessionInfo | str | None = "running" if running else "sessions"
    while isinstance(picked, str):
        if picked == "running":
            picked = await screen.overlays.show(partial(WorkList, screen), _ROWS, WorkList.run)
        else:
            picked = await screen.overlays.show(sessions, _ROWS, SessionPicker.run)
    if isinstance(picked, SessionInfo):  # a copy would not be the work that runs
        await screen.conversations.open("existing", picked.id)
    elif picked and await open_picked(screen, picked.info) and picked.summarized:
        await screen.run("/compact")


async def open_picked(screen: Screen, info: SessionInfo) -> bool:
    conversations, here = screen.conversations, screen.view.info.folder
    there = short_path(info.folder)
    is_near = in_main_checkout(os.path.realpath(info.folder)) == in_main_checkout(here)
    if info.id in conversations.known or (is_near and os.path.isdir(info.folder)):
        await conversations.open("existing", info.id)
    elif os.path.isdir(info.folder):
        await conversations.open("fork", info.id)
        screen.notice(f"This is a copy of {info.id}, which stays in {there}")
    elif await screen.overlays.confirm(
        f"Move “{title_of(info)}” to this folder?", f"Its own folder, {there}, is gone.", "move it"
    ):
        await conversations.open("existing", info.id)
    else:
        return False
    return True


async def show_matches(screen: Screen, words: str) -> None:
    matches = (await screen.call(SearchSessions(words=words))).matches
    if not matches.total:
        screen.flash("No conversation has all of those words in one message")
        return

    def build(done: Callable[[PickedMatch | None], None]) -> MatchList:
        async def serve(query: SearchSessions | ReadHits) -> None:
            panel.take(query, await screen.call(query))

        ask = partial(screen.spawn, serve)
        panel = MatchList(words, screen.view.info.folder, matches, ask, done)
        return panel

    chosen = await screen.overlays.show(build, _ROWS)
    if chosen is None:
        return
    if chosen.tip is not None:
        await screen.conversations.open("fork", chosen.info.id, chosen.tip)
        screen.notice(f"A copy of {chosen.info.id} up to that match; the original is unchanged")
    elif not await open_picked(screen, chosen.info):
        return
    if chosen.summarized:
        await screen.run("/compact")
