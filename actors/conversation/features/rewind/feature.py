"""Records changes to files, and handles the commands that go back over them."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from pathlib import Path

import trio

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.features.rewind import moves
from reprise.actors.conversation.features.rewind.others import OtherChanges
from reprise.actors.conversation.features.rewind.recorder import ChangeRecorder, jobs_run
from reprise.actors.conversation.features.rewind.restorer import Restorer
from reprise.actors.conversation.model_connection import ModelConnection
from reprise.actors.conversation.services import Services
from reprise.actors.permissions.commands import is_read_only
from reprise.actors.protocol import rewind
from reprise.actors.protocol.conversation import RecordChanges
from reprise.actors.protocol.files import FileChange, FileChanges
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Handlers, dispatch
from reprise.actors.text.safe_text import one_line

_LAST_SCAN_S = 30.0  # past this the recording stays open, and the next open records it


class RewindFeature(Feature):
    """Journals what tools and commands do to files. A subagent's changes go to its parent."""

    def __init__(self, services: Services, connection: ModelConnection) -> None:
        self._services = services
        self._recorder = ChangeRecorder(services)
        self._restorer = Restorer(services)
        self._others = OtherChanges(services)
        self._connection = connection

    def handlers(self) -> Handlers:
        commands = moves.MoveCommands(
            self._services, self._connection, self._recorder, self._restorer, self._others
        )
        return {
            RecordChanges: self._save,
            rewind.CommandBegins: lambda one: self._recorder.begin(one.call, one.jobs_run),
            rewind.CommandEnded: lambda one: self._recorder.end(one.call, one.jobs_run),
            rewind.PreviewMove: commands.preview,
            rewind.MakeMove: commands.make,
            rewind.ShowChanges: commands.show_changes,
            rewind.SetLabel: self._set_label,
        }

    async def recover(self) -> None:
        await self._restorer.recover()
        await self._recorder.recover()

    def turn_started(self) -> None:
        self._restorer.forget()
        self._others.turn_started()
        if self._services.delegation is None:
            self._recorder.prepare()

    def turn_ended(self) -> None:
        self._others.turn_ended()

    async def stop(self, why: str) -> None:
        await self._others.settled()

    @asynccontextmanager
    async def around_command(
        self, call: str, command: str, folder: str | None = None
    ) -> AsyncIterator[None]:
        """Only the workspace is watched, so undo is made to say that a command ran elsewhere."""
        workspace, only_reads = self._services.folder, is_read_only(command)
        if folder and not only_reads and not Path(folder).is_relative_to(workspace):
            gap = f"a command ran in {folder}, and what it changed there was not recorded"
            body = FileChanges(
                workspace=str(workspace), call=call, changes=(), by="command", gaps=(gap,)
            )
            await self._send(RecordChanges(changes=body, blobs={}))
        async with nullcontext() if only_reads else self.around(call):
            yield

    @asynccontextmanager
    async def around(self, call: str) -> AsyncIterator[None]:
        """Record what changes in the workspace meanwhile."""
        try:
            await self._send(rewind.CommandBegins(call=call, jobs_run=jobs_run(self._services)))
            yield
        finally:  # what a command did before it was interrupted is the turn's too
            with trio.move_on_after(_LAST_SCAN_S, shield=True), suppress(Refused):
                await self._send(rewind.CommandEnded(call=call, jobs_run=jobs_run(self._services)))

    async def before_write(
        self, call: str, changes: Sequence[FileChange], blobs: Mapping[str, bytes]
    ) -> None:
        services = self._services
        plan = services.home.plan(services.session)  # it is never restored
        if kept := tuple(one for one in changes if not plan.is_relative_to(one.path)):
            body = FileChanges(workspace=str(services.folder), call=call, changes=kept)
            await self._send(RecordChanges(changes=body, blobs=dict(blobs)))

    async def _send(
        self, request: RecordChanges | rewind.CommandBegins | rewind.CommandEnded
    ) -> None:
        """A subagent's work belongs to the conversation that the user can rewind."""
        services = self._services
        if services.delegation is None:
            await dispatch(self.handlers(), request)
        else:
            await services.call_parent(request)

    async def _save(self, request: RecordChanges) -> None:
        async with self._restorer.lock:  # a background subagent's write waits for a restore
            self._services.journal.append(request.changes, request.blobs)
        await self._services.journal.saved(sync=True)

    async def _set_label(self, command: rewind.SetLabel) -> None:
        services, entry = self._services, command.entry
        await services.journal.saved()
        await services.call_store(
            rewind.ReadRoute(session=services.session, start=entry, end=entry)
        )
        saved = services.journal.get(rewind.LABELS, rewind.Labels)
        labels = dict(saved.by_entry) if saved else {}
        labels[entry] = one_line(command.label, rewind.MAX_LABEL_CHARS)
        kept = {key: label for key, label in labels.items() if label}
        services.journal.put(rewind.LABELS, rewind.Labels(by_entry=kept) if kept else None)
        await services.journal.saved()
