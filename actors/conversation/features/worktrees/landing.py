"""Making a merge of git's as a journaled restore, so that it is whole, and can be undone."""

import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import trio

from reprise.actors.conversation.features.rewind import preview_text
from reprise.actors.conversation.features.rewind.feature import RewindFeature
from reprise.actors.conversation.features.rewind.moves import plan_changes
from reprise.actors.conversation.features.rewind.restorer import Edit
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.content import blob_key
from reprise.actors.protocol.events import Progress
from reprise.actors.protocol.files import ABSENT, FileChange, FileState, Restore
from reprise.actors.protocol.rewind import RESTORING, FileLine, Preview
from reprise.actors.protocol.store import LoadBranch
from reprise.actors.protocol.worktrees import Landing
from reprise.actors.runtime import files
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import clean
from reprise.actors.tools.states import file_snapshot, read_state
from reprise.actors.worktrees import ignored, merge
from reprise.actors.worktrees.checkout import LINK, Access, Snapshot
from reprise.actors.worktrees.merge import Merge, Write
from reprise.actors.worktrees.sides import Sides
from reprise.actors.worktrees.worktree import Worktree

_ATTEMPTS = 5
_RECOVERED_WITHIN_S = 10.0
_POLL_S = 0.25


def access_of(services: Services) -> Access:
    """A confined command could have changed the programs that a trusted repository names."""
    trusted = () if services.is_confined else services.settings.trusted_folders
    return Access(trusted, services.tool_environment())


@dataclass(frozen=True)
class _Plan:
    landing: Landing
    record: Restore
    blobs: dict[str, bytes]
    pin: Callable[[], object]  # keeps git from collecting the new base


class Landings:
    """Previews and makes landings. One repository has one landing under way at a time."""

    def __init__(self, services: Services, rewind: RewindFeature) -> None:
        self._services = services
        self._rewind = rewind

    async def preview(
        self, worktree: Worktree, *, diffs: bool = False, again: bool = False
    ) -> Landing:
        async with self._alone(worktree):
            landing = (await self._plan(worktree, diffs=diffs, again=again)).landing
        if not diffs:
            return landing
        lines = preview_text.masked(landing.changes.files, await self._services.current_mask())
        changes = landing.changes.model_copy(update={"files": tuple(lines)})
        return landing.model_copy(update={"changes": changes})

    async def land(
        self, worktree: Worktree, snapshot: str = "", call: str = "", *, again: bool = False
    ) -> Landing:
        """With a tool's `call`, the landing is part of the running turn, and no note is added."""
        async with self._alone(worktree):
            plan = await self._plan(worktree, snapshot, again=again)
            if not plan.landing.conflicts:
                names = preview_text.name_list((one.name for one in plan.landing.changes.files), 40)
                note = f"The user landed the worktree {worktree.name} in {worktree.target}: {names}"
                title = f"the landing of {worktree.name}"
                await self._make(
                    plan, Edit(title=title, note=note, call=call, landed=worktree.name)
                )
            return plan.landing

    async def merge_target(self, worktree: Worktree) -> Landing:
        async with self._alone(worktree):
            plan = await self._plan(worktree, into_worktree=True)
            if all(one.trouble == "conflict" for one in plan.landing.conflicts):
                note = f"The user merged the files of {worktree.target} into this worktree."
                await self._make(plan, Edit(title=f"the merge into {worktree.name}", note=note))
            return plan.landing

    async def _make(self, plan: _Plan, edit: Edit) -> None:
        if not plan.landing.changes.files and not plan.landing.conflicts:
            return
        if self._services.publisher.state.mode == "read-only":
            raise Refused("invalid", "no file is changed in read-only mode: leave the plan first")
        await trio.to_thread.run_sync(plan.pin)
        await self._rewind.edit(edit, plan.record, plan.blobs)

    async def _plan(
        self,
        worktree: Worktree,
        snapshot: str = "",
        *,
        diffs: bool = False,
        again: bool = False,
        into_worktree: bool = False,
    ) -> _Plan:
        access, root = access_of(self._services), str(self._services.folder)

        def attempt() -> _Plan | None:
            sides = Sides(worktree, access)
            found = (
                merge.into_worktree(sides)
                if into_worktree
                else merge.into_target(sides, snapshot, again=again)
            )
            plan = _planned(sides, found, root, diffs=diffs)
            # The restore compares each file with what was just read, which must be what git merged.
            now = sides.read_own() if into_worktree else sides.read_target()
            return plan if _is_unchanged(found, now) else None

        for _ in range(_ATTEMPTS):
            if plan := await trio.to_thread.run_sync(attempt):
                return plan
        raise Refused("busy", "the files keep changing while they are merged · nothing landed")

    @asynccontextmanager
    async def _alone(self, worktree: Worktree) -> AsyncIterator[None]:
        services, path = self._services, worktree.repository.landing_lock
        waiting = Progress(label="waiting for another landing")
        with _refusing():
            worktree.records.mkdir(parents=True, exist_ok=True)
            with path.open("a+", errors="replace") as lock:
                try:
                    await files.lock(
                        lock, on_wait=lambda: services.publisher.update(progress=waiting)
                    )
                finally:
                    services.publisher.update(progress=None)
                lock.seek(0)
                if other := lock.read().strip():
                    await self._await_recovery(other)
                lock.truncate(0)
                print(services.session, file=lock, flush=True)
                try:
                    yield
                finally:
                    if RESTORING not in services.journal.slots:
                        lock.truncate(0)

    async def _await_recovery(self, session: str) -> None:
        """A landing was cut off. Its conversation finishes it as soon as that is started again."""
        with trio.move_on_after(_RECOVERED_WITHIN_S):
            while await self._is_restoring(session):  # noqa: ASYNC110
                await trio.sleep(_POLL_S)
            return
        text = f"an earlier landing was cut off; `reprise --session {session}` finishes it"
        raise Refused("locked", clean(text))

    async def _is_restoring(self, session: str) -> bool:
        with suppress(Refused):  # it was deleted, or never saved
            return RESTORING in (await self._services.call_store(LoadBranch(session=session))).slots
        return False


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        text = f"{error.filename}: {error.strerror} · nothing landed"
        raise Refused("unwritable", clean(text)) from None


def _is_unchanged(found: Merge, now: Snapshot) -> bool:
    return all(found.before.entries.get(name) == now.entries.get(name) for name in found.writes)


def _planned(sides: Sides, found: Merge, root: str, *, diffs: bool) -> _Plan:
    """Blocks. The worktree's new base is one more file of the restore, so that it moves with the
    others, and back with an undo."""
    worktree, top = sides.worktree, os.path.realpath(found.top)
    base = file_snapshot(found.base.model_dump_json().encode(), 0o644)
    base_file = os.path.realpath(worktree.next_landing_file())
    blobs = {base.state.blob or "": base.data or b""}
    changes = [
        *_changes(top, found, blobs),
        FileChange(path=base_file, before=ABSENT, after=base.state),
    ]
    effects, record = plan_changes(top, changes, blobs)
    effects = [one for one in effects if not (one.change and one.change.path == base_file)]
    reasons = {one.line.name: f"it {one.line.why}" for one in effects if one.line.trouble}
    conflicts = [
        FileLine(name=clean(name), action="leave", trouble="blocked", why=clean(why))
        for name, why in (reasons | found.obstacles).items()
    ]
    conflicts += (
        FileLine(name=clean(name), action="leave", trouble="conflict", why=why)
        for name, why in found.conflicts.items()
    )
    effects = [one for one in effects if one.change and not one.line.name.endswith("/")]
    lines = preview_text.with_diffs(effects, blobs) if diffs else [one.line for one in effects]
    preview = _omissions(sides, found).model_copy(
        update={"files": tuple(sorted(lines, key=lambda one: one.name))}
    )
    landing = Landing(
        target=top, snapshot=sides.own_version, changes=preview, conflicts=tuple(conflicts)
    )
    commit = found.base.commit
    return _Plan(
        landing,
        record.model_copy(update={"workspace": root}),
        blobs,
        lambda: sides.target.run("update-ref", f"{worktree.pins}/{commit}", commit),
    )


def _omissions(sides: Sides, found: Merge) -> Preview:
    """Ignored files are not meant to land, so a landing is whole without them."""
    left, out = sides.left_out(), [name for name in sides.taken_out if name not in found.again]
    kinds = "submodules, nested repositories, new files over 20 MB and what cannot be read"
    gone = "what landed earlier and is no longer in the target"
    named = {
        f"{kinds} do not land": left,
        f"{gone} is left out, unless you land with --again": out,
        f"{gone} comes back": found.again,
        "ignored files do not land, and stay in the worktree": ignored.made(sides),
        "what only the set-up changed does not land, unless you commit it": sides.set_up_only(),
    }
    caveats = (
        f"{text}: {preview_text.name_list(map(clean, names))}"
        for text, names in named.items()
        if names
    )
    return Preview(caveats=tuple(caveats), partial=bool(left or out))


def _changes(top: str, found: Merge, blobs: dict[str, bytes]) -> Iterator[FileChange]:
    """Of the files, and of the folders that may be left empty. The new bytes go into `blobs`."""
    needed = {
        one
        for name, write in found.writes.items()
        if write.mode
        for one in files.with_folders(name)
    }
    emptied = {one for name in found.writes for one in files.with_folders(name)} - needed - {""}
    for name in sorted({*found.writes, *emptied}):
        path, write = Path(top, name), found.writes.get(name)
        is_direct = os.path.realpath(path.parent) == str(path.parent)
        now = read_state(path).state if is_direct else ABSENT
        if write and write.mode:
            wanted = _state_after(write, now)
            blobs[wanted.blob or ""] = write.data
            yield FileChange(path=str(path), before=now, after=wanted)
        elif name not in needed and now != ABSENT:
            yield FileChange(path=str(path), before=now, after=ABSENT)
        elif write and now.kind in ("file", "link"):  # a folder takes its place
            yield FileChange(path=str(path), before=now, after=FileState(kind="folder", mode=0o755))


def _state_after(write: Write, now: FileState) -> FileState:
    """A file keeps its permissions, of which git knows only whether it may be run."""
    if write.mode == LINK and not write.permissions:  # else git is set to make no links
        return FileState(kind="link", blob=blob_key(write.data))
    mode = now.mode if now.kind == "file" else write.permissions
    if now.kind == "file" and write.mode != write.old_mode:
        mode = mode & ~0o111 | ((mode & 0o444) >> 2 if write.permissions & 0o100 else 0)
    return file_snapshot(write.data, mode).state
