"""A subagent's record: followed live while it runs, and read from the store afterwards."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from reprise.actors.protocol.store import FindSession
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import one_line
from reprise.ui.session.session import Session
from reprise.ui.terminal.canvas import hints, rule
from reprise.ui.terminal.conversation import ScreenSession
from reprise.ui.terminal.rows import Row
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.transcript.pane import Pane, Selected
from reprise.ui.terminal.widgets.page import RowWidget, scroll_of
from reprise.ui.terminal.workers import workers


async def show_record(screen: Screen, record: str) -> None:
    parent = screen.conversations.current
    while True:
        live = [one.record for one in workers(parent) if one.record]
        records = list(dict.fromkeys([*parent.log.records(), *live, record]))
        step = await _show(screen, record, f"{records.index(record) + 1} of {len(records)}")
        if step is None:
            return
        record = records[(records.index(record) + step) % len(records)]


async def _show(screen: Screen, record: str, place: str) -> int | None:
    try:
        conversation = await _read(screen, record)
        await conversation.catch_up()
        return await screen.overlays.show(
            lambda done: _RecordPage(screen, conversation, place, done), rows=None
        )
    finally:
        if shown := screen.conversations.known.pop(record, None):
            screen.spawn(_leave, screen, shown.session)


async def _leave(screen: Screen, record: Session) -> None:
    if record.id not in screen.conversations.known:
        with suppress(Refused):
            await record.leave()


async def _read(screen: Screen, record: str) -> ScreenSession:
    with suppress(Refused):  # it is not running here
        return screen.conversations.of(await screen.client.follow(record))
    info = (await screen.call(FindSession(reference=record, exact=True))).info
    return ScreenSession(Session(screen.client, Snapshot(info=info, tip=info.tip)), screen.services)


class _RecordPage(RowWidget):
    def __init__(
        self, screen: Screen, record: ScreenSession, place: str, done: Callable[[int | None], None]
    ) -> None:
        super().__init__()
        self._screen = screen
        self._record = record
        self._place = place
        self._done = done
        self._pane = Pane()

    def lines(self, width: int, height: int) -> list[Row]:
        view, space = self._record.view, max(1, height - 2)
        rows = self._pane.rows(self._record.viewport, width, space)
        self._record.load_missing()
        title: Row = [("bold", f"Subagent {self._place}")]
        if about := one_line(view.info.gist, 200):
            title.append(("dim", f" · {about}"))
        state: Row = [("accent", "running") if view.state.running else ("dim", "ended")]
        hint: Row = [("dim", hints("esc goes back · ← → others · ctrl+o unfolds", width - 4))]
        return [rule(width, title, state), *rows, *([[]] * (space - len(rows))), rule(width, hint)]

    def keypress(self, size: Any, key: str) -> str | None:
        if key in ("left", "right"):
            self._done(1 if key == "right" else -1)
        elif key == "ctrl o":
            self._pane.unfolded = not self._pane.unfolded
        elif key == "ctrl t":
            self._pane.thinking = not self._pane.thinking
        elif (rows := scroll_of(key, size[1] - 2)) is not None:
            self._record.viewport.scroll(rows)
        else:
            return key
        return None

    def mouse_event(
        self, size: Any, event: str, button: int, col: int, row: int, focus: bool
    ) -> bool:
        target = self._pane.mouse(self._record.viewport, event, button, col, row - 1)
        if isinstance(target, Selected):
            self._screen.spawn(self._screen.copy, target.text)
        elif target is not None:
            self._record.viewport.flip(target)
        return True
