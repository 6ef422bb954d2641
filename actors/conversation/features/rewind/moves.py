"""Undo, redo and every other move: where it leads, what it would do, and whether it may."""

import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import trio

from reprise.actors.conversation.context.history_files import read_entry
from reprise.actors.conversation.features.rewind import disk, git, order, plan, preview_text
from reprise.actors.conversation.features.rewind.build_output import leave_rebuilt
from reprise.actors.conversation.features.rewind.others import OtherChanges
from reprise.actors.conversation.features.rewind.paused_jobs import paused_jobs
from reprise.actors.conversation.features.rewind.preview_text import Effect
from reprise.actors.conversation.features.rewind.recorder import ChangeRecorder
from reprise.actors.conversation.features.rewind.restorer import (
    PendingMove,
    RedoPoint,
    Restorer,
    read_blobs,
)
from reprise.actors.conversation.features.rewind.revert import Reversal, reversal_of
from reprise.actors.conversation.features.rewind.steps import MoveSteps, is_within_any, steps_of
from reprise.actors.conversation.features.rewind.summary import summarise
from reprise.actors.conversation.model_connection import ModelConnection
from reprise.actors.conversation.services import Services
from reprise.actors.protocol import rewind
from reprise.actors.protocol.blame import FindOrigin
from reprise.actors.protocol.content import UserMessage, blob_key
from reprise.actors.protocol.files import ABSENT, FileChange, FileChanges, Restore
from reprise.actors.protocol.job import JobInfo
from reprise.actors.protocol.rewind import FileLine, Move, Preview, Route
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import one_line


@dataclass(frozen=True)
class _Target:
    tip: str | None  # None: the conversation stays
    route: Route
    prompt: str = ""
    undoes_revert: bool = False
    undoes_edit: str = ""
    reversal: Reversal | None = None  # in place of the route's steps
    abandoned: tuple[JobInfo, ...] = ()  # the subagents whose start it goes back over


@dataclass(frozen=True)
class _PreparedMove:
    preview: Preview
    record: Restore
    blobs: dict[str, bytes]

    @property
    def has_work(self) -> bool:
        return bool(self.record.changes or self.record.git)


class MoveCommands:
    """Previews and makes moves. Work that the journal lacks is overwritten only with `force`."""

    def __init__(
        self,
        services: Services,
        connection: ModelConnection,
        recorder: ChangeRecorder,
        restorer: Restorer,
        others: OtherChanges,
    ) -> None:
        self._services = services
        self._connection = connection
        self._recorder = recorder
        self._restorer = restorer
        self._others = others

    async def preview(self, command: rewind.PreviewMove) -> Preview:
        # Or a job's latest write, which is not yet journaled, would pass for someone else's.
        async with self._restorer.lock, paused_jobs(self._services):
            target = await self._target(command.move)
            return (await self._prepare(command.move, target, diffs=command.diffs)).preview

    async def make(self, command: rewind.MakeMove) -> Preview:
        services, move = self._services, command.move
        await services.turn_lock.interrupt()
        with services.turn_lock.held("a rewind"):
            summary = await self._summary(command) if command.summarise else ""
            stopped = await self._stop_abandoned(command)
            async with self._restorer.lock, paused_jobs(services):
                target = replace(await self._target(move), abandoned=stopped)
                origin = services.journal.tip or ""
                prepared = await self._allowed(command, target)
                if prepared.has_work or move.to == "redo" or target.tip not in (None, origin):
                    pending = PendingMove(
                        departure=RedoPoint(origin=origin),
                        tip=target.tip,
                        is_redo=move.to == "redo",
                        summary=summary,
                        reverts=target.reversal.turn if target.reversal else None,
                    )
                    # Stopping half-way is worse than finishing, and a thread has no deadline.
                    with trio.CancelScope(shield=True):
                        await self._restorer.restore(pending, prepared.record, prepared.blobs)
            return prepared.preview
        raise Refused("invalid", f"interrupted · {move.nothing_done}")

    async def _stop_abandoned(self, command: rewind.MakeMove) -> tuple[JobInfo, ...]:
        """Otherwise a subagent would go on with a task that is no longer in the conversation, and
        land it. A move that is refused stops none."""
        services = self._services
        if not any(job.began_at for job in services.publisher.state.running_jobs):
            return ()
        async with self._restorer.lock, paused_jobs(services):
            target = await self._target(command.move)
            await self._allowed(command, target)
        for feature in services.features:
            await feature.before_move([job.id for job in target.abandoned])
        return target.abandoned

    async def _summary(self, command: rewind.MakeMove) -> str:
        services, target = self._services, await self._target(command.move)
        if target.tip is None or not target.route.leaves_messages:
            return ""
        await self._allowed(command, target)  # so that none is paid for in vain
        origin = services.journal.tip or ""
        return await summarise(services, self._connection, origin, target.route.entries_left)

    async def _route(self, start: str, end: str) -> Route:
        await self._services.journal.saved()
        query = rewind.ReadRoute(session=self._services.session, start=start, end=end)
        return await self._services.call_store(query)

    async def _target(self, move: Move) -> _Target:
        services = self._services
        await self._recorder.catch_up()
        here, tip, prompt = services.journal.tip or "", move.entry, ""
        await services.journal.saved()
        record = move.entry if move.to == "overwritten" else None
        undoes_revert, undoes_edit = False, ""
        if move.to == "revert":
            reversal = await reversal_of(services, move)
            route = await self._route(here, here)
            started = await self._started_in(reversal.turn.entry)
            return _Target(None, route, reversal.turn.prompt, reversal=reversal, abandoned=started)
        if move.to == "undo":
            found = (await services.call_store(rewind.FindLastTurn(tip=here))).entries
            if not found:
                raise Refused("invalid", "there is nothing to undo")
            tip, body = found[0].parent or "", found[0].body
            if isinstance(body, FileChanges) and body.reverts:
                undoes_revert, body = True, (await read_entry(services, body.reverts)).body
            if isinstance(body, FileChanges):
                undoes_edit = one_line(body.title, 200) or "what a job changed afterwards"
            else:
                assert isinstance(body, UserMessage)
                prompt = one_line(body.text, 200)
        elif move.to == "redo":
            if not self._restorer.redo_stack:
                raise Refused("invalid", "there is nothing to redo")
            tip, record = self._restorer.redo_stack[-1].origin, self._restorer.redo_stack[-1].record
        route = await self._route(here, tip)
        if move.to in ("redo", "overwritten"):
            # Not what the branches did, but exactly what that move did, overwritten work included.
            back = []
            if record is not None:
                done = await self._restorer.record_of(record)
                back.append(_as_changes(done))
            route = Route(back=tuple(back), forth=(), entries_left=0, leaves_messages=False)
        if move.scope == "conversation":
            route = route.model_copy(update={"back": (), "forth": (), "prompts": ()})
        stays = move.to == "overwritten" or (move.scope == "files" and move.to != "redo")
        abandoned = [
            job
            for job in services.publisher.state.running_jobs
            if job.began_at and move.to != "overwritten"
            if (await self._route(job.began_at, tip)).entries_left
        ]
        return _Target(
            None if stays else tip, route, prompt, undoes_revert, undoes_edit, None, (*abandoned,)
        )

    async def _started_in(self, prompt: str) -> tuple[JobInfo, ...]:
        """The running subagents of the turn that this entry opened."""
        services = self._services
        started = [
            job
            for job in services.publisher.state.running_jobs
            if job.began_at
            if (await services.call_store(FindOrigin(entry=job.began_at))).entry == prompt
        ]
        return tuple(started)

    async def _prepare(self, move: Move, target: _Target, *, diffs: bool = False) -> _PreparedMove:
        services, root = self._services, str(self._services.folder)
        route, reversal = git.without_new_repositories(target.route), target.reversal
        if reversal:
            steps = reversal.steps
        else:
            steps = await trio.to_thread.run_sync(
                partial(steps_of, uncertain=move.uncertain),
                *(route.back, route.forth, disk.step_mapper(root)),
            )
            if not move.uncertain and move.to != "overwritten":
                await trio.to_thread.run_sync(leave_rebuilt, root, steps)
        blobs = await read_blobs(services, filter(None, (one.wanted.blob for one in steps.paths)))
        blobs |= reversal.blobs if reversal else {}
        in_git = await git.plan_move(services, route, steps, uncertain=move.uncertain)
        effects, record = await trio.to_thread.run_sync(_plan, root, steps, blobs, in_git.removed)
        record = record.model_copy(update={"git": in_git.changes})
        effects += reversal.conflicts if reversal else ()
        lines = [effect.line for effect in effects]
        if diffs:
            lines = await trio.to_thread.run_sync(preview_text.with_diffs, effects, blobs)
            lines = preview_text.masked(lines, await services.current_mask())
        await self._others.settled()
        others, caveats = self._others.during(route.prompts, route.back)
        lines = in_git.lines + preview_text.completed(root, lines, steps, others)
        steps.caveats += in_git.caveats
        is_partial = bool(steps.caveats) or any(line.stays for line in lines)
        steps.caveats += caveats + (reversal.notes if reversal else [])
        if route.back or route.forth or route.prompts or reversal or target.abandoned:
            running = services.publisher.state.running_jobs
            steps.caveats += preview_text.job_caveats(running, target.abandoned)
        preview = Preview(
            prompt=target.prompt,
            undoes_revert=target.undoes_revert,
            undoes_edit=target.undoes_edit,
            files=tuple(lines),
            caveats=tuple(steps.caveats),
            uncertain=len(steps.uncertain) + len(steps.rebuilt) + in_git.uncertain,
            partial=is_partial,
            leaves_messages=route.leaves_messages,
            digest=_digest(effects, in_git),
        )
        return _PreparedMove(preview, record, blobs)

    async def _allowed(self, command: rewind.MakeMove, target: _Target) -> _PreparedMove:
        prepared = await self._prepare(command.move, target)
        preview, nothing = prepared.preview, command.move.nothing_done
        if prepared.has_work and self._services.publisher.state.mode == "read-only":
            raise Refused(
                "invalid", "files are not rewound in read-only mode: leave the plan first"
            )
        if preview.troubles and not command.force:
            raise Refused("invalid", f"{_reasons(preview.troubles)} · {nothing}")
        if target.reversal and not prepared.record.changes:
            raise Refused("invalid", "no change of that turn can be taken back · nothing reverted")
        if command.agreed not in (None, preview.digest):
            jobs = [job.id for job in self._services.publisher.state.running_jobs]
            hint = f"; if {preview_text.name_list(jobs)} did that, stop it first" if jobs else ""
            raise Refused("invalid", f"the files changed after the preview{hint} · {nothing}")
        return prepared


def _as_changes(done: Restore) -> FileChanges:
    return FileChanges(
        workspace=done.workspace,
        call="",
        changes=done.changes,
        by="restore",
        imported=done.imported,
        git=done.git,
    )


def plan_changes(
    root: str, changes: Sequence[FileChange], blobs: dict[str, bytes]
) -> tuple[list[Effect], Restore]:
    """Plan an edit. Blocks. `blobs` has the new bytes, and gains the old. A file that is not as its
    `before` says gets a line with a trouble."""
    entry = FileChanges(workspace=root, call="", changes=tuple(changes), by="restore")
    return _plan(root, steps_of((), [entry], lambda _, step: step, uncertain=False), blobs, ())


def _plan(
    root: str, steps: MoveSteps, blobs: dict[str, bytes], gone: Collection[str]
) -> tuple[list[Effect], Restore]:
    """Blocks. The files' present bytes are added to `blobs`. What is `gone` counts as absent."""
    whole, kinds = plan.paths_to_read(steps)
    statuses, present = disk.read_statuses(whole, {root, *kinds})
    blobs |= present
    statuses |= {path: plan.PathStatus(ABSENT) for path in statuses if is_within_any(path, gone)}
    for folder, name in map(os.path.split, gone):
        if status := statuses.get(folder):
            statuses[folder] = replace(status, children=status.children - {name})
    planned = plan.RestorePlan(root, steps, statuses, blobs)
    for path in planned.writes:  # such as a folder outside that a move had emptied
        steps.omissions.pop(path, None)
    changes = (*planned.removals.values(), *planned.writes.values())
    first, second = order.in_halves(root, changes, planned.renames, statuses)
    conflicts = sorted(line.name for line, _ in planned.effects if line.trouble == "conflict")
    return planned.effects, Restore(
        workspace=root, changes=(*first, *second), split=len(first), overwritten=tuple(conflicts)
    )


def _digest(effects: Iterable[Effect], in_git: git.GitMove) -> str:
    """Of what is agreed to. It leaves out what the agent's own files hold now, since a job may go
    on writing to those."""
    agreed = [
        (line.name, line.source, line.trouble, change.after if change else None)
        + ((change.before,) if change and line.trouble else ())
        for line, change in effects
    ]
    return blob_key(ascii((agreed, in_git.changes)).encode())


def _reasons(troubles: Iterable[FileLine]) -> str:
    return preview_text.name_list(line.reason for line in troubles)
