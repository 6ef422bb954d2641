"""Joins this package to a conversation."""

import difflib
import os
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

import trio

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.features.commands import markdown
from reprise.actors.conversation.features.commands.deep_plan import DeepPlanFeature
from reprise.actors.conversation.features.hooks.hook_list import list_hooks
from reprise.actors.conversation.features.instructions.commands import InstructionCommands
from reprise.actors.conversation.features.notes.feature import NotesFeature
from reprise.actors.conversation.features.skills import files
from reprise.actors.conversation.features.skills.files import Skill
from reprise.actors.conversation.prompt.builder import PromptBuilder, PromptSection
from reprise.actors.conversation.prompt.documents import Unusable, literal, why
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.slash_command import Expansion, Slash
from reprise.actors.protocol.actions import Action
from reprise.actors.protocol.slash_commands import BUILT_IN, CommandInfo
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.cleaning import clean, one_line
from reprise.actors.tools.base import (
    Arguments,
    CallContext,
    PreparedCall,
    Tool,
    ToolError,
    ToolOutput,
)
from reprise.actors.tools.spellings import Spelling

_DESCRIPTION = "Load the instructions of one of the skills that are listed under Skills."


class _LoadSkill(Arguments):
    name: str

    spelling = Spelling({"name": ("skill",)}, defaults={"args": ""})


class SkillsFeature(Feature):
    def __init__(self, services: Services, prompt_builder: PromptBuilder) -> None:
        self._services = services
        self._prompt_builder = prompt_builder
        self._instructions = InstructionCommands(services, prompt_builder)
        self._memory = NotesFeature(services, prompt_builder)
        self._planning = DeepPlanFeature(services)
        self._skills: dict[str, Skill] = {}

    def configure(self) -> None:
        services = self._services
        self._skills, problems = self._find_skills()
        self._report(problems)
        services.skill_folders = tuple(
            filter(None, (one.readable for one in self._skills.values()))
        )
        offered = [skill for skill in self._skills.values() if skill.for_model]
        rooms = (files.CATALOG_CHARS, files.LEAN_CATALOG_CHARS)
        self._prompt_builder.tell(
            "skills", PromptSection(*(files.catalog(offered, room) for room in rooms))
        )
        self._memory.configure()
        self._planning.configure()

    def tools(self) -> Sequence[Tool[Any]]:
        tool = Tool(
            "skill", _DESCRIPTION, _LoadSkill, self._prepare, "Load a skill.", parallel=True
        )
        offered = any(skill.for_model for skill in self._skills.values())
        return [*[tool] * offered, *self._memory.tools()]

    async def before_turn(self) -> None:
        self._planning.before_turn()
        self._memory.before_turn()

    def turn_ended(self) -> None:
        self._planning.turn_ended()

    async def commands(self) -> Sequence[Slash]:
        own: dict[str, Callable[[str], Awaitable[Expansion | str]]] = {
            "bootstrap": self._instructions.bootstrap,
            "deep-plan": self._planning.command,
            "hooks": partial(list_hooks, self._services),
            "instructions": self._instructions.show,
            "notes": self._memory.command,
            "remember": self._instructions.remember,
            "skills": self._list_skills,
        }
        places = markdown.places(self._services.home.root, self._services.folder)
        found: list[markdown.MarkdownCommand] = []
        if any(os.path.isdir(place.folder) for place in places):  # or it is not worth a thread
            found, problems = await trio.to_thread.run_sync(markdown.find, places)
            self._report(problems)
        return [
            *(Slash(info, own[info.name]) for info in BUILT_IN),
            *(Slash(one.info, partial(_expand, one.body)) for one in found),
            *(_as_command(skill) for skill in self._skills.values() if skill.for_user),
        ]

    def _find_skills(self) -> tuple[dict[str, Skill], list[str]]:
        services = self._services
        return files.find(
            files.places(services.home.root, services.folder, services.environment.get("HOME"))
        )

    def _report(self, problems: Sequence[str]) -> None:
        if self._services.delegation is None:
            for problem in problems:
                self._services.warn_once(problem)

    async def _prepare(self, arguments: _LoadSkill, _: CallContext) -> PreparedCall:
        names = [name for name, skill in self._skills.items() if skill.for_model]
        name = files.normal_name(arguments.name)
        if name not in names:
            close = difflib.get_close_matches(name[:100], names, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"There are: {', '.join(names)}."
            raise ToolError(f"There is no skill called {one_line(name, 80)!r}. {hint}")
        skill = self._skills[name]

        async def run() -> ToolOutput:
            return ToolOutput(await _load(skill))

        return PreparedCall(Action(tool="skill"), run)

    async def _list_skills(self, _: str) -> str:
        now, problems = await trio.to_thread.run_sync(self._find_skills)
        parts = ["\n".join(map(_skill_row, self._skills.values()))] if self._skills else []
        if not parts:
            own = literal(self._services.home.root / "skills")
            parts.append(
                f"No skills are loaded. A skill is a folder with a {files.FILE}, in {own} or "
                "in the project's .reprise/skills or .agents/skills."
            )
        parts += ["The skills have changed since: /reload reads them."] * (now != self._skills)
        return "\n\n".join([*parts, *map(literal, problems)])


def _skill_row(skill: Skill) -> str:
    where = [str(skill.path), *(f"in place of {path}" for path in skill.hides)]
    where += ["only you can load it"] * (not skill.for_model)
    about = f"{one_line(skill.description, 200)} ({'; '.join(where)})"
    return f"- **{literal(skill.name)}**: {literal(about)}"


def _as_command(skill: Skill) -> Slash:
    async def run(words: str) -> Expansion:
        return Expansion(f"{await _load(skill)}\n\n{words or 'Follow this skill.'}")

    description = one_line(skill.description, 200)
    return Slash(CommandInfo(skill.name, description, skill.usage, clean(str(skill.path))), run)


async def _expand(body: str, words: str) -> Expansion:
    return Expansion(markdown.expand(body, words))


async def _load(skill: Skill) -> str:
    try:
        return await trio.to_thread.run_sync(files.load, skill, abandon_on_cancel=True)
    except (OSError, Unusable) as error:
        raise Refused("invalid", clean(f"{skill.path} was not loaded: {why(error)}")) from None
