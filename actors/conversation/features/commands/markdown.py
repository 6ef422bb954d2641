"""Slash commands from Markdown files. Each is only text: it runs nothing and reads no file."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import trio

from reprise.actors.conversation.feature import Expansion, Feature, Slash
from reprise.actors.conversation.features.skills.files import normal_name
from reprise.actors.conversation.prompt import front_matter
from reprise.actors.conversation.prompt.documents import Place, Unusable, project_places, reported
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.slash_commands import CommandInfo, split_command
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import clean, one_line

MAX_COMMANDS = 200  # in one place
MAX_EXPANSION_CHARS = 8_000_000
_FOLDERS_WALKED = 100

# A price is no placeholder: not $10, and not $1.50.
_PLACEHOLDER = re.compile(r"(\\?)\$(ARGUMENTS\b|[1-9](?![.,]?\d))")


@dataclass(frozen=True)
class MarkdownCommand:
    info: CommandInfo
    body: str

    async def run(self, words: str) -> Expansion:
        return Expansion(expand(self.body, words))


class MarkdownCommands(Feature):
    """Reads the files each time it is asked, so that an edit applies at once."""

    def __init__(self, services: Services) -> None:
        self._services = services

    async def commands(self) -> Sequence[Slash]:
        where = places(self._services.home.root, self._services.folder)
        if not any(os.path.isdir(place.folder) for place in where):  # it is not worth a thread
            return ()
        found, problems = await trio.to_thread.run_sync(find, where)
        for problem in problems if self._services.delegation is None else ():
            self._services.warn_once(problem)
        return [Slash(one.info, one.run) for one in found]


def places(data: Path, folder: Path) -> list[Place]:
    """Of two commands with one name the first holds, so no project redefines one of the user's."""
    theirs = reversed(project_places(data, folder, ".reprise/commands"))
    return [Place(data / "commands"), *(one for one in theirs if one.folder != data / "commands")]


def find(where: Sequence[Place]) -> tuple[list[MarkdownCommand], list[str]]:
    commands: list[MarkdownCommand] = []
    problems: list[str] = []
    for place in where:
        with reported(place.folder, problems):
            for count, path in enumerate(_files(place)):
                if count == MAX_COMMANDS:
                    raise Unusable(f"it holds more than {count} commands, so the rest are left out")
                with reported(path, problems):
                    commands.append(_read(place, path))
    return commands, problems


def _files(place: Place) -> Iterator[Path]:
    if not os.path.isdir(place.folder):
        return
    place.check(place.folder)
    os.listdir(place.folder)  # `walk` would pass over a folder that cannot be read
    walk = os.walk(place.folder, followlinks=place.project is None)
    for folder, folders, files in islice(walk, _FOLDERS_WALKED):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        names = (name for name in sorted(files) if not name.startswith("."))
        yield from (Path(folder, name) for name in names if name.lower().endswith(".md"))


def _read(place: Place, path: Path) -> MarkdownCommand:
    name = normal_name(":".join(path.relative_to(place.folder).with_suffix("").parts))
    if split_command(f"/{name}") != (name, ""):
        raise Unusable("a command's name has only letters, digits, - and _")
    fields, body = front_matter.split(place.read(path))
    if not body:
        raise Unusable("it has no text")
    description = one_line(fields.get("description") or body.partition("\n")[0].lstrip("# "), 200)
    usage = one_line(fields.get("argument-hint", ""), 40)
    return MarkdownCommand(CommandInfo(name, description, usage, clean(str(path))), body)


def expand(body: str, arguments: str) -> str:
    """In one pass, so that what the user typed is never itself expanded. Nor is any of it lost:
    words that no placeholder takes go at the end."""
    if len(body) + body.count("$") * len(arguments) > MAX_EXPANSION_CHARS:
        raise Refused("invalid", f"it would expand to over {MAX_EXPANSION_CHARS:,} characters")
    used = {found[2] for found in _PLACEHOLDER.finditer(body) if not found[1]}
    if not used:
        rest, words = arguments, []
    else:
        words = _words(arguments) if used != {"ARGUMENTS"} else []
        unused = (word for at, word in enumerate(words, 1) if str(at) not in used)
        rest = "" if "ARGUMENTS" in used else " ".join(unused)

    def fill(found: re.Match[str]) -> str:
        if found[1]:
            return found[0][1:]
        if found[2] == "ARGUMENTS":
            return arguments
        return words[int(found[2]) - 1] if int(found[2]) <= len(words) else ""

    return "\n\n".join(filter(None, (_PLACEHOLDER.sub(fill, body).strip(), rest)))


def _words(arguments: str) -> list[str]:
    """Quotes group words. An apostrophe inside a word, or a backslash, is only itself."""
    found = re.findall(r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)""", arguments)
    return ["".join(groups) for groups in found]
