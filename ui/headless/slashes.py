"""Slash commands in the modes that have no screen: each is run or refused, never sent as text."""

import re

from reprise.actors.protocol.arguments import checked_arguments
from reprise.actors.protocol.slash_commands import (
    RESERVED,
    ListSlashCommands,
    RunSlashCommand,
    SlashCommandRan,
    split_command,
)
from reprise.actors.runtime.errors import Refused
from reprise.ui.headless.follower import Follower
from reprise.ui.session.slashes import COMPACT, begins_with_path, not_available


def as_command(typed: str, piped: str, files: tuple[str, ...]) -> RunSlashCommand | None:
    """Only what the user typed can be one. What is piped in may be anyone's text."""
    return RunSlashCommand(line=typed, piped=piped, files=files) if split_command(typed) else None


async def attempt(follower: Follower, command: RunSlashCommand | None) -> SlashCommandRan | None:
    """None if the line is a message after all, because its first word is a path."""
    if command is None:
        return None
    name, words = split_command(command.line) or ("", "")
    if name in COMPACT:
        if command.piped:
            raise Refused("usage", f"/{name} takes no piped input")
        hint = checked_arguments(name, "[hint]", words)
        return SlashCommandRan(text=await follower.compact(hint))
    try:
        return await follower.call(command)
    except Refused as refusal:
        if refusal.code != "missing":
            raise
    if begins_with_path(command.line):
        return None
    session = follower.session.id if follower.session.view.tip else None
    raise Refused("usage", not_available(name, session, await _offered(follower)))


async def refuse_if_command(follower: Follower, piped_line: str) -> None:
    """Piped text may not run a command, and to send one would pretend that it had run."""
    name, _ = split_command(piped_line) or ("", "")
    if name in RESERVED:
        session = follower.session.id if follower.session.view.tip else None
        raise Refused("usage", not_available(name, session))
    if name and name in await _offered(follower):
        raise Refused("usage", f"a piped line cannot run /{name}; use `reprise -p /{name}`")


def plainly(markdown: str) -> str:
    return re.sub(r"\\([!-/:-@\[-`{-~])|\*\*", r"\1", markdown)


async def _offered(follower: Follower) -> list[str]:
    listed = await follower.call(ListSlashCommands())
    return [one.name for one in listed.commands]
