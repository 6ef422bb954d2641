"""A slash command, as a feature contributes it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from reprise.actors.protocol.slash_commands import CommandInfo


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
    """Its description and its usage are in the front ends' table, which checks its words."""
    return Slash(CommandInfo(name, ""), run)
