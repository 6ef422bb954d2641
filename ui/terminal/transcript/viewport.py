"""A window on a log. Its cost follows the rows in view, however long the conversation is."""

from typing import NamedTuple

from reprise.ui.terminal.rows import Row
from reprise.ui.terminal.transcript.blocks import Block
from reprise.ui.terminal.transcript.log import BlockLog
from reprise.ui.terminal.transcript.render import RenderOptions

_LAID_OUT_BLOCKS = 400
_READ_AHEAD_BLOCKS = 30


class RowPosition(NamedTuple):
    block: int
    row: int  # -1 is the blank row above the block


class Viewport:
    """The rows of a log that are in view. It lays out no other blocks, and follows the end until it
    is scrolled."""

    def __init__(self, log: BlockLog, folder: str = "") -> None:
        self.log = log
        self.top: RowPosition | None = None  # None follows the end
        self.options = RenderOptions(80, folder=folder)
        self.height = 1
        self.shown: list[tuple[RowPosition, Row]] = []
        self._laid_out: dict[Block, None] = {}  # least recently used first

    @property
    def wants_older(self) -> bool:
        top = self.shown[0][0].block if self.shown else self.log.first
        return self.log.older is not None and top < self.log.first + _READ_AHEAD_BLOCKS

    def lay_out(self, options: RenderOptions, height: int) -> list[tuple[RowPosition, Row]]:
        self.options, self.height = options, height
        if self.top is not None:
            self.shown = self._from(self.top, height + 1)
            if len(self.shown) > height:
                self.shown.pop()
                return self.shown
            self.top = None
        self.shown = self._before(RowPosition(self.log.end, -1), height)
        return self.shown

    def scroll(self, rows: int) -> None:
        """Negative is towards the start."""
        if not self.lay_out(self.options, self.height):
            return
        top = self.shown[0][0]
        if rows < 0 and (above := self._before(top, -rows)):
            self.top = above[0][0]
        elif rows > 0 and self.top is not None:
            self.top = self._from(top, rows + 1)[-1][0]

    def flip(self, block: Block) -> None:
        """Fold or unfold one block. What is above it stays where it is."""
        before = block.rows(self.options)
        block.flipped = not block.flipped
        if self.shown and block.rows(self.options) != before:
            self.top = self.shown[0][0]

    def reveal(self, place: RowPosition) -> None:
        above = self._before(place, self.height // 2)
        self.top = above[0][0] if above else place

    def rows_of(self, number: int) -> list[Row]:
        block = self.log[number]
        self._laid_out.pop(block, None)
        self._laid_out[block] = None
        if len(self._laid_out) > _LAID_OUT_BLOCKS:
            oldest = next(iter(self._laid_out))
            del self._laid_out[oldest]
            oldest.release()
        return block.rows(self.options)

    def _span(self, number: int) -> tuple[int, list[Row]]:
        """A block's rows, and the row that it starts at."""
        rows, family = self.rows_of(number), self.log[number].family
        if not rows or number == self.log.first:
            return 0, rows
        joined = family and family == self.log[number - 1].family
        return (0 if joined and len(self.rows_of(number - 1)) == 1 else -1), rows

    def _from(self, place: RowPosition, count: int) -> list[tuple[RowPosition, Row]]:
        found: list[tuple[RowPosition, Row]] = []
        for number in range(max(place.block, self.log.first), self.log.end):
            start, rows = self._span(number)
            if number == place.block:
                start = max(start, min(place.row, len(rows) - 1))
            for row in range(start, min(len(rows), start + count - len(found))):
                found.append((RowPosition(number, row), rows[row] if row >= 0 else []))
            if len(found) >= count:
                break
        return found

    def _before(self, place: RowPosition, count: int) -> list[tuple[RowPosition, Row]]:
        found: list[tuple[RowPosition, Row]] = []
        for number in range(min(place.block, self.log.end - 1), self.log.first - 1, -1):
            start, rows = self._span(number)
            end = min(place.row, len(rows)) if number == place.block else len(rows)
            for row in reversed(range(max(start, end - count + len(found)), end)):
                found.append((RowPosition(number, row), rows[row] if row >= 0 else []))
            if len(found) >= count:
                break
        return found[::-1]
