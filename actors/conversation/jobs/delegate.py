"""A subagent's own side: one task, its steps told to the parent, and a report."""

from contextlib import suppress

import trio

from reprise.actors.conversation.core import Core
from reprise.actors.conversation.inbox import Letter
from reprise.actors.conversation.turns import Turns
from reprise.actors.protocol.content import AssistantMessage, UserMessage
from reprise.actors.protocol.conversation import Delegation, Prompt, Report, RunTask, Stepped, Tell
from reprise.actors.protocol.entries import Note
from reprise.actors.protocol.store import Amendment, spending_in
from reprise.actors.runtime import addresses
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Handlers
from reprise.actors.transcripts.calls import describe_call

MAX_WAITING_MESSAGES = 8
_CUT_OFF = "[This report is incomplete: it was cut off at the subagent's output limit.]"


class Delegate:
    def __init__(self, core: Core, delegation: Delegation, turns: Turns) -> None:
        self._core = core
        self._parent = addresses.conversation(delegation.parent)
        self._turns = turns
        self._reported = core.journal.spent
        self._begun = trio.Event()

    def handlers(self) -> Handlers:
        return {RunTask: self._run, Tell: self._tell}

    async def report_step(self, answer: AssistantMessage | None = None) -> None:
        journal = self._core.journal
        lines = [answer.text.strip(), *map(describe_call, answer.calls)] if answer else []
        spent, self._reported = journal.spent - self._reported, journal.spent
        line = "\n".join(filter(None, lines)) if answer and answer.calls else ""
        model = next(iter(spending_in(journal.slots)), "")  # a subagent has only one
        with suppress(Refused):
            stepped = Stepped(session=journal.info.id, line=line, spent=spent, model=model)
            await self._core.mailbox.cast(self._parent, stepped)

    def note_undelivered(self) -> None:
        for prompt in self._core.inbox.withdraw(everything=True):
            self._core.journal.append(Note(text=f"Sent, but never delivered: {prompt.text}"))

    async def _run(self, task: RunTask) -> Report:
        core = self._core
        self._begun.set()
        if core.floor.closing is None:
            core.journal.amend(Amendment(title=task.description))
            core.journal.append(UserMessage(text=task.description))
            self._turns.begin()
            await core.floor.until_free()
        ended = core.publisher.state.last_turn
        if ended is None:
            return Report(outcome="interrupted", text="The subagent was stopped before it began.")
        text = ended.text or f"The subagent did not finish: {ended.reason or ended.outcome}"
        if any(undone.kind == "cut_off" for undone in ended.undone):
            text = f"{_CUT_OFF}\n\n{text}\n[cut off]"  # a folded report shows only its start
        return Report(outcome=ended.outcome, text=text)

    async def _tell(self, tell: Tell) -> None:
        core = self._core
        await self._begun.wait()
        if core.floor.holder is None or core.floor.closing is not None:
            raise Refused("invalid", "the subagent has finished")
        if len(core.publisher.state.queue) >= MAX_WAITING_MESSAGES:
            raise Refused("invalid", f"{MAX_WAITING_MESSAGES} messages already wait for it")
        core.inbox.add(Letter(body=UserMessage(text=tell.text), prompt=Prompt(text=tell.text)))
        await core.journal.saved()
