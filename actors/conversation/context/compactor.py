"""Runs a compaction actor, and puts its summary in place of the entries that it covers."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import trio

from reprise.actors.conversation.context import need, planner, transcript
from reprise.actors.conversation.context.cached_prefix import cached_prefix, prefix_end
from reprise.actors.conversation.context.carryover import CurrentState
from reprise.actors.conversation.context.history_files import read_spilled
from reprise.actors.conversation.context.projection import Projection
from reprise.actors.conversation.context.window import ContextWindow
from reprise.actors.conversation.model_connection import ModelConnection
from reprise.actors.conversation.prompt import reminders
from reprise.actors.conversation.prompt.history import current_todos
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.compaction import (
    MAX_RECOVERIES,
    PartialSummary,
    Summarise,
    SummaryAdvanced,
)
from reprise.actors.protocol.content import ToolResult, new_key
from reprise.actors.protocol.context import Compaction, CompactionHalt, Trigger
from reprise.actors.protocol.entries import TodoList
from reprise.actors.protocol.events import Progress
from reprise.actors.protocol.sessions import Totals
from reprise.actors.protocol.waits import Setback
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Value
from reprise.actors.text.figures import counted
from reprise.actors.text.safe_text import clean
from reprise.actors.tools.seen import view_of

SLOT = "compaction"
_PLAN_BYTES = 256 * 1024
_MOST_RESTARTS = 2


# Is told of a failure that waiting may cure, and says whether the turn will wait and ask again.
Postpones = Callable[[Setback], bool]


class Postponed(Exception):
    """A turn's compaction must wait for the server. Its finished parts are saved."""


class PendingCompaction(Value):
    """The saved progress of the next compaction."""

    parts: tuple[PartialSummary, ...] = ()
    ready: Compaction | None = None  # written ahead; what it carries is added when it is applied
    ready_at: str | None = None  # the last entry that `ready` may tell of
    awaited: bool = False  # if this is set on opening, a crash cut the compaction off
    spent: Totals = Totals()


@dataclass
class _Operation:
    id: str = field(default_factory=new_key)
    recoveries: int = 0
    setback: Setback | None = None
    progress: Progress = field(default_factory=lambda: Progress(label="compacting"))


class Compactor:
    """Makes a conversation's compactions, on demand or ahead of need.

    Each finished part of a summary is saved at once, so a crash or a retry does not pay for it
    again. History changes only when a complete summary is applied.
    """

    def __init__(
        self, services: Services, connection: ModelConnection, window: ContextWindow
    ) -> None:
        self._services = services
        self._connection = connection
        self._window = window
        self._operation: _Operation | None = None
        self._awaited = False
        self._ahead: tuple[trio.CancelScope, trio.Event] | None = None

    @property
    def _pending(self) -> PendingCompaction:
        return self._services.journal.get(SLOT, PendingCompaction) or PendingCompaction()

    def opened(self) -> None:
        if not self._awaited:
            self.stop_ahead()
            if self._pending.awaited:
                self._halt("interrupted", "Reprise ended before it did")

    def ready_cut(self, view: Projection) -> int | None:
        """The cut of the summary written ahead, if its source is still on the current branch."""
        ready, written_at = self._pending.ready, self._pending.ready_at
        if ready is None or ready.previous != view.base:
            return None
        return view.after(ready.covers) if view.after(written_at or ready.covers) else None

    def start_ahead(self, cut: int) -> None:
        if self._ahead is None:
            self._ahead = (trio.CancelScope(), trio.Event())
            self._services.nursery.start_soon(
                self._run_ahead, self._window.view(), cut, *self._ahead
            )

    def stop_ahead(self) -> None:
        if self._ahead is not None:
            self._ahead[0].cancel()

    def forget(self) -> None:
        self.stop_ahead()
        self._services.journal.put(SLOT, None)

    async def compact(
        self,
        cut: int,
        trigger: Trigger,
        hint: str = "",
        written: str = "",
        postpones: Postpones | None = None,
    ) -> Compaction | CompactionHalt:
        """The caller holds the turn lock. A record is appended unless this raises `Postponed`."""
        view = self._window.view()
        self._awaited = True
        self._update(awaited=True)
        try:
            for feature in self._services.features:
                await feature.before_compaction(trigger, hint)
            if trigger == "manual":
                self.stop_ahead()
            if self._ahead is not None:
                self._show_progress()
                await self._ahead[1].wait()
                if trigger != "manual":
                    cut = self.ready_cut(view) or cut
            if written:
                draft = _draft(view, cut, written, trigger)
            elif (
                (ready := self._pending.ready)
                and trigger != "manual"
                and self.ready_cut(view) == cut
            ):
                draft = ready
            else:
                self._show_progress()
                draft = await self._summarise(view, cut, trigger, hint, postpones)
            versions = need.last_versions(view)
            outdated = await trio.to_thread.run_sync(_outdated, versions, abandon_on_cancel=True)
            return self._apply(draft, outdated)
        except Refused as refusal:
            return self._halt("failed", refusal.text)
        except trio.Cancelled:
            self.stop_ahead()
            self._halt("interrupted", self._services.turn_lock.closing or "")
            raise
        finally:
            self._awaited = False
            self._services.publisher.update(progress=None)

    async def advanced(self, advance: SummaryAdvanced) -> None:
        journal, operation = self._services.journal, self._operation
        journal.spend(advance.spent, advance.model)
        if operation is not None and operation.id == advance.operation:
            parts = self._pending.parts
            if (part := advance.part) is not None:
                apart = (one for one in parts if one.end <= part.start or one.start >= part.end)
                parts = (*apart, part)
            self._update(parts=parts, spent=self._pending.spent + advance.spent)
            operation.recoveries = advance.recoveries
            operation.setback = advance.setback or operation.setback
            operation.progress = _progress(advance)
            self._show_progress()
        await journal.saved()

    async def _run_ahead(
        self, view: Projection, cut: int, scope: trio.CancelScope, ended: trio.Event
    ) -> None:
        # A failure is not news yet: if it lasts, the compaction that is waited for reports it.
        with scope, suppress(Refused):
            draft = await self._summarise(view, cut, "ahead", "")
            if not scope.cancel_called:
                last_read = view.items[max(cut, prefix_end(view, cut)) - 1].entry
                self._update(ready=draft, ready_at=last_read.id)
        self._ahead = None
        ended.set()

    async def _summarise(
        self,
        view: Projection,
        cut: int,
        trigger: Trigger,
        hint: str,
        postpones: Postpones | None = None,
    ) -> Compaction:
        services, budget = self._services, self._window.planning_budget
        spilled, omissions = await self._read_spilled(view, cut)
        operation, source = _Operation(), tuple(transcript.source_blocks(view, cut, spilled))
        command = Summarise(
            owner=services.mailbox.address,
            operation=operation.id,
            endpoint=await self._connection.endpoint(),
            retry=services.settings.retry,
            environment=services.setup.environment,
            source=source,
            prefix=await cached_prefix(services, self._window, view, cut, source),
            hint=hint,
            window=budget.window,
            max_output_tokens=budget.max_output,
            scale=budget.scale,
            target_tokens=planner.summary_tokens(view, cut, budget),
            at_once=1 if services.settings.local else services.settings.context.parts_at_once,
            owner_waits=postpones is not None and not services.settings.local,
        )
        if not command.source:
            raise Refused("invalid", "there is nothing in it to summarise")
        self._operation = operation
        try:
            whole = await self._call_summariser(command, operation)
        except Refused:
            if postpones and operation.setback and postpones(operation.setback):
                self._update(awaited=False)
                raise Postponed from None
            raise
        finally:
            self._operation = None
        model = services.publisher.state.model
        details = {"hint": hint, "model": model, "spans": whole.spans, "omissions": omissions}
        return _draft(view, cut, whole.summary, trigger).model_copy(update=details)

    async def _call_summariser(self, command: Summarise, operation: _Operation) -> PartialSummary:
        """An actor that dies is replaced, and the next goes on from the parts that are saved."""
        mailbox, actor, restarts = self._services.mailbox, "", 0
        while True:
            actor = await self._services.spawn("compaction")
            state = {"finished": self._pending.parts, "recoveries": operation.recoveries}
            try:
                return (await mailbox.call(actor, command.model_copy(update=state))).whole
            except Refused as refusal:
                if refusal.code != "gone":
                    raise
                if restarts == _MOST_RESTARTS or operation.recoveries >= MAX_RECOVERIES:
                    raise Refused("gone", "the process that writes the summary died") from None
                restarts += 1
                operation.recoveries += 1
            finally:
                self._services.dismiss_soon(actor)

    async def _read_spilled(
        self, view: Projection, cut: int
    ) -> tuple[dict[str, str], tuple[str, ...]]:
        spilled, abridged = {}, 0
        for item in view.items[:cut]:
            if isinstance(result := item.entry.body, ToolResult) and result.spilled:
                whole = await read_spilled(self._services, item.entry)
                spilled[result.spilled] = transcript.abridged(result, whole or result.text)
                abridged += spilled[result.spilled] != whole
        outputs = counted(abridged, "very long output")
        omission = f"only the start and end of {outputs} were summarised"
        return spilled, (omission,) if abridged else ()

    def _apply(self, draft: Compaction, outdated: set[str]) -> Compaction:
        """This has no `await`, so what it checks still holds when it commits."""
        services, journal = self._services, self._services.journal
        view = self._window.view()
        is_rewrite = view.compaction is not None and draft.covers == view.compaction.covers
        cut = 0 if is_rewrite else view.after(draft.covers)
        if cut is None or draft.previous != view.base:
            raise Refused("invalid", "the conversation is no longer the one that was summarised")
        plan, todos = services.home.plan(services.session), current_todos(journal.entries)
        jobs = services.publisher.state.jobs
        current = CurrentState(
            todos, jobs, str(plan), _read_plan(plan), services.mask.text, outdated
        )
        draft = draft.model_copy(update={"spent": self._pending.spent})
        try:
            record = planner.replacement(view, cut, draft, self._window.budget, current)
        except Refused:
            self._update(parts=(), ready=None)  # or the next attempt would end the same way
            raise
        journal.put(SLOT, None)
        journal.append(record)
        del journal.entries[:cut]
        if todos != current_todos(journal.entries):
            journal.append(TodoList(todos=todos))
        if reminder := reminders.about_mode(journal.entries, services.publisher.state.mode, plan):
            journal.append(reminder)
        self._window.publish_use()
        return record

    def _halt(self, outcome: Literal["interrupted", "failed"], reason: str) -> CompactionHalt:
        pending = self._pending
        halt = CompactionHalt(
            outcome=outcome, reason=reason, parts_kept=len(pending.parts), spent=pending.spent
        )
        self._update(awaited=False, spent=Totals())
        self._services.journal.append(halt)
        return halt

    def _update(self, **changes: object) -> None:
        pending = self._pending.model_copy(update=changes)
        self._services.journal.put(SLOT, None if pending == PendingCompaction() else pending)

    def _show_progress(self) -> None:
        if self._awaited:
            self._services.publisher.update(progress=(self._operation or _Operation()).progress)


def _draft(view: Projection, cut: int, summary: str, trigger: Trigger) -> Compaction:
    if cut:
        covers = view.items[cut - 1].entry.id
    else:
        assert view.compaction is not None
        covers = view.compaction.covers
    return Compaction(summary=summary, covers=covers, previous=view.base, trigger=trigger)


def _progress(advance: SummaryAdvanced) -> Progress:
    if advance.stage == "recovery":
        return Progress(label=f"recovery · {advance.problem}")
    if advance.total == 1:
        return Progress(label=advance.stage)
    return Progress(
        label=advance.stage, done=min(advance.done + 1, advance.total), total=advance.total
    )


def _outdated(versions: dict[str, str | None]) -> set[str]:
    views = {path: view_of(Path(path)) for path in versions}
    return {path for path, now in views.items() if now is None or now.version != versions[path]}


def _read_plan(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        return clean(file.read(_PLAN_BYTES).decode(errors="replace")).strip()
    return ""
