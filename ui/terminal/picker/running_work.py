"""The session list's second page: the work that runs in any terminal."""

from collections.abc import Callable
from typing import Literal

from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.figures import counted, short_path
from reprise.actors.text.safe_text import inert, one_line
from reprise.ui.session.overview import Overview, Work
from reprise.ui.terminal.canvas import spread
from reprise.ui.terminal.picker.card_panel import answer_card
from reprise.ui.terminal.picker.session_rows import status_span, title_of
from reprise.ui.terminal.rows import Row, clip_row, window_top, wrap
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.widgets.panel import Cursor, Panel, highlighted, hint_rows
from reprise.ui.terminal.widgets.search_list import moved

Outcome = SessionInfo | Literal["sessions"]


class WorkList(Panel):
    """Stays current while it is open. The mark stays with its conversation as the order changes.
    `on_close` is called with the session to open, "sessions" for the other page, or None."""

    def __init__(self, screen: Screen, on_close: Callable[[Outcome | None], None]) -> None:
        super().__init__("Running work")
        self._screen, self._on_close = screen, on_close
        self._overview = Overview(screen.startup.home)
        self._folder: str | None = screen.view.info.folder  # None: every project
        self._listed: list[Work] | None = None
        self._marked = ""
        self._problem = ""
        self._top = 0

    async def run(self) -> None:
        await self._overview.stay_current(lambda: self._folder, self._update)

    def _update(self) -> None:
        self._listed = listed = self._overview.of_project(self._folder)
        self._marked = listed[self._index].info.id if listed else ""
        self._screen.redraw()

    @property
    def _index(self) -> int:
        ids = (work.info.id for work in self._listed or ())
        return next((at for at, session in enumerate(ids) if session == self._marked), 0)

    def press(self, key: str) -> bool:
        listed, self._problem = self._listed or [], ""
        if key in ("ctrl o", "meta s"):
            self._on_close("sessions" if key == "ctrl o" else None)
        elif key == "tab":
            self._folder = None if self._folder else self._screen.view.info.folder
            self._update()
        elif not listed:
            return False
        elif (index := moved(key, self._index, len(listed), 5)) is not None:
            self._marked = listed[index].info.id
        elif key == "enter" and listed[self._index].state.cards:
            self._screen.spawn(self._answer, listed[self._index])
        elif key in ("enter", "o"):
            self._on_close(listed[self._index].info)
        else:
            return False
        return True

    async def _answer(self, work: Work) -> None:
        try:
            await answer_card(self._screen, self._overview, work)
        except Refused as refusal:
            self._problem = inert(refusal.text)
        self._update()

    def draw(self, width: int, height: int) -> tuple[list[Row], Cursor]:
        listed, index = self._listed or [], self._index
        marked = listed[index] if listed else None
        hints = [("enter", "open")]
        if marked and marked.state.cards:
            hints = [("enter", "answer"), ("o", "open")]
        hints += [("tab", "all projects" if self._folder else "this project")]
        foot = hint_rows([*hints, ("ctrl o", "sessions"), ("esc", "close")], width)
        foot = wrap([("list.error", self._problem)], width) if self._problem else foot
        count = max(1, (height - len(foot) - 1) // 2)
        self._top = window_top(self._top, index, len(listed), count)
        shown = listed[self._top : self._top + count]
        rows = [row for work in shown for row in self._rows(work, width, work is marked)]
        if self._listed == []:
            rows = [[("list.dim", "  Nothing is running")]]
        details = [("list.dim", f"  {index + 1} of {len(listed)} · {self._details(marked)}")]
        gap: list[Row] = [[]] * (height - len(rows) - len(foot) - 1)
        return [*rows, *gap, details if marked else [], *foot], None

    def _rows(self, work: Work, width: int, is_marked: bool) -> list[Row]:
        title = [("", "> " if is_marked else "  "), ("", title_of(work.info))]
        first = spread(title, [status_span(work.status)], width)
        facts = self._overview.facts(work)
        facts += [] if self._folder else [short_path(work.info.folder)]
        rows = [highlighted(first, width) if is_marked else first]
        second = [("list.dim", "    " + " · ".join(facts))]
        if work.waits_for:
            second = clip_row(second, max(width * 2 // 3, width - len(work.waits_for) - 3))
            second += [("list.dim", " · " if facts else ""), ("list.waiting", work.waits_for)]
        return [*rows, second]

    def _details(self, work: Work | None) -> str:
        if work is None:
            return ""
        jobs = len(work.state.running_jobs)
        place = "open now" if work.info.id == self._screen.view.info.id else work.place
        facts = (
            work.info.id,
            place,
            counted(jobs, "job") if jobs else "",
            short_path(work.info.folder),
        )
        return one_line(" · ".join(filter(None, facts)), 300)
