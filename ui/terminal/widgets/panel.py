"""The frame that lists and forms are drawn in."""

from collections.abc import Sequence
from typing import Any, ClassVar

import urwid

from reprise.actors.text.safe_text import one_line
from reprise.ui.terminal.canvas import key_label, paint
from reprise.ui.terminal.rows import Row, cells, clip, filled, plain, width_of

# In fewer columns or rows than this, every cell goes to the content.
FRAMED_FROM = (24, 7)

Cursor = tuple[int, int] | None


def highlighted(row: Row, width: int) -> Row:
    return [("list.selected", plain(filled(row, width)))]


def hint_rows(hints: Sequence[tuple[str, str]], width: int, most: int = 3) -> list[Row]:
    """Keys and what they do, on as few rows as they fit."""
    rows: list[Row] = []
    for key, meaning in hints:
        hint = [("", key_label(key)), ("list.dim", f" {meaning}")]
        if rows and width_of(rows[-1] + hint) + 3 <= width:
            rows[-1] += [("list.dim", " · "), *hint]
        else:
            rows.append(hint)
    return rows[:most]


class Panel(urwid.Widget):
    """A framed box with a title. A subclass implements `draw`, and `press`, which returns whether
    it used the key.
    """

    _sizing = frozenset([urwid.Sizing.BOX])
    _selectable = True
    no_cache: ClassVar = ["render"]  # what is shown changes in the background too

    def __init__(self, title: str) -> None:
        super().__init__()
        self.title = title

    def draw(self, width: int, height: int) -> tuple[list[Row], Cursor]:
        raise NotImplementedError

    def press(self, key: str) -> bool:
        raise NotImplementedError

    def keypress(self, size: Any, key: str) -> str | None:
        return None if self.press(key) else key

    def mouse_event(
        self, size: Any, event: str, button: int, col: int, row: int, focus: bool
    ) -> bool:
        wheel = {4: "up", 5: "down"}.get(button)
        return wheel is not None and self.keypress(size, wheel) is None

    def render(self, size: Any, focus: bool = False) -> urwid.Canvas:
        width, height = size
        if not width or not height:
            return urwid.SolidCanvas(" ", width, height)
        framed = width >= FRAMED_FROM[0] and height >= FRAMED_FROM[1]
        inner_width, inner_height = (width - 4, height - 2) if framed else size
        rows, cursor = self.draw(inner_width, inner_height)
        rows = [filled(row, inner_width) for row in [*rows, *[[]] * inner_height][:inner_height]]
        if not focus or (cursor and cursor[1] >= inner_height):
            cursor = None
        if framed:
            title = clip(one_line(self.title, width), width - 6)
            rule = "─" * (width - 5 - cells(title))
            rows = [
                [("list.border", "╭─ "), ("list.title", title), ("list.border", f" {rule}╮")],
                *([("list.border", "│ "), *row, ("list.border", " │")] for row in rows),
                [("list.border", f"╰{'─' * (width - 2)}╯")],
            ]
            cursor = cursor and (min(cursor[0], inner_width) + 2, cursor[1] + 1)
        return paint(rows, width, cursor=cursor)
