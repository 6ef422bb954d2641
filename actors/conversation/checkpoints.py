"""Recording changes to files, and going back over them: what the rest of the conversation uses."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from pathlib import Path

import trio

from reprise.actors.conversation.connection import Connection
from reprise.actors.conversation.core import Core
from reprise.actors.conversation.rewind import moves
from reprise.actors.conversation.rewind.restoring import Restorer
from reprise.actors.conversation.rewind.watching import Watcher, jobs_run
from reprise.actors.permissions.commands import is_read_only
from reprise.actors.protocol import rewind
from reprise.actors.protocol.conversation import RecordChanges
from reprise.actors.protocol.files import FileChange, FileChanges
from reprise.actors.runtime import addresses
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.insist import insist
from reprise.actors.runtime.mailbox import Handlers, dispatch
from reprise.actors.text.cleaning import one_line

_LAST_SWEEP_S = 30.0  # past this the watch stays open, and the next open records it


class Checkpoints:
    def __init__(self, core: Core, connection: Connection) -> None:
        self._core = core
        self._watcher = Watcher(core)
        self._restorer = Restorer(core)
        self._connection = connection

    def handlers(self) -> Handlers:
        mover = moves.Moves(self._core, self._connection, self._watcher, self._restorer)
        return {
            RecordChanges: self._save,
            rewind.CommandBegins: lambda told: self._watcher.begin(told.call, told.jobs_run),
            rewind.CommandEnded: lambda told: self._watcher.end(told.call, told.jobs_run),
            rewind.PreviewMove: mover.preview,
            rewind.MakeMove: mover.make,
            rewind.ShowChanges: mover.show_changes,
            rewind.SetLabel: self._set_label,
        }

    async def opened(self) -> None:
        """The session is loaded, and its last turn closed."""
        await self._restorer.recover()
        await self._watcher.recover()

    def turn_started(self) -> None:
        """The model is about to be asked."""
        self._restorer.forget()
        if self._core.delegation is None:
            self._watcher.prepare()

    @asynccontextmanager
    async def around_command(
        self, call: str, command: str, folder: str | None = None
    ) -> AsyncIterator[None]:
        """Only the workspace is watched, so undo is made to say that a command ran elsewhere."""
        workspace, only_reads = self._core.folder, is_read_only(command)
        if folder and not only_reads and not Path(folder).is_relative_to(workspace):
            gap = f"a command ran in {folder}, and what it changed there was not recorded"
            body = FileChanges(
                workspace=str(workspace), call=call, changes=(), by="command", gaps=(gap,)
            )
            await self._tell(RecordChanges(changes=body, blobs={}))
        async with nullcontext() if only_reads else self.around(call):
            yield

    @asynccontextmanager
    async def around(self, call: str) -> AsyncIterator[None]:
        """Record what changes in the workspace meanwhile."""
        try:
            await self._tell(rewind.CommandBegins(call=call, jobs_run=jobs_run(self._core)))
            yield
        finally:  # what a command did before it was interrupted is the turn's too
            with trio.move_on_after(_LAST_SWEEP_S, shield=True), suppress(Refused):
                await self._tell(rewind.CommandEnded(call=call, jobs_run=jobs_run(self._core)))

    async def record(
        self, call: str, changes: Sequence[FileChange], blobs: Mapping[str, bytes]
    ) -> None:
        core = self._core
        plan = core.home.plan(core.session)  # it is not the workspace's, so it is never restored
        if kept := tuple(one for one in changes if not plan.is_relative_to(one.path)):
            body = FileChanges(workspace=str(core.folder), call=call, changes=kept)
            await self._tell(RecordChanges(changes=body, blobs=dict(blobs)))

    async def _tell(
        self, request: RecordChanges | rewind.CommandBegins | rewind.CommandEnded
    ) -> None:
        """A subagent's work belongs to the conversation that the user can rewind."""
        core = self._core
        if core.delegation is None:
            await dispatch(self.handlers(), request)
        else:
            await core.mailbox.call(addresses.conversation(core.delegation.parent), request)

    async def _save(self, request: RecordChanges) -> None:
        self._core.journal.append(request.changes, request.blobs)
        await self._core.journal.saved(sync=True)

    async def _set_label(self, command: rewind.SetLabel) -> None:
        core, entry = self._core, command.entry
        await core.journal.saved()
        await insist(core.mailbox, rewind.ReadRoute(session=core.session, start=entry, end=entry))
        saved = core.journal.get(rewind.LABELS, rewind.Labels)
        labels = dict(saved.by_entry) if saved else {}
        labels[entry] = one_line(command.label, rewind.MAX_LABEL_CHARS)
        kept = {key: label for key, label in labels.items() if label}
        core.journal.put(rewind.LABELS, rewind.Labels(by_entry=kept) if kept else None)
        await core.journal.saved()
