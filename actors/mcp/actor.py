"""The MCP actor. It runs one server once, and its owner starts another actor to restart it."""

import logging
import os
import traceback
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from reprise.actors.mcp.server_process import (
    MessageRateLimit,
    ServerFailed,
    ServerLost,
    ServerProcess,
)
from reprise.actors.protocol import plugins
from reprise.actors.protocol.actions import Question
from reprise.actors.protocol.job import unpack_environment
from reprise.actors.protocol.plugins import AwaitManifest, Manifest, StartServer
from reprise.actors.protocol.supervisor import BootChild
from reprise.actors.protocol.tracing import SwitchSpool
from reprise.actors.runtime import addresses, processes
from reprise.actors.runtime.errors import Refused, first_cause
from reprise.actors.runtime.mailbox import Mailbox, dispatch
from reprise.actors.runtime.message import Message
from reprise.actors.secrets.mask import Mask
from reprise.actors.secrets.sources import configured_secrets
from reprise.actors.secrets.stream import mask_log
from reprise.actors.settings.schema import Settings
from reprise.actors.text.safe_text import one_line
from reprise.actors.tracing.tracer import Tracer

if TYPE_CHECKING:
    from reprise.actors.mcp.session import McpSession


class McpActor:
    """Serves one MCP server. Once that has ended, every request is refused with the reason."""

    def __init__(self, mailbox: Mailbox, run_folder: Path, nursery: trio.Nursery) -> None:
        self._mailbox = mailbox
        self._run_folder = run_folder
        self._nursery = nursery
        self._process: ServerProcess | None = None
        self._session: McpSession | None = None
        self._tracer: Tracer | None = None
        self._unsent: Manifest | None = None
        self._changed = trio.Event()
        self._end_reason = ""
        self._ended = trio.Event()

    async def start(self, request: StartServer) -> Manifest:
        os.environ.clear()  # proxies and certificates are the conversation's
        os.environ.update(unpack_environment(request.process_context.environment))
        servers = Settings(mcp_servers={"server": request.server})
        mask_log(Mask(configured_secrets(os.environ, servers)))
        self._nursery.start_soon(self._run, request)
        return await self.next_manifest()

    async def next_manifest(self, _: AwaitManifest | None = None) -> Manifest:
        while self._unsent is None:
            if self._ended.is_set():
                raise Refused("invalid", self._end_reason)
            await self._changed.wait()
            self._changed = trio.Event()
        manifest, self._unsent = self._unsent, None
        return manifest

    async def forward(self, request: Message) -> Message:
        assert self._session is not None
        with suppress(ServerLost):
            if not self._ended.is_set():
                return await dispatch(self._session.handlers, request)
        await self._ended.wait()
        raise Refused("invalid", self._end_reason)

    async def switch_spool(self, order: SwitchSpool) -> None:
        if self._tracer is not None:
            await self._tracer.switch(order)

    async def _ask(
        self, start: StartServer, questions: tuple[Question, ...]
    ) -> tuple[str, ...] | None:
        owner = addresses.conversation(start.process_context.session)
        asked = plugins.AskUser(server=start.name, questions=questions)
        decision = await self._mailbox.call(owner, asked)
        return None if decision.refusal else decision.answers

    def _manifest(self, manifest: Manifest) -> None:
        self._unsent = manifest
        self._changed.set()

    async def _run(self, request: StartServer) -> None:
        try:
            await self._serve(request)
        # A server can make the SDK raise nearly anything. If it fails just as this actor stops, its
        # error comes in a group with the cancellation, which a plain `except` would let pass.
        except* Exception as error:
            cause = first_cause(error)
            if isinstance(cause, AssertionError):
                traceback.print_exception(cause)
            why = one_line(str(cause), 300)
            if not isinstance(cause, ServerFailed):
                why = f"failed: {why or type(cause).__name__}"
            stderr = self._process.stderr_tail if self._process else ""
            stderr += self._tracer.new_notes().rstrip() if self._tracer else ""
            self._end_reason = f"{why}. It last said: {stderr}" if stderr else why
        self._ended.set()
        self._changed.set()

    async def _serve(self, request: StartServer) -> None:
        rate_limit = MessageRateLimit()
        async with trio.open_nursery() as nursery:
            if request.server.command is not None:
                self._tracer = Tracer(None) if request.traced else None
                self._process = ServerProcess(request, self._run_folder, rate_limit, self._tracer)
                nursery.start_soon(self._process.run)
            # The SDK takes a second to load. Meanwhile the server starts, and the mailbox is read.
            session_class = await trio.to_thread.run_sync(_load_sdk, abandon_on_cancel=True)
            ask = partial(self._ask, request)
            self._session = session_class(request, self._process, rate_limit, self._manifest, ask)
            await self._session.run()


def _load_sdk() -> type["McpSession"]:
    from reprise.actors.mcp.session import McpSession

    logging.disable()  # what a server provokes must not fill Reprise's log
    warnings.simplefilter("ignore")
    return McpSession


async def main(mailbox: Mailbox, boot: BootChild) -> None:
    processes.become_subreaper()
    async with trio.open_nursery() as nursery:
        server = McpActor(mailbox, Path(boot.run_folder), nursery)
        await mailbox.serve(
            {
                StartServer: server.start,
                AwaitManifest: server.next_manifest,
                SwitchSpool: server.switch_spool,
                plugins.CallPluginTool: server.forward,
                plugins.CallPluginCommand: server.forward,
                plugins.ListResources: server.forward,
                plugins.ReadResource: server.forward,
            }
        )
