"""The list of sessions, with what each is doing in whichever terminal runs it."""

import logging
import math
import os
from typing import Any

import trio

from reprise.actors.protocol.events import State
from reprise.actors.protocol.gateway import Owned
from reprise.actors.protocol.store import ListedSession, ListSessions
from reprise.actors.protocol.view import Snapshot
from reprise.actors.text.figures import ago, counted, short_path
from reprise.actors.text.safe_text import one_line
from reprise.actors.transcripts.html.tags import Html, joined, tag
from reprise.supervisor.gateway.survey import survey
from reprise.ui.session.history import Caller
from reprise.ui.web.requests import ReadSessions
from reprise.ui.web.services import WebServices

_FRESH_S = 1.0
_WAIT_S = 0.3  # a frozen supervisor must not hold up a search

log = logging.getLogger(__name__)


class SessionSidebar:
    def __init__(self, services: WebServices, nursery: trio.Nursery) -> None:
        self._services = services
        self._nursery = nursery
        self._active: dict[str, Owned] = {}
        self._surveyed_at = -math.inf
        self._surveying: trio.Event | None = None

    async def list(
        self, gateway: Caller, request: ReadSessions, shown: Snapshot | None
    ) -> dict[str, Any]:
        """The session that is `shown` is known better than the last survey knows it."""
        if self._surveying is None and trio.current_time() - self._surveyed_at > _FRESH_S:
            self._surveying = trio.Event()
            self._nursery.start_soon(self._survey, self._surveying)
            with trio.move_on_after(_WAIT_S):
                await self._surveying.wait()
        folder = None if request.everywhere else self._services.folder
        query = ListSessions(
            folder=folder, words=request.words, limit=request.limit, with_twins=True
        )
        page = await gateway.call(query)
        listed = {one.info.id for one in page.sessions}
        # The store lists a session only once it has a reply.
        unlisted = [
            ListedSession(info=one.info)
            for one in self._active.values()
            if one.info.id not in listed and not request.words and folder in (None, one.info.folder)
        ]
        states = {session: one.state for session, one in self._active.items()}
        if shown is not None:
            states[shown.info.id] = shown.state
        html = joined(
            _item(one, states.get(one.info.id, State()), request.everywhere)
            for one in (*unlisted, *page.sessions)
        )
        return {"html": html, "more": page.total > len(page.sessions)}

    async def _survey(self, done: trio.Event) -> None:
        try:
            running = await survey(self._services.startup.home)
        except* OSError as error:  # the marks are not worth ending the full screen for
            log.warning("cannot tell which sessions are running: %r", error)
            running = []
        owned = (one for supervisor in running for one in supervisor.sessions)
        self._active = {one.info.id: one for one in owned if one.state.busy or one.state.cards}
        self._surveying, self._surveyed_at = None, trio.current_time()
        done.set()


def _item(session: ListedSession, state: State, with_folder: bool) -> Html:
    info = session.info
    doing = "waiting" if state.cards else "running" if state.busy else ""
    title = " · ".join(filter(None, (info.title or info.gist or info.id, session.twin)))
    facts = [ago(info.updated), counted(info.messages, "message")]
    facts += [f"#{name}" for name in info.tags]
    gone = " (gone)" if with_folder and not os.path.isdir(info.folder) else ""
    link = tag(
        "a",
        tag("span.title", one_line(title, 200), dir="auto"),
        tag("span.detail", doing and tag(f"b.{doing}", doing, " "), " · ".join(facts)),
        tag("span.detail", short_path(info.folder), gone) if with_folder else None,
        tag("q", one_line(session.quote, 200), dir="auto") if session.quote else None,
        href=f"#{info.id}",
    )
    return tag("li", link)
