"""A conversation's MCP servers and extensions. A subagent uses those of its parent, unless it has
a worktree: then it starts its own there, each when it is first called."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import trio

from reprise.actors.conversation.feature import Expansion, Feature, Slash
from reprise.actors.conversation.features.plugins import isolated
from reprise.actors.conversation.features.plugins.runner import PluginRunner
from reprise.actors.conversation.features.plugins.sources import sources, title
from reprise.actors.conversation.features.plugins.tools import PluginTools, StartsWatch, tool_name
from reprise.actors.conversation.features.rewind.recorded_calls import RecordedCalls
from reprise.actors.conversation.prompt.builder import PromptBuilder
from reprise.actors.conversation.prompt.system_prompt import LEAN_BELOW_TOKENS
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn.approvals import Approvals, CardOrigin
from reprise.actors.protocol import plugins
from reprise.actors.protocol.content import Upload
from reprise.actors.protocol.conversation import Decision
from reprise.actors.protocol.events import Progress
from reprise.actors.protocol.slash_commands import CommandInfo
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Handlers
from reprise.actors.settings.rules import is_named, parse_rule
from reprise.actors.settings.schema import Settings
from reprise.actors.settings.tool_names import BUILT_IN
from reprise.actors.text.safe_text import one_line
from reprise.actors.tools.base import Tool

_LISTS_WITHIN_S = 5.0


class PluginsFeature(Feature):
    """Adds the tools, commands and subagent types of plugins to a conversation.

    A plugin that fails is reported and left out. `PluginTools` has the callbacks' contracts.
    """

    commands_may_wait = True

    def __init__(
        self,
        services: Services,
        prompt_builder: PromptBuilder,
        approvals: Approvals,
        recorded: RecordedCalls,
        start_watch: StartsWatch,
    ) -> None:
        self._services = services
        self._prompt_builder = prompt_builder
        self._approvals = approvals
        self._recorded = recorded
        self._tools = PluginTools(services, start_watch, self._use)
        self._plugins: dict[tuple[plugins.PluginKind, str], PluginRunner] = {}
        self._in_worktree: dict[tuple[plugins.PluginKind, str], PluginRunner] = {}
        self._of_parent: tuple[plugins.NamedManifest, ...] = ()

    def handlers(self) -> Handlers:
        return {
            plugins.ListPlugins: self._list,
            plugins.RestartPlugin: self._restart,
            plugins.ListManifests: lambda _: plugins.Manifests(manifests=self._manifests),
            plugins.RelayToolCall: self._use,
            plugins.ListResources: self._list_resources,
            plugins.AskUser: self._ask,
        }

    def configure(self) -> None:
        """Only what the settings changed is started again. A script that opens a session to
        compact or rewind it starts nothing."""
        services = self._services
        if services.delegation is not None:
            return
        before, self._plugins = self._plugins, {}
        for source in sources(services.settings, services.publisher.warn):
            key = (source.kind, source.name)
            plugin = before.pop(key, None) or PluginRunner(
                services, source, self._recorded, self._prompt_builder.reload_tools
            )
            if plugin.source != source:
                plugin.change(source)
            self._plugins[key] = plugin
        for plugin in before.values():
            plugin.change(None)
        if services.capabilities.works_ahead or services.turn_lock.holder is not None:
            self._start(list(self._plugins.values()))

    def tools(self) -> Sequence[Tool[Any]]:
        return self._tools.of(self._manifests)

    def agents(self) -> list[plugins.AgentType]:
        """Of two with one name, the first holds."""
        found: dict[str, plugins.AgentType] = {}
        for named in self._manifests:
            for agent in named.manifest.agents:
                found.setdefault(agent.name, agent)
        return list(found.values())

    async def command_missing(self, name: str) -> Slash | None:
        """A server's prompts are known only once it is running."""
        wanted = _comparable(name)
        for plugin in self._servers:
            if wanted.startswith(_comparable(plugins.prompt_command(plugin.source.name, ""))):
                await self._until_ready(plugin)
                for slash in _slashes(plugin):
                    if _comparable(slash.info.name) == wanted:
                        return slash
        return None

    async def commands(self) -> Sequence[Slash]:
        with trio.move_on_after(_LISTS_WITHIN_S):
            for plugin in self._start(list(self._plugins.values())):
                await plugin.while_in("starting")
        return [slash for plugin in self._plugins.values() for slash in _slashes(plugin)]

    async def mentioned(self, name: str) -> Sequence[Upload]:
        for plugin in self._servers:
            if name.startswith(prefix := f"@{plugin.source.name}:"):
                await self._until_ready(plugin)
                read = plugins.ReadResource(uri=name.removeprefix(prefix))
                return (await plugin.call(read)).uploads
        if self._servers:
            self._services.publisher.warn(
                f"{one_line(name, 80)} names no MCP server, so it is text"
            )
        return ()

    async def before_turn(self) -> None:
        """The first request has all the tools, so that the second finds it cached."""
        services = self._services
        if services.delegation is not None:
            with suppress(Refused):  # the parent has died, and this subagent is about to be ended
                self._of_parent = (await services.call_parent(plugins.ListManifests())).manifests
            if self._of_parent:
                self._prompt_builder.reload_tools()
        for plugin in self._start(list(self._plugins.values())):
            if services.capabilities.shows_progress:
                services.publisher.update(progress=Progress(label=f"waiting for {plugin.title}"))
            try:
                await plugin.while_in("starting")
            finally:
                services.publisher.update(progress=None)
        if services.delegation is None:
            for problem in unmatched(services.settings, self._manifests):
                services.warn_once(problem)

    async def before_resume(self) -> None:
        """The call that was waiting may be to a plugin's tool."""
        await self.before_turn()

    def turn_ended(self) -> None:
        use = self._services.publisher.state.context
        is_small = use is not None and use.window is not None and use.window < LEAN_BELOW_TOKENS
        if is_small and self.tools():
            self._services.warn_once(
                "the tools of MCP servers and extensions are left out, since the model's window "
                f"is under {LEAN_BELOW_TOKENS:,} tokens"
            )

    @property
    def _manifests(self) -> tuple[plugins.NamedManifest, ...]:
        return self._of_parent or tuple(
            plugins.NamedManifest(kind=kind, name=name, manifest=plugin.manifest)
            for (kind, name), plugin in self._plugins.items()
        )

    def _start(self, plugins_by_key: list[PluginRunner]) -> list[PluginRunner]:
        """Returns those that are not yet up."""
        for plugin in plugins_by_key:
            if plugin.state == "waiting":
                plugin.start()
        return [plugin for plugin in plugins_by_key if plugin.state == "starting"]

    @property
    def _servers(self) -> list[PluginRunner]:
        return [one for one in self._plugins.values() if one.source.kind == "mcp"]

    async def _until_ready(self, plugin: PluginRunner) -> None:
        self._start([plugin])
        await plugin.until_ready()

    def _find(self, kind: plugins.PluginKind, name: str) -> PluginRunner:
        if (kind, name) not in self._plugins:
            known = ", ".join(one for of, one in self._plugins if of == kind) or "none"
            raise Refused("missing", f"{title(kind, name)} is not set up (there are: {known})")
        return self._plugins[kind, name]

    async def _use(self, relay: plugins.RelayToolCall) -> plugins.PluginToolResult:
        services = self._services
        if services.delegation is None:
            return await self._find(relay.kind, relay.name).use(relay.use, relay.call)
        if services.isolation is not None:
            own = self._own_copy(relay.kind, relay.name)
            if isolated.needs_own(services, own.source.target, only_reads=not relay.call):
                self._start([own])
                return await own.use(relay.use, relay.call)
        return await services.call_parent(relay)

    def _own_copy(self, kind: plugins.PluginKind, name: str) -> PluginRunner:
        """The model has its tools from the parent's manifest, so this one's is not followed."""
        services = self._services
        self._in_worktree = self._in_worktree or {
            (one.kind, one.name): PluginRunner(services, one, self._recorded, lambda: None)
            for one in sources(services.settings, lambda _: None)
        }
        if (kind, name) not in self._in_worktree:
            raise Refused("missing", f"{title(kind, name)} was set up after this task began")
        return self._in_worktree[kind, name]

    def _list(self, _: plugins.ListPlugins) -> plugins.PluginList:
        return plugins.PluginList(plugins=tuple(plugin.info for plugin in self._plugins.values()))

    async def _list_resources(self, request: plugins.ListResources) -> plugins.ResourceList:
        titles: dict[str, str] = {}

        async def add(plugin: PluginRunner) -> None:
            await plugin.while_in("starting")
            with suppress(Refused), trio.move_on_after(_LISTS_WITHIN_S):
                titles.update((await plugin.call(request)).titles)

        async with trio.open_nursery() as nursery:
            for plugin in self._servers:
                nursery.start_soon(add, plugin)
        return plugins.ResourceList(titles=titles)

    async def _ask(self, asked: plugins.AskUser) -> Decision:
        """The card names no call, since a call that waits on a card is run again after a crash."""
        services, asker = self._services, title("mcp", asked.server)
        if not services.capabilities.shows_cards:
            about = services.mask.text(one_line(asked.questions[0].question, 200))
            services.publisher.warn(f"{asker} was declined, since nobody can answer it: {about}")
        origin = CardOrigin(name=asker, background=not services.publisher.state.running)
        return await self._approvals.ask(asked.questions, origin)

    async def _restart(self, command: plugins.RestartPlugin) -> None:
        plugin = self._find(command.kind, command.name)
        if plugin.state == "disabled":
            raise Refused("invalid", f"{plugin.title} is disabled in the settings")
        plugin.start()
        await plugin.until_ready()


def _slashes(plugin: PluginRunner) -> Iterator[Slash]:
    source = plugin.title.removeprefix("the ")
    for one in plugin.manifest.commands:
        info = CommandInfo(
            one.name, one_line(one.description, 200), one_line(one.usage, 80), source
        )
        yield Slash(info, partial(_run_command, plugin, one.name))


def _comparable(command: str) -> str:
    """Claude Code spells `/my-server:a-prompt` as `/mcp__my_server__a_prompt`."""
    if command.startswith("mcp__"):
        command = command.removeprefix("mcp__").replace("__", ":", 1)
    return command.replace("_", "-")


async def _run_command(plugin: PluginRunner, name: str, words: str) -> Expansion | str:
    answer = await plugin.call(plugins.CallPluginCommand(name=name, words=words))
    return Expansion(answer.text, uploads=answer.uploads) if answer.to_model else answer.text


def unmatched(settings: Settings, manifests: Sequence[plugins.NamedManifest]) -> Iterator[str]:
    """Warnings for settings that name a plugin or a tool that this conversation lacks.

    They are not errors, since a user's settings may name what only some projects add. A plugin that
    is off or has failed has no tools, so anything under its name is accepted.
    """
    extensions = [one.name for one in manifests if one.kind == "extension"]
    for name in settings.disabled_extensions:
        if name not in extensions:
            known = ", ".join(extensions) or "none"
            yield f"disabled_extensions names {name}, which is no extension (there are: {known})"
    tools = [(one, tool.name) for one in manifests for tool in one.manifest.tools]
    silent = [one for one in manifests if not one.manifest.tools]
    names = [*BUILT_IN, *(tool_name(one.kind, one.name, tool) for one, tool in tools)]
    prefixes = tuple(tool_name(one.kind, one.name, "x").removesuffix("x") for one in silent)
    for hook in settings.hooks:
        for pattern in hook.tools:
            if not pattern.startswith(prefixes) and not any(is_named(n, [pattern]) for n in names):
                yield f"the hook {hook.label} is for {pattern}, which fits no tool here"
    for text in settings.allow:
        rule = parse_rule(text)
        if rule.name in ("mcp", "extension") and rule.target is not None:
            fits = (rule.target, f"{rule.target}/*")
            targets = [f"{one.name}/{tool}" for one, tool in tools if one.kind == rule.name]
            is_in_doubt = any(is_named(one.name, [rule.target.split("/")[0]]) for one in silent)
            if not is_in_doubt and not any(is_named(target, fits) for target in targets):
                yield f"the rule {text} fits no tool here, so it allows nothing"
