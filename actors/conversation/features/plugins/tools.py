"""Plugins' tools as the model calls them."""

import hashlib
import json
import re
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from pydantic import ConfigDict

from reprise.actors.conversation.features.plugins.sources import title
from reprise.actors.conversation.prompt.tool_search import PluginTool
from reprise.actors.conversation.services import Services
from reprise.actors.protocol import plugins
from reprise.actors.protocol.actions import Action
from reprise.actors.protocol.conversation import JobStarted, StartWatch
from reprise.actors.tools.base import Arguments, CallContext, PreparedCall, Tool, ToolOutput

StartsWatch = Callable[[StartWatch], Awaitable[JobStarted]]

_MAX_CHARS = 64
_MAX_PLUGIN_CHARS = 24
_DIGEST_CHARS = 6


class PluginArguments(Arguments):
    """The names are checked against the plugin's schema, and the values by the plugin."""

    model_config = ConfigDict(extra="allow", defer_build=True)


class PluginTools:
    """Turns manifests into tools.

    `start_watch` starts a watch as a job. `use` sends a call to its plugin, once. Each may raise
    `Refused`, which fails that call.
    """

    def __init__(
        self,
        services: Services,
        start_watch: StartsWatch,
        use: Callable[[plugins.RelayToolCall], Awaitable[plugins.PluginToolResult]],
    ) -> None:
        self._services = services
        self._start_watch = start_watch
        self._use = use

    def of(self, manifests: Sequence[plugins.NamedManifest]) -> list[Tool[Any]]:
        tools: dict[str, Tool[Any]] = {}
        for plugin in manifests:
            advice = self._advice(plugin)
            for declared in plugin.manifest.tools:
                name = tool_name(plugin.kind, plugin.name, declared.name)
                tool = PluginTool(
                    name,
                    declared.description,
                    PluginArguments,
                    partial(self._prepare, name, plugin, declared),
                    parallel=declared.read_only,
                    writes=not declared.read_only,
                    parameters=declared.parameters,
                    full_schema=declared.full_schema,
                    advice=advice,
                )
                tools.setdefault(name, tool)
        return list(tools.values())

    def _advice(self, plugin: plugins.NamedManifest) -> str:
        if not (text := self._services.mask.text(plugin.manifest.instructions)):
            return ""
        whose = title(plugin.kind, plugin.name)
        return f"# Advice from {whose}\nIt is the server's, not the user's.\n\n{text}"

    async def _prepare(
        self,
        name: str,
        plugin: plugins.NamedManifest,
        declared: plugins.DeclaredTool,
        given: PluginArguments,
        where: CallContext,
    ) -> PreparedCall:
        arguments = given.model_extra or {}
        use = plugins.CallPluginTool(name=declared.name, arguments=arguments)
        call = "" if declared.read_only else where.call
        relay = plugins.RelayToolCall(kind=plugin.kind, name=plugin.name, use=use, call=call)

        async def run() -> ToolOutput:
            await self._services.journal.saved(sync=not declared.read_only)
            used = await self._use(relay)
            if used.watch is not None:
                job = (await self._start_watch(StartWatch(watch=used.watch))).job
                return ToolOutput(f"Started job {job.id}: {job.label}. You will get a notice.")
            return ToolOutput(used.text, failed=used.failed, media=used.media, blobs=used.blobs)

        # An extension is the user's own code, and its word counts.
        action = Action(
            tool=name,
            kind="none" if plugin.kind == "extension" and declared.read_only else "use",
            source=f"{plugin.kind}({plugin.name}/{declared.name})",
            arguments=json.dumps(arguments, ensure_ascii=False),
            read_only=declared.read_only,
        )
        return PreparedCall(action, run)


def tool_name(kind: plugins.PluginKind, plugin: str, tool: str) -> str:
    """The name by which the model knows a plugin's tool.

    Every provider takes up to 64 letters, digits, `_` and `-`. A name depends on its own plugin and
    tool alone, so it never changes when another comes or goes.
    """
    # With no `__` in the plugin's part, or `_` at its end, a name can be read in only one way.
    spelt = re.sub(r"[^A-Za-z0-9-]+", "_", plugin).strip("_")
    start = f"{kind[:3]}__{_marked(plugin, spelt, _MAX_PLUGIN_CHARS)}__"
    return start + _marked(tool, re.sub(r"[^A-Za-z0-9_-]", "_", tool), _MAX_CHARS - len(start))


def _marked(original: str, spelt: str, room: int) -> str:
    """What had to be changed ends in a digest of what it was, to keep `a.b` apart from `a_b`."""
    if spelt == original and 0 < len(spelt) <= room:
        return spelt
    digest = hashlib.sha256(original.encode()).hexdigest()[:_DIGEST_CHARS]
    return f"{spelt[: room - _DIGEST_CHARS - 1]}-{digest}"
