"""What a submitted text means: a message, a shell command or a slash command."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from reprise.actors.protocol.slash_commands import split_command
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.links import risky_link
from reprise.actors.text.pasted import is_shell_command, unmarked
from reprise.ui.session.mentions import Mentions, find_mentions


@dataclass(frozen=True)
class MessageInput:
    text: str
    mentions: Mentions


@dataclass(frozen=True)
class ShellInput:
    command: str
    shared: bool  # whether the model sees it: `!` and not `!!`
    mentions: ClassVar[Mentions] = Mentions()  # an `@` in it is the shell's


@dataclass(frozen=True)
class CommandInput:
    name: str  # in lower case, without the slash
    arguments: str
    line: str
    mentions: Mentions


Input = MessageInput | ShellInput | CommandInput


def parse_input(marked: str, folder: Path | None = None) -> Input:
    """Only a typed `!`, `/` or `@` is syntax; `text.pasted` marks the pasted ones. Mentions are
    looked for only if there is a `folder`."""
    text = unmarked(marked)
    if is_shell_command(marked):
        shared = not marked.startswith("!!")
        return ShellInput(text[1 if shared else 2 :].strip(), shared)
    mentions = Mentions() if folder is None else find_mentions(marked, folder)
    if marked.startswith("/") and (named := split_command(text.strip())):
        return CommandInput(*named, text.strip(), mentions)
    return MessageInput(text, mentions)


def mentioned_files(mentions: Mentions) -> tuple[str, ...]:
    """Raises `Refused` if a mention finds no file."""
    if mentions.missing:
        raise Refused("invalid", f"{mentions.problem}; to send that as text, leave out the @")
    return mentions.files


async def confirmed_files(
    files: Sequence[str], folder: Path, confirm: Callable[[str], Awaitable[bool]]
) -> tuple[str, ...]:
    """The names to attach, once `confirm` has shown the warning of each risky link and returned
    True. Otherwise it raises `Refused`."""
    links = {file: link for file in files if (link := risky_link(file, folder))}
    for link in links.values():
        if not await confirm(f"{link.warning}."):
            raise Refused("invalid", "the message was not sent")
    return tuple(links[file].target if file in links else file for file in files)
