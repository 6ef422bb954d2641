"""A viewport as the user handles it: folding, the mouse, and what is marked."""

import re
from dataclasses import dataclass

from reprise.ui.terminal.canvas import restyled
from reprise.ui.terminal.rows import Row, head, plain
from reprise.ui.terminal.transcript.blocks import Block
from reprise.ui.terminal.transcript.render import RenderOptions
from reprise.ui.terminal.transcript.viewport import RowPosition, Viewport
from reprise.ui.terminal.widgets.page import WHEEL_ROWS

Point = tuple[RowPosition, int]  # a row, and a character in it
_MARGIN = re.compile(r"^(  │ |[›↳] |  )")


@dataclass(frozen=True)
class Selected:
    text: str


class Pane:
    def __init__(self) -> None:
        self.unfolded = False
        self.thinking = False
        self.sought: re.Pattern[str] | None = None
        self.hit: RowPosition | None = None
        self._pressed: Point | None = None
        self._dragged: Point | None = None

    def rows(self, viewport: Viewport, width: int, height: int) -> list[Row]:
        shown = viewport.lay_out(
            RenderOptions(width, self.unfolded, self.thinking, viewport.options.folder), height
        )
        return [self._marked(place, row) for place, row in shown]

    def mouse(
        self, viewport: Viewport, event: str, button: int, column: int, row: int
    ) -> Block | Selected | None:
        """A block that was clicked, or text that was dragged over."""
        if button in WHEEL_ROWS:
            viewport.scroll(WHEEL_ROWS[button])
            return None
        if not viewport.shown:
            return None
        place, spans = viewport.shown[min(max(row, 0), len(viewport.shown) - 1)]
        point = (place, len(head(plain(spans), column)))
        if event.endswith("press") and button == 1:
            inside = 0 <= row < len(viewport.shown)
            self._pressed, self._dragged = point if inside else None, None
        elif event.endswith("drag") and self._pressed:
            self._dragged = point
            viewport.scroll(-1 if row <= 0 else int(row >= viewport.height))
        elif event.endswith("release") and self._pressed:
            pressed, dragged = self._pressed, self._dragged
            self._pressed = self._dragged = None
            if dragged and dragged != pressed:
                return Selected(_between(viewport, min(pressed, dragged), max(pressed, dragged)))
            if place.row >= 0 and place.block < viewport.log.end:
                return viewport.log[place.block]
        return None

    def _marked(self, place: RowPosition, row: Row) -> Row:
        if self.sought is not None:
            style = "match.current" if place == self.hit else "match"
            for found in self.sought.finditer(plain(row)):
                row = restyled(row, *found.span(), style)
        if self._pressed and self._dragged:
            (first, start), (last, end) = sorted((self._pressed, self._dragged))
            if first <= place <= last:
                end = end + 1 if place == last else len(plain(row))
                row = restyled(row, start if place == first else 0, end, "selection")
        return row


def _between(viewport: Viewport, first: Point, last: Point) -> str:
    """Without the transcript's own margin, so that code can be pasted as it is."""
    lines = []
    for number in range(max(first[0].block, viewport.log.first), last[0].block + 1):
        if number >= viewport.log.end:
            break
        for index, row in enumerate([[], *viewport.rows_of(number)], -1):
            if first[0] <= (place := RowPosition(number, index)) <= last[0]:
                text = plain(row)
                margin = len(text) - len(_MARGIN.sub("", text))
                start = max(margin, first[1] if place == first[0] else 0)
                lines.append(text[start : last[1] + 1 if place == last[0] else None].rstrip())
    return "\n".join(lines).strip("\n")
