"""Journals what commands, hooks and plugins do to files."""

from collections.abc import Collection
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

import trio

from reprise.actors.conversation.features.rewind import spools, untraced
from reprise.actors.conversation.features.rewind.isolated import IsolatedChanges
from reprise.actors.conversation.features.rewind.spools import Journaled, SpoolFolder
from reprise.actors.conversation.services import Services
from reprise.actors.protocol import rewind
from reprise.actors.protocol.files import IGNORED_BYTES_PER_TURN
from reprise.actors.protocol.job import EndCommand
from reprise.actors.protocol.tracing import (
    BeginRecording,
    CollectChanges,
    RecordingBegan,
    SpoolSpec,
    SwitchSpool,
)
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.files import is_within

_SLOT = "spools"
_ENDED_WITHIN_S = 4.0  # what a crash left running is ended by then
_POLL_S = 0.02


@dataclass
class _Recording:
    """What one actor runs. A plugin may serve several calls, and the newest gets its changes."""

    is_plugin: bool
    calls: list[str] = field(default_factory=list)
    spool: SpoolSpec | None = None  # None: untraced


class ChangeRecorder:
    """Gives each call a spool, and journals every spool once, even after a crash.

    What a job has done so far is journaled whenever order matters: at either end of a turn, before
    a preview, and before another change to the same path. So a job's change is taken back with the
    turn in which it happened.
    """

    def __init__(self, services: Services, restoring: trio.Lock | None = None) -> None:
        """`restoring` is held while files go back, and a call that ends meanwhile waits for it."""
        self.isolated = IsolatedChanges(services)
        self.rewritten: set[str] = set()  # the paths that this turn wrote without a change
        self._services = services
        self._restoring = restoring or trio.Lock()
        self._by_actor: dict[str, _Recording] = {}
        self._ignored_bytes = 0
        self._lock = trio.StrictFIFOLock()
        self._spools = SpoolFolder(services.home.spools(services.session))
        self._spent: set[str] = set()  # journaled spools, which stay until that is committed
        self._in_memory: bool | None = None
        self._fallback: untraced.UntracedCalls | None = None

    async def recover(self) -> None:
        """Journal what the calls that a crash cut off had done."""
        slots = self._services.journal.slots
        if not (self._spools.files() or _SLOT in slots or untraced.SLOT in slots):
            return
        async with self._lock:
            await self._locate()
            with trio.move_on_after(_ENDED_WITHIN_S):
                while not all(map(spools.is_complete, self._spools.files())):  # noqa: ASYNC110
                    await trio.sleep(_POLL_S)
            await self._journal_spools()
            for call in self._untraced.open:
                await self._untraced.collect(call, final=True)

    def turn_started(self) -> None:
        self._ignored_bytes, self.rewritten = 0, set()

    async def begin(self, request: BeginRecording) -> RecordingBegan:
        await self.isolated.catch_up()
        async with self._lock:
            await self._locate()
            recording = self._by_actor.setdefault(request.actor, _Recording(request.is_running))
            recording.calls.append(request.call)
            self._note_progress(self._services.journal.get(_SLOT, Journaled))
            if request.untraced:
                await self._untraced.begin(request.call, request.untraced)
                await self._services.journal.saved()
            elif request.is_running:
                await self._switch(request.actor, recording)
            else:
                recording.spool = self._new_spool(request.call)
            return RecordingBegan(spool=recording.spool)

    async def collect(self, request: CollectChanges) -> None:
        if request.actor not in self._by_actor:
            return
        async with self._restoring, self._lock:
            recording = self._by_actor.get(request.actor)
            if recording is None or request.call not in recording.calls:
                return
            if request.final:
                recording.calls.remove(request.call)
                if not recording.calls:
                    del self._by_actor[request.actor]
            if recording.spool is None:
                await self._collect_traced()  # or the comparison would find the jobs' changes too
                await self._untraced.collect(request.call, final=request.final)
                return
            finished = recording.spool.file
            await self._switch(request.actor, recording)
            if self._by_actor:
                await self._switch_overlapping(
                    await trio.to_thread.run_sync(spools.paths_in, [finished])
                )
            await self._append_spools()
            if self._spent:  # the call's result follows, and one commit saves both
                self._services.nursery.start_soon(self._clear_up_later)
            else:
                await self._clear_up()

    async def catch_up(self) -> None:
        """Journal all that jobs have changed so far, and what a subagent that died has left."""
        await self.isolated.catch_up()
        if self._in_memory is None:  # nothing was recorded, or this process only previews
            return
        async with self._lock:
            await self._collect_traced()
            for actor, recording in list(self._by_actor.items()):
                if recording.spool is None:
                    is_over = not await self._send(actor, SwitchSpool(spool=None))
                    for call in recording.calls:
                        await self._untraced.collect(call, final=is_over)
                    if is_over:
                        del self._by_actor[actor]

    async def before_change(self, paths: Collection[str]) -> None:
        """Keep the journal in order, if a running job has changed one of these paths."""
        await self.isolated.catch_up()
        if self._by_actor:
            async with self._lock:
                await self._switch_overlapping(paths)
                await self._journal_spools()

    async def stop(self) -> None:
        """Jobs are ended here, so that what they write as they stop is journaled too."""
        async with trio.open_nursery() as nursery:
            for actor, recording in self._by_actor.items():
                if not recording.is_plugin:
                    nursery.start_soon(self._send, actor, EndCommand())
        for actor, recording in list(self._by_actor.items()):
            for call in list(recording.calls):
                await self.collect(CollectChanges(actor=actor, call=call, final=True))
        async with self._lock:
            await self._clear_up()
        self._spools.remove_if_empty()

    @property
    def _untraced(self) -> untraced.UntracedCalls:
        self._fallback = self._fallback or untraced.UntracedCalls(
            self._services, self._spools, in_memory=bool(self._in_memory)
        )
        return self._fallback

    async def _locate(self) -> None:
        if self._in_memory is None:
            self._in_memory = (await self._services.call_store(rewind.LocateStore())).in_memory
            if self._in_memory:
                services = self._services
                link = services.home.runs / services.run / f"{services.session}.spools.tmp"
                self._spools.keep_in_memory(link)

    def _new_spool(self, call: str) -> SpoolSpec:
        file = self._spools.new_file()
        return SpoolSpec(
            file=file,
            git_folder=self._spools.git_folder(file),
            call=call,
            workspace=str(self._services.folder),
            data_folder=str(self._services.home.root),
            ignored_bytes=IGNORED_BYTES_PER_TURN - self._ignored_bytes,
            parent_workspace=self._services.parent_workspace,
        )

    async def _switch(self, actor: str, recording: _Recording) -> None:
        recording.spool = self._new_spool(recording.calls[-1]) if recording.calls else None
        if not await self._send(actor, SwitchSpool(spool=recording.spool)):
            self._by_actor.pop(actor, None)
            recording.spool = None

    async def _send(self, actor: str, order: SwitchSpool | EndCommand) -> bool:
        """Returns whether the actor is still there."""
        with suppress(Refused):
            await self._services.mailbox.call(actor, order, urgent=True)
            return True
        return False

    async def _collect_traced(self) -> None:
        for actor, recording in list(self._by_actor.items()):
            if recording.spool is not None:
                await self._switch(actor, recording)
        await self._journal_spools()

    async def _switch_overlapping(self, paths: Collection[str]) -> None:
        for actor, recording in list(self._by_actor.items()):
            if paths and recording.spool is not None:
                theirs = await trio.to_thread.run_sync(spools.paths_in, [recording.spool.file])
                if _overlap(set(paths), theirs):
                    await self._switch(actor, recording)

    async def _journal_spools(self) -> None:
        await self._append_spools()
        await self._clear_up()

    async def _append_spools(self) -> None:
        """The last entries are not saved yet, so that they can share a commit with what follows."""
        journal = self._services.journal
        left_out = self._spent | {one.spool.file for one in self._by_actor.values() if one.spool}
        files = [one for one in self._spools.files() if one not in left_out]
        if not (files := [one for one in files if spools.is_complete(one)]):
            return
        done = journal.get(_SLOT, Journaled) or Journaled(through={})
        environment = self._services.tool_environment()
        with ExitStack() as stack:
            remaining, has_more = spools.batches(files, stack, done, environment), True
            while has_more:
                taken, has_more = await trio.to_thread.run_sync(spools.next_commit, remaining)
                for batch in taken:
                    self._ignored_bytes += batch.ignored_bytes
                    self.rewritten.update(batch.rewritten)
                    if not batch.is_empty:
                        done = Journaled(through=done.through | batch.through)
                        journal.append(batch.entry, batch.blobs, due=False)
                        journal.put(_SLOT, done, due=False)
                if has_more:
                    await journal.saved()
        self._spent.update(files)

    async def _clear_up(self) -> None:
        if self._spent:
            await self._services.journal.saved()
        self._remove(self._spent)

    async def _clear_up_later(self) -> None:
        spent = set(self._spent)
        await self._services.journal.saved_unhurried()
        async with self._lock:
            self._remove(spent)

    def _remove(self, saved: set[str]) -> None:
        """The slot keeps the progress in each spool that stays, or a crash would repeat it."""
        for file in saved:
            self._spools.remove(file)
        self._spent = self._spent - saved
        done = self._services.journal.get(_SLOT, Journaled)
        left = self._spools.still_there(done.through) if done else {}
        self._note_progress(Journaled(through=left) if left else None)

    def _note_progress(self, done: Journaled | None) -> None:
        """The slot is set while anything is recorded, which tells a preview that more may come."""
        if done is None and self._by_actor:
            done = Journaled(through={})
        self._services.journal.put(_SLOT, done, due=done is not None)


def _overlap(ours: set[str], theirs: set[str]) -> bool:
    """Whether a path of one set is, or is in, a path of the other."""
    if len(ours) * len(theirs) > 100_000:
        return True
    return any(is_within(one, other) or is_within(other, one) for one in ours for other in theirs)
