"""Skills in a conversation: their list in the system prompt, the `skill` tool, and commands."""

import difflib
from collections.abc import Sequence
from functools import partial
from typing import Any

import trio

from reprise.actors.conversation.feature import Expansion, Feature, Slash, built_in
from reprise.actors.conversation.features.commands.inclusions import Inclusions
from reprise.actors.conversation.features.skills import files
from reprise.actors.conversation.features.skills.files import Skill
from reprise.actors.conversation.prompt.builder import PromptBuilder, PromptSection
from reprise.actors.conversation.prompt.documents import (
    Unusable,
    literal,
    normal_name,
    places_of,
    why,
)
from reprise.actors.conversation.prompt.front_matter import Definition
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.actions import Action
from reprise.actors.protocol.slash_commands import CommandInfo
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import clean, one_line
from reprise.actors.tools.attachments import attach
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
    args: str | None = None

    spelling = Spelling({"name": ("skill",), "args": ("arguments",)})


class SkillsFeature(Feature):
    """Offers the skills that exist when the settings are read. A skill's text is read when it is
    loaded."""

    def __init__(
        self, services: Services, prompt_builder: PromptBuilder, inclusions: Inclusions
    ) -> None:
        self._inclusions = inclusions
        self._services = services
        self._prompt_builder = prompt_builder
        self._skills: dict[str, Skill] = {}

    def configure(self) -> None:
        services = self._services
        self._skills, problems = self._find_skills()
        if services.delegation is None:
            for problem in problems:
                services.warn_once(problem)
            self._inclusions.warn_of_waiting(one.definition for one in self._skills.values())
        services.skill_folders = tuple(
            filter(None, (one.readable for one in self._skills.values()))
        )
        offered = [skill for skill in self._skills.values() if skill.for_model]
        limits = (files.CATALOG_CHARS, files.LEAN_CATALOG_CHARS)
        self._prompt_builder.set_section(
            "skills", PromptSection(*(files.catalog(offered, limit) for limit in limits))
        )

    def tools(self) -> Sequence[Tool[Any]]:
        tool = Tool(
            "skill", _DESCRIPTION, _LoadSkill, self._prepare, "Load a skill.", parallel=True
        )
        offered = any(skill.for_model for skill in self._skills.values())
        return [tool] if offered else []

    async def commands(self) -> Sequence[Slash]:
        skills = (skill for skill in self._skills.values() if skill.for_user)
        return [built_in("skills", self._list_skills), *map(self._as_command, skills)]

    def _find_skills(self) -> tuple[dict[str, Skill], list[str]]:
        services = self._services
        return files.find(
            places_of("skills", services.home.root, services.folder, services.environment)
        )

    async def _prepare(self, arguments: _LoadSkill, _: CallContext) -> PreparedCall:
        names = [name for name, skill in self._skills.items() if skill.for_model]
        name = normal_name(arguments.name)
        if name not in names:
            close = difflib.get_close_matches(name[:100], names, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"There are: {', '.join(names)}."
            raise ToolError(f"There is no skill called {one_line(name, 80)!r}. {hint}")
        return PreparedCall(
            Action(tool="skill"), partial(self._load, self._skills[name], arguments.args or "")
        )

    async def _load(self, skill: Skill, words: str) -> ToolOutput:
        definition = await _read(skill)
        filled = self._inclusions.fill(definition, words)
        names = self._inclusions.files(definition, filled)
        attached = await trio.to_thread.run_sync(attach, self._services.folder, names)
        parts = [files.as_loaded(skill, filled.text)]
        parts += (f'<file name="{one.name}">\n{one.text}\n</file>' for one in attached.texts)
        parts.append(await self._inclusions.outputs(filled.commands))
        return ToolOutput(
            "\n\n".join(filter(None, parts)), media=attached.media, blobs=attached.blobs
        )

    def _as_command(self, skill: Skill) -> Slash:
        async def run(words: str) -> Expansion:
            definition = await _read(skill)
            filled = self._inclusions.fill(definition, words)
            text = f"{files.as_loaded(skill, filled.text)}\n\n{filled.rest or 'Follow this skill.'}"
            return self._inclusions.expansion(definition, filled, text)

        description = one_line(skill.description, 200)
        info = CommandInfo(skill.name, description, skill.usage, clean(str(skill.path)))
        return Slash(info, run, agent=skill.definition.place.agent)

    async def _list_skills(self, _: str) -> str:
        now, problems = await trio.to_thread.run_sync(self._find_skills)
        parts = ["\n".join(map(_skill_row, self._skills.values()))] if self._skills else []
        if not parts:
            own = literal(self._services.home.root / "skills")
            parts.append(
                f"No skills are loaded. A skill is a folder with a {files.FILE}, in {own} or "
                "in the project's .reprise/skills, .agents/skills or .claude/skills."
            )
        if now != self._skills:
            parts.append("The skills have changed since: /reload reads them.")
        return "\n\n".join([*parts, *map(literal, problems)])


def _skill_row(skill: Skill) -> str:
    where = [str(skill.path), *(f"in place of {path}" for path in skill.hides)]
    if not skill.for_model:
        where.append("only you can load it")
    about = f"{one_line(skill.description, 200)} ({'; '.join(where)})"
    return f"- **{literal(skill.name)}**: {literal(about)}"


async def _read(skill: Skill) -> Definition:
    try:
        return await trio.to_thread.run_sync(files.read_again, skill, abandon_on_cancel=True)
    except (OSError, Unusable) as error:
        raise Refused("invalid", clean(f"{skill.path} was not loaded: {why(error)}")) from None
