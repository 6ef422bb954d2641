"""Keeps one MCP server or extension running."""

from collections.abc import Callable

import trio

from reprise.actors.conversation.features.plugins.isolated import server_in_worktree
from reprise.actors.conversation.features.plugins.sources import (
    PluginSource,
    process_context,
    title,
)
from reprise.actors.conversation.features.rewind.recorded_calls import RecordedCalls
from reprise.actors.conversation.services import Services
from reprise.actors.protocol import plugins
from reprise.actors.protocol.job import unpack_environment
from reprise.actors.protocol.supervisor import Dismiss
from reprise.actors.runtime import addresses
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import R, Returns
from reprise.actors.settings.paths import repository_root

RESTART_DELAYS_S = (0.1, 1.0, 4.0)
STEADY_AFTER_S = 60.0  # after running this long, it gets all of its restarts back


class PluginRunner:
    """One plugin, whose actor is restarted a few times if it crashes.

    `on_manifest` is called when a running plugin's manifest has changed. It must not block or
    raise.
    """

    def __init__(
        self,
        services: Services,
        source: PluginSource,
        recorded: RecordedCalls,
        on_manifest: Callable[[], None],
    ) -> None:
        self.source = source
        self.manifest = plugins.Manifest()  # it outlasts a crash, so the tools stay the same
        self.state: plugins.PluginState = "waiting" if source.enabled else "disabled"
        self._services = services
        self._on_manifest = on_manifest
        self._recorded = recorded
        self._untraced = ""  # why the running actor is not traced
        self._trouble = ""
        self._actor = ""
        self._changed = trio.Event()
        self._scope = trio.CancelScope()
        self._one_actor = trio.StrictFIFOLock()  # the last must have let go of its ports and files

    @property
    def title(self) -> str:
        return title(self.source.kind, self.source.name)

    @property
    def info(self) -> plugins.PluginInfo:
        source, manifest = self.source, self.manifest
        return plugins.PluginInfo(
            kind=source.kind,
            name=source.name,
            origin=source.origin,
            state=self.state,
            trouble=self._trouble,
            tools=tuple(one.name for one in manifest.tools),
            commands=tuple(one.name for one in manifest.commands),
            agents=tuple(one.name for one in manifest.agents),
        )

    def start(self) -> None:
        """Start it, or restart it if it is running."""
        self._scope.cancel()
        self._scope, self._trouble = trio.CancelScope(), ""
        self._set_state("starting")
        self._services.nursery.start_soon(self._run, self._scope)

    def change(self, source: PluginSource | None) -> None:
        """End it. The next start uses `source`, and None disables it."""
        self._scope.cancel()
        self.source, self.manifest, self._trouble = source or self.source, plugins.Manifest(), ""
        self._set_state("waiting" if source and source.enabled else "disabled")

    async def while_in(self, *states: plugins.PluginState) -> None:
        while self.state in states:
            await self._changed.wait()

    async def until_ready(self) -> None:
        await self.while_in("starting", "restarting")
        if self.state != "ready":
            why = f": it {self._trouble}" if self._trouble else ""
            raise Refused("invalid", f"{self.title} is not running{why}")

    async def use(self, request: plugins.CallPluginTool, call: str) -> plugins.PluginToolResult:
        """What it changes in files is journaled for `call`, if one is given."""
        if not call:
            return await self.call(request)
        while True:
            await self.until_ready()
            actor = self._actor
            async with self._recorded.in_plugin(actor, call, self._untraced):
                # An actor that has replaced this one meanwhile would not record the call.
                if self.state == "ready" and self._actor == actor:
                    return await self.call(request)

    async def call(self, request: Returns[R]) -> R:
        """A call is never sent twice, since it may have had its effect."""
        await self.until_ready()
        try:
            return await self._services.mailbox.call(self._actor, request)
        except Refused as refusal:
            text = self._services.mask.text(f"{self.title} {_what_it_did(refusal)}")
            if refusal.code == "busy":  # a crash is reported by `_run`
                self._services.publisher.warn(text)
            raise Refused("invalid", text) from None

    async def _run(self, scope: trio.CancelScope) -> None:
        async with self._one_actor:
            with scope:
                await self._run_with_restarts()
            await self._dismiss()

    async def _run_with_restarts(self) -> None:
        delays = iter(RESTART_DELAYS_S)
        while True:
            began = trio.current_time()
            ending = await self._run_once()
            await trio.lowlevel.checkpoint_if_cancelled()
            if self._services.turn_lock.closing is not None:
                return self._set_state("failed")
            was_ready = self.state == "ready"
            delay_s: float | None = 0.0
            if not (was_ready and ending.code == "busy"):
                if was_ready and trio.current_time() - began > STEADY_AFTER_S:
                    delays = iter(RESTART_DELAYS_S)
                # One that never started is set up wrongly, and more tries would hold up turns.
                delay_s = None if self.state == "starting" else next(delays, None)
                self._report(ending, again=delay_s is not None)
            if delay_s is None:
                return self._set_state("failed")
            self._set_state("restarting")
            await self._dismiss()
            await trio.sleep(delay_s)

    async def _run_once(self) -> Refused:
        services = self._services
        try:
            start = self._start_message()
            self._actor = await services.spawn(self.source.kind)
            manifest = await services.mailbox.call(self._actor, start)
            while True:
                await trio.lowlevel.checkpoint_if_cancelled()
                self._set_manifest(manifest)
                manifest = await services.mailbox.call(self._actor, plugins.AwaitManifest())
        except Refused as refusal:
            return refusal

    def _start_message(self) -> plugins.StartServer | plugins.LoadExtension:
        services, target = self._services, self.source.target
        context = process_context(services)
        if not isinstance(target, str):
            # A program may be handed the model's key by name, but no other host may.
            is_local = target.command is not None
            known = services.environment if is_local else unpack_environment(context.environment)
            root = {"CLAUDE_PROJECT_DIR": str(repository_root(services.folder))}
            target = server_in_worktree(services, target.expanded(root | known))
        self._untraced = self._recorded.plugin_obstacle(target)
        traced = not self._untraced
        if isinstance(target, str):
            return plugins.LoadExtension(source=target, process_context=context, traced=traced)
        return plugins.StartServer(
            name=self.source.name,
            server=target,
            process_context=context,
            token_file=str(services.home.mcp_tokens),
            traced=traced,
        )

    async def _dismiss(self) -> None:
        if self._actor:
            await self._services.mailbox.call(addresses.SUPERVISOR, Dismiss(address=self._actor))

    def _set_manifest(self, manifest: plugins.Manifest) -> None:
        before, self.manifest = self.manifest, manifest
        for problem in manifest.problems:
            if problem not in before.problems:
                self._services.publisher.warn(f"{self.title} {problem}")
        if manifest != before:
            self._on_manifest()
        self._set_state("ready")

    def _report(self, ending: Refused, *, again: bool) -> None:
        self._trouble = self._services.mask.text(_what_it_did(ending))
        outcome = "starting it again" if again else "going on without it"
        self._services.publisher.warn(f"{self.title} {self._trouble} ({outcome})")

    def _set_state(self, state: plugins.PluginState) -> None:
        self.state = state
        self._changed.set()
        self._changed = trio.Event()


def _what_it_did(refusal: Refused) -> str:
    return "ended unexpectedly" if refusal.code == "gone" else refusal.text
