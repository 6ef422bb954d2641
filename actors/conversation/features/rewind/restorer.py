"""A move as a transaction: recorded, then made, then marked as finished.

The record holds both sides of every change, so whoever opens the session after a crash can finish
the move, and if that fails, take it back.
"""

from collections.abc import Iterable, Mapping, Sequence

import trio

from reprise.actors.conversation.context.history_files import read_entry
from reprise.actors.conversation.features.rewind import disk, plan, preview_text
from reprise.actors.conversation.services import Services
from reprise.actors.protocol import rewind
from reprise.actors.protocol.content import blob_key
from reprise.actors.protocol.entries import Note
from reprise.actors.protocol.files import FileChange, FileChanges, Restore, blobs_in
from reprise.actors.protocol.store import Branch
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Value
from reprise.actors.text.safe_text import clean

_PENDING_SLOT = "restoring"
_REDO_SLOT = "redo"
_COMMIT_BYTES = 16 * 1024 * 1024


class RedoPoint(Value):
    """Where a move started, so that `/redo` can return there."""

    origin: str
    record: str | None = None  # its `Restore`, if it changed files


class RedoStack(Value):
    stack: tuple[RedoPoint, ...]


class PendingMove(Value):
    """A move that is under way."""

    departure: RedoPoint
    tip: str | None  # None: the conversation stays where it is
    is_redo: bool = False
    summary: str = ""


async def read_blobs(services: Services, keys: Iterable[str]) -> dict[str, bytes]:
    """Read those of the blobs that exist and are intact."""
    wanted, blobs = sorted(set(keys)), {}
    while wanted:
        page = await services.call_store(rewind.ReadBlobs(keys=tuple(wanted[:2000])))
        blobs.update({key: data for key, data in page.found.items() if blob_key(data) == key})
        wanted = wanted[page.looked_at :]
    return blobs


class Restorer:
    """Makes a move completely or not at all, and keeps the redo stack."""

    def __init__(self, services: Services) -> None:
        self._services = services

    @property
    def redo_stack(self) -> tuple[RedoPoint, ...]:
        saved = self._services.journal.get(_REDO_SLOT, RedoStack)
        return saved.stack if saved else ()

    def forget(self) -> None:
        """The conversation goes on from here, so no move is taken back or finished later."""
        self._save_redo_stack(())
        self._services.journal.put(_PENDING_SLOT, None)

    def _save_redo_stack(self, stack: tuple[RedoPoint, ...]) -> None:
        self._services.journal.put(_REDO_SLOT, RedoStack(stack=stack) if stack else None)

    async def record_of(self, entry: str) -> Restore:
        body = (await read_entry(self._services, entry)).body
        if not isinstance(body, Restore):
            raise Refused("invalid", f"entry {entry} is not a restore")
        return body

    async def restore(self, move: PendingMove, record: Restore, blobs: Mapping[str, bytes]) -> None:
        journal = self._services.journal
        branch = await self._branch_of(move)  # if it cannot be read, no file is touched
        if record.changes:
            # The record comes first, so that however far this gets, no blob is without an owner.
            departure = RedoPoint(origin=move.departure.origin, record=journal.append(record).id)
            await self._save(blobs_in(record.changes), blobs)
            move = move.model_copy(update={"departure": departure})
            journal.put(_PENDING_SLOT, move)
            await journal.saved(sync=True)
            try:
                if conflicts := await trio.to_thread.run_sync(disk.apply, record.changes, blobs):
                    raise OSError(0, "it changed just now", conflicts[0])
            except OSError as error:
                raise Refused(
                    "unwritable", await self._roll_back(record.changes, blobs, error)
                ) from None
        await self._complete(move, branch, record.changes)

    async def recover(self) -> None:
        move = self._services.journal.get(_PENDING_SLOT, PendingMove)
        if move is not None and move.departure.record is not None:
            try:
                await self._finish(move, await self.record_of(move.departure.record))
            except Refused as refusal:  # the session must open all the same
                self._services.publisher.warn(
                    f"a rewind was cut off, and cannot be finished: {refusal}"
                )

    async def _branch_of(self, move: PendingMove) -> Branch | None:
        return await self._services.journal.branch_at(move.tip) if move.tip else None

    async def _finish(self, move: PendingMove, record: Restore) -> None:
        services, branch = self._services, await self._branch_of(move)
        map_path = disk.path_mapper(str(services.folder))
        changes = [
            change.model_copy(update={"path": path})
            for change in record.changes
            if (path := map_path(record.workspace, change.path))
        ]
        blobs = await read_blobs(services, blobs_in(changes))
        await trio.to_thread.run_sync(disk.remove_drafts, changes)
        try:
            conflicts = await trio.to_thread.run_sync(disk.apply, changes, blobs)
        except OSError as error:
            services.publisher.warn(
                f"a rewind was cut off: {await self._roll_back(changes, blobs, error)}"
            )
            return
        await self._complete(move, branch, [one for one in changes if one.path not in conflicts])
        left = f", but for what has changed since: {self._names(conflicts)}" if conflicts else ""
        services.publisher.warn(f"a rewind that was cut off is now finished{left}")

    async def _save(self, keys: Iterable[str], blobs: Mapping[str, bytes]) -> None:
        journal, size = self._services.journal, 0
        for key in set(keys):
            if size > _COMMIT_BYTES:
                await journal.saved()
                size = 0
            journal.keep_blobs({key: blobs[key]})
            size += len(blobs[key])

    async def _roll_back(
        self, changes: Sequence[FileChange], blobs: Mapping[str, bytes], error: OSError
    ) -> str:
        outcome = "nothing rewound"
        try:
            await trio.to_thread.run_sync(disk.apply, [one.inverted() for one in changes], blobs)
        except OSError as second:  # the move stays under way, so the next open tries again
            stuck = self._names([str(second.filename)])
            outcome = f"{stuck} could not be put back either; mend that and open the session again"
        else:
            self._services.journal.put(_PENDING_SLOT, None)
            await self._services.journal.saved(sync=True)
        return clean(f"{self._names([str(error.filename)])}: {error.strerror} · {outcome}")

    async def _complete(
        self, move: PendingMove, branch: Branch | None, changes: Sequence[FileChange]
    ) -> None:
        services, journal = self._services, self._services.journal
        if move.tip is not None:
            journal.move_to(branch)
        elif changes:
            folder = str(services.folder)
            journal.append(
                FileChanges(workspace=folder, call="", changes=tuple(changes), by="restore")
            )
            names = self._names([change.path for change in changes], 40)
            journal.append(Note(text=f"The user rewound these files to an earlier state: {names}"))
        if move.summary:
            journal.append(Note(text=f"From a branch that was left:\n{move.summary}"))
        stack = self.redo_stack
        self._save_redo_stack(stack[:-1] if move.is_redo else (*stack, move.departure))
        journal.put(_PENDING_SLOT, None)
        services.refresh()
        await journal.saved(sync=True)

    def _names(self, paths: Iterable[str], most: int = 8) -> str:
        root = str(self._services.folder)
        return preview_text.name_list((plan.name_of(root, path) for path in paths), most)
