"""The list that /tree, /rewind and /fork pick a point from."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import trio

from reprise.actors.protocol.rewind import Point, ReadTree, SearchTree, SetLabel, Tree
from reprise.ui.session.commands.results import Choice
from reprise.ui.session.commands.rewind import NEWEST_ENTRIES, read_points
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.widgets.form import Form
from reprise.ui.terminal.widgets.line_edit import LineEdit
from reprise.ui.terminal.widgets.search_list import ListItem, SearchList, list_height

_TYPING_PAUSE_S = 0.2
_LONG_MESSAGES = 1000

Close = Callable[[Point | None], None]
Actions = Mapping[str, tuple[str, Callable[[ListItem], None]]]


async def pick(
    screen: Screen,
    title: str,
    choices_of: Callable[[Tree], dict[Point, Choice]],
    words: str,
    actions: Callable[[Close], Actions],
    on_filter: Callable[[], None] | None = None,
) -> Point | None:
    # A long session opens on its newest messages, and the rest follows.
    is_long = screen.view.info.messages > _LONG_MESSAGES
    tree = await read_points(screen.session, NEWEST_ENTRIES if is_long else None)
    first = choices_of(tree)

    def items_of(tree: Tree) -> list[ListItem]:
        return [
            ListItem(point, one.numbered_label, note=one.note)
            for point, one in choices_of(tree).items()
        ]

    def build(close: Close) -> PointList:
        points = PointList(
            screen,
            title,
            tree,
            items_of,
            words=words,
            selected=next((point for point, one in first.items() if one.is_current), None),
            actions=actions(close),
            on_close=lambda: close(None),
            on_filter=on_filter,
        )
        if is_long:
            screen.spawn(points.load_all)
        return points

    return await screen.overlays.show(build, rows=22 if is_long else list_height(len(first), 22))


class PointList(SearchList):
    """The start of each message is searched at once, and the rest when typing pauses."""

    def __init__(
        self,
        screen: Screen,
        title: str,
        tree: Tree,
        items_of: Callable[[Tree], list[ListItem]],
        *,
        words: str,
        selected: Point | None,
        actions: Actions,
        on_close: Callable[[], None],
        on_filter: Callable[[], None] | None = None,
    ) -> None:
        self._screen = screen
        self._tree = tree
        self._items_of = items_of
        self._on_filter = on_filter
        self._points = items_of(tree)
        hint, choose = actions["enter"]
        keys = {**actions, "L": ("label", lambda item: screen.spawn(self._label, item.key))}
        if on_filter is not None:
            keys["ctrl u"] = ("only yours", lambda _: None)
        super().__init__(
            title,
            self._points,
            on_choose=choose,
            on_close=on_close,
            actions=keys,
            selected=selected,
            query=words,
            choose_hint=hint,
        )
        screen.spawn(self._search_deeper, self._search.text)

    def press(self, key: str) -> bool:
        words = self._search.text
        if key == "ctrl u" and self._on_filter is not None:
            self._on_filter()
            self._draw_again()
            return True
        taken = super().press(key)
        if self._search.text != words:
            self.set_items(self._points)
            self._screen.spawn(self._search_deeper, self._search.text)
        return taken

    async def load_all(self) -> None:
        title, self.title = self.title, f"{self.title} · reading the rest"
        self._tree = await self._screen.call(ReadTree(session=self._screen.view.info.id))
        self.title = title
        self._draw_again()

    def _draw_again(self) -> None:
        marked = self.current.key.id if self.current else None
        self._items = self._points = self._items_of(self._tree)
        keys = (item.key for item in self._points if item.key.id == marked)
        self._narrow(next(keys, None), self._index)
        self._screen.spawn(self._search_deeper, self._search.text)

    async def _search_deeper(self, words: str) -> None:
        await trio.sleep(_TYPING_PAUSE_S)
        if not words.strip() or words != self._search.text:
            return
        found = await self._screen.call(SearchTree(session=self._screen.view.info.id, words=words))
        if words == self._search.text:
            wanted = words.casefold().split()
            self.set_items(
                [
                    replace(item, note=f"…{words}…")
                    if item.key.id in found.entries
                    and not all(word in item.label.casefold() for word in wanted)
                    else item
                    for item in self._points
                ]
            )

    async def _label(self, point: Point) -> None:
        screen, old = self._screen, self._tree.labels.get(point.id, "")
        line = LineEdit("Label: ", old, placeholder="empty removes it")
        label: str | None = await screen.overlays.show(
            lambda done: Form("Label this message", "", line, done, hints=("save", "cancel")), 7
        )
        if label is not None:
            await screen.call(SetLabel(entry=point.id, label=label))
            labels = (await screen.call(ReadTree(session=screen.view.info.id, last=0))).labels
            self._tree = self._tree.model_copy(update={"labels": labels})
            self._draw_again()
