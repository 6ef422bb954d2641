"""The budget that a conversation shares with its subagents, compactions and titles.

Nothing is reserved for a request, because its cost is not known until it ends.
"""

import math
import re
from contextlib import suppress

import trio
from pydantic import Field

from reprise.actors.conversation.feature import Feature, Slash, built_in
from reprise.actors.conversation.features.jobs.table import JobTable
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.budgets import Budget, BudgetChecked, BudgetFlags, CheckBudget, Unknown
from reprise.actors.protocol.content import AssistantMessage
from reprise.actors.protocol.entries import Halt
from reprise.actors.protocol.sessions import Totals
from reprise.actors.providers.request import ModelError
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Handlers
from reprise.actors.runtime.message import Value
from reprise.actors.text.figures import dollars

_SLOT = "budget"
_NEAR = 0.8
_ASK_AGAIN_S = 0.2
_AMOUNT = re.compile(r"\$?(\d*\.?\d+)(?: ?usd)?|(\d*\.?\d+)([km]?) ?tokens?", re.ASCII)
_THOUSANDS = re.compile(r"(?<=\d)[,_](?=\d{3}\b)")
_UNITS = {"": 1, "k": 1000, "m": 1_000_000}

Limits = dict[str, int | float | None]  # by the name of its setting; None is no limit


class _SavedBudget(Value):
    since: Totals | None = None  # the session's totals when it first had a limit
    chosen: Limits = Field(default_factory=dict)  # by a flag or /budget; they replace the settings
    flags: BudgetFlags | None = None  # the last that were taken over


def parse_limit(words: str) -> Limits:
    """The limit that the words after /budget set. Raises `Refused`."""
    found = _AMOUNT.fullmatch(_THOUSANDS.sub("", words.lower())) if len(words) < 40 else None
    if found and found[1] and float(found[1]) > 0:
        return {"max_cost": float(found[1])}
    if found and found[2] and (tokens := round(float(found[2]) * _UNITS[found[3]])):
        return {"max_tokens": tokens}
    advice = "as in /budget 2.50 or /budget 500k tokens; /budget clear removes it"
    raise Refused("usage", f"a budget is an amount of dollars or tokens above 0, {advice}")


def measure(limits: Limits, spent: Totals) -> Budget:
    """A request that was cut off has no usage, so it counts as an average one."""
    scale = spent.requests / max(1, spent.requests - spent.unreported)
    tokens = round((spent.input_tokens + spent.output_tokens) * scale)
    cost = round(spent.cost_usd * scale, 9)
    return Budget.model_validate(limits | {"cost": cost, "tokens": tokens})


def describe(budget: Budget) -> str:
    cost = budget.max_cost and f"{dollars(budget.cost)} of {dollars(budget.max_cost)}"
    tokens = budget.max_tokens and f"{budget.tokens:,} of {budget.max_tokens:,} tokens"
    return " and ".join(part for part in (cost, tokens) if part)


def problem(budget: Budget, unknown: Unknown | None) -> str | None:
    """Why no request may start, and what to do about it."""
    if budget.share_spent >= 1:
        is_cost = budget.cost >= (budget.max_cost or math.inf)
        how = "/budget USD or --max-cost" if is_cost else "/budget N tokens or --max-tokens"
        return f"the budget is spent ({describe(budget)}); to go on, raise it with {how}"
    if unknown == "usage":
        return (
            "the budget cannot be kept, because the server reports no usage; "
            "remove it with /budget clear, and limit the work with --max-iterations"
        )
    if unknown == "price" and budget.max_tokens is None:
        return (
            "the budget cannot be kept, because the model's price is not known; "
            "add one in tokens with /budget N tokens or --max-tokens"
        )
    return None


class BudgetFeature(Feature):
    """Lets no request start once the budget is spent. Only the top conversation holds one: what a
    subagent spends is added to its totals, and a subagent asks it before each request."""

    def __init__(self, services: Services, jobs: JobTable) -> None:
        self._services = services
        self._jobs = jobs
        self._saved = _SavedBudget()
        self._at_opening = Totals()
        self._unknown: Unknown | None = None  # about the last answer of this turn
        self._warned_near: Limits = {}

    def handlers(self) -> Handlers:
        return {CheckBudget: self._check}

    async def commands(self) -> list[Slash]:
        return [built_in("budget", self._command)]

    async def load(self) -> None:
        journal = self._services.journal
        self._saved = journal.get(_SLOT, _SavedBudget) or self._saved
        self._at_opening = journal.info.totals - journal.spent

    def configure(self) -> None:
        flags = self._services.setup.budget_flags
        if flags and flags != self._saved.flags:
            chosen = self._saved.chosen | flags.model_dump(exclude={"pid"}, exclude_none=True)
            self._saved = _SavedBudget(since=self._saved.since, chosen=chosen, flags=flags)
        self._update()

    async def before_request(self) -> None:
        if self._services.delegation is None:
            why = self._problem(self._unknown)
        else:
            why = await self._ask_parent()
        if why:
            raise ModelError("budget", why)

    async def answered(self, answer: AssistantMessage) -> None:
        usage = answer.usage
        is_counted = usage and usage.input_tokens + usage.output_tokens
        self._unknown = None if usage and usage.cost_usd is not None else "price"
        self._unknown = self._unknown if is_counted else "usage"
        budget = self._update()
        if budget and budget.max_cost and budget.max_tokens and self._unknown == "price":
            self._services.warn_once("the model's price is not known, so only its tokens count")

    async def after_turn(self, ending: AssistantMessage | Halt) -> None:
        if isinstance(ending, Halt) and ending.cause == "budget":
            async with trio.open_nursery() as nursery:
                for job in self._jobs.running:
                    if job.info.kind == "subagent":
                        nursery.start_soon(self._jobs.stop, job, "the budget")
        elif why := self._problem(self._unknown):
            self._services.publisher.warn(why)

    def turn_ended(self) -> None:
        self._unknown = None  # the next turn may have another model
        self._update()

    async def _check(self, asked: CheckBudget) -> BudgetChecked:
        try:
            await self._services.before_request()
        except ModelError as error:
            return BudgetChecked(problem=error.text)
        return BudgetChecked(problem=self._problem(asked.unknown))

    async def _ask_parent(self) -> str | None:
        """A parent that does not answer has died, and this process is about to be ended."""
        while True:
            with suppress(Refused):
                asked = CheckBudget(unknown=self._unknown)
                return (await self._services.call_parent(asked)).problem
            await trio.sleep(_ASK_AGAIN_S)

    async def _command(self, words: str) -> str:
        if words:
            none: Limits = {"max_cost": None, "max_tokens": None}
            chosen = self._saved.chosen | (none if words == "clear" else parse_limit(words))
            self._saved = self._saved.model_copy(update={"chosen": chosen})
        budget = self._update()
        await self._services.journal.saved(sync=True)
        if budget is None:
            return "There is no budget. `/budget 5` or `/budget 500k tokens` sets one."
        return f"Spent: {describe(budget)}."

    def _problem(self, unknown: Unknown | None) -> str | None:
        budget = self._update()
        return problem(budget, unknown) if budget else None

    def _update(self) -> Budget | None:
        """Save and publish how the budget stands, and warn once when it is nearly spent."""
        services, journal, budget = self._services, self._services.journal, None
        if services.delegation is not None:
            return None
        limits: Limits = {
            "max_cost": services.settings.max_cost,
            "max_tokens": services.settings.max_tokens,
            **self._saved.chosen,
        }
        since = None
        if any(limits.values()):
            totals = self._at_opening + journal.spent
            since = self._saved.since or totals
            budget = measure(limits, totals - since)
            if _NEAR <= budget.share_spent < 1 and limits != self._warned_near:
                self._warned_near = limits
                services.publisher.warn(f"the budget is nearly spent ({describe(budget)})")
        if since or self._saved != _SavedBudget():
            self._saved = self._saved.model_copy(update={"since": since})
            journal.put(_SLOT, self._saved)
        services.publisher.update(budget=budget)
        return budget
