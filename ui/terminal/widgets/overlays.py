"""Lists, pages and questions that take the keyboard until they have a result."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import trio
import urwid

from reprise.actors.text.safe_text import inert
from reprise.ui.terminal.rows import Row, wrap
from reprise.ui.terminal.widgets.page import Page
from reprise.ui.terminal.widgets.search_list import ListItem, SearchList, list_height

T = TypeVar("T")
W = TypeVar("W", bound=urwid.Widget)
Height = int | Callable[[int], int] | None  # rows; rows for a width; or the whole screen


@dataclass(frozen=True, eq=False)
class Overlay:
    widget: urwid.Widget
    height: Height
    close: Callable[[Any], None]

    @property
    def fills_screen(self) -> bool:
        return self.height is None and urwid.Sizing.BOX in self.widget.sizing()

    def size(self, width: int, space: int) -> tuple[int] | tuple[int, int]:
        if urwid.Sizing.BOX not in self.widget.sizing():
            return (width,)
        wanted = self.height(width) if callable(self.height) else self.height or space
        return (width, max(1, min(wanted, space)))


class Overlays:
    """The stack of open overlays, of which the top one gets the keys. An overlay is always removed
    when its `show` ends, even by cancellation. `on_change` is called after each opens or closes.
    """

    def __init__(self, on_change: Callable[[], None]) -> None:
        self._stack: list[Overlay] = []
        self._on_change = on_change

    @property
    def top(self) -> Overlay | None:
        return self._stack[-1] if self._stack else None

    @property
    def backdrop(self) -> Overlay | None:
        """The page that a smaller overlay was opened from."""
        return next((one for one in reversed(self._stack[:-1]) if one.fills_screen), None)

    async def show(
        self,
        build: Callable[[Callable[[T | None], None]], W],
        rows: Height,
        meanwhile: Callable[[W], Awaitable[None]] | None = None,
    ) -> T | None:
        """`build` is given the function that closes the widget with a result. `meanwhile` runs
        for as long as the widget is open."""
        result: T | None = None
        closed = trio.Event()

        def close(value: T | None = None) -> None:
            nonlocal result
            if not closed.is_set():
                result = value
                closed.set()
                self._stack.remove(overlay)
                self._on_change()

        widget = build(close)
        overlay = Overlay(widget, rows, close)
        self._stack.append(overlay)
        self._on_change()
        try:
            if meanwhile is None:  # a nursery would let a key slip in before the next overlay
                await closed.wait()
            else:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(meanwhile, widget)
                    await closed.wait()
                    nursery.cancel_scope.cancel()
        finally:
            close()
        return result

    async def choose(
        self, title: str, items: Sequence[ListItem], **options: Any
    ) -> ListItem | None:
        """The `options` are those of a `SearchList`."""

        def build(done: Callable[[ListItem | None], None]) -> SearchList:
            return SearchList(title, items, on_choose=done, on_close=lambda: done(None), **options)

        return await self.show(build, rows=list_height(len(items)))

    async def confirm(
        self,
        question: str,
        detail: str | Callable[[int], list[Row]] = "",
        yes: str = "Yes",
        *,
        by_enter: bool = True,
    ) -> bool:
        """Without `by_enter`, an enter that was pressed twice cannot agree."""

        def body(width: int) -> list[Row]:
            rows = wrap([("bold", inert(question))], width)
            if callable(detail):
                return [*rows, [], *detail(width)]
            return [*rows, *(wrap([("", inert(detail))], width) if detail else [])]

        keys = ("y", "enter") if by_enter else ("y",)
        page = Page(
            [], body, hint=f"{' or '.join(keys)}: {yes} · n or esc: cancel", style="warning"
        )

        def build(done: Callable[[bool | None], None]) -> urwid.Widget:
            page.actions.update(dict.fromkeys(("Y", *keys), lambda: done(True)))
            page.actions.update(dict.fromkeys(("n", "N"), lambda: done(False)))
            return page

        return bool(await self.show(build, rows=page.natural_height))

    async def page(self, title: str, rows: Callable[[int], list[Row]]) -> None:
        page = Page([("bold", inert(title))], rows)

        def build(done: Callable[[None], None]) -> urwid.Widget:
            page.actions["q"] = lambda: done(None)
            return page

        await self.show(build, rows=None)
