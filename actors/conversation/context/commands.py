"""The user's commands on the context: summaries, pins, `/context` and `/aside`."""

from dataclasses import replace

import trio

from reprise.actors.conversation.context import planner
from reprise.actors.conversation.context.budget import message_tokens
from reprise.actors.conversation.context.compactor import Compactor
from reprise.actors.conversation.context.history_files import pages_back, read_entry
from reprise.actors.conversation.context.projection import Projector
from reprise.actors.conversation.context.transcript import aside_request
from reprise.actors.conversation.context.window import ContextWindow
from reprise.actors.conversation.prompt.history import message_of
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.content import AssistantMessage, UserMessage
from reprise.actors.protocol.context import (
    AsideAnswer,
    AskAside,
    Compact,
    Compacted,
    Compaction,
    CompactionHalt,
    Compactions,
    CompactionUndo,
    EditSummary,
    ListCompactions,
    MeasureWindow,
    OpenBeforeCompaction,
    Pin,
    SavedCompaction,
    SetPin,
    UndoCompaction,
    Unpin,
    WindowReport,
)
from reprise.actors.protocol.entries import Entry
from reprise.actors.protocol.sessions import Totals
from reprise.actors.providers.request import ModelError
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Handlers

_MOST_HINT_CHARS = 2000


class ContextCommands:
    """Handles those commands. Each change is on disk before its command is answered."""

    def __init__(self, services: Services, window: ContextWindow, compactor: Compactor) -> None:
        self._services = services
        self._window = window
        self._compactor = compactor

    def handlers(self) -> Handlers:
        return {
            Compact: self._compact,
            ListCompactions: self._list,
            EditSummary: self._edit,
            UndoCompaction: self._undo,
            OpenBeforeCompaction: self._open_before,
            SetPin: self._set_pin,
            MeasureWindow: self._measure,
            AskAside: self._aside,
        }

    async def _compact(self, command: Compact) -> Compacted:
        """It runs in its own task, so that it goes on if the terminal that asked detaches."""
        services, window = self._services, self._window
        if len(command.hint) > _MOST_HINT_CHARS:
            raise Refused("usage", f"a hint may be at most {_MOST_HINT_CHARS:,} characters")
        if services.turn_lock.is_suspended:  # its card is not given up for nothing
            await window.connect()
            if self._cut() is None:
                return Compacted(record=None)
        outcome: Compacted | Refused = Compacted(record=CompactionHalt(outcome="interrupted"))
        scope, ended = services.turn_lock.take("a compaction"), trio.Event()

        async def run() -> None:
            nonlocal outcome
            with scope:
                try:
                    await window.connect()
                except Refused as refusal:
                    outcome = refusal
                else:
                    outcome = Compacted(record=await self._compact_now(command))
                    if isinstance(outcome.record, Compaction):
                        for feature in services.features:
                            await feature.after_compaction(outcome.record)
            services.turn_lock.release()
            ended.set()

        services.nursery.start_soon(run)
        await ended.wait()
        if isinstance(outcome, Refused):
            raise outcome
        await services.journal.saved(sync=True)
        return outcome

    async def _compact_now(self, command: Compact) -> Compaction | CompactionHalt | None:
        cut, hint, written = self._cut(), command.hint.strip(), command.summary.strip()
        return None if cut is None else await self._compactor.compact(cut, "manual", hint, written)

    def _cut(self) -> int | None:
        view, budget = self._window.view(), self._window.planning_budget
        return planner.cut_on_request(view, budget, self._services.settings.context)

    async def _list(self, _: ListCompactions | None = None) -> Compactions:
        view = self._window.view()
        found, entry_id = [], view.base
        while entry_id is not None:
            entry = await read_entry(self._services, entry_id)
            record = entry.body
            assert isinstance(record, Compaction)
            first = await read_entry(self._services, record.edits) if record.edits else entry
            assert first.parent is not None
            found.append(
                SavedCompaction(entry=entry.id, before=first.parent, at=first.at, record=record)
            )
            entry_id = record.previous
        sent = "\n\n".join(item.message.text for item in view.head if item.message)
        return Compactions(newest_first=tuple(found), sent=sent, pins=view.pins)

    async def _edit(self, command: EditSummary) -> None:
        journal, budget = self._services.journal, self._window.budget
        with self._services.turn_lock.held("editing the summary"):
            view = self._window.view()
            if view.compaction is None or view.base != command.compaction:
                raise Refused("invalid", "that summary is no longer the one in force")
            if not command.summary.strip():
                raise Refused("invalid", "a summary cannot be empty; /compaction undo removes it")
            changes = {
                "summary": command.summary.strip(),
                "trigger": "edit",
                "edits": view.compaction.edits or view.base,
                "spent": Totals(),
            }
            record = view.compaction.model_copy(update=changes)
            before = budget.fixed + view.tokens
            tried = Projector().project([*journal.entries, planner.as_entry(record)])
            after = budget.fixed + tried.tokens
            if after > max(before, budget.input):
                room = budget.counted(after - max(before, budget.input))
                raise Refused("invalid", f"that summary is about {room:,} tokens too long")
            sizes = {"tokens_before": budget.counted(before), "tokens_after": budget.counted(after)}
            self._compactor.forget()
            journal.append(record.model_copy(update=sizes))
            self._window.publish_use()
        await journal.saved(sync=True)

    async def _undo(self, _: UndoCompaction) -> None:
        services, journal = self._services, self._services.journal
        with services.turn_lock.held("taking back a compaction"):
            record = self._window.view().compaction
            if record is None:
                raise Refused("invalid", "nothing has been compacted on this branch")
            covers = None
            if record.previous is not None:
                previous = (await read_entry(services, record.previous)).body
                assert isinstance(previous, Compaction)
                covers = previous.covers
            older: list[Entry] = []
            async for page in pages_back(services, record.covers, covers):
                older[:0] = page
            self._compactor.forget()
            journal.entries[:0] = older
            journal.append(CompactionUndo(restores=record.previous, covers=covers or ""))
            self._window.publish_use()
            budget = self._window.budget
            if budget.fixed + self._window.view().tokens > budget.input:
                services.publisher.warn(
                    "this does not fit the window, so the next message compacts it"
                )
        await journal.saved(sync=True)

    async def _open_before(self, command: OpenBeforeCompaction) -> None:
        services = self._services
        with services.turn_lock.held("opening earlier history"):
            saved = {one.entry: one for one in (await self._list()).newest_first}
            if command.compaction not in saved:
                raise Refused("missing", "that compaction is not on this branch")
            services.journal.move_to(
                await services.journal.branch_at(saved[command.compaction].before)
            )
            services.refresh()
        await services.journal.saved(sync=True)

    async def _set_pin(self, command: SetPin) -> None:
        journal = self._services.journal
        change = await self._pin_of(command.entry) if command.pinned else Unpin(entry=command.entry)
        view, budget = self._window.view(), self._window.budget
        if command.pinned == any(pin.entry == command.entry for pin in view.pins):
            return
        if isinstance(change, Pin):
            tokens = message_tokens(UserMessage(text=change.text, media=change.media))
            room = max(0, budget.free // 3 - planner.pinned_tokens(view))
            if tokens > room:
                raise Refused(
                    "invalid",
                    f"that message is about {budget.counted(tokens):,} tokens, and this window "
                    f"has room for {budget.counted(room):,} more in pins",
                )
        journal.append(change)
        await journal.saved(sync=True)

    async def _pin_of(self, entry_id: str) -> Pin:
        async for page in pages_back(self._services, self._services.journal.tip):
            for entry in page:
                if entry.id != entry_id:
                    continue
                match entry.body, message_of(entry.body):
                    case UserMessage(), UserMessage(text=text, media=media):
                        return Pin(entry=entry_id, speaker="user", text=text, media=media)
                    case AssistantMessage(text=text), _ if text.strip():
                        return Pin(entry=entry_id, speaker="assistant", text=text)
                raise Refused("invalid", "only your messages and the model's answers can be pinned")
        raise Refused("missing", "that message is not on this branch")

    async def _aside(self, asked: AskAside) -> AsideAnswer:
        try:
            answer = await self._ask_aside(asked)
        except ModelError as error:
            if error.discarded is not None:
                self._services.journal.pay_for(error.discarded)
            raise Refused("invalid", error.text) from None
        self._services.journal.pay_for(answer)
        if not answer.text.strip():
            raise Refused("invalid", "the model gave no answer")
        mark = "" if answer.stop == "done" else " … (cut off at the output limit)"
        return AsideAnswer(text=answer.text.strip() + mark)

    async def _ask_aside(self, asked: AskAside) -> AssistantMessage:
        """If the server reports a smaller window, that applies to this question alone."""
        if asked.kind == "recap" and self._window.connection.must_wait:
            raise Refused("busy", "the server has asked for a wait")
        model = await self._window.connect()
        view, budget = self._window.view(), self._window.planning_budget
        try:
            return await model.complete(aside_request(view, budget, asked))
        except ModelError as error:
            if error.cause != "overflow" or not error.limit or error.limit >= budget.window:
                raise
            budget = replace(budget, window=error.limit)
        return await model.complete(aside_request(view, budget, asked))

    async def _measure(self, _: MeasureWindow) -> WindowReport:
        services, window = self._services, self._window
        await window.look_up_limits()
        view, budget, settings = window.view(), window.budget, services.settings.context
        compact_at = budget.counted(int(window.planning_budget.input * settings.compact_at))
        early = planner.early_from(window.planning_budget)
        results = (item for item in view.items if item.entry.body.type == "tool_result")
        return WindowReport(
            model=services.publisher.state.model,
            window=window.calibration.window,
            budgeted=budget.window,
            reserved=budget.window - budget.counted(budget.input),
            compact_at=compact_at if settings.auto_compact else None,
            early_from=early if settings.compact_early and early < compact_at else None,
            shares={name: budget.counted(size) for name, size in window.shares().items()},
            cleared=sum(item.kept_chars is not None for item in results),
            pins=len(view.pins),
            summary_ready=self._compactor.ready_cut(view) is not None,
        )
