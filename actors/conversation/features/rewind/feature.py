"""Records changes to files, and handles the commands that go back over them."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress

import trio

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.features.rewind import disk, moves
from reprise.actors.conversation.features.rewind.others import OtherChanges
from reprise.actors.conversation.features.rewind.recorded_calls import RecordedCalls
from reprise.actors.conversation.features.rewind.recorder import ChangeRecorder
from reprise.actors.conversation.features.rewind.restorer import (
    Edit,
    PendingMove,
    RedoPoint,
    Restorer,
)
from reprise.actors.conversation.model_connection import ModelConnection
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery
from reprise.actors.protocol import rewind
from reprise.actors.protocol.content import AssistantMessage
from reprise.actors.protocol.conversation import RecordChanges
from reprise.actors.protocol.entries import Entry, Halt
from reprise.actors.protocol.files import FileChange, FileChanges, Restore
from reprise.actors.protocol.tracing import (
    BeginRecording,
    ChangedPaths,
    CollectChanges,
    ListChangedPaths,
)
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Handlers
from reprise.actors.text.safe_text import one_line
from reprise.actors.tracing.files import is_being_written

_JOURNALED_WITHIN_S = 30.0


class RewindFeature(Feature):
    """Journals what tools and commands do to files. A subagent's changes go to its parent."""

    def __init__(self, services: Services, connection: ModelConnection) -> None:
        self._services = services
        self._restorer = Restorer(services)
        self._recorder = ChangeRecorder(services, self._restorer.lock)
        self.recorded = RecordedCalls(services, self._recorder)
        self.isolated = self._recorder.isolated
        self.journal_jobs = self._recorder.catch_up
        self._others = OtherChanges(services)
        self._connection = connection

    def handlers(self) -> Handlers:
        commands = moves.MoveCommands(
            self._services, self._connection, self._recorder, self._restorer, self._others
        )
        return {
            RecordChanges: self._save,
            BeginRecording: self._recorder.begin,
            CollectChanges: self._recorder.collect,
            ListChangedPaths: self._changed_paths,
            rewind.PreviewMove: commands.preview,
            rewind.MakeMove: commands.make,
            rewind.SetLabel: self._set_label,
        }

    async def recover(self) -> None:
        await self._restorer.recover()
        await self._recorder.recover()
        if recovery.TURN in self._services.journal.slots:
            await _remove_drafts(self._services.journal.entries)

    async def before_prompt(self) -> None:
        if self._services.turn_lock.holder is None:
            await self._recorder.catch_up()

    def turn_started(self) -> None:
        self._restorer.forget()
        self._others.turn_started()
        self._recorder.turn_started()

    async def after_turn(self, ending: AssistantMessage | Halt) -> None:
        await self._recorder.catch_up()

    def turn_ended(self) -> None:
        self._others.turn_ended(self._recorder.rewritten)

    async def end_recording(self) -> None:
        """Call as the conversation closes, once no subagent can start another command."""
        await self._recorder.stop()
        await self._others.settled()

    async def end_isolated(self, record: str) -> tuple[str, ...]:
        """As `IsolatedChanges.finish`. It is shielded, since an interrupted subagent's changes are
        the turn's too. What it has no time for is journaled at the next chance."""
        with trio.move_on_after(_JOURNALED_WITHIN_S, shield=True), suppress(Refused):
            async with self._restorer.lock:
                return await self.isolated.finish(record)
        return ()

    async def before_write(
        self, call: str, changes: Sequence[FileChange], blobs: Mapping[str, bytes]
    ) -> None:
        services = self._services
        plan = services.home.plan(services.session)  # it is never restored
        if kept := tuple(one for one in changes if not plan.is_relative_to(one.path)):
            body = FileChanges(workspace=str(services.folder), call=call, changes=kept)
            request = RecordChanges(changes=body, blobs=dict(blobs))
            await (services.call_parent if services.parent_journals else self._save)(request)

    async def edit(self, edit: Edit, record: Restore, blobs: Mapping[str, bytes]) -> None:
        """Make what `plan_changes` planned, all or none of it. Raises `Refused` if a file has
        changed since."""
        async with self._restorer.lock:
            await self._recorder.before_change(
                [one for step in record.changes for one in step.paths]
            )
            departure = RedoPoint(origin=self._services.journal.tip or "")
            with trio.CancelScope(shield=True):
                move = PendingMove(departure=departure, tip=None, edit=edit)
                await self._restorer.restore(move, record, blobs)

    async def _save(self, request: RecordChanges) -> None:
        async with self._restorer.lock:  # a background subagent's write waits for a restore
            await self._recorder.before_change(
                [path for step in request.changes.changes for path in step.paths]
            )
            self._services.journal.append(request.changes, request.blobs)
        await self._services.journal.saved(sync=True)

    async def _changed_paths(self, request: ListChangedPaths) -> ChangedPaths:
        await self._recorder.catch_up()
        entries = [
            entry
            for entry in self._services.journal.entries
            if isinstance(entry.body, FileChanges) and entry.body.call in request.calls
        ]
        if request.were_cut_off:
            await _remove_drafts(entries)
        return ChangedPaths(
            by_call={one: tuple(recovery.changed_by(entries, one)) for one in request.calls}
        )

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


async def _remove_drafts(entries: Sequence[Entry]) -> None:
    """A file tool that was cut off may have left its temporary file in the workspace."""
    bodies = (entry.body for entry in entries)
    written = (one for one in bodies if isinstance(one, FileChanges) and one.by == "tool")
    steps = [step for one in written for step in one.changes]
    if sys.platform == "linux":  # elsewhere, it cannot be told from another agent's
        await trio.to_thread.run_sync(disk.remove_drafts, steps, is_being_written)
