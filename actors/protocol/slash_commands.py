"""The slash commands that a conversation runs: those of its features, files and plugins."""

import re
from dataclasses import dataclass

from pydantic import Field

from reprise.actors.protocol.command import Command
from reprise.actors.protocol.content import Upload
from reprise.actors.runtime.message import Message, Returns

_LINE = re.compile(r"/(\w[\w:-]*)(?:\s+(.*))?", re.DOTALL)  # "/usr/bin is missing" is a message


def split_command(line: str) -> tuple[str, str] | None:
    """The name in lower case and the words after it, if the line has the form of a command."""
    found = _LINE.fullmatch(line)
    return (found[1].lower(), (found[2] or "").strip()) if found else None


@dataclass(frozen=True)
class CommandInfo:
    name: str  # without the slash
    description: str
    usage: str = ""  # a hint at the words that it takes
    source: str = ""  # its file, extension or server; empty for one of Reprise's own


class SlashCommands(Message):
    commands: tuple[CommandInfo, ...]


class ListSlashCommands(Command, Returns[SlashCommands]):
    """As they are now: files are looked at again each time."""

    read_only = True
    reserved: tuple[str, ...] = ()  # the built-in names, which no file or plugin may take


class SlashCommandRan(Message):
    prompted: bool = False  # it became a message to the model, which is saved as a `Prompt` is
    text: str = ""  # Markdown for the user. It is no part of the conversation


class RunSlashCommand(Command, Returns[SlashCommandRan]):
    """Refused as `missing` if the line names no command. The last four fields are as in a
    `Prompt`, whose text is never taken for one."""

    read_only = True
    line: str  # as the user typed it: "/review src/"
    piped: str = ""  # text that goes before the message, and is never expanded
    files: tuple[str, ...] = ()
    uploads: tuple[Upload, ...] = ()
    steer: bool = True
    id: str | None = Field(default=None, max_length=200)

    @property
    def name(self) -> str:
        return (split_command(self.line) or ("", ""))[0]

    @property
    def words(self) -> str:
        return (split_command(self.line) or ("", ""))[1]


class PromptFound(Message):
    saved: bool


class FindPrompt(Command, Returns[PromptFound]):
    """For a client that got no reply: whether the message with this id was saved after all."""

    read_only = True
    id: str


class NotesSaved(Message):
    notes: tuple[str, ...] = ()


class SaveNotes(Command, Returns[NotesSaved]):
    """Before leaving: the model may save project notes, in one request that joins no history. It
    does nothing with memory off, or if nothing was said. `Interrupt` skips it."""
