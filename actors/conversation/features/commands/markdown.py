"""Slash commands from Markdown files."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import trio

from reprise.actors.conversation.feature import Expansion, Feature, Slash
from reprise.actors.conversation.features.commands.inclusions import Inclusions
from reprise.actors.conversation.prompt import front_matter
from reprise.actors.conversation.prompt.documents import (
    Place,
    Unusable,
    markdown_files,
    normal_name,
    places_of,
    reported,
)
from reprise.actors.conversation.prompt.front_matter import Definition
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.slash_commands import CommandInfo, split_command
from reprise.actors.text.safe_text import clean, one_line

MarkdownCommand = tuple[CommandInfo, Definition]


class MarkdownCommands(Feature):
    """Reads the files each time it is asked, so that an edit applies at once."""

    def __init__(self, services: Services, inclusions: Inclusions) -> None:
        self._services = services
        self._inclusions = inclusions

    def configure(self) -> None:
        """The start names what is broken, and what waits for trust."""
        if self._services.delegation is None:
            self._report(*find(self._places()))

    async def commands(self) -> Sequence[Slash]:
        if not (where := self._places()):  # it is not worth a thread
            return ()
        found, problems = await trio.to_thread.run_sync(find, where)
        self._report(found, problems)
        return [Slash(info, partial(self._run, one), agent=one.place.agent) for info, one in found]

    def _places(self) -> list[Place]:
        services = self._services
        return places_of("commands", services.home.root, services.folder, services.environment)

    def _report(self, found: Sequence[MarkdownCommand], problems: Sequence[str]) -> None:
        for problem in problems:
            self._services.warn_once(problem)
        self._inclusions.warn_of_waiting(definition for _, definition in found)

    async def _run(self, definition: Definition, words: str) -> Expansion:
        filled = self._inclusions.fill(definition, words)
        text = "\n\n".join(filter(None, (filled.text, filled.rest)))
        return self._inclusions.expansion(definition, filled, text)


def find(where: Sequence[Place]) -> tuple[list[MarkdownCommand], list[str]]:
    commands: list[MarkdownCommand] = []
    problems: list[str] = []
    for place in where:
        with reported(place.folder, problems):
            for path in markdown_files(place):
                with reported(path, problems):
                    commands.append(_read(place, path))
    return commands, problems


def _read(place: Place, path: Path) -> MarkdownCommand:
    parts = path.relative_to(place.folder).with_suffix("").parts
    name = normal_name(":".join(parts)).replace(".", ":")
    if split_command(f"/{name}") != (name, ""):
        raise Unusable("a command's name has only letters, digits, - and _")
    definition = front_matter.read(place, path)
    if not definition.body:
        raise Unusable("it has no text")
    description = one_line(definition.fields.get("description") or definition.first_line, 200)
    usage = one_line(definition.fields.get("argument-hint", ""), 40)
    return CommandInfo(name, description, usage, clean(str(path))), definition
