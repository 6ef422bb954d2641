"""The kinds of thing that the screen adds to the table of commands."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from reprise.ui.session.commands.results import Result
from reprise.ui.terminal.transcript.render import Renderers

if TYPE_CHECKING:
    from reprise.ui.terminal.screen import Screen


# It is given the checked words after the name. A result that it returns is shown.
ScreenHandler = Callable[["Screen", str], Awaitable[Result | None]]


@dataclass(frozen=True)
class Key:
    key: str  # as urwid names it
    help: str
    handler: Callable[["Screen"], Awaitable[None]]
    # Without this, the key acts if the input box has no use for it. With it, whenever it holds.
    when: Callable[["Screen"], bool] | None = None
    everywhere: bool = False  # also under a list or a page


@dataclass
class Bindings:
    # By a command's name: those that need the terminal, and those that the screen draws better.
    handlers: dict[str, ScreenHandler]
    keys: dict[str, Key]
    rows: Renderers
    # In a task of its own, whenever a session has come on screen.
    on_show: list[Callable[["Screen"], Awaitable[None]]]
    on_key: list[Callable[["Screen"], None]]
    on_turn_end: list[Callable[["Screen"], Awaitable[None]]]  # of the session on screen
