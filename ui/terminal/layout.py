"""One frame: the transcript gets whatever the parts below it leave."""

from collections.abc import Callable, Sequence
from typing import Any

import trio
import urwid

from reprise.actors.text.safe_text import one_line
from reprise.ui.terminal import status
from reprise.ui.terminal.canvas import hints, paint, rule
from reprise.ui.terminal.rows import Row, clip
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.terminal import Size
from reprise.ui.terminal.widgets.overlays import Overlay
from reprise.ui.terminal.workers import WorkerStrip, workers

_MIN_TRANSCRIPT_ROWS = 3


class ScreenLayout:
    """Composes each frame from the screen's state, and asks for the next if anything moves. It
    remembers where it put things, so that the keyboard can place a click.
    """

    def __init__(self, screen: Screen, on_draw: Callable[[], None]) -> None:
        """`on_draw` is called before each frame, and must not block."""
        self.strip = WorkerStrip()
        self.size: Size = (80, 24)
        self.overlay_top = 0
        self._on_draw = on_draw
        self._screen = screen

    def canvas(self, size: Size) -> urwid.Canvas:
        self.size = width, height = size
        screen, now = self._screen, trio.current_time()
        conversation, overlay = screen.conversations.current, screen.overlays.top
        self._name_window()
        self._on_draw()
        if overlay is not None and overlay.fills_screen:
            self.overlay_top = 0
            return overlay.widget.render(self.size_of(overlay), True)
        above = [[], *status.status_rows(conversation, width, now)]
        footer = self._footer(width, now)
        if overlay is not None:
            panel = overlay.widget.render(self.size_of(overlay), True)
            self.overlay_top = height - len(footer) - panel.rows()
            parts = [panel, paint(footer, width)]
            if (backdrop := screen.overlays.backdrop) and self.overlay_top > 0:
                parts.insert(0, backdrop.widget.render((width, self.overlay_top), False))
            else:
                parts.insert(0, paint(above, width))
        else:
            parts = self._input(above, footer, now)
        if (space := height - sum(part.rows() for part in parts)) > 0:
            rows = screen.pane.rows(conversation.viewport, width, space)
            parts.insert(0, paint(rows, width, space))
        conversation.load_missing()
        if status.is_animated(conversation.view.state):
            screen.terminal.redraw(status.TICK_S - now % status.TICK_S)
        return _stacked(parts, height)

    def size_of(self, overlay: Overlay) -> Any:
        width, height = self.size
        return overlay.size(width, height if overlay.height is None else height - 3)

    def _input(self, above: list[Row], footer: list[Row], now: float) -> list[urwid.Canvas]:
        screen, (width, height) = self._screen, self.size
        conversation = screen.conversations.current
        running = workers(conversation)
        if running:
            screen.terminal.redraw(1 - now % 1)
        if (placeholder := hints(self._placeholder(), width - 2)) != screen.box.placeholder:
            screen.box.placeholder = placeholder
        form = conversation.form
        drafting = not screen.box.is_empty
        box = screen.box.render(
            (width,), self.strip.current(running) is None and (drafting or not form)
        )
        below = [rule(width), *footer, *self.strip.rows(running, width)]
        if form is not None:
            space = height - len(above) - 1 - box.rows() - len(below) - _MIN_TRANSCRIPT_ROWS
            above = above + form.rows(width, space, now, drafting, screen.view.holder is None)
            if wait_s := form.wait_s(now):
                screen.terminal.redraw(wait_s)
        if conversation.viewport.top is not None:  # laying it out tells whether it is at the end
            space = height - len(above) - 1 - box.rows() - len(below)
            screen.pane.rows(conversation.viewport, width, max(1, space))
        title = clip(one_line(conversation.view.info.title, 200), width // 2)
        scrolled = conversation.viewport.top is not None
        more: Row = [("accent", "↓ more below · page down")] if scrolled else []
        top = rule(width, more, [("dim", title)] if title and not (more and width < 60) else [])
        return [paint([*above, top], width), box, paint(below, width)]

    def _footer(self, width: int, now: float) -> list[Row]:
        screen = self._screen
        if now < screen.footer.flash_ends:
            screen.terminal.redraw(screen.footer.flash_ends - now)
        return screen.footer.rows(screen.view, screen.conversations.other_statuses(), width, now)

    def _placeholder(self) -> str:
        view = self._screen.view
        if view.holder is not None:
            return "Enter checks whether it is free"
        if view.state.cards:
            return ""
        if view.state.running and view.state.shell is None:
            return "Enter steers this turn · ctrl+q queues the next"
        return "Ask anything · / commands · @ files · ! shell" if view.tip is None else ""

    def _name_window(self) -> None:
        view = self._screen.view
        mark = "? " if view.state.cards else "● " if view.state.running else ""
        self._screen.terminal.set_title(
            mark + " · ".join(filter(None, (view.info.title, "Reprise")))
        )


def _stacked(parts: Sequence[urwid.Canvas], height: int) -> urwid.Canvas:
    """In a window too low for everything, the top rows are cut off."""
    whole = urwid.CanvasCombine([(part, None, False) for part in parts])
    if (excess := whole.rows() - height) > 0:
        whole.trim(excess)
    if whole.cursor is not None and whole.cursor[1] < 0:
        whole.cursor = None
    return whole
