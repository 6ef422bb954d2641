"""A titled page of rows that scrolls."""

from collections.abc import Callable
from typing import Any, ClassVar

import urwid

from reprise.ui.terminal.canvas import hints, paint, rule
from reprise.ui.terminal.rows import Row, indented

WHEEL_ROWS = {4: -3, 5: 3}


def scroll_of(key: str, height: int) -> int | None:
    """By how many rows a key scrolls."""
    page_rows, far = max(1, height - 2), 100_000
    steps = {"up": -1, "down": 1, "page up": -page_rows, "page down": page_rows, " ": page_rows}
    return {**steps, "home": -far, "end": far}.get(key)


class RowWidget(urwid.Widget):
    """A box widget that is drawn afresh in each frame, from rows."""

    no_cache: ClassVar[list[str]] = ["render"]
    _selectable = True
    _sizing = frozenset([urwid.Sizing.BOX])

    def lines(self, width: int, height: int) -> list[Row]:
        raise NotImplementedError

    def render(self, size: Any, focus: bool = False) -> urwid.Canvas:
        return paint(self.lines(*size), *size)


class Page(RowWidget):
    """A title, rows that scroll, and a hint. `body` returns the rows for a width, and is called
    again only after `refresh` or a resize. `actions` maps further keys to what they do.
    """

    def __init__(
        self,
        title: Row,
        body: Callable[[int], list[Row]],
        *,
        hint: str = "esc goes back · ↑↓ scroll",
        style: str = "border",
        follows_end: bool = False,
    ) -> None:
        super().__init__()
        self.title = title
        self.band: list[Row] = []  # rows under the title that do not scroll
        self.hint = hint
        self.actions: dict[str, Callable[[], None]] = {}
        self._body = body
        self._style = style
        self._follows_end = follows_end
        self._at_end = follows_end
        self._top = self._last_top = 0
        self._from_end: int | None = None
        self._built: tuple[int, list[Row]] | None = None

    def refresh(self) -> None:
        """The body has changed. The view keeps its distance from the end."""
        self._built = None
        self._from_end = self._last_top - self._top

    @property
    def is_following(self) -> bool:
        return self._at_end

    def natural_height(self, width: int) -> int:
        return len(self._rows(width)) + len(self.band) + 2

    def lines(self, width: int, height: int) -> list[Row]:
        rows, space = self._rows(width), max(1, height - 2 - len(self.band))
        self._last_top = max(0, len(rows) - space)
        if self._from_end is not None:
            self._top, self._from_end = max(0, self._last_top - self._from_end), None
        self._top = self._last_top if self._at_end else min(self._top, self._last_top)
        shown = rows[self._top : self._top + space]
        place: Row = [("dim", f"{self._top + len(shown)}/{len(rows)}")] if self._last_top else []
        return [
            rule(width, self.title, style=self._style),
            *self.band,
            *shown,
            *([[]] * (space - len(shown))),
            rule(
                width, [("dim", hints(self.hint, width - (16 if place else 4)))], place, self._style
            ),
        ]

    def keypress(self, size: Any, key: str) -> str | None:
        if key in self.actions:
            self.actions[key]()
        elif (rows := scroll_of(key, size[1] - 2 - len(self.band))) is not None:
            self._scroll(rows)
        else:
            return key
        return None

    def mouse_event(
        self, size: Any, event: str, button: int, col: int, row: int, focus: bool
    ) -> bool:
        self._scroll(WHEEL_ROWS.get(button, 0))
        return True

    def _scroll(self, rows: int) -> None:
        self._top = max(0, min(self._top + rows, self._last_top))
        self._at_end = self._follows_end and self._top == self._last_top

    def _rows(self, width: int) -> list[Row]:
        if self._built is None or self._built[0] != width:
            self._built = (width, indented(self._body(max(1, width - 3))))
        return self._built[1]
