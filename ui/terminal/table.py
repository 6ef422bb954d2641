"""The tables of slash commands, keys and transcript rows, gathered from `commands/`.

A module there may define `COMMANDS`, `KEYS`, `ROWS`, and the hooks that `Table` lists.
"""

import importlib
import pkgutil
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from reprise.actors.protocol.arguments import checked_arguments
from reprise.actors.protocol.slash_commands import BUILT_IN, CommandInfo
from reprise.actors.runtime.errors import Refused
from reprise.ui.terminal import commands
from reprise.ui.terminal.transcript.render import Renderers

if TYPE_CHECKING:
    from reprise.ui.terminal.screen import Screen


@dataclass(frozen=True)
class SlashCommand:
    name: str
    help: str
    handler: Callable[["Screen", str], Awaitable[None]]  # is given the words after the name
    aliases: tuple[str, ...] = ()
    usage: str = ""  # it names every flag, and is empty if the command takes no words
    attaches: bool = False  # its words become a message, so they are given as marked text


@dataclass(frozen=True)
class Key:
    key: str  # as urwid names it
    help: str
    handler: Callable[["Screen"], Awaitable[None]]
    # Without this, the key acts if the input box has no use for it. With it, whenever it holds.
    when: Callable[["Screen"], bool] | None = None
    everywhere: bool = False  # also under a list or a page


@dataclass
class Table:
    commands: list[SlashCommand] = field(default_factory=list)
    # Those that the conversation on screen runs itself, as it last listed them.
    offered: Sequence[CommandInfo] = BUILT_IN
    keys: dict[str, Key] = field(default_factory=dict)
    rows: Renderers = field(default_factory=dict)
    # Once, when the first session is open.
    on_start: list[Callable[["Screen"], Awaitable[None]]] = field(default_factory=list)
    # In a task of its own, whenever a session has come on screen.
    on_show: list[Callable[["Screen"], Awaitable[None]]] = field(default_factory=list)
    on_key: list[Callable[["Screen"], None]] = field(default_factory=list)
    # False keeps the message in the draft.
    before_prompt: list[Callable[["Screen"], Awaitable[bool]]] = field(default_factory=list)

    def find(self, name: str) -> SlashCommand | None:
        return next((one for one in self.commands if name in (one.name, *one.aliases)), None)

    def check(self, name: str, words: str, files: Sequence[str]) -> str:
        """The words for the handler of a command. Raises `Refused` for what it would ignore."""
        command = self.find(name)
        assert command is not None
        if files and not command.attaches:
            raise Refused("invalid", f"/{name} takes no attachments; leave out the @")
        return checked_arguments(name, command.usage, words)

    def completions(self) -> list[tuple[str, str]]:
        aliases = [
            (alias, f"Same as /{one.name}") for one in self.commands for alias in one.aliases
        ]
        return [(name, about) for name, _, about, _ in self.listed()] + aliases

    def listed(self) -> list[tuple[str, str, str, tuple[str, ...]]]:
        """The name, usage, help and aliases of every command. The screen's own hide any other."""
        own = [(one.name, one.usage, one.help, one.aliases) for one in self.commands]
        offered = (one for one in self.offered if self.find(one.name) is None)
        return sorted([*own, *((one.name, one.usage, one.description, ()) for one in offered)])


def load() -> Table:
    table = Table()
    for found in pkgutil.iter_modules(commands.__path__):
        module = vars(importlib.import_module(f"{commands.__name__}.{found.name}"))
        table.commands += module.get("COMMANDS", ())
        table.keys.update({key.key: key for key in module.get("KEYS", ())})
        table.rows.update(module.get("ROWS", {}))
        for hook in ("on_start", "on_show", "on_key", "before_prompt"):
            if hook in module:
                getattr(table, hook).append(module[hook])
    table.commands.sort(key=lambda command: command.name)
    return table
