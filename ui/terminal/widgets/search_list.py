"""A list to choose from, narrowed by typing."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from reprise.actors.text.safe_text import inert, one_line
from reprise.ui.terminal.rows import Row, cells, clip, filled, window_top, wrap
from reprise.ui.terminal.widgets.line_edit import LineEdit
from reprise.ui.terminal.widgets.panel import Cursor, Panel, highlighted, hint_rows


@dataclass(frozen=True)
class ListItem:
    key: Any
    label: str
    detail: str = ""
    note: str = ""


def list_height(count: int, most: int = 18) -> int:
    """The rows that a `SearchList` of so many items needs, with its frame and two of hints."""
    return min(most, max(1, count) + 7)


def moved(key: str, index: int, count: int, page: int) -> int | None:
    """Where a key takes the mark, if it is a key that moves it."""
    steps = {"up": -1, "ctrl p": -1, "down": 1, "ctrl n": 1, "page up": -page, "page down": page}
    steps |= {"ctrl home": -count, "ctrl end": count}
    return max(min(index + steps[key], count - 1), 0) if key in steps else None


def with_matches(style: str, text: str, query: str) -> Row:
    if not (words := query.split()):
        return [(style, text)]
    parts = re.split(f"({'|'.join(map(re.escape, words))})", text, flags=re.IGNORECASE)
    return [("list.match" if index % 2 else style, part) for index, part in enumerate(parts)]


class SearchList(Panel):
    """A list of items with a search line. Enter calls `on_choose` with the marked item, and esc
    calls `on_close`; neither closes the list by itself. `actions` maps further keys to a hint and
    to what each does with the marked item.
    """

    def __init__(
        self,
        title: str,
        items: Sequence[ListItem],
        *,
        on_choose: Callable[[ListItem], None],
        on_close: Callable[[], None],
        actions: Mapping[str, tuple[str, Callable[[ListItem], None]]] | None = None,
        empty: str = "Nothing here",
        selected: Any = None,
        query: str = "",
        choose_hint: str = "choose",
    ) -> None:
        super().__init__(title)
        self._actions = {"enter": (choose_hint, on_choose), **(actions or {})}
        self._on_close = on_close
        self._empty = empty
        self._search = LineEdit("Search: ", placeholder="type to narrow the list")
        self._search.set(query)
        self._items = items
        self._status = ""
        self._top = 0
        self._page = 10
        self._narrow(selected)

    @property
    def current(self) -> ListItem | None:
        return self._shown[self._index] if self._shown else None

    def set_items(self, items: Sequence[ListItem]) -> None:
        current, index = self.current, self._index
        self._items = items
        self._narrow(current.key if current else None, index)

    def say(self, text: str) -> None:
        """Show a status line until the next key."""
        self._status = text

    def _narrow(self, key: Any, otherwise: int = 0) -> None:
        words = self._search.text.casefold().split()
        self._shown: list[ListItem] = [
            item
            for item in self._items
            if all(word in f"{item.label} {item.detail} {item.note}".casefold() for word in words)
        ]
        places = (index for index, item in enumerate(self._shown) if item.key == key)
        self._index: int = next(places, max(min(otherwise, len(self._shown) - 1), 0))

    def press(self, key: str) -> bool:
        self._status, query = "", self._search.text
        if key in self._actions:
            if item := self.current:
                self._actions[key][1](item)
        elif (index := moved(key, self._index, len(self._shown), self._page)) is not None:
            self._index = index
        elif key == "esc" and query:
            self._search.set("")
            self.set_items(self._items)
        elif key in ("esc", "ctrl c"):
            self._on_close()
        elif not self._search.press(key):
            return False
        elif self._search.text != query:
            self._narrow(None)
        return True

    def _row(self, item: ListItem, marked: bool, width: int, column: int) -> Row:
        # A label's leading spaces are kept, as they can draw a tree.
        label = re.sub(r"[\n\t]", " ", inert(item.label[: width * 4]))
        label += " " * (column - cells(label))
        note = clip(one_line(item.note, width), width // 2)
        row = [
            ("", "> " if marked else "  "),
            *with_matches("", label, self._search.text),
            *with_matches(
                "list.dim", f"  {one_line(item.detail, width)}".rstrip(), self._search.text
            ),
        ]
        if note:
            row = [*filled(row, width - cells(note) - 2), ("list.dim", f"  {note}")]
        return highlighted(row, width) if marked else row

    def draw(self, width: int, height: int) -> tuple[list[Row], Cursor]:
        search, column = self._search.row(width)
        hints = [(key, hint) for key, (hint, _) in self._actions.items()]
        hints.append(("esc", "clear" if self._search.text else "close"))
        foot = wrap([("", inert(self._status))], width) if self._status else hint_rows(hints, width)
        foot = foot[: max(height - 5, int(height == 5))]
        count = len(self._shown)
        space = self._page = max(height - 3 - len(foot), 1)
        top = self._top = window_top(self._top, self._index, count, space)
        # Details line up, unless that would push them out of sight.
        labels = (
            cells(item.label[:width]) for item in self._shown[top : top + space] if item.detail
        )
        label_width = max((size for size in labels if size <= width // 3), default=0)
        rows = [
            self._row(item, index == self._index, width, label_width)
            for index, item in enumerate(self._shown[top : top + space], top)
        ] or [[("list.dim", "  No matches" if self._items else f"  {inert(self._empty)}")]]
        below = count - top - space
        return [
            search,
            [("list.dim", f"  ↑ {top:,} above" if top else "")],
            *rows,
            *[[]] * (space - len(rows)),
            [("list.dim", f"  ↓ {below:,} below" if below > 0 else "")],
            *foot,
        ], (column, 0)
