"""The menu of `/commands` and `@files` under the input box."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import trio

from reprise.actors.text.cleaning import one_line
from reprise.ui.session.mentions import mention, unfinished_mention
from reprise.ui.terminal.editor.files import FileFinder
from reprise.ui.terminal.rows import Row, cells, clip_row, pad, plain

MENU_ROWS = 8

Commands = Callable[[], Sequence[tuple[str, str]]]


@dataclass(frozen=True)
class Completion:
    label: str
    detail: str
    insertion: str


def command_offers(commands: Sequence[tuple[str, str]], typed: str) -> list[Completion]:
    found = [(name, detail) for name, detail in commands if typed in name]
    found.sort(key=lambda one: (one[0] != typed, not one[0].startswith(typed)))
    return [
        Completion(one_line(f"/{name}", 60), one_line(detail, 200), f"/{name} ")
        for name, detail in found
    ]


def _file_offer(name: str) -> Completion:
    is_folder = name.endswith("/")
    return Completion(name, "", mention(name, finished=False) if is_folder else mention(name) + " ")


class CompletionMenu:
    def __init__(self, commands: Commands, nursery: trio.Nursery, redraw: Callable[[], None]):
        self._commands = commands
        self._nursery = nursery
        self._redraw = redraw
        self._finder = FileFinder()
        self._wanted: tuple[Path, str] | None = None
        self._finding = False
        self.offers: list[Completion] = []
        self.index = 0
        self.start = 0
        """Where the word that an offer would replace begins."""

    @property
    def file_query(self) -> str | None:
        return self._wanted[1] if self._wanted else None

    def close(self) -> None:
        self.offers, self._wanted, self.index = [], None, 0

    def follow(self, before_cursor: str, folder: Path) -> None:
        if re.fullmatch(r"/[^\s/]*", before_cursor):
            self.close()
            self.start, self.offers = 0, command_offers(self._commands(), before_cursor[1:])
        elif found := unfinished_mention(before_cursor):
            if self._wanted is None or found[0] != self.start:
                self.close()
            self.start, self._wanted = found[0], (folder, found[1])
            if not self._finding:
                self._finding = True
                self._nursery.start_soon(self._find)
        else:
            self.close()

    async def _find(self) -> None:
        """One search at a time, however fast the keys come; the last one wins."""
        try:
            while wanted := self._wanted:
                names = await trio.to_thread.run_sync(
                    self._finder.find, *wanted, abandon_on_cancel=True
                )
                if wanted == self._wanted:
                    self.offers, self.index = [_file_offer(name) for name in names], 0
                    self._redraw()
                    return
        finally:
            self._finding = False

    def step(self, by: int) -> None:
        self.index = (self.index + by) % len(self.offers)

    def rows(self, width: int) -> list[Row]:
        top = max(min(self.index - MENU_ROWS // 2, len(self.offers) - MENU_ROWS), 0)
        column = max((cells(offer.label) for offer in self.offers if offer.detail), default=0)
        rows = []
        for index, offer in enumerate(self.offers[top : top + MENU_ROWS], top):
            label = pad(offer.label, column + 2) if offer.detail else offer.label
            row = clip_row([("", f"  {label}"), ("input.hint", offer.detail)], width)
            rows.append([("menu.selected", ">" + plain(row)[1:])] if index == self.index else row)
        if len(self.offers) > MENU_ROWS:
            rows.append([("input.hint", f"  {self.index + 1} of {len(self.offers)}")])
        return rows
