"""The list of sessions, with the status of each."""

import os
from typing import Any

from reprise.actors.protocol.store import ListedSession, ListSessions
from reprise.actors.protocol.view import Snapshot
from reprise.actors.text.figures import ago, counted, short_path
from reprise.actors.text.safe_text import one_line
from reprise.actors.transcripts.html.tags import Html, joined, tag
from reprise.ui.session.history import Caller
from reprise.ui.web.requests import ReadSessions


async def list_sessions(
    gateway: Caller, folder: str, request: ReadSessions, shown: Snapshot | None
) -> dict[str, Any]:
    query = ListSessions(
        folder=None if request.everywhere else folder,
        words=request.words,
        limit=request.limit,
        with_twins=True,
    )
    page = await gateway.call(query)
    html = joined(_item(one, shown, request.everywhere) for one in page.sessions)
    return {"html": html, "more": page.total > len(page.sessions)}


def _item(session: ListedSession, shown: Snapshot | None, with_folder: bool) -> Html:
    info = session.info
    live = shown.state.status if shown and shown.info.id == info.id else None
    status = live or session.status  # the store hears of a change a moment later
    mark = tag(f"b.{status.phase}", status.label, " ") if status.phase != "done" else None
    title = " · ".join(filter(None, (info.title or info.gist or info.id, session.twin)))
    facts = [ago(info.updated), counted(info.messages, "message")]
    facts += [f"#{name}" for name in info.tags]
    gone = " (gone)" if with_folder and not os.path.isdir(info.folder) else ""
    link = tag(
        "a",
        tag("span.title", one_line(title, 200), dir="auto"),
        tag("span.detail", mark, " · ".join(facts)),
        tag("span.detail", short_path(info.folder), gone) if with_folder else None,
        tag("q", one_line(session.quote, 200), dir="auto") if session.quote else None,
        href=f"#{info.id}",
    )
    return tag("li", link)
