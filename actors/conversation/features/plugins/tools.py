"""Plugins' tools as the model calls them."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from typing import Any

from pydantic import ConfigDict

from reprise.actors.conversation.features.plugins.names import tool_name
from reprise.actors.conversation.features.plugins.sources import title
from reprise.actors.conversation.services import Services
from reprise.actors.protocol import plugins
from reprise.actors.protocol.actions import Action
from reprise.actors.protocol.conversation import JobStarted, StartWatch
from reprise.actors.tools.base import Arguments, CallContext, PreparedCall, Tool, ToolOutput

Around = Callable[[str], AbstractAsyncContextManager[None]]  # journals what a call changes
StartsWatch = Callable[[StartWatch], Awaitable[JobStarted]]

MAX_TOOLS = 100  # OpenAI takes 128, ours included


class Anything(Arguments):
    """The names are checked against the plugin's schema, and the values by the plugin."""

    model_config = ConfigDict(extra="allow", defer_build=True)


class PluginTools:
    def __init__(
        self,
        services: Services,
        around: Around,
        start_watch: StartsWatch,
        use: Callable[[plugins.RelayUse], Awaitable[plugins.Used]],
    ) -> None:
        self._services = services
        self._around = around
        self._start_watch = start_watch
        self._use = use

    def of(self, offers: Sequence[plugins.NamedOffer]) -> list[Tool[Any]]:
        tools: dict[str, Tool[Any]] = {}
        for plugin in offers:
            for offered in plugin.offer.tools:
                if len(tools) == MAX_TOOLS:
                    self._warn_of_excess(plugin)
                    break
                name = tool_name(plugin.kind, plugin.name, offered.name)
                tool = Tool(
                    name,
                    offered.description,
                    Anything,
                    partial(self._prepare, name, plugin, offered),
                    parallel=offered.read_only,
                    writes=not offered.read_only,
                    parameters=offered.parameters,
                    full_schema=offered.full_schema,
                )
                tools.setdefault(name, tool)
        return list(tools.values())

    def _warn_of_excess(self, plugin: plugins.NamedOffer) -> None:
        whose = title(plugin.kind, plugin.name)
        if self._services.delegation is None:
            self._services.warn_once(
                f"tools of {whose} are left out, since plugins may add {MAX_TOOLS} in all; "
                "choose among a server's with its `tools` setting"
            )

    async def _prepare(
        self,
        name: str,
        plugin: plugins.NamedOffer,
        offered: plugins.OfferedTool,
        given: Anything,
        where: CallContext,
    ) -> PreparedCall:
        arguments = given.model_extra or {}
        use = plugins.UseTool(name=offered.name, arguments=arguments)
        relay = plugins.RelayUse(kind=plugin.kind, name=plugin.name, use=use)

        async def run() -> ToolOutput:
            async with nullcontext() if offered.read_only else self._around(where.call):
                await self._services.journal.saved(sync=not offered.read_only)
                used = await self._use(relay)
            if used.watch is not None:
                job = (await self._start_watch(StartWatch(watch=used.watch))).job
                return ToolOutput(f"Started job {job.id}: {job.label}. You will get a notice.")
            return ToolOutput(used.text, failed=used.failed, media=used.media, blobs=used.blobs)

        # An extension is the user's own code, and its word counts.
        action = Action(
            tool=name,
            kind="none" if plugin.kind == "extension" and offered.read_only else "use",
            source=f"{plugin.kind}({plugin.name}/{offered.name})",
            arguments=json.dumps(arguments, ensure_ascii=False),
            read_only=offered.read_only,
        )
        return PreparedCall(action, run)
