"""Finds what commands change, by scanning the workspace before and after each."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal

import trio
from trio.from_thread import check_cancelled

from reprise.actors.conversation.features.rewind import plan
from reprise.actors.conversation.services import Services
from reprise.actors.protocol import rewind
from reprise.actors.protocol.files import FileChange, FileChanges, blobs_in
from reprise.actors.runtime.message import Value
from reprise.actors.text.safe_text import clean
from reprise.actors.tools.baseline.index import Baseline, BaselineChanges, Damaged
from reprise.actors.tools.baseline.survey import Uncovered, check_root

_SLOT = "watches"
_WARNED_SLOT = "uncovered"
_JOBS = "jobs"  # in place of a call: the recording between commands, while a job runs
_JOB_RAN = "a background job ran"
_HEAD_START_S = 0.3  # so the request goes first, and a quick answer needs no copy
_FRESH_CRASH_S = 600.0
_ENTRY_BYTES = 16 * 1024 * 1024
_MOST_GAPS = 20


class _Recording(Value):
    since: float
    jobs_run: bool = False


class _Recordings(Value):
    by_call: dict[str, _Recording]


class _Warned(Value):
    why: str


def jobs_run(services: Services) -> bool:
    """Subagents do not count, since they journal their own work. Watches change nothing."""
    jobs = services.publisher.state.running_jobs
    return any(job.kind in ("command", "left_running") for job in jobs)


class ChangeRecorder:
    """Journals the changes that commands make to files.

    Each open recording is saved, so its changes are found even after a crash. What cannot be
    recorded is journaled as a gap.
    """

    def __init__(self, services: Services) -> None:
        self._services = services
        self._baseline: Baseline | None = None
        self._prepared = False
        self._uncovered: dict[str, str] = {}  # by call
        self._scan_lock = trio.StrictFIFOLock()

    async def recover(self) -> None:
        """Record what the commands that a crash cut off had done."""
        async with self._scan_lock:
            for call, opened in self._recordings.items():
                if call == _JOBS:  # it ended with the last process, however long ago that was
                    await self._release(call)
                else:
                    # The longer ago, the likelier that the user has worked here since.
                    fresh = time.time() - opened.since < _FRESH_CRASH_S
                    await self._close(call, "command" if fresh else "unknown", "Reprise was down")

    def prepare(self) -> None:
        """Take the first copy while the model writes its reply."""
        if not self._prepared and self._services.publisher.state.mode != "read-only":
            self._prepared = True
            self._services.nursery.start_soon(self._prepare)

    async def begin(self, call: str, other_jobs: bool) -> None:
        async with self._scan_lock:
            await self._close(_JOBS, "unknown", _JOB_RAN)
            try:
                await self._open(call, other_jobs or jobs_run(self._services))
            except Uncovered as why:
                self._uncovered[call] = clean(str(why))
                self._warn_once(self._uncovered[call])
        await self._services.journal.saved()

    async def end(self, call: str, other_jobs: bool) -> None:
        if why := self._uncovered.pop(call, None):
            await self._record(call, "command", "", _unrecorded(why))
            return
        if (opened := self._recordings.get(call)) is None:  # it was interrupted before it began
            return
        async with self._scan_lock:
            await self._close(call, "command", _JOB_RAN if opened.jobs_run else "")
            if (other_jobs or jobs_run(self._services)) and _JOBS not in self._recordings:
                with suppress(Uncovered):
                    await self._open(_JOBS, True)

    async def catch_up(self) -> None:
        """Record what has changed beside a job, or under a subagent that died."""
        if self._recordings and not self._services.publisher.state.busy:
            async with self._scan_lock:
                for call in self._recordings.keys() - {_JOBS}:
                    await self._close(call, "unknown", "a command was not watched to its end")
        if _JOBS in self._recordings:
            async with self._scan_lock:
                await self._close(_JOBS, "unknown", _JOB_RAN)
                if jobs_run(self._services):
                    with suppress(Uncovered):
                        await self._open(_JOBS, True)

    @property
    def _recordings(self) -> dict[str, _Recording]:
        saved = self._services.journal.get(_SLOT, _Recordings)
        return dict(saved.by_call) if saved else {}

    def _save(self, recordings: dict[str, _Recording]) -> None:
        self._services.journal.put(_SLOT, _Recordings(by_call=recordings) if recordings else None)

    def _mark(self, call: str) -> str:
        return f"{self._services.session}/{call}"

    async def _prepare(self) -> None:
        tip = None
        while tip != self._services.journal.tip:  # until there is a lull
            tip = self._services.journal.tip
            await trio.sleep(_HEAD_START_S)
        if self._baseline is None and self._services.turn_lock.holder is not None:
            async with self._scan_lock:
                with suppress(Uncovered):  # said when a command needs it
                    await self._run(lambda baseline: baseline.prepare(check_cancelled))
        self._prepared = self._baseline is not None

    async def _open(self, call: str, with_jobs: bool) -> None:
        opened = _Recording(since=time.time(), jobs_run=with_jobs)
        mark, command = self._mark(call), call != _JOBS
        try:
            await self._run(lambda baseline: baseline.mark(mark, check_cancelled, command=command))
        except Damaged:  # the damaged baseline has been removed, so this makes a new one
            await self._run(lambda baseline: baseline.mark(mark, check_cancelled, command=command))
        self._save({**self._recordings, call: opened})

    async def _close(self, call: str, by: Literal["command", "unknown"], doubt: str) -> None:
        services, opened = self._services, self._recordings.get(call)
        if opened is None:
            return
        try:
            since = (await self._get_baseline()).since
            findings = await trio.to_thread.run_sync(since, self._mark(call), check_cancelled)
        except Uncovered as why:
            findings = _unrecorded(clean(str(why)))
        if findings.changes:
            await services.journal.saved()
            claims = await services.call_store(rewind.ReadRecentChanges(since=opened.since))
            findings.changes = plan.unclaimed(findings.changes, claims.changes)
        doubt = doubt or ("another command ran" if findings.shared else "")
        await self._record(call, by, doubt, findings)
        await self._release(call)

    async def _release(self, call: str) -> None:
        self._save({key: opened for key, opened in self._recordings.items() if key != call})
        await self._services.journal.saved()
        with suppress(Uncovered):
            await self._run(lambda baseline: baseline.release(self._mark(call)))

    async def _record(
        self, call: str, by: Literal["command", "unknown"], doubt: str, findings: BaselineChanges
    ) -> None:
        services, gaps = self._services, findings.gaps[:_MOST_GAPS]
        if len(findings.gaps) > _MOST_GAPS:
            gaps.append(f"{len(findings.gaps) - _MOST_GAPS:,} more changes were not recorded")
        entry = partial(FileChanges, workspace=str(services.folder), call=call, by=by, doubt=doubt)
        if gaps:
            services.journal.append(entry(changes=(), gaps=tuple(gaps)))
        for batch in _batches(findings):
            # A state that came from another's claim is in the store already.
            blobs = {key: findings.blobs[key] for key in blobs_in(batch) if key in findings.blobs}
            services.journal.append(entry(changes=tuple(batch)), blobs)
            await services.journal.saved()

    def _warn_once(self, why: str) -> None:
        if self._services.journal.get(_WARNED_SLOT, _Warned) is None:
            self._services.journal.put(_WARNED_SLOT, _Warned(why=why))
            self._services.publisher.warn(
                f"undo covers only the file tools here, not commands: {why}"
            )

    async def _run(self, work: Callable[[Baseline], None]) -> None:
        await trio.to_thread.run_sync(work, await self._get_baseline())

    async def _get_baseline(self) -> Baseline:
        services = self._services
        user_home = services.environment.get("HOME") or os.path.expanduser("~")
        check_root(services.folder, Path(os.path.realpath(user_home)))
        if self._baseline is None:
            in_memory = (await services.call_store(rewind.LocateStore())).in_memory
            file = None if in_memory else services.home.baseline(str(services.folder))
            self._baseline = Baseline(
                services.folder, services.home.root, file, holds_secret=services.mask.is_in
            )
        await services.current_mask()
        return self._baseline


def _unrecorded(why: str) -> BaselineChanges:
    return BaselineChanges(gaps=[f"what a command changed was not recorded: {why}"])


def _batches(findings: BaselineChanges) -> Iterator[list[FileChange]]:
    batch: list[FileChange] = []
    size = 0
    for change in findings.changes:
        batch.append(change)
        size += sum(len(findings.blobs.get(key, b"")) for key in blobs_in([change]))
        if size > _ENTRY_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
