"""Tokens and cost, as the full screen and the browser view write them."""

from reprise.actors.protocol.context import ContextUse
from reprise.actors.protocol.sessions import Totals


def tokens(count: int) -> str:
    if count < 1000:
        return str(count)
    if count < 999_500:
        return f"{count / 1e3:.{int(count < 99_950)}f}k"
    return f"{count / 1e6:.1f}M"


def context_use(use: ContextUse) -> str:
    used = f"ctx {'~' if use.estimated else ''}{tokens(use.tokens)}"
    if not use.window:
        return f"{used}/N/A"
    return f"{used}/{tokens(use.window)} ({round(100 * use.tokens / use.window)}%)"


def cost(totals: Totals) -> str:
    """Never a zero that is not known to be one."""
    parts = []
    if totals.requests > totals.unreported + totals.unpriced:
        digits = 4 if 0 < totals.cost_usd < 0.01 else 2
        parts.append(f"${totals.cost_usd:.{digits}f}")
    if totals.unreported:
        parts.append("unreported" if parts else "cost unreported")
    elif totals.unpriced and parts:
        parts.append("unpriced")
    return " + ".join(parts)
