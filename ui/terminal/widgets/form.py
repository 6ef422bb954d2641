"""One question with a line to answer it on. What is typed goes nowhere but to `accept`."""

from collections.abc import Callable

from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import inert
from reprise.ui.terminal.rows import Row, wrap
from reprise.ui.terminal.widgets.line_edit import LineEdit
from reprise.ui.terminal.widgets.panel import Cursor, Panel, hint_rows


class Form(Panel):
    """A question and its `line`. Enter passes the text to `accept`, which may raise `Refused` to
    show a problem and keep the form open. Without a line, the form only shows `about`.
    """

    def __init__(
        self,
        title: str,
        about: str,
        line: LineEdit | None,
        accept: Callable[[str], None],
        problem: str = "",
        hints: tuple[str, str] = ("go on", "back"),
    ) -> None:
        super().__init__(title)
        self._about = about
        self._line = line
        self._accept = accept
        self._problem = problem
        self._hints = [("enter", hints[0]), ("esc", hints[1])]

    def press(self, key: str) -> bool:
        if self._line is None:
            return False
        self._problem = ""
        if key != "enter":
            return self._line.press(key)
        try:
            self._accept(self._line.text.strip())
        except Refused as refusal:
            self._problem = refusal.text
        return True

    def draw(self, width: int, height: int) -> tuple[list[Row], Cursor]:
        about = wrap([("", inert(self._about))], width)
        if self._line is None:
            return [*about, [], *hint_rows(self._hints[1:], width)], None
        line, column = self._line.row(width)
        problem = wrap([("list.error", inert(self._problem))], width)
        rest = [line, *problem, *hint_rows(self._hints, width)]
        about = [*about, []][: max(height - len(rest), 0)] if self._about else []
        return [*about, *rest], (column, len(about))

    def natural_height(self, width: int) -> int:
        return max(len(self.draw(max(width - 4, 1), 100)[0]) + 2, 7)
