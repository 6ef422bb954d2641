"""What the screen adds to the table of commands, gathered from the modules of `commands/`.

A module there may define `HANDLERS`, `KEYS`, `ROWS`, and the hooks that `Bindings` lists.
"""

import importlib
import pkgutil
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from reprise.ui.session.commands.results import Result
from reprise.ui.terminal import commands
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
    handlers: dict[str, ScreenHandler] = field(default_factory=dict)
    keys: dict[str, Key] = field(default_factory=dict)
    rows: Renderers = field(default_factory=dict)
    # In a task of its own, whenever a session has come on screen.
    on_show: list[Callable[["Screen"], Awaitable[None]]] = field(default_factory=list)
    on_key: list[Callable[["Screen"], None]] = field(default_factory=list)


def load() -> Bindings:
    bindings = Bindings()
    for found in pkgutil.iter_modules(commands.__path__):
        module = vars(importlib.import_module(f"{commands.__name__}.{found.name}"))
        bindings.handlers.update(module.get("HANDLERS", {}))
        bindings.keys.update({key.key: key for key in module.get("KEYS", ())})
        bindings.rows.update(module.get("ROWS", {}))
        for hook in ("on_show", "on_key"):
            if hook in module:
                getattr(bindings, hook).append(module[hook])
    return bindings
