"""The list of sessions, with the status of each."""

import os
from typing import Any

import trio

from reprise.actors.protocol.sessions import Lease
from reprise.actors.protocol.store import ListedSession, ListSessions
from reprise.actors.protocol.view import Snapshot
from reprise.actors.text.figures import ago, counted, short_path
from reprise.actors.text.safe_text import one_line
from reprise.actors.transcripts.html.tags import Html, joined, tag
from reprise.supervisor.leases import runs
from reprise.supervisor.leases.rules import holder_of
from reprise.ui.session.history import Caller
from reprise.ui.web.requests import ReadSessions
from reprise.ui.web.services import WebServices


async def list_sessions(
    gateway: Caller, services: WebServices, request: ReadSessions, shown: Snapshot | None
) -> dict[str, Any]:
    query = ListSessions(
        folder=None if request.everywhere else services.folder,
        words=request.words,
        in_tools=True,
        limit=request.limit,
        with_twins=True,
    )
    page = await gateway.call(query)

    def draw() -> Html:
        unsent = services.drafts.unsent()
        return joined(
            _item(
                one, shown, request.everywhere, _holder(services, one.lease), one.info.id in unsent
            )
            for one in page.sessions
        )

    return {"html": await trio.to_thread.run_sync(draw), "more": page.total > len(page.sessions)}


def _holder(services: WebServices, lease: Lease) -> str:
    if lease.owner is None:
        return ""
    if lease.socket == services.client.launched.socket:
        return "Held here"
    status = runs.status_of(services.startup.home, lease.owner)
    return f"Held by {holder_of(lease.owner, status).description}" if status.alive else ""


def _item(
    session: ListedSession, shown: Snapshot | None, with_folder: bool, holder: str, has_draft: bool
) -> Html:
    info = session.info
    live = shown.state.status if shown and shown.info.id == info.id else None
    status = live or session.status  # the store hears of a change a moment later
    mark = tag(f"b.{status.phase}", status.label, " ") if status.phase != "done" else None
    title = " · ".join(filter(None, (info.title or info.gist or info.id, session.twin)))
    facts = [ago(info.updated), counted(info.messages, "message")]
    if has_draft:
        facts.append("draft")
    facts += [f"#{name}" for name in info.tags]
    gone = " (gone)" if with_folder and not os.path.isdir(info.folder) else ""
    link = tag(
        "a",
        tag("span.title", one_line(title, 200), dir="auto"),
        tag("span.detail", mark, " · ".join(facts)),
        tag("span.detail.holder", holder) if holder else None,
        tag("span.detail", short_path(info.folder), gone) if with_folder else None,
        tag("q", one_line(session.quote, 200), dir="auto") if session.quote else None,
        href=f"#{info.id}",
    )
    return tag("li", link)
