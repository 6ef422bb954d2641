"""The commands that show and write the instruction files."""

import os
from collections.abc import Sequence
from pathlib import Path

from reprise.actors.conversation.feature import Expansion, Feature, Slash, built_in
from reprise.actors.conversation.features.instructions.nested import TOPIC
from reprise.actors.conversation.features.notes.notebook import (
    as_note,
    locked_for_writing,
    replace_file,
)
from reprise.actors.conversation.inbox import InboxItem
from reprise.actors.conversation.prompt import instructions
from reprise.actors.conversation.prompt.builder import PromptBuilder
from reprise.actors.conversation.prompt.documents import (
    Place,
    Unusable,
    enclosed,
    literal,
    read_bytes,
)
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.entries import Note
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import repository_root
from reprise.actors.text.figures import counted
from reprise.actors.text.safe_text import clean
from reprise.actors.text.tokens import estimate
from reprise.actors.tools.base import ToolError
from reprise.actors.tools.textfile import Edit, TextFile

MAX_LINE_CHARS = 2000

_BOOTSTRAP = """\
{task} Coding agents read that file at the start of every session in this project.

Look first: the README, the build and CI files, the layout, a few typical source files and tests, \
and any rules written for other tools. Then write what a capable newcomer could not quickly guess:
- the exact commands to build, lint and test, and to run one test;
- where things are, and how the main parts fit together;
- conventions and traps that are particular to this project.

State only what you saw in the files. Leave out general advice, and stay under about 60 lines. \
Change no other file."""
_DRAFT = "Write a first version of {path}."
_IMPROVE = (
    "Read {path}, and add what it lacks. Keep what it says, unless you find that it is wrong."
)


def with_line(data: bytes, line: str) -> bytes:
    """In the file's own encoding and line endings, and with all its other bytes as they were."""
    file = TextFile.of("it", data)
    if file is None:
        raise Unusable("it is not a text file")
    if line in map(str.strip, file.text.split("\n")):
        return data
    last = file.text.rstrip().rpartition("\n")[2].lstrip()
    wanted = 0 if not last else 1 if last.startswith(("- ", "* ")) else 2
    there = file.text[len(file.text.rstrip()) :].count("\n")
    end = len(file.text)
    try:
        return file.edited([Edit(end, end, "\n" * (wanted - there) + line + "\n")])
    except ToolError as error:
        raise Unusable(str(error)) from None


class InstructionCommands(Feature):
    def __init__(self, services: Services, prompt_builder: PromptBuilder) -> None:
        self._services = services
        self._prompt_builder = prompt_builder

    async def commands(self) -> Sequence[Slash]:
        return [
            built_in("bootstrap", self._bootstrap),
            built_in("instructions", self._show),
            built_in("remember", self._remember),
        ]

    async def _show(self, _: str) -> str:
        services, loaded = self._services, self._prompt_builder.instructions
        now = dict(self._prompt_builder.read_instructions().files)
        rows = [
            f"- {literal(path)}: {counted(text.count(chr(10)) + 1, 'line')}, "
            f"about {counted(estimate(text), 'token')}"
            + ("" if now.get(path) == text else " (changed since)")
            for path, text in loaded.files
        ]
        parts = ["In the prompt, where the later wins:", "\n".join(rows)] if rows else []
        if not parts:
            own = literal(services.home.root / instructions.USUAL_NAME)
            parts.append(
                f"No instructions are loaded. /bootstrap drafts {literal(self._project_file())}, "
                f"and {own} would apply to every project."
            )
        bodies = (entry.body for entry in services.journal.entries)
        topics = (body.topic for body in bodies if body.type == "reminder")
        if nested := sorted({one.removeprefix(TOPIC) for one in topics if one.startswith(TOPIC)}):
            parts += ["Given when their folders were touched:"]
            parts += ["\n".join(f"- {literal(path)}" for path in nested)]
        parts += (
            f"{literal(rule.path)} is given when one of its paths is touched."
            for rule in loaded.path_rules
        )
        known = dict(loaded.files)
        parts += (
            f"{literal(path)} is new, and not loaded yet." for path in now if path not in known
        )
        if now != known:
            parts.append("/reload or a new session reads the files again.")
        parts += map(literal, (*loaded.problems, *loaded.passed_over))
        return "\n\n".join(parts)

    async def _bootstrap(self, wishes: str) -> Expansion:
        path = self._project_file()
        task = (_IMPROVE if os.path.lexists(path) else _DRAFT).format(path=clean(str(path)))
        return Expansion(f"{_BOOTSTRAP.format(task=task)}\n\n{wishes}".strip(), own_turn=True)

    async def _remember(self, words: str) -> str:
        if not words:
            raise Refused("invalid", "say what to remember: /remember run the tests with tox")
        services, path = self._services, self._project_file()
        root = repository_root(services.folder)
        line = f"- {as_note(words, MAX_LINE_CHARS)}"
        async with locked_for_writing(path, services.home.project(str(root)) / "instructions.lock"):
            Place(root, root, services.home.root).check(path)
            before = read_bytes(path) if path.exists() else b""
            if (after := with_line(before, line)) == before:
                return f"{literal(path)} already says so."
            await replace_file(path, after, 0o644)
        if not services.journal.entries:
            self._prompt_builder.reload()
        else:  # the system prompt stays as it is, and so stays cached
            told = enclosed(clean(f"The user added an instruction to {path}:\n{line}"))
            services.inbox.add(InboxItem(body=Note(text=told)))
        return f"Added to {literal(path)}"

    def _project_file(self) -> Path:
        root = repository_root(self._services.folder)
        return next(iter(instructions.files_in(root)), root / instructions.USUAL_NAME)
