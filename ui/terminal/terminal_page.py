"""The page of a job that runs in a terminal: its screen, with the keys passed on to it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import trio

from reprise.actors.protocol.console import ConsoleView, Keystrokes, UserInput
from reprise.actors.protocol.job import JobInfo
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import inert, one_line
from reprise.ui.terminal.editor.pastes import Paste
from reprise.ui.terminal.rows import Row, fold
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.widgets.page import Page

_REFRESH_S = 0.15
_LEAVE = "ctrl ]"
_HINT = "ctrl+] goes back · other keys go to the job"
_PASSWORD_HINT = "ctrl+] goes back · a password: the model will not see it"
_NAMED = ("enter", "tab", "esc", "backspace", "delete", "shift tab", "page up", "page down")
_CURSOR = ("up", "down", "left", "right", "home", "end")


class TerminalPage(Page):
    """Takes every key but the one that leaves it. Once the job has ended it goes on taking them, so
    that the rest of a password cannot land in the input box."""

    takes_interrupt = True

    def __init__(self, job: JobInfo, close: Callable[[None], None]) -> None:
        title: Row = [("accent", f"● {job.id} "), ("bold", one_line(job.label, 200))]
        super().__init__(title, self._screen_rows, hint=_HINT, follows_end=True)
        self.view = ConsoleView(text="")
        self.typed: list[Keystrokes] = []
        self.pressed = trio.Event()
        self._close = close

    def keypress(self, size: Any, key: str) -> str | None:
        if key == _LEAVE or (self.view.ended and key in ("esc", "ctrl c")):
            self._close(None)
        elif isinstance(key, Paste):
            self.typed.append(Keystrokes(text=key.text.removeprefix(key.lead)))
        elif len(key) == 1 or key in (*_NAMED, *_CURSOR) or key[:-1] == "ctrl ":
            self.typed.append(Keystrokes(keys=(key,)))
        self.pressed.set()
        return None

    def _screen_rows(self, width: int) -> list[Row]:
        lines = inert(self.view.text).split("\n")
        row, column = self.view.cursor or (-1, 0)
        lines += [""] * (row + 1 - len(lines))
        rows: list[Row] = [[("", line)] for line in lines]
        if row >= 0 and not self.view.ended:
            line = lines[row].ljust(column + 1)
            rows[row] = [("", line[:column]), ("selection", line[column]), ("", line[column + 1 :])]
        return [folded for one in rows for folded in fold(one, width) or [[]]]


async def show_terminal(screen: Screen, job: JobInfo) -> None:
    session = screen.conversations.current.id
    pages: list[TerminalPage] = []

    async def exchange(page: TerminalPage) -> ConsoleView:
        typed, page.typed, page.pressed = tuple(page.typed), [], trio.Event()
        with trio.CancelScope(shield=True, relative_deadline=5):  # leaving loses no key
            return await screen.call(UserInput(job=job.id, typed=typed), session)
        return page.view

    async def follow(page: TerminalPage) -> None:
        while not page.view.ended:
            try:
                view = await exchange(page)
            except Refused:
                runs = any(one.id == job.id and one.state == "running" for one in jobs())
                view = page.view.model_copy(update={"ended": not runs})
            if view != page.view:
                page.view, page.hint = view, _PASSWORD_HINT if view.wants_password else _HINT
                if view.ended:
                    page.hint = "it has ended · esc goes back"
                page.refresh()
                screen.redraw()
            with trio.move_on_after(_REFRESH_S):
                await page.pressed.wait()

    def jobs() -> tuple[JobInfo, ...]:
        return screen.view.state.jobs

    def build(close: Callable[[None], None]) -> TerminalPage:
        pages.append(TerminalPage(job, close))
        return pages[0]

    await screen.overlays.show(build, None, follow)
    if pages[0].typed:
        with suppress(Refused):
            await exchange(pages[0])
