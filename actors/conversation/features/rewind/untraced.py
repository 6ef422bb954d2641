"""Finds what changed while a call ran that cannot be traced, by comparing copies of the workspace.

That cannot tell who made a change, so undo leaves these alone unless they are chosen.
"""

import os
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import trio
from trio.from_thread import check_cancelled

from reprise.actors.conversation.features.rewind.spools import ENTRY_BYTES, SpoolFolder, bounded
from reprise.actors.conversation.services import Services
from reprise.actors.protocol import rewind
from reprise.actors.protocol.files import FileChange, FileChanges, Step, blobs_in
from reprise.actors.runtime.message import Value
from reprise.actors.text.safe_text import clean
from reprise.actors.tools.baseline.index import Baseline, BaselineChanges, Damaged
from reprise.actors.tools.baseline.survey import Uncovered, check_root
from reprise.actors.tools.git_undo import record as git_record
from reprise.actors.tools.git_undo.watch import GitWatch

SLOT = "watches"
_WARNED_SLOT = "uncovered"


class _Comparison(Value):
    since: float
    why: str = ""
    uncovered: str = ""  # why no copy could be taken


class _Comparisons(Value):
    by_call: dict[str, _Comparison]


class _Warned(Value):
    why: str


class UntracedCalls:
    """Each open comparison is saved, so its changes are found even after a crash. What cannot be
    compared is journaled as a gap. One method may run at a time."""

    def __init__(self, services: Services, spools: SpoolFolder, *, in_memory: bool) -> None:
        self._services = services
        self._spools = spools
        file = None if in_memory else services.home.baseline(str(services.folder))
        self._baseline = Baseline(services.folder, services.home.root, file, services.mask.is_in)

    @property
    def open(self) -> dict[str, _Comparison]:
        saved = self._services.journal.get(SLOT, _Comparisons)
        return dict(saved.by_call) if saved else {}

    async def begin(self, call: str, why: str) -> None:
        services, since, uncovered = self._services, time.time(), ""
        await services.current_mask()
        try:
            await trio.to_thread.run_sync(self._mark, call)
        except Uncovered as error:
            uncovered = clean(str(error))
            if services.journal.get(_WARNED_SLOT, _Warned) is None:
                services.journal.put(_WARNED_SLOT, _Warned(why=uncovered))
                services.publisher.warn(
                    f"undo does not cover a command that cannot be traced ({why}): {uncovered}"
                )
        self._save(self.open | {call: _Comparison(since=since, why=why, uncovered=uncovered)})

    async def collect(self, call: str, *, final: bool) -> None:
        services = self._services
        if (opened := self.open.get(call)) is None:
            return
        await services.current_mask()
        found = await trio.to_thread.run_sync(self._compare, call, opened.uncovered)
        if found.changes:
            await services.journal.saved()
            claims = await services.call_store(rewind.ReadRecentChanges(since=opened.since))
            found.changes = _unclaimed(found.changes, claims.changes)
        workspace, git_folder = str(services.folder), self._spools.git_folder(call)
        environment = services.tool_environment()
        git = await trio.to_thread.run_sync(
            git_record.collect, workspace, git_folder, environment, services.parent_workspace
        )
        doubt = "a command ran that could not be traced" + (opened.why and f" ({opened.why})")
        entry = partial(FileChanges, workspace=workspace, call=call, by="unknown", doubt=doubt)
        if found.gaps or git:
            services.journal.append(entry(changes=(), gaps=bounded(found.gaps), git=git))
        while found.changes:
            batch, blobs = _take_batch(found)
            services.journal.append(entry(changes=batch), blobs)
            await services.journal.saved()
        self._save({key: one for key, one in self.open.items() if key != call})
        await services.journal.saved()
        await trio.to_thread.run_sync(self._release, call, opened.uncovered)
        if not final:
            await self.begin(call, opened.why)

    def _save(self, by_call: dict[str, _Comparison]) -> None:
        self._services.journal.put(SLOT, _Comparisons(by_call=by_call) if by_call else None)

    def _name(self, call: str) -> str:
        return f"{self._services.session}/{call}"

    def _mark(self, call: str) -> None:
        services = self._services
        with suppress(OSError):
            workspace = services.parent_workspace or str(services.folder)
            GitWatch(workspace, self._spools.git_folder(call)).snapshot()
        user_home = services.environment.get("HOME") or os.path.expanduser("~")
        check_root(services.folder, Path(os.path.realpath(user_home)))
        try:
            self._baseline.mark(self._name(call), check_cancelled)
        except Damaged:  # the damaged baseline has been removed, so this makes a new one
            self._baseline.mark(self._name(call), check_cancelled)

    def _compare(self, call: str, uncovered: str) -> BaselineChanges:
        try:
            if not uncovered:
                return self._baseline.since(self._name(call), check_cancelled)
        except Uncovered as error:
            uncovered = clean(str(error))
        return BaselineChanges(gaps=[f"what a command changed was not recorded: {uncovered}"])

    def _release(self, call: str, uncovered: str) -> None:
        shutil.rmtree(self._spools.git_folder(call), ignore_errors=True)
        if not uncovered:
            with suppress(Uncovered):
                self._baseline.release(self._name(call))


def _take_batch(found: BaselineChanges) -> tuple[tuple[FileChange, ...], dict[str, bytes]]:
    blobs: dict[str, bytes] = {}
    count = size = 0
    while count < len(found.changes) and size <= ENTRY_BYTES:
        # A state that came from another's claim is in the store already.
        for key in found.blobs.keys() & blobs_in([found.changes[count]]):
            blobs[key], size = found.blobs[key], size + len(found.blobs[key])
        count += 1
    batch, found.changes = found.changes[:count], found.changes[count:]
    return tuple(batch), blobs


def _unclaimed(found: Sequence[FileChange], claims: Sequence[Step]) -> list[FileChange]:
    """The changes that a comparison found, less those that others journaled in the meantime."""
    by_path: dict[str, list[FileChange]] = {}
    for claim in claims:
        if isinstance(claim, FileChange):
            by_path.setdefault(claim.path, []).append(claim)
    left = []
    for change in found:
        before, after, theirs = change.before, change.after, by_path.get(change.path, [])
        for claim in theirs:
            before = claim.after if claim.before == before else before
        for claim in reversed(theirs):
            after = claim.before if claim.after == after != before else after
        if before != after or not theirs:
            left.append(FileChange(path=change.path, before=before, after=after))
    return left
