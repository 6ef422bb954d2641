"""The extension actor. It runs one extension, and its owner starts another actor to restart it."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

import trio

from reprise.actors.extension import loader
from reprise.actors.extension.adapter import LoadedExtension
from reprise.actors.protocol.plugins import (
    AwaitManifest,
    CallPluginCommand,
    CallPluginTool,
    LoadExtension,
    Manifest,
    PluginCommandResult,
    PluginToolResult,
)
from reprise.actors.protocol.supervisor import BootChild
from reprise.actors.protocol.tracing import SwitchSpool
from reprise.actors.runtime import child_processes, processes
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Mailbox
from reprise.actors.runtime.piped_process import descendants
from reprise.actors.text.safe_text import clean, one_line
from reprise.actors.tracing.tracer import Tracer

T = TypeVar("T")

_LOAD_WITHIN_S = 30.0
_STOP_WITHIN_S = 0.5
_MAX_ERROR_CHARS = 8000


class _ExtensionError(Exception):
    """The extension's own code raised."""


class ExtensionActor:
    """Runs an extension's code in threads, so that the mailbox is read whatever that code does.

    If a call passes its time limit or outlasts its cancellation, the actor asks to be ended.
    """

    def __init__(self, run_folder: Path, nursery: trio.Nursery) -> None:
        self._run_folder = run_folder
        self._nursery = nursery
        self._loaded: LoadedExtension | None = None
        self._stuck = trio.Event()
        self._tracer: Tracer | None = None

    async def load(self, request: LoadExtension) -> Manifest:
        def load() -> LoadedExtension:
            loader.enter_process_context(request.process_context, self._run_folder)
            return LoadedExtension(request, self._run_folder)

        if request.traced:
            self._tracer = Tracer(None)
            self._tracer.trace_this_process()
        try:
            self._loaded = await self._in_thread(load, _LOAD_WITHIN_S)
        except _ExtensionError as error:
            raise Refused("invalid", f"could not be loaded: {one_line(str(error), 400)}") from None
        return self._loaded.manifest

    async def await_end(self, _: AwaitManifest) -> Manifest:
        await self._stuck.wait()
        raise Refused("busy", "was ended to stop a call")

    async def switch_spool(self, order: SwitchSpool) -> None:
        if self._tracer is not None and not await self._tracer.switch(order):
            self._stuck.set()  # without its listener, this process can write nothing

    async def use(self, request: CallPluginTool) -> PluginToolResult:
        assert self._loaded is not None
        if (tool := self._loaded.tools.get(request.name)) is None:
            raise Refused("missing", f"no longer has the tool {request.name}")
        try:
            return await self._in_thread(partial(self._loaded.use, request), tool.timeout_s)
        except _ExtensionError as error:
            return PluginToolResult(text=str(error), failed=True)

    async def command(self, request: CallPluginCommand) -> PluginCommandResult:
        assert self._loaded is not None
        if (command := self._loaded.commands.get(request.name)) is None:
            raise Refused("missing", f"no longer has the command {request.name}")
        try:
            return await self._in_thread(partial(self._loaded.command, request), command.timeout_s)
        except _ExtensionError as error:
            raise Refused("invalid", f"failed: {error}") from None

    async def _in_thread(self, work: Callable[[], T], limit_s: float) -> T:
        returned = threading.Event()

        def run() -> T:
            try:
                return work()
            except BaseException as error:  # SystemExit too
                raise _ExtensionError(clean(loader.explain(error)[:_MAX_ERROR_CHARS])) from None
            finally:
                returned.set()

        try:
            with trio.move_on_after(limit_s):
                return await trio.to_thread.run_sync(run, abandon_on_cancel=True)
            self._stuck.set()
            raise Refused("busy", f"gave no answer within {limit_s:g}s, and was stopped")
        finally:
            if not returned.is_set():
                self._nursery.start_soon(self._stop, returned)

    async def _stop(self, returned: threading.Event) -> None:
        """A thread cannot be stopped, but its process can."""
        await trio.sleep(_STOP_WITHIN_S)
        if not returned.is_set():
            self._stuck.set()


@contextmanager
def _silenced() -> Iterator[None]:
    """What an extension prints must not fill the log, but a crash of this actor belongs there."""
    log = os.dup(2)
    loader.silence()
    try:
        yield
    except Exception:
        os.dup2(log, 2)
        raise


async def main(mailbox: Mailbox, boot: BootChild) -> None:
    processes.become_subreaper()
    with _silenced():
        async with trio.open_nursery() as nursery:
            actor = ExtensionActor(Path(boot.run_folder), nursery)
            try:
                await mailbox.serve(
                    {
                        LoadExtension: actor.load,
                        AwaitManifest: actor.await_end,
                        CallPluginTool: actor.use,
                        CallPluginCommand: actor.command,
                        SwitchSpool: actor.switch_spool,
                    }
                )
            finally:
                await child_processes.end(partial(descendants, os.getpid()), grace_s=0.2)
