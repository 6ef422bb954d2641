"""What a conversation does when it is a subagent."""

from contextlib import suppress

import trio

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.inbox import InboxItem
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery, state
from reprise.actors.conversation.turn.scheduler import TurnScheduler
from reprise.actors.protocol.content import AssistantMessage, UserMessage
from reprise.actors.protocol.conversation import (
    Prompt,
    RunTask,
    SteerSubagent,
    StepFinished,
    TaskReport,
)
from reprise.actors.protocol.entries import Note
from reprise.actors.protocol.events import TurnEnded
from reprise.actors.protocol.store import Amendment, spending_in
from reprise.actors.runtime import addresses
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Handlers
from reprise.actors.transcripts.calls import describe_call

MAX_WAITING_MESSAGES = 8
_CUT_OFF = "[This report is incomplete: it was cut off at the subagent's output limit.]"


def report_text(ended: TurnEnded, *, is_attempt: bool) -> str:
    """The last answer, or else why there is none."""
    if ended.text:
        text = ended.text
    elif is_attempt:  # its row in the table already says that it failed or was stopped
        text = ended.reason or "The attempt gave no answer."
    else:
        text = f"The subagent did not finish: {ended.reason or ended.outcome}"
    if any(undone.kind == "cut_off" for undone in ended.undone):
        return f"{_CUT_OFF}\n\n{text}\n[cut off]"  # a folded report shows only its start
    return text


class SubagentFeature(Feature):
    """Runs one task, sends each step to the parent, and answers with a report. It may be given the
    task again after a crash, and then reports on the one that its record holds."""

    def __init__(self, services: Services, scheduler: TurnScheduler) -> None:
        self._services = services
        self._parent = addresses.conversation(services.top_session)
        self._scheduler = scheduler
        self._reported = services.journal.spent
        self._begun = trio.Event()

    def handlers(self) -> Handlers:
        return {RunTask: self._run, SteerSubagent: self._tell}

    async def before_request(self) -> None:
        if self._services.journal.spent != self._reported:  # on a compaction, or a failed attempt
            await self._report_step(None)

    async def answered(self, answer: AssistantMessage) -> None:
        await self._report_step(answer)

    async def stop(self, why: str) -> None:
        for prompt in self._services.inbox.withdraw(everything=True).prompts:
            self._services.journal.append(Note(text=f"Sent, but never delivered: {prompt.text}"))
        await self._report_step(None)

    async def _report_step(self, answer: AssistantMessage | None) -> None:
        journal = self._services.journal
        lines = [answer.text.strip(), *map(describe_call, answer.calls)] if answer else []
        spent, self._reported = journal.spent - self._reported, journal.spent
        line = "\n".join(filter(None, lines)) if answer and answer.calls else ""
        model = self._services.publisher.state.model or next(iter(spending_in(journal.slots)), "")
        with suppress(Refused):
            stepped = StepFinished(session=journal.info.id, line=line, spent=spent, model=model)
            await self._services.mailbox.cast(self._parent, stepped)

    async def _run(self, task: RunTask) -> TaskReport:
        services, journal = self._services, self._services.journal
        self._begun.set()
        if services.turn_lock.closing is None and services.turn_lock.holder is None:
            if not journal.exists:
                journal.amend(Amendment(title=task.description))
                journal.append(UserMessage(text=task.description))
                self._scheduler.send(state.TaskReceived())
            elif self._is_unfinished_fork():
                self._scheduler.send(state.TaskReceived())
        await services.turn_lock.until_free()
        ended = services.publisher.state.last_turn or recovery.saved_end(services.journal.entries)
        if ended is None:
            return TaskReport(
                outcome="interrupted", text="The subagent was stopped before it began."
            )
        text = report_text(ended, is_attempt=self._is_fork)
        return TaskReport(outcome=ended.outcome, text=text, goal=services.publisher.state.goal)

    @property
    def _is_fork(self) -> bool:
        isolation = self._services.isolation
        return isolation is not None and isolation.fork_tip is not None

    def _is_unfinished_fork(self) -> bool:
        """A fork has its message already, and goes on if an earlier process was stopped."""
        services = self._services
        has_ended = services.publisher.state.last_turn is not None
        kinds = (entry.body.type for entry in reversed(services.journal.entries))
        last = next((one for one in kinds if one in ("user", "assistant", "halt")), None)
        return self._is_fork and not has_ended and last != "assistant"

    async def _tell(self, tell: SteerSubagent) -> None:
        services = self._services
        await self._begun.wait()
        if services.turn_lock.holder is None or services.turn_lock.closing is not None:
            raise Refused("invalid", "the subagent has finished")
        if len(services.publisher.state.queue) >= MAX_WAITING_MESSAGES:
            raise Refused("invalid", f"{MAX_WAITING_MESSAGES} messages already wait for it")
        services.inbox.add(
            InboxItem(body=UserMessage(text=tell.text), prompt=Prompt(text=tell.text))
        )
        await services.journal.saved()
