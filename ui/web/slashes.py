"""Slash commands that are typed into the page."""

from collections.abc import Iterator, Sequence

from reprise.actors.protocol.arguments import checked_arguments
from reprise.actors.protocol.slash_commands import (
    CommandInfo,
    ListSlashCommands,
    RunSlashCommand,
    split_command,
)
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.cleaning import one_line
from reprise.actors.transcripts.html.prose import prose
from reprise.actors.transcripts.html.tags import Html, tag
from reprise.ui.session.client import SessionClient

_IN_THE_SCRIPT = ("new", "clear", "jobs", "tasks")  # they come this far only with words after them
_OWN = (
    CommandInfo("compact", "Replace older messages with a summary, to make room", "[hint]"),
    CommandInfo("help", "List the commands and keys"),
    CommandInfo("jobs", "List, read and stop background jobs"),
    CommandInfo("new", "Start a new session; this one goes on"),
)
_KEYS = (
    ("enter", "Send; during a turn, steer it"),
    ("alt+enter", "Queue the message as the next turn"),
    ("shift+enter", "A new line"),
    ("esc", "Stop the turn or the compaction"),
    ("page up, down", "Scroll the conversation"),
    ("alt+a", "Go to the card"),
    ("ctrl+k", "Search the sessions"),
    ("alt+n, alt+j", "A new session; the jobs"),
)


async def run(client: SessionClient, session: str, command: RunSlashCommand) -> Html | None:
    """What it has to tell the user, which is no part of the conversation."""
    line = command.line
    name, words = split_command(line) or ("", "")
    if name in _IN_THE_SCRIPT:
        raise Refused("invalid", f"on this page, /{name} takes no words")
    if name == "help":
        checked_arguments(name, "", words)
        commands = (await client.call(ListSlashCommands(), session)).commands
        return _notice(line, tag("dl.help", *_help(commands)))
    try:
        ran = await client.call(command, session)
    except Refused as refusal:
        if refusal.code != "missing":
            raise
        text = f"there is no /{name} on this page; /help lists what works outside the terminal"
        raise Refused("missing", text) from None
    return _notice(line, prose(ran.text)) if ran.text else None


def _notice(line: str, body: Html) -> Html:
    return tag("div.notice", tag("p.argument", one_line(line, 200)), body)


def _help(commands: Sequence[CommandInfo]) -> Iterator[Html]:
    by_name = {one.name: one for one in (*commands, *_OWN)}
    terms = [(f"/{name} {one.usage}", one.description) for name, one in sorted(by_name.items())]
    shell = ("!command", "Run it; with !!, keep its output from the model")
    for term, meaning in (*terms, shell, *_KEYS):
        yield tag("dt", term.strip())
        yield tag("dd", one_line(meaning, 300))
