"""A conversation's slash commands, for the modes that have no screen."""

import re

from reprise.actors.protocol.knowledge import RunSlashCommand, SlashCommandRan, split_command
from reprise.actors.runtime.errors import Refused
from reprise.ui.headless.follower import Follower


def as_command(typed: str, piped: str, files: tuple[str, ...]) -> RunSlashCommand | None:
    """Only what the user typed can be one. What is piped in may be anyone's text."""
    return RunSlashCommand(line=typed, piped=piped, files=files) if split_command(typed) else None


async def attempt(follower: Follower, command: RunSlashCommand | None) -> SlashCommandRan | None:
    """None if the conversation has no such command."""
    if command is None:
        return None
    try:
        return await follower.meanwhile(lambda: follower.client.call(command, follower.session))
    except Refused as refusal:
        if refusal.code != "missing":
            raise
        return None


def plainly(markdown: str) -> str:
    return re.sub(r"\\([!-/:-@\[-`{-~])|\*\*", r"\1", markdown)
