"""The compaction actor. It turns a source into one summary, and saves nothing itself: each
finished part goes to its owner at once, so killing it loses only the requests in hand."""

import math
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Literal

import trio

from reprise.actors.compaction import prompts
from reprise.actors.compaction.plan import SummaryPlan, SummaryTask
from reprise.actors.protocol.budgets import CheckBudget
from reprise.actors.protocol.compaction import (
    CachedPrefix,
    PartialSummary,
    Summarise,
    Summarised,
    SummaryAdvanced,
)
from reprise.actors.protocol.content import AssistantMessage, UserMessage, totals_of
from reprise.actors.protocol.events import Retrying
from reprise.actors.protocol.job import unpack_environment
from reprise.actors.protocol.sessions import Totals
from reprise.actors.protocol.supervisor import BootChild
from reprise.actors.protocol.waits import Setback
from reprise.actors.providers.model import Model
from reprise.actors.providers.request import Meter, ModelError, ModelRequest
from reprise.actors.providers.retries import QUICK_WAIT_S
from reprise.actors.runtime.errors import Refused, first_cause
from reprise.actors.runtime.mailbox import Mailbox
from reprise.actors.text.tokens import estimate, judge

Report = Callable[[SummaryAdvanced], Awaitable[object]]


class Summariser:
    """Sends the requests that a `SummaryPlan` asks for, several at once.

    `report` is awaited after each request. It must have saved the message's part when it returns.
    """

    def __init__(self, command: Summarise, model: Model, report: Report) -> None:
        self._command = command
        self._model = model
        self._report = report
        self._plan = SummaryPlan(command)
        self._waiting: deque[SummaryTask] = deque()
        self._stage: Literal["compacting", "merging"] = "compacting"
        self._done = self._total = 0
        self._retry_at = 0.0

    async def run(self) -> PartialSummary:
        """Raises `Refused` if there is no complete summary."""
        plan = self._plan
        try:
            if self._command.prefix and not plan.parts:
                async with trio.open_nursery() as self._nursery:
                    await self._attempt_on_cache(self._command.prefix)
            while tasks := plan.tasks():
                self._stage = "merging" if tasks[0].merges else "compacting"
                self._done = 0 if tasks[0].merges else len(plan.parts)
                self._total = self._done + len(tasks)
                self._waiting = deque(tasks)
                await self._report_progress()
                async with trio.open_nursery() as self._nursery:
                    for number in range(plan.at_once):
                        self._nursery.start_soon(self._work, number)
        except ExceptionGroup as group:
            if isinstance(cause := first_cause(group), Refused):
                raise cause from None
            raise
        return plan.whole

    def streamed(self, kind: Literal["text", "thinking"], text: str) -> None:
        pass

    def warned(self, text: str) -> None:
        pass

    def retrying(self, retry: Retrying) -> None:
        """The transport's retries count against the same limit as the plan's recoveries, unless
        the owner decides when to give up."""
        if self._command.owner_waits:
            self._plan.at_once = 1
        else:
            self._plan.recover(retry.reason)
        self._retry_at = trio.current_time() + retry.delay_s
        self._nursery.start_soon(self._count_down, self._retry_at, retry.reason)

    async def _count_down(self, until: float, reason: str) -> None:
        """There is one progress row, so the newest wait replaces any other."""
        while until == self._retry_at and (left_s := math.ceil(until - trio.current_time())) > 0:
            await self._report_progress(problem=f"waiting {left_s}s after: {reason}")
            await trio.sleep_until(until - left_s + 1)

    async def _work(self, number: int) -> None:
        while self._waiting and number < self._plan.at_once:
            task = self._waiting.popleft()
            if not await self._attempt(task):
                self._waiting.clear()  # what is left is planned again, under the new limits

    def _owner_takes_over(self, delay_s: float | None) -> bool:
        return self._command.owner_waits and (delay_s or 0) > QUICK_WAIT_S

    async def _attempt_on_cache(self, prefix: CachedPrefix) -> None:
        """If this gives no summary, the source is read instead. Its summary is not saved as a part,
        since it may tell of more than the source does."""
        self._total = 1
        await self._report_progress()
        hint = self._command.hint
        prompt = prompts.summarise_above(prefix.originals, words=self._plan.words, hint=hint)
        request = ModelRequest(
            system=prefix.system,
            messages=[*prefix.messages, UserMessage(text=prompt)],
            tools=prefix.tools,
            media=prefix.media,
            max_output_tokens=prefix.allowance,
            thinking=prefix.thinking,
            cache_key=prefix.cache_key,
            may_call=False,
            takes_over=self._owner_takes_over,
        )
        try:
            answer = await self._model.complete(request, self)
        except ModelError as error:
            setback = error.setback if self._command.owner_waits else None
            await self._report_progress(answer=error.discarded, setback=setback)
            if setback or error.cause not in ("overflow", "empty", "refusal", "other"):
                raise Refused("invalid", error.text) from None
            return
        await self._report_progress(answer=answer)
        if answer.stop == "done" and not answer.calls and (text := prompts.unwrapped(answer.text)):
            self._plan.finished_whole(text)

    async def _attempt(self, task: SummaryTask) -> bool:
        plan = self._plan
        prompt, allowance = plan.prompt(task), plan.allowance(task)
        concurrent = plan.at_once > 1 and self._total - self._done > 1
        request = ModelRequest(
            system=prompts.SYSTEM,
            messages=[UserMessage(text=prompt)],
            max_output_tokens=allowance,
            thinking="off",
            takes_over=self._owner_takes_over,
        )
        try:
            answer = await self._model.complete(request, self)
        except ModelError as error:
            setback = error.setback if self._command.owner_waits else None
            if setback and (setback.delay_s is not None or not concurrent):
                await self._report_progress(setback=setback)
                raise Refused("invalid", error.text) from None
            self._failed(task, error, concurrent)
            await self._report_progress(answer=error.discarded, problem=error.text)
            return False
        cut_to = _cut_to(answer, estimate(prompts.SYSTEM + prompt))
        summary = prompts.unwrapped(answer.text)
        if answer.stop == "done" and summary and cut_to is None:
            self._done += 1
            await self._report_progress(plan.finished(task, summary), answer)
            return True
        await self._report_progress(answer=answer, problem="the summary was not whole")
        if cut_to is not None:
            plan.overflowed(task, f"the server read only {cut_to:,} tokens of the request", cut_to)
        elif answer.stop != "done":
            plan.was_cut_off(task, allowance)
        else:
            plan.was_blank(task)
        return False

    def _failed(self, task: SummaryTask, error: ModelError, concurrent: bool) -> None:
        plan = self._plan
        if error.cause == "overflow":
            plan.overflowed(task, error.text, error.limit)
        elif error.cause == "empty":
            plan.was_blank(task)
        elif concurrent and error.cause in ("unavailable", "other"):
            plan.recover(error.text)
        else:
            raise Refused("invalid", error.text)

    async def _report_progress(
        self,
        part: PartialSummary | None = None,
        answer: AssistantMessage | None = None,
        problem: str = "",
        setback: Setback | None = None,
    ) -> None:
        advanced = SummaryAdvanced(
            operation=self._command.operation,
            stage="recovery" if problem else self._stage,
            done=self._done,
            total=self._total,
            recoveries=self._plan.recoveries,
            problem=problem,
            setback=setback,
            part=part,
            spent=totals_of(answer.usage) if answer else Totals(),
            model=answer.origin.model if answer and answer.origin else "",
        )
        await self._report(advanced)


def _cut_to(answer: AssistantMessage, sent: int) -> int | None:
    counted = answer.usage.input_tokens if answer.usage else 0
    return counted if judge(counted, sent, None) == "cut" else None


async def main(mailbox: Mailbox, _: BootChild) -> None:
    async def summarise(command: Summarise) -> Summarised:
        async def permit() -> None:
            if problem := (await mailbox.call(command.owner, CheckBudget())).problem:
                raise ModelError("budget", problem)

        environment = unpack_environment(command.environment)
        model = Model(command.endpoint, command.retry, environment, meter=Meter(permit))
        summariser = Summariser(
            command, model, lambda progress: mailbox.call(command.owner, progress)
        )
        return Summarised(whole=await summariser.run())

    await mailbox.serve({Summarise: summarise})
