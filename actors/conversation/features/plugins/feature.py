"""A conversation's MCP servers and extensions. A subagent uses those of its parent."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import trio

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.features.plugins.keeper import Keeper
from reprise.actors.conversation.features.plugins.sources import sources, title
from reprise.actors.conversation.features.plugins.tools import Around, PluginTools, StartsWatch
from reprise.actors.conversation.features.plugins.unmatched import unmatched
from reprise.actors.conversation.prompt.builder import PromptBuilder, PromptSection
from reprise.actors.conversation.prompt.system_prompt import LEAN_BELOW_TOKENS
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.slash_command import Expansion, Slash
from reprise.actors.protocol import plugins
from reprise.actors.protocol.events import Progress
from reprise.actors.protocol.slash_commands import CommandInfo
from reprise.actors.runtime import addresses
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Handlers
from reprise.actors.text.cleaning import one_line
from reprise.actors.tools.base import Tool

_COMMANDS_WITHIN_S = 5.0


class PluginsFeature(Feature):
    def __init__(
        self,
        services: Services,
        prompt_builder: PromptBuilder,
        around: Around,
        start_watch: StartsWatch,
    ) -> None:
        self._services = services
        self._prompt_builder = prompt_builder
        self._tools = PluginTools(services, around, start_watch, self._use)
        self._keepers: dict[tuple[plugins.PluginKind, str], Keeper] = {}
        self._of_parent: tuple[plugins.NamedOffer, ...] = ()
        self._told_of_window = False

    def handlers(self) -> Handlers:
        return {
            plugins.ListPlugins: self._list,
            plugins.RestartPlugin: self._restart,
            plugins.ShareOffers: lambda _: plugins.SharedOffers(offers=self._offers),
            plugins.RelayUse: self._use,
        }

    def configure(self) -> None:
        """Only what the settings changed is started again. A script that opens a session to
        compact or rewind it starts nothing."""
        services = self._services
        if services.delegation is not None:
            return
        before, self._keepers = self._keepers, {}
        for source in sources(services.settings, services.publisher.warn):
            key = (source.kind, source.name)
            keeper = before.pop(key, None) or Keeper(services, source, self._on_offer)
            if keeper.source != source:
                keeper.change(source)
            self._keepers[key] = keeper
        for keeper in before.values():
            keeper.change(None)
        if services.capabilities.works_ahead or services.turn_lock.holder is not None:
            self._start(list(self._keepers.values()))
        self._add_advice()

    def tools(self) -> Sequence[Tool[Any]]:
        return self._tools.of(self._offers)

    def _on_offer(self) -> None:
        self._add_advice()
        self._prompt_builder.reload_tools()

    def _add_advice(self) -> None:
        """What servers say about using their tools."""
        told = (
            f"# Advice from {title(one.kind, one.name)}\nIt is the server's, not the user's.\n\n"
            + one.offer.instructions
            for one in self._offers
            if one.offer.instructions and one.offer.tools
        )
        advice = self._services.mask.text("\n\n".join(told))
        self._prompt_builder.tell("plugins", PromptSection(advice))

    def agents(self) -> list[plugins.OfferedAgent]:
        """Of two with one name, the first holds."""
        found: dict[str, plugins.OfferedAgent] = {}
        for named in self._offers:
            for agent in named.offer.agents:
                found.setdefault(agent.name, agent)
        return list(found.values())

    async def commands(self) -> Sequence[Slash]:
        extensions = [one for one in self._keepers.values() if one.source.kind == "extension"]
        with trio.move_on_after(_COMMANDS_WITHIN_S):
            for keeper in self._start(extensions):
                await keeper.while_in("starting")
        return [
            Slash(
                CommandInfo(
                    one.name,
                    one_line(one.description, 200),
                    one_line(one.usage, 80),
                    f"extension {keeper.source.name}",
                ),
                partial(_run_command, keeper, one.name),
            )
            for keeper in extensions
            for one in keeper.offer.commands
        ]

    async def before_turn(self) -> None:
        """The first request has all the tools, so that the second finds it cached."""
        services = self._services
        if services.delegation is not None:
            parent = addresses.conversation(services.delegation.parent)
            with suppress(Refused):  # the parent has died, and this subagent is about to be ended
                self._of_parent = (
                    await services.mailbox.call(parent, plugins.ShareOffers())
                ).offers
            if self._of_parent:
                self._on_offer()
        for keeper in self._start(list(self._keepers.values())):
            if services.capabilities.shows_progress:
                services.publisher.update(progress=Progress(label=f"waiting for {keeper.title}"))
            try:
                await keeper.while_in("starting")
            finally:
                services.publisher.update(progress=None)
        if services.delegation is None:
            for problem in unmatched(services.settings, self._offers):
                services.warn_once(problem)

    async def before_resume(self) -> None:
        """The call that was waiting may be to a plugin's tool."""
        await self.before_turn()

    def turn_ended(self) -> None:
        use = self._services.publisher.state.context
        is_small = use is not None and use.window is not None and use.window < LEAN_BELOW_TOKENS
        if is_small and not self._told_of_window and self.tools():
            self._told_of_window = True
            self._services.publisher.warn(
                "the tools of MCP servers and extensions are left out, since the model's window "
                f"is under {LEAN_BELOW_TOKENS:,} tokens"
            )

    @property
    def _offers(self) -> tuple[plugins.NamedOffer, ...]:
        return self._of_parent or tuple(
            plugins.NamedOffer(kind=kind, name=name, offer=keeper.offer)
            for (kind, name), keeper in self._keepers.items()
        )

    def _start(self, keepers: list[Keeper]) -> list[Keeper]:
        """Returns those that are not yet up."""
        for keeper in keepers:
            if keeper.state == "waiting":
                keeper.start()
        return [keeper for keeper in keepers if keeper.state == "starting"]

    def _find(self, kind: plugins.PluginKind, name: str) -> Keeper:
        if (kind, name) not in self._keepers:
            known = ", ".join(one for of, one in self._keepers if of == kind) or "none"
            raise Refused("missing", f"{title(kind, name)} is not set up (there are: {known})")
        return self._keepers[kind, name]

    async def _use(self, relay: plugins.RelayUse) -> plugins.Used:
        services = self._services
        if services.delegation is not None:
            return await services.mailbox.call(
                addresses.conversation(services.delegation.parent), relay
            )
        return await self._find(relay.kind, relay.name).call(relay.use)

    def _list(self, _: plugins.ListPlugins) -> plugins.PluginList:
        return plugins.PluginList(plugins=tuple(keeper.info for keeper in self._keepers.values()))

    async def _restart(self, command: plugins.RestartPlugin) -> None:
        keeper = self._find(command.kind, command.name)
        if keeper.state == "disabled":
            raise Refused("invalid", f"{keeper.title} is disabled in the settings")
        keeper.start()
        await keeper.until_ready()


async def _run_command(keeper: Keeper, name: str, words: str) -> Expansion | str:
    answer = await keeper.call(plugins.UseCommand(name=name, words=words))
    return Expansion(answer.text) if answer.to_model else answer.text
