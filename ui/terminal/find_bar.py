"""Searching the conversation on screen, paging older parts in as far as it takes."""

import re
from typing import Any, ClassVar

import trio

from reprise.ui.terminal.canvas import paint, rule
from reprise.ui.terminal.conversation import ScreenSession
from reprise.ui.terminal.rows import plain
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.transcript.viewport import RowPosition, Viewport
from reprise.ui.terminal.widgets.line_edit import LineEdit
from reprise.ui.terminal.widgets.page import RowWidget, scroll_of

_PAGE_ENTRIES = 500
_BLOCKS_BETWEEN_KEYS = 500
_STEPS = {"enter": -1, "up": -1, "ctrl s": -1, "ctrl p": -1, "down": 1, "ctrl n": 1}


def hits_in(viewport: Viewport, number: int, words: str) -> list[RowPosition]:
    """The rows of a block where `words` begin. It is unfolded if that shows more of them."""
    block = viewport.log[number]
    source = block.source().casefold()
    if not all(word in source for word in words.casefold().split()):
        return []
    # A phrase may be wrapped over two rows, at a space or, if it is long, anywhere.
    letters = r"(?:\n[ │]*)?".join
    pattern = re.compile(r"[\s│]+".join(letters(map(re.escape, w)) for w in words.split()), re.I)

    def rows() -> list[int]:
        text = "\n".join(plain(row).rstrip() for row in viewport.rows_of(number))
        found, row, at = [], 0, 0
        for hit in pattern.finditer(text):
            row, at = row + text.count("\n", at, hit.start()), hit.start()
            found.append(row)
        return list(dict.fromkeys(found))

    shown = rows()
    block.flipped = not block.flipped
    if len(more := rows()) > len(shown):
        shown = more
    else:
        block.flipped = not block.flipped
    return [RowPosition(number, row) for row in shown]


async def search(
    conversation: ScreenSession, words: str, start: RowPosition, step: int
) -> RowPosition | None:
    """The nearest hit before `start` if `step` is -1, or after it if it is 1."""
    viewport = conversation.viewport
    log = viewport.log
    number = min(start.block, log.end - 1)
    while number < log.end and conversation.viewport is viewport:
        if number < log.first:
            if log.older is None:
                break
            await conversation.read_older(_PAGE_ENTRIES)
            continue
        hits = hits_in(viewport, number, words)[::step]
        if hit := next((h for h in hits if (h > start if step > 0 else h < start)), None):
            return hit
        number += step
        if number % _BLOCKS_BETWEEN_KEYS == 0:
            await trio.lowlevel.checkpoint()
    return None


class _FindBar(RowWidget):
    no_cache: ClassVar[list[str]] = ["render"]

    def __init__(self, screen: Screen, words: str) -> None:
        super().__init__()
        self.searching = trio.CancelScope()
        self._screen = screen
        self._line = LineEdit("Find: ")
        self._line.set(words)
        self._outcome = ""
        self._begin(None, -1)

    def render(self, size: Any, focus: bool = False) -> Any:
        width, height = size
        row, column = self._line.row(width)
        hint = rule(width, [("dim", "enter or ↑ older · ↓ newer · esc closes")])
        top = rule(width, right=[("warning", self._outcome)] if self._outcome else [])
        return paint([top, row, hint], width, height, (column, min(1, height - 1)))

    def keypress(self, size: Any, key: str) -> str | None:
        screen, before = self._screen, self._line.text
        viewport = screen.conversations.current.viewport
        if key in _STEPS:
            self._begin(screen.pane.hit, _STEPS[key])
        elif key in ("page up", "page down"):
            viewport.scroll(scroll_of(key, viewport.height) or 0)
        elif not self._line.press(key):
            return key
        elif self._line.text != before:
            self._begin(None, -1)
        return None

    def _begin(self, start: RowPosition | None, step: int) -> None:
        self.searching.cancel()
        self.searching = trio.CancelScope()
        pane, words = self._screen.pane, self._line.text.strip()
        pane.sought = re.compile(re.escape(words), re.I) if words else None
        pane.hit, self._outcome = start, "Searching" if words else ""
        if words:
            self._screen.spawn(self._search, self.searching, words, start, step)

    async def _search(
        self, scope: trio.CancelScope, words: str, start: RowPosition | None, step: int
    ) -> None:
        conversation = self._screen.conversations.current
        with scope:
            await trio.lowlevel.checkpoint()
            hit = await search(
                conversation, words, start or RowPosition(conversation.log.end, 0), step
            )
            if hit is None:
                direction = "older" if step < 0 else "newer"
                self._outcome = f"No {direction} match" if start else "No match"
            else:
                self._outcome, self._screen.pane.hit = "", hit
                conversation.viewport.reveal(hit)


async def show_find(screen: Screen, words: str = "") -> None:
    bar = _FindBar(screen, words)
    try:
        await screen.overlays.show(lambda _: bar, rows=3)
    finally:
        bar.searching.cancel()
        screen.pane.sought = screen.pane.hit = None
