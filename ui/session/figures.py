"""Tokens, cost and waits, as the front ends write them."""

from reprise.actors.protocol.context import ContextUse
from reprise.actors.protocol.events import Retrying, State
from reprise.actors.protocol.sessions import Totals
from reprise.actors.text.figures import clock_time, dollars, duration
from reprise.actors.text.tokens import rounded


def context_use(use: ContextUse, label: str = "ctx ", no_window: str = "/N/A") -> str:
    used = f"{label}{'~' if use.estimated else ''}{rounded(use.tokens)}"
    if not use.window:
        return used + no_window
    return f"{used}/{rounded(use.window)} ({round(100 * use.tokens / use.window)}%)"


def describe_retry(retry: Retrying) -> str:
    if retry.until is None:
        when = f"{retry.delay_s:.0f}s (attempt {retry.attempt} of {retry.attempts})"
    else:
        when = f"{duration(round(retry.delay_s))}, at {clock_time(retry.until)}"
    return f"{retry.reason}; trying again in {when}"


def goal_and_budget(state: State) -> list[str]:
    goal, budget, parts = state.goal, state.budget, []
    if goal is not None:
        stands = f"round {goal.rounds + 1}" if state.running else "set"
        parts.append(f"goal: {stands if goal.status == 'active' else goal.status}")
    if state.attempts_planned:
        parts.append(f"attempts: {state.attempts_planned}")
    if budget is not None:
        parts.append(f"{int(budget.share_spent * 100)}% of budget")
    return parts


def cost(totals: Totals) -> str:
    """Never a zero that is not known to be one."""
    parts = []
    if totals.requests > totals.unreported + totals.unpriced:
        parts.append(dollars(totals.cost_usd))
    if totals.unreported:
        parts.append("unreported" if parts else "cost unreported")
    elif totals.unpriced and parts:
        parts.append("unpriced")
    return " + ".join(parts)
