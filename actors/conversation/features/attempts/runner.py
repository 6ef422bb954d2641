"""Running attempts, measuring them, and keeping one."""

import secrets
import time
from contextlib import suppress
from functools import partial
from typing import Any

import trio
from pydantic import Field

from reprise.actors.conversation.features.jobs.isolation import check_repository, conflicts_of
from reprise.actors.conversation.features.jobs.subagent_tasks import Fork
from reprise.actors.conversation.features.jobs.subagents import Subagents
from reprise.actors.conversation.features.rewind.preview_text import name_list
from reprise.actors.conversation.prompt.history import message_of
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery
from reprise.actors.protocol import sessions
from reprise.actors.protocol.attempts import Attempt, AttemptKept, AttemptTable
from reprise.actors.protocol.content import AssistantMessage, Text, UserMessage
from reprise.actors.protocol.conversation import Setup, StepFinished, TaskReport
from reprise.actors.protocol.entries import Entry, Halt, Note
from reprise.actors.protocol.plugins import AgentType
from reprise.actors.protocol.store import FindSession
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Value
from reprise.actors.settings.endpoint import provider_prefix, resolve
from reprise.actors.text.safe_text import head_and_tail, one_line
from reprise.actors.transcripts.attempts import as_markdown

_MAX_REPORT_CHARS = 8000
_MEASURE_WITHIN_S = 30.0
_INSTRUCTIONS = (
    "The task is the user's last message. Others attempt it too, each in a worktree of their own, "
    "and the user will keep the best. Change nothing outside your workspace."
)


class _SavedAttempts(Value):
    table: AttemptTable = AttemptTable(check=None, rows=())
    models: tuple[str, ...] = ()  # as they were asked for
    is_check_sandboxed: bool = False  # whatever the mode is
    stem: str = ""  # of the worktrees' names
    prompt: str | None = None  # the entry of their message
    fork_tip: str | None = None
    is_open: bool = False  # the turn that runs them has not ended
    kept_at: str | None = None  # the entry that says so, which an undo takes off the branch
    kept_time: float = 0
    reports: dict[int, str] = Field(default_factory=dict)


class AttemptRunner:
    """Runs the attempts as one turn, whose answer is their table. Each is a subagent that is forked
    from this conversation, so they share its budget, mode and cards, and go on with its turn after
    a crash. The workspace changes only when the user keeps one."""

    def __init__(self, services: Services, subagents: Subagents, slot: str) -> None:
        self._services = services
        self._subagents = subagents
        self._slot = slot
        self._saved = services.journal.get(slot, _SavedAttempts) or _SavedAttempts()

    async def check_possible(self, models: tuple[str, ...]) -> None:
        """Raises `Refused` to say why attempts cannot start."""
        services = self._services
        if holder := services.turn_lock.holder:
            raise Refused("invalid", f"attempts cannot start while {holder} is running")
        if services.publisher.state.mode == "read-only":
            raise Refused("usage", "attempts change files, which the read-only mode does not allow")
        for model in models:
            _setup_with(services, model)
        await check_repository(services)

    def begin(self, models: tuple[str, ...], check: str | None, *, is_sandboxed: bool) -> None:
        services, journal = self._services, self._services.journal
        if left := [one.worktree for one in self._saved.table.rows if one.worktree]:
            services.publisher.warn(f"earlier attempts stay in /worktrees: {', '.join(left)}")
        own = services.publisher.state.model
        rows = tuple(
            Attempt(number=number, model=model or own, record=sessions.new_id(), status="stopped")
            for number, model in enumerate(models, 1)
        )
        self._saved = _SavedAttempts(
            table=AttemptTable(check=check, rows=rows),
            is_check_sandboxed=is_sandboxed,
            models=models,
            stem=f"attempt-{secrets.token_hex(2)}",
            prompt=self._newest("user").id,
            fork_tip=journal.tip,
        )
        self._change(is_open=True)

    async def run(self) -> AssistantMessage | Halt | None:
        """How the turn ends, or None if it is not theirs. A retry is theirs, and goes on with those
        that have not succeeded."""
        services, journal = self._services, self._services.journal
        is_retry = self._newest("user", "assistant", "job_notice", "halt").body.type == "halt"
        is_due = self._saved.is_open or (is_retry and self._table.kept is None)
        if not is_due or self._newest("user").id != self._saved.prompt:
            return None
        self._change(is_open=True)
        self._change_table(is_latest_turn=True)
        if (answer := recovery.final_answer(journal.entries)) is None:
            try:
                async with trio.open_nursery() as nursery:
                    for one in self._table.rows:
                        if not one.succeeded:
                            nursery.start_soon(self._attempt, one)
            finally:
                answer = AssistantMessage(blocks=(Text(text=as_markdown(self._table)),))
                journal.append(answer)
        check, budget = self._table.check, services.publisher.state.budget
        if not any(one.succeeded for one in self._table.rows):
            reason = f"no attempt {'passed the check' if check else 'finished'}"
            if budget and budget.share_spent >= 1:
                return Halt(outcome="failed", reason=f"{reason} within the budget", cause="budget")
            return Halt(outcome="failed", reason=reason, cause="goal_unmet" if check else None)
        if check:  # it has passed, whatever calls had nobody to approve them
            services.publisher.update(undone=())
        return answer

    def steer(self, message: UserMessage) -> None:
        """A message during their turn is meant for them, and not for work in this folder."""
        services = self._services

        async def tell(one: Attempt) -> None:
            try:
                await self._subagents.steer(one.record, (message_of(message) or message).text)
            except Refused as refusal:
                services.publisher.warn(f"attempt {one.number} missed the message: {refusal.text}")

        for one in self._table.rows:
            if one.status == "running":
                services.inbox.deliver_within_turn()
                services.nursery.start_soon(tell, one)

    def before_compaction(self) -> None:
        """The entries that show a landing to be taken back are about to go."""
        if self._table.kept is None:
            self._change(table=self._table, kept_at=None)

    def turn_started(self) -> None:
        self._change_table(is_latest_turn=False)

    def turn_ended(self) -> None:
        self._change(is_open=False)

    async def recover(self) -> None:
        if recovery.TURN in self._services.journal.slots:
            return
        self._change(is_open=False)
        for one in self._table.rows:
            if one.status == "running":
                await self._measure(one.number, status="stopped", summary="")
            elif one.worktree and not self._subagents.worktree(one.worktree).find():
                self._change_row(one.number, worktree=None)

    async def keep(self, number: int) -> AttemptKept:
        services, journal = self._services, self._services.journal
        with services.turn_lock.held("a landing"):
            one, kept = self._table.rows[number - 1], AttemptKept()
            if self._table.kept == number:
                return kept
            if self._table.kept is not None:
                raise Refused("invalid", f"attempt {self._table.kept} is kept; /undo takes it back")
            if one.worktree is None and one.files:
                raise Refused("missing", f"attempt {number} has been discarded")
            report = self._saved.reports.get(number, "")
            text = f"Attempt {number} is kept. It reported:\n{report}"
            if one.worktree is not None:
                worktree = self._subagents.worktree(one.worktree)
                setback, landing = await worktree.setback(), await worktree.land()
                if landing.conflicts:
                    how = f"/land {one.worktree} --resolve has the model resolve that"
                    raise Refused("invalid", f"{conflicts_of(landing)} · nothing landed; {how}")
                for caveat in landing.changes.caveats:
                    services.publisher.warn(caveat)
                if setback:
                    services.publisher.warn(f"attempt {number} undoes earlier work: {setback}")
                kept = AttemptKept(partial=landing.changes.partial)
            note = journal.append(Note(text=text))
            self._change(kept_at=note.id, kept_time=note.at)
            self._change_table(kept=number)
            await journal.saved(sync=True)
            return kept
        raise Refused("invalid", "interrupted · nothing landed")

    async def discard(self) -> None:
        with self._services.turn_lock.held("a discard"):
            stays = []
            for one in self._table.rows:
                try:
                    await self._discard(one)
                except Refused as refusal:
                    stays.append(refusal.text)
            if stays:
                raise Refused("invalid", "; ".join(stays))

    async def _discard(self, one: Attempt) -> None:
        if one.worktree is None:
            return
        worktree = self._subagents.worktree(one.worktree)
        found = await worktree.status() if one.number == self._table.kept else None
        if found and found.unlanded:
            text = f"{one.worktree} stays, since only it has {name_list(found.unlanded)}"
            raise Refused("invalid", f"{text}; /worktrees discard {one.worktree} removes it")
        await worktree.discard()
        self._change_row(one.number, worktree=None)

    def publish(self) -> None:
        self._services.publisher.update(attempts=self._table)

    @property
    def _table(self) -> AttemptTable:
        """No attempt is kept once an undo or a revert has taken its landing back."""
        saved = self._saved
        for one in reversed(self._services.journal.entries) if saved.kept_at else ():
            is_summed_up = one.body.type == "compaction" and one.at > saved.kept_time
            if one.id == saved.kept_at or is_summed_up:
                return saved.table
            if one.body.type == "file_changes" and one.body.reverts == saved.prompt:
                break
        return saved.table.model_copy(update={"kept": None}) if saved.kept_at else saved.table

    async def _attempt(self, one: Attempt) -> None:
        saved, number = self._saved, one.number
        worktree = self._subagents.worktree(f"{saved.stem}-{number}")
        if one.status != "running":
            started = time.time() - one.seconds
            self._change_row(number, status="running", summary="", started=started)
        self._change_row(number, worktree=worktree.name)
        report = TaskReport(outcome="interrupted", text="")
        try:
            await self._services.journal.saved(sync=True)
            setup = _setup_with(self._services, saved.models[number - 1])
            task = {
                "fork_tip": saved.fork_tip,
                "goal": saved.table.check,
                "is_goal_sandboxed": saved.is_check_sandboxed,
            }
            isolation = (await worktree.open()).model_copy(update=task)
            report = await self._subagents.run_fork(
                one.record,
                AgentType(name=f"attempt {number}", instructions=_INSTRUCTIONS),
                isolation,
                Fork(setup, partial(self._stepped, number)),
            )
        except Refused as refusal:
            report = TaskReport(outcome="failed", text=refusal.text)
        finally:
            text = head_and_tail(report.text, _MAX_REPORT_CHARS, "its record has all of it")
            self._saved.reports[number] = text
            has_passed = report.goal is not None and report.goal.status == "met"
            done = "passed" if has_passed else "failed" if saved.table.check else "finished"
            await self._measure(
                number,
                status={"done": done, "failed": "failed", "interrupted": "stopped"}[report.outcome],
                summary=one_line(report.text, 200),
                check_files=report.goal.changed_files if report.goal else (),
                seconds=round(time.time() - self._table.rows[number - 1].started, 1),
            )

    def _stepped(self, number: int, step: StepFinished) -> None:
        one = self._table.rows[number - 1]
        self._change_row(
            number,
            model=one.model or step.model,
            summary=one_line(step.line, 200) or one.summary,
            totals=one.totals + step.spent,
            seconds=round(time.time() - one.started, 1),
        )

    async def _measure(self, number: int, **ending: Any) -> None:
        """Add what an attempt changed and spent to how it ended. An unused worktree goes."""
        one, worktree = self._table.rows[number - 1], f"{self._saved.stem}-{number}"
        place = self._subagents.worktree(worktree)
        with trio.move_on_after(_MEASURE_WITHIN_S, shield=True):
            with suppress(Refused):  # it never began
                query = FindSession(reference=one.record, exact=True)
                ending["totals"] = (await self._services.call_store(query)).info.totals
            with suppress(Refused):
                if found := await place.status():
                    ending.update(files=len(found.files), added=found.added, removed=found.removed)
            if not ending.get("files") and await place.remove_if_spare():
                ending["worktree"] = None
        self._change_row(number, **ending)

    def _newest(self, *kinds: str) -> Entry:
        entries = self._services.journal.entries
        found = (one for one in reversed(entries) if one.body.type in kinds)
        return next((one for one in found if not getattr(one.body, "steering", False)), entries[0])

    def _change_row(self, number: int, **changes: Any) -> None:
        rows = list(self._saved.table.rows)
        rows[number - 1] = rows[number - 1].model_copy(update=changes)
        self._change_table(rows=tuple(rows))

    def _change_table(self, **changes: Any) -> None:
        self._change(table=self._saved.table.model_copy(update=changes))

    def _change(self, **changes: Any) -> None:
        self._saved = self._saved.model_copy(update=changes)
        self._services.journal.put(self._slot, self._saved)
        self.publish()


def _setup_with(services: Services, model: str) -> Setup:
    """A name without a provider stays on the session's own server. Raises `Refused`."""
    settings = services.settings
    if not model:
        return services.setup
    if model.partition("/")[0] not in settings.providers:
        if settings.local:
            raise Refused("usage", f"this session runs the local model, so name PROVIDER/{model}")
        model = provider_prefix(settings) + model
    settings = settings.model_copy(update={"model": model, "local": False})
    if resolve(settings, services.environment) is None:
        raise Refused("usage", f"no server is set for {model}")
    return services.setup.model_copy(update={"settings": settings})
