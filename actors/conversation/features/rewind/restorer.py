"""A move as a transaction: recorded, then made, then marked as finished.

The record holds both sides of every change, so whoever opens the session after a crash can finish
the move, and if that fails, take it back.
"""

from collections.abc import Iterable, Mapping, Sequence

import trio

from reprise.actors.conversation.context.history_files import read_entry
from reprise.actors.conversation.features.rewind import disk, git, order, preview_text
from reprise.actors.conversation.features.rewind.plan import PathStatus
from reprise.actors.conversation.features.rewind.steps import Renames
from reprise.actors.conversation.services import Services
from reprise.actors.protocol import rewind
from reprise.actors.protocol.content import blob_key
from reprise.actors.protocol.entries import Note
from reprise.actors.protocol.files import FileChange, FileChanges, Restore, Step, blobs_in
from reprise.actors.protocol.git import GitChanges
from reprise.actors.protocol.store import Branch
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Value
from reprise.actors.text.safe_text import clean

_PENDING_SLOT = rewind.RESTORING
_REDO_SLOT = "redo"
_COMMIT_BYTES = 16 * 1024 * 1024


class RedoPoint(Value):
    """Where a move started, so that `/redo` can return there."""

    origin: str
    record: str | None = None  # its `Restore`, if it changed files
    arrival: str | None = None  # the tip that it left, after which jobs' changes may be journaled


class RedoStack(Value):
    stack: tuple[RedoPoint, ...]


class RevertedTurn(Value):
    entry: str  # of its prompt
    number: int  # from 1
    prompt: str


class Edit(Value):
    """A change to files that is not a rewind, such as a landing."""

    title: str  # it follows "Undo": "the landing of fix-login"
    note: str  # for the model
    call: str = ""  # makes it part of that call's turn, with no note and no undo of its own
    landed: str = ""  # the name of the worktree that it lands


class PendingMove(Value):
    """A move that is under way."""

    departure: RedoPoint
    tip: str | None  # None: the conversation stays where it is
    is_redo: bool = False
    summary: str = ""
    reverts: RevertedTurn | None = None
    edit: Edit | None = None
    half: int = 0  # which half of its steps is being made, or taken back

    @property
    def title(self) -> str:
        return self.edit.title if self.edit else "a rewind"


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
        self.lock = trio.Lock()  # held while a move is planned and made

    @property
    def redo_stack(self) -> tuple[RedoPoint, ...]:
        saved = self._services.journal.get(_REDO_SLOT, RedoStack)
        return saved.stack if saved else ()

    def forget(self) -> None:
        """The conversation goes on from here, so no move is taken back or finished later."""
        self._save_redo_stack(())
        journal = self._services.journal
        if (move := journal.get(_PENDING_SLOT, PendingMove)) and not move.edit:
            journal.put(_PENDING_SLOT, None)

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
        if record.changes or record.git:
            mask = await self._services.current_mask()
            record = record.model_copy(update={"secret_blobs": mask.holders(blobs)})
            with self._services.side_effects():
                # The record comes first, so that however far this gets, every blob has an owner.
                entry = journal.append(record)
                await self._save(blobs_in(record.changes), blobs)
                departure = RedoPoint(origin=move.departure.origin, record=entry.id)
                move = move.model_copy(update={"departure": departure})
                await self._apply(move, record, blobs, strict=True)
        await self._complete(move, branch, record)

    async def recover(self) -> None:
        move = self._services.journal.get(_PENDING_SLOT, PendingMove)
        if move is not None and move.departure.record is not None:
            try:
                await self._finish(move, await self.record_of(move.departure.record))
            except Refused as refusal:  # the session must open all the same
                self._services.publisher.warn(
                    f"{move.title} was cut off, and cannot be finished: {refusal}"
                )

    async def _branch_of(self, move: PendingMove) -> Branch | None:
        return await self._services.journal.branch_at(move.tip) if move.tip else None

    async def _finish(self, move: PendingMove, record: Restore) -> None:
        services, branch = self._services, await self._branch_of(move)
        record = _adapted(record, str(services.folder))
        blobs = await read_blobs(services, blobs_in(record.changes))
        await trio.to_thread.run_sync(disk.remove_drafts, record.changes)
        with services.side_effects():  # an edit that cannot be made whole is taken back
            conflicts = await self._apply(move, record, blobs, strict=move.edit is not None)
        made = tuple(one for one in record.changes if one.path not in conflicts)
        await self._complete(move, branch, record.model_copy(update={"changes": made}))
        left = f", but for what has changed since: {self._names(conflicts)}" if conflicts else ""
        services.publisher.warn(f"{move.title} that was cut off is now finished{left}")

    async def _apply(
        self, move: PendingMove, record: Restore, blobs: Mapping[str, bytes], *, strict: bool
    ) -> list[str]:
        """Returns the paths that someone else has changed meanwhile. If it is `strict` about those,
        or a step fails, it takes the other steps back and raises `Refused`."""
        halves = (record.changes[: record.split], record.changes[record.split :])
        conflicts: list[str] = []
        try:
            for half in range(move.half, len(halves)):
                await self._note(move := move.model_copy(update={"half": half}))
                conflicts += await self._make_half(half, halves[half], record.git, blobs)
                if conflicts and strict:
                    raise OSError(0, "it changed just now", conflicts[0])
        except OSError as error:
            outcome = await self._roll_back(move, halves, record.git, blobs)
            raise Refused("unwritable", f"{self._failure(error)} · {outcome}") from None
        return conflicts

    async def _make_half(
        self,
        half: int,
        steps: Sequence[Step],
        in_git: Sequence[GitChanges],
        blobs: Mapping[str, bytes],
    ) -> list[str]:
        """Git goes first, since it is the likeliest to refuse, but a repository that comes back
        goes last, since it needs its folder."""
        conflicts = [] if half else await git.apply(self._services, in_git, new=False)
        conflicts += await trio.to_thread.run_sync(disk.apply, steps, blobs)
        return conflicts + (await git.apply(self._services, in_git, new=True) if half else [])

    async def _note(self, move: PendingMove | None) -> None:
        self._services.journal.put(_PENDING_SLOT, move)
        await self._services.journal.saved(sync=True)

    async def _save(self, keys: Iterable[str], blobs: Mapping[str, bytes]) -> None:
        journal, size = self._services.journal, 0
        for key in set(keys):
            if size > _COMMIT_BYTES:
                await journal.saved()
                size = 0
            journal.keep_blobs({key: blobs[key]})
            size += len(blobs[key])

    async def _roll_back(
        self,
        move: PendingMove,
        halves: Sequence[Sequence[Step]],
        in_git: Sequence[GitChanges],
        blobs: Mapping[str, bytes],
    ) -> str:
        back = [one.inverted() for one in in_git]
        try:
            await git.apply(self._services, back, new=False)
            for half in range(move.half, -1, -1):
                await self._note(move.model_copy(update={"half": half}))
                steps = [step.inverted() for step in reversed(halves[half])]
                await trio.to_thread.run_sync(disk.apply, steps, blobs)
            await git.apply(self._services, back, new=True)
        except OSError as error:  # the move stays under way, so the next open tries again
            stuck = self._failure(error)
            return f"not all could be put back ({stuck}); mend that and open the session again"
        await self._note(None)
        if move.edit:
            return "nothing changed"
        return "nothing reverted" if move.reverts else "nothing rewound"

    async def _complete(self, move: PendingMove, branch: Branch | None, record: Restore) -> None:
        services, journal = self._services, self._services.journal
        if move.tip is not None:
            since = await self._changed_since_undo(move)
            journal.move_to(branch)
            for changes in since:
                journal.append(changes)
        elif edit := move.edit:
            done = FileChanges(
                workspace=str(services.folder),
                call=edit.call,
                changes=record.changes,
                by="restore",
                title="" if edit.call else edit.title,
                landed=edit.landed,
            )
            journal.append(done)
            if not edit.call:
                journal.append(Note(text=edit.note))
        elif record.changes or record.git:
            folder, turn = str(services.folder), move.reverts
            reverts = turn.entry if turn else ""
            done = FileChanges(workspace=folder, call="", changes=record.changes, by="restore")
            journal.append(done.model_copy(update={"reverts": reverts, "git": record.git}))
            paths = {path for step in record.changes for path in step.paths}
            names = self._names(sorted(path for path in paths if not order.is_aside(path)), 40)
            text = f"The user rewound these files to an earlier state: {names}"
            if record.git:
                text = "The user rewound git's commits, branches and index to an earlier state"
                text += f", with these files: {names}" if names else "."
            if turn:
                text = (
                    f"The user reverted turn {turn.number} (“{turn.prompt}”), and kept later "
                    f"changes. These files changed, so read them again before editing: {names}"
                )
            journal.append(Note(text=text))
        if move.summary:
            journal.append(Note(text=f"From a branch that was left:\n{move.summary}"))
        departure = move.departure.model_copy(update={"arrival": journal.tip or ""})
        stack = self.redo_stack[:-1] if move.is_redo else (*self.redo_stack, departure)
        self._save_redo_stack(() if move.edit else stack)
        journal.put(_PENDING_SLOT, None)
        if not (move.edit and move.edit.call):
            services.refresh()
        await journal.saved(sync=True)

    async def _changed_since_undo(self, move: PendingMove) -> Sequence[FileChanges]:
        """A redo leaves in the files what jobs have changed since the move that it takes back. So
        their entries go along, or no later undo would find them."""
        arrival = self.redo_stack[-1].arrival if move.is_redo and self.redo_stack else None
        if arrival is None:
            return ()
        session, end = self._services.session, move.departure.origin
        query = rewind.ReadRoute(session=session, start=arrival, end=end)
        return (await self._services.call_store(query)).forth

    def _failure(self, error: OSError) -> str:
        named = (str(one) for one in (error.filename, error.filename2) if one)
        path = min(named, key=order.is_aside, default="")
        return clean(f"{self._names([path])}: {error.strerror}")

    def _names(self, paths: Iterable[str], most: int = 8) -> str:
        root = str(self._services.folder)
        return preview_text.name_list((preview_text.name_of(root, one) for one in paths), most)


def _adapted(record: Restore, root: str) -> Restore:
    """With the paths that it has now, since the workspace may have moved, and in two halves."""
    map_step, split = disk.step_mapper(root), record.split or 0
    first, second = (
        [mapped for step in half if (mapped := map_step(record, step))]
        for half in (record.changes[:split], record.changes[split:])
    )
    if record.split is None:
        changes = [step for step in second if isinstance(step, FileChange)]
        statuses = {one.path: PathStatus(one.before) for one in changes}
        first, second = order.in_halves(root, changes, Renames(), statuses)
    return record.model_copy(update={"changes": (*first, *second), "split": len(first)})
