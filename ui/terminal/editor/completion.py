"""The menu of `/commands` and `@files` under the input box."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import trio

from reprise.actors.text.safe_text import inert, one_line
from reprise.ui.session.file_finder import FileFinder
from reprise.ui.session.mentions import completed_mention, mention, unfinished_mention
from reprise.ui.terminal.rows import Row, cells, clip_row, pad, plain

MENU_ROWS = 8
_MOST_RESOURCES = 50

Commands = Callable[[], Sequence[tuple[str, str]]]
Resources = Callable[[], Awaitable[Mapping[str, str]]]


@dataclass(frozen=True)
class Completion:
    label: str
    detail: str
    insertion: str


def _command_completions(commands: Sequence[tuple[str, str]], typed: str) -> list[Completion]:
    found = [(name, detail) for name, detail in commands if typed in name]
    found.sort(key=lambda one: (one[0] != typed, not one[0].startswith(typed)))
    return [
        Completion(one_line(f"/{name}", 60), one_line(detail, 200), f"/{name} ")
        for name, detail in found
    ]


def _resource_completions(titles: Mapping[str, str], typed: str) -> list[Completion]:
    """A template is completed up to its first variable."""
    parts = typed.lower().split(":")
    found = (one for one in titles.items() if all(it in " ".join(one).lower() for it in parts))
    completions = []
    for name, title in sorted(found)[:_MOST_RESOURCES]:
        start, brace, _ = name.partition("{")
        insertion = mention(inert(start), finished=not brace) + ("" if brace else " ")
        completions.append(Completion(one_line(name, 80), title, insertion))
    return completions


class CompletionMenu:
    """The completions of the word before the cursor. Files are searched for in a thread, so no key
    waits for them, and `redraw` is called when they arrive. `commands` returns each command's name
    and description. `resources` returns the titles of MCP servers' resources by name; it is awaited
    once for each mention, and they follow the files.
    """

    def __init__(
        self,
        commands: Commands,
        resources: Resources | None,
        nursery: trio.Nursery,
        redraw: Callable[[], None],
    ):
        self._commands = commands
        self._resources = resources
        self._titles: Mapping[str, str] = {}
        self._nursery = nursery
        self._redraw = redraw
        self._finder = FileFinder()
        self._wanted: tuple[Path, str] | None = None
        self._finding = False
        self.items: list[Completion] = []
        self.index = 0
        self.start = 0
        """Where the word that a completion would replace begins."""

    @property
    def file_query(self) -> str | None:
        return self._wanted[1] if self._wanted else None

    def close(self) -> None:
        self.items, self._wanted, self.index = [], None, 0

    def follow(self, before_cursor: str, folder: Path) -> None:
        if re.fullmatch(r"/[^\s/]*", before_cursor):
            self.close()
            self.start, self.items = 0, _command_completions(self._commands(), before_cursor[1:])
        elif found := unfinished_mention(before_cursor):
            if self._wanted is None or found[0] != self.start:
                self.close()
                if self._resources is not None:
                    self._nursery.start_soon(self._list_resources, self._resources)
            self.start, self._wanted = found[0], (folder, found[1])
            self._find_soon()
        else:
            self.close()

    def _find_soon(self) -> None:
        if not self._finding:
            self._finding = True
            self._nursery.start_soon(self._find)

    async def _list_resources(self, resources: Resources) -> None:
        if (titles := await resources()) != self._titles:
            self._titles = titles
            self._find_soon()

    async def _find(self) -> None:
        """One search at a time, however fast the keys come; the last one wins."""
        try:
            while wanted := self._wanted:
                names = await trio.to_thread.run_sync(
                    self._finder.find, *wanted, abandon_on_cancel=True
                )
                if wanted == self._wanted:
                    self.items = [Completion(name, "", completed_mention(name)) for name in names]
                    self.index = 0
                    self.items += _resource_completions(self._titles, wanted[1])
                    self._redraw()
                    return
        finally:
            self._finding = False

    def step(self, by: int) -> None:
        self.index = (self.index + by) % len(self.items)

    def rows(self, width: int) -> list[Row]:
        top = max(min(self.index - MENU_ROWS // 2, len(self.items) - MENU_ROWS), 0)
        column = max((cells(one.label) for one in self.items if one.detail), default=0)
        rows = []
        for index, one in enumerate(self.items[top : top + MENU_ROWS], top):
            label = pad(one.label, column + 2) if one.detail else one.label
            row = clip_row([("", f"  {label}"), ("input.hint", one.detail)], width)
            rows.append([("menu.selected", ">" + plain(row)[1:])] if index == self.index else row)
        if len(self.items) > MENU_ROWS:
            rows.append([("input.hint", f"  {self.index + 1} of {len(self.items)}")])
        return rows
