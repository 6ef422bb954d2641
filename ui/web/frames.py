"""What one connection's page lacks, as a frame.

A frame is the difference between the session and what was sent, and not a list of events. So a slow
page costs no queue, and one that reconnects needs only to name its last entry.
"""

import time
from collections.abc import Sequence
from typing import Any

import trio

from reprise.actors.protocol.content import AssistantMessage, ToolResult
from reprise.actors.protocol.entries import Entry
from reprise.actors.protocol.store import ReadHistory
from reprise.actors.protocol.view import Snapshot
from reprise.actors.transcripts.html.calls import open_call
from reprise.actors.transcripts.html.rows import HtmlRow, Rows
from reprise.actors.transcripts.html.tags import Html, joined
from reprise.ui.session.history import Caller, catch_up
from reprise.ui.web import panels
from reprise.ui.web.attempts import comparison
from reprise.ui.web.page_session import PageSession
from reprise.ui.web.turn_files import turn_files, with_turn_files

PAGE_ENTRIES = 80
_LONGEST_PAGE = 5000


class FrameBuilder:
    def __init__(self, page_session: PageSession, tip: str | None) -> None:
        """`tip` is the last entry that the page has."""
        self.page_session = page_session
        self._tip = tip
        self._rows: Rows | None = None
        self._live: dict[str, str] = {}  # as sent: the open calls' rows, and the notices
        self._sent: dict[str, Any] = {}
        self._last_files: tuple[str | None, Html] = (None, Html())  # with the tip that they are of

    async def frame(self) -> dict[str, Any] | None:
        page_session, view = self.page_session, self.page_session.view
        frame: dict[str, Any] = {}
        entries: Sequence[Entry] | None = None
        if self._rows is not None:
            recent = page_session.session.state.recent
            missed = await catch_up(page_session.session, self._tip, view.tip, PAGE_ENTRIES, recent)
            entries = missed.entries if missed.follows else None
        if entries is None or self._rows is None:
            page = await read_page(page_session.session, view.tip)
            ids = [entry.id for entry in page]
            shown = ids.index(self._tip) + 1 if self._tip in ids else 0
            self._rows, entries = Rows(page_session), page[shown:]
            self._rows.skip(page[:shown])
            if not shown:
                frame, self._live = {"afresh": True, "older": _older(page)}, {}
        # In a thread, since the full screen may share this event loop.
        rows, parts = await trio.to_thread.run_sync(_draw, self._rows, entries, view)
        live = self._live_rows(self._rows, view)
        drawn = dict(await with_turn_files(page_session.session, entries, rows))
        drawn |= {key: html for key, html in live if key in drawn or self._live.get(key) != html}
        parts |= panels.parts(page_session, view) | {"outcome": await self._outcome(view)}
        frame |= {name: part for name, part in parts.items() if self._sent.get(name) != part}
        if not (frame or drawn or view.tip != self._tip):
            return None
        self._tip, self._live, self._sent = view.tip, dict(live), parts
        always = {"session": page_session.id, "tip": view.tip, "now": time.time()}
        return {**frame, **always, "rows": list(drawn.items())}

    async def _outcome(self, view: Snapshot) -> Html:
        """What follows the last row: attempts to choose from, and the last turn's files."""
        end, table = None if view.state.running else view.tip, view.state.attempts
        if end != self._last_files[0]:
            self._last_files = end, await turn_files(self.page_session.session, end, is_last=True)
        is_current = table and (table.is_latest_turn or any(one.worktree for one in table.rows))
        return joined([comparison(table) if table and is_current else None, self._last_files[1]])

    def _live_rows(self, rows: Rows, view: Snapshot) -> list[HtmlRow]:
        live = []
        for call in rows.open_calls.values():
            output = self.page_session.session.state.outputs.get(call.id)
            tail, record = (output.tail, output.record) if output else ("", None)
            html = open_call(call, self.page_session, call.id in view.state.calls, tail, record)
            live.append(HtmlRow(rows.key_of(call), html))
        return [*live, *self.page_session.notices]


async def older_rows(page_session: PageSession, before: str) -> dict[str, Any]:
    page = await read_page(page_session.session, before)
    rows = await trio.to_thread.run_sync(Rows(page_session).draw, page)
    return {"rows": await with_turn_files(page_session.session, page, rows), "older": _older(page)}


async def read_page(store: Caller, tip: str | None) -> Sequence[Entry]:
    """The entries up to `tip`, from a place that parts no result from its call."""
    limit = PAGE_ENTRIES
    while tip is not None:
        page = (await store.call(ReadHistory(tip=tip, limit=limit))).entries
        if _older(page) is None:
            return page
        if whole := without_strays(page):
            return whole
        if limit == _LONGEST_PAGE:
            return page
        limit = min(4 * limit, _LONGEST_PAGE)
    return ()


def without_strays(page: Sequence[Entry]) -> Sequence[Entry]:
    """Without all up to the last result whose call is on an older page."""
    calls: set[str] = set()
    start = 0
    for number, entry in enumerate(page, 1):
        if isinstance(entry.body, AssistantMessage):
            calls.update(call.id for call in entry.body.calls)
        elif isinstance(entry.body, ToolResult) and entry.body.call not in calls:
            start, calls = number, set()
    return page[start:]


def _older(page: Sequence[Entry]) -> str | None:
    return page[0].parent if page else None


def _draw(
    rows: Rows, entries: Sequence[Entry], view: Snapshot
) -> tuple[list[HtmlRow], dict[str, Any]]:
    return rows.draw(entries), {"draft": panels.draft(view.draft)}
