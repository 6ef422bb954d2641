"""A slash command, as a feature contributes it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from reprise.actors.protocol.slash_commands import BUILT_IN, CommandInfo


@dataclass(frozen=True)
class Expansion:
    """What the model reads in place of the line that was typed."""

    text: str
    own_turn: bool = False  # during a turn it waits, and never steers


@dataclass(frozen=True)
class Slash:
    info: CommandInfo
    # Is given the words after the name. A string is Markdown for the user, and starts no turn.
    # Raises `Refused` to say why it cannot run.
    run: Callable[[str], Awaitable[Expansion | str]]


def built_in(name: str, run: Callable[[str], Awaitable[Expansion | str]]) -> Slash:
    """The command that `BUILT_IN` describes under this name."""
    return Slash(next(info for info in BUILT_IN if info.name == name), run)
