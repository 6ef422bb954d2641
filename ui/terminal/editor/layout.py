"""Where each character of the input box is drawn."""

from collections.abc import Callable
from dataclasses import dataclass, field

from reprise.actors.text.safe_text import visible
from reprise.ui.terminal.rows import Row, cells, clip, graphemes, window_top

MAX_ROWS = 10
PROMPT = "› "


@dataclass(frozen=True, slots=True)
class Glyph:
    offset: int
    """From the start of its line."""
    style: str
    text: str
    width: int


@dataclass
class WrappedLine:
    """One row on the screen. The last row of a line of text ends in a glyph for the cursor."""

    start: int
    glyphs: list[Glyph] = field(default_factory=list)

    def row(self) -> Row:
        return [(glyph.style, glyph.text) for glyph in self.glyphs]

    def column_of(self, position: int) -> int:
        return sum(glyph.width for glyph in self.glyphs if self.start + glyph.offset < position)

    def position_at(self, column: int) -> int:
        for glyph in self.glyphs:
            column -= glyph.width
            if column < 0:
                break
        return self.start + glyph.offset


class TextLayout:
    """Wraps the input box's text into rows, and scrolls them. `label` returns the text that is
    shown for a fold's stand-in, and None for any other character.
    """

    def __init__(self, label: Callable[[str], str | None]) -> None:
        self._label = label
        self._known: dict[tuple[str, int], list[list[Glyph]]] = {}
        self._top = 0

    def draw(self, text: str, cursor: int, width: int) -> tuple[list[Row], tuple[int, int]]:
        """The rows in sight, scrolled no more than it takes, and the cursor's place in them."""
        lines = self.lines(text, width)
        row = line_of(lines, cursor)
        top = self._top = window_top(self._top, row, len(lines), MAX_ROWS)
        rows: list[Row] = [[("", "  "), *line.row()] for line in lines[top : top + MAX_ROWS]]
        rows[0][0] = ("input.hint", "↑ ") if top else ("input.prompt", PROMPT)
        if top + MAX_ROWS < len(lines):
            rows[-1][0] = ("input.hint", "↓ ")
        return rows, (min(len(PROMPT) + lines[row].column_of(cursor), width - 1), row - top)

    def lines(self, text: str, width: int) -> list[WrappedLine]:
        """Only the lines of text that changed since the last call are measured again."""
        width = max(width - len(PROMPT), 1)
        known, self._known = self._known, {}
        lines, start = [], 0
        for source in text.split("\n"):
            key = (source, width)
            rows = self._known[key] = known.get(key) or self._wrap(source, width)
            lines += [WrappedLine(start, glyphs) for glyphs in rows]
            start += len(source) + 1
        return lines

    def _glyph(self, offset: int, grapheme: str, width: int) -> Glyph:
        if label := self._label(grapheme[0]):
            style, shown = "input.token", label
        else:
            shown = "    " if grapheme == "\t" else visible(grapheme)
            style = "" if shown == grapheme else "input.hint"
        shown = clip(shown, width)
        return Glyph(offset, style, shown, cells(shown))

    def _wrap(self, source: str, width: int) -> list[list[Glyph]]:
        rows: list[list[Glyph]] = [[]]
        offset = used = word_start = 0
        for grapheme in (*graphemes(source), " "):
            glyph = self._glyph(offset, grapheme, width)
            offset += len(grapheme)
            if used + glyph.width > width:
                word = rows[-1][word_start:] if word_start and glyph.width == 1 else []
                del rows[-1][len(rows[-1]) - len(word) :]
                rows.append(word)
                used, word_start = sum(one.width for one in word), 0
            rows[-1].append(glyph)
            used += glyph.width
            if grapheme == " " or glyph.width > 1:
                word_start = len(rows[-1])
        return rows


def line_of(lines: list[WrappedLine], position: int) -> int:
    starts = (line.start + line.glyphs[0].offset for line in lines)
    return sum(start <= position for start in starts) - 1
