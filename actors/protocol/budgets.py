"""A budget limits what a conversation and all of its subagents may spend on the model."""

import math
from typing import Literal

from reprise.actors.runtime.message import Message, Returns, Value

# What an answer did not say: its price, or even its tokens.
Unknown = Literal["price", "usage"]


class Budget(Value):
    max_cost: float | None = None  # in US dollars
    max_tokens: int | None = None
    cost: float = 0.0  # spent since the budget was first set
    tokens: int = 0

    @property
    def share_spent(self) -> float:
        cost, tokens = self.max_cost or math.inf, self.max_tokens or math.inf
        return max(self.cost / cost, self.tokens / tokens)


class BudgetFlags(Value):
    """The limits on a command line. They replace a session's own once, and not again after the
    user has changed them."""

    pid: int  # of the front end
    max_cost: float | None = None
    max_tokens: int | None = None


class BudgetChecked(Message):
    problem: str | None = None  # why no request may start


class CheckBudget(Message, Returns[BudgetChecked]):
    """A subagent asks its parent before each request, and a compaction its owner."""

    unknown: Unknown | None = None  # about its last answer
