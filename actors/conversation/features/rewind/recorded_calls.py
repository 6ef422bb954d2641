"""How commands, hooks and plugins have their changes to files recorded."""

import shlex
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, suppress

import trio

from reprise.actors.conversation.features.rewind.recorder import ChangeRecorder
from reprise.actors.conversation.services import Services
from reprise.actors.permissions.shell import program_names
from reprise.actors.protocol.tracing import BeginRecording, CollectChanges, SpoolSpec
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.plugins import McpServer
from reprise.actors.tracing import privileges, seccomp

_COLLECT_WITHIN_S = 30.0  # past this the spool stays, and is journaled with the next


class RecordedCalls:
    """A subagent's calls are recorded by its parent, the conversation that the user can rewind."""

    def __init__(self, services: Services, recorder: ChangeRecorder) -> None:
        self._services = services
        self._recorder = recorder

    def plugin_obstacle(self, plugin: McpServer | str) -> str:
        """Why an MCP server, or an extension's file or module, must run untraced, or ""."""
        folder = str(self._services.folder)
        if isinstance(plugin, str):
            return self._obstacle(privileges.named_in_source(plugin), folder, {})
        if plugin.command is None:
            return "the MCP server is reached over HTTP"
        names = program_names(shlex.join([plugin.command, *plugin.args]))
        return self._obstacle(names, folder, plugin.env)

    async def begin(
        self, actor: str, call: str, command: str, folder: str, *, confined: bool = False
    ) -> SpoolSpec | None:
        """The spool for a shell command that `actor` is about to start, or None if it must run
        untraced. `collect` must follow, even if this fails."""
        # In a sandbox nothing gains privileges or reaches a daemon, except bubblewrap itself.
        names = ["bwrap"] if confined else program_names(command)
        why = self._obstacle(names, folder, {})
        return await self._begin(BeginRecording(actor=actor, call=call, untraced=why))

    async def collect(self, actor: str, call: str, *, final: bool = True) -> None:
        """It is shielded, since what a call did before it was interrupted is the turn's too."""
        request = CollectChanges(actor=actor, call=call, final=final)
        with trio.move_on_after(_COLLECT_WITHIN_S, shield=True), suppress(Refused):
            if self._services.parent_journals:
                await self._services.call_parent(request)
            else:
                await self._recorder.collect(request)

    @asynccontextmanager
    async def in_plugin(self, actor: str, call: str, untraced: str) -> AsyncIterator[None]:
        """Record what a plugin that is already running changes meanwhile."""
        try:
            request = BeginRecording(actor=actor, call=call, untraced=untraced, is_running=True)
            await self._begin(request)
            yield
        finally:
            await self.collect(actor, call)

    def _obstacle(self, names: Iterable[str], folder: str, more: Mapping[str, str]) -> str:
        environment = self._services.environment | dict(more)
        return seccomp.obstacle() or privileges.obstacle(names, folder, environment)

    async def _begin(self, request: BeginRecording) -> SpoolSpec | None:
        if self._services.parent_journals:
            return (await self._services.call_parent(request)).spool
        return (await self._recorder.begin(request)).spool
