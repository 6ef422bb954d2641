"""Listing and running the slash commands that features contribute."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from reprise.actors.conversation.feature import Expansion, Feature, Slash
from reprise.actors.conversation.prompt.history import opening_prompt
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn.user_messages import UserMessages
from reprise.actors.protocol.conversation import Prompt
from reprise.actors.protocol.slash_commands import (
    ListSlashCommands,
    RunSlashCommand,
    SlashCommandRan,
    SlashCommands,
    split_command,
)
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Handlers
from reprise.actors.text.safe_text import clean, one_line

_AGENTS = ("claude", "codex")


def sort_out(
    offered: Sequence[Slash], reserved: Collection[str]
) -> tuple[dict[str, Slash], list[str]]:
    """The commands by name, and why the others are left out. Reprise's own have no source.
    Another agent's gives way to ours, and is then called as `/claude:review` is."""
    taken: dict[str, Slash] = {}
    problems = []
    for slash in sorted(
        offered, key=lambda one: (one.replaceable, bool(one.info.source), bool(one.agent))
    ):
        name, source = slash.info.name.lower(), slash.info.source
        if slash.agent and (name in reserved or name in taken):
            name = f"{slash.agent}:{name}"
        if slash.replaceable and name in taken:
            continue
        if split_command(f"/{name}") != (name, ""):
            why = "that is no name for a command"
        elif source and (name in reserved or (name in taken and not taken[name].info.source)):
            why = "that command is built in"
        elif name in taken:
            why = f"{taken[name].info.source} does"
        else:
            info = replace(slash.info, name=name, description=one_line(slash.info.description, 200))
            taken[name] = replace(slash, info=info)
            continue
        problems.append(f"{source} does not define /{one_line(name, 80)}: {why}")
    return dict(sorted(taken.items())), problems


class Slashes(Feature):
    def __init__(self, services: Services, prompts: UserMessages) -> None:
        self._services = services
        self._prompts = prompts
        self._expansions: dict[str, Expansion] = {}  # by the line typed; a crash forgets them

    async def before_turn(self) -> None:
        message = opening_prompt(self._services.journal.entries) if self._expansions else None
        found = self._expansions.get(message.text) if message and message.expansion else None
        if found and found.begin:
            await found.begin()

    def handlers(self) -> Handlers:
        return {ListSlashCommands: self._list, RunSlashCommand: self._run}

    async def _gather(self, wanted: str | None, reserved: Collection[str] = ()) -> dict[str, Slash]:
        """A feature that may wait is asked last, and only if `wanted` has not been found."""
        offered: list[Slash] = []
        for feature in sorted(self._services.features, key=lambda one: one.commands_may_wait):
            is_found = any(one.info.name == wanted and not one.replaceable for one in offered)
            if not (feature.commands_may_wait and is_found):
                offered += await feature.commands()
        commands, problems = sort_out(offered, reserved)
        for problem in problems:
            self._services.warn_once(problem)
        return commands

    async def _list(self, request: ListSlashCommands) -> SlashCommands:
        found = await self._gather(None, request.reserved)
        return SlashCommands(commands=tuple(one.info for one in found.values()))

    async def _run(self, command: RunSlashCommand) -> SlashCommandRan:
        if await self._prompts.is_saved(command.id):
            return SlashCommandRan(prompted=True)
        name = command.name
        agent, _, bare = name.partition(":")  # /claude:NAME is theirs, as if NAME were built in
        slash = (await self._gather(name, [bare] if agent in _AGENTS else ())).get(name)
        for feature in self._services.features:
            slash = slash or await feature.command_missing(name)
        if slash is None:
            raise Refused("missing", f"there is no command /{one_line(name, 80)}")
        try:
            outcome = await slash.run(command.words)
        except Refused as refusal:  # `missing` would have the line sent as a message
            raise Refused(
                "invalid" if refusal.code == "missing" else refusal.code, refusal.text
            ) from None
        if outcome is None:
            return SlashCommandRan(prompted=True)
        if isinstance(outcome, str):
            return SlashCommandRan(text=clean(outcome))
        if not outcome.text.strip():
            raise Refused("invalid", f"/{name} has nothing to say without arguments")
        steer = command.steer and not outcome.own_turn
        prompt = Prompt(
            text=command.line,
            files=(*command.files, *outcome.files),
            uploads=(*command.uploads, *outcome.uploads),
            steer=steer,
            id=command.id,
            is_command=True,
        )
        self._expansions[command.line] = replace(outcome, text="")
        piped = command.piped and await self._prompts.mask_piped(command.piped)
        expansion = "\n\n".join(filter(str.strip, (piped, outcome.text)))
        await self._prompts.accept(prompt, clean(expansion))
        return SlashCommandRan(prompted=True)
