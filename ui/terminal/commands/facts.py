"""What a session is, and what it has cost."""

from collections.abc import Sequence

from reprise.actors.protocol.content import AssistantMessage, totals_of
from reprise.actors.protocol.entries import Entry
from reprise.actors.protocol.sessions import Totals
from reprise.actors.protocol.store import LoadBranch, spending_in
from reprise.actors.text.cleaning import inert
from reprise.actors.text.figures import counted
from reprise.ui.session import figures
from reprise.ui.terminal.canvas import Pairs, pair_rows
from reprise.ui.terminal.rows import indented
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.table import SlashCommand


def _print(screen: Screen, title: str, pairs: Pairs) -> None:
    screen.rows(lambda options: indented([[("bold", title)], *pair_rows(pairs, options.width - 3)]))


def spent(totals: Totals) -> str:
    if not totals.requests:
        return "no requests"
    parts = [counted(totals.requests, "request")]
    if totals.requests > totals.unreported:
        cached = f" ({totals.cached_tokens:,} cached)" if totals.cached_tokens else ""
        parts += [f"{totals.input_tokens:,} in{cached}", f"{totals.output_tokens:,} out"]
    if totals.requests > totals.unreported + totals.unpriced:
        parts.append(f"${totals.cost_usd:.4f}")
    parts += [f"{totals.unpriced:,} with no known price"] * bool(totals.unpriced)
    parts += [f"{totals.unreported:,} with usage unreported"] * bool(totals.unreported)
    return " · ".join(parts)


async def session(screen: Screen, _words: str) -> None:
    info, startup = screen.view.info, screen.startup
    kept = str(startup.home.database) + ("" if screen.view.tip else ", from the first message on")
    holds = (
        counted(info.messages, "message"),
        counted(info.tool_calls, "tool call"),
    )
    pairs = [
        ("Id", info.id),
        ("Title", info.title),
        ("Tags", ", ".join(info.tags)),
        ("Folder", info.folder),
        ("Model", screen.view.state.model or info.model),
        ("Forked from", info.origin or ""),
        ("Kept in", "memory only" if startup.options.in_memory else kept),
        ("Holds", ", ".join(holds)),
        ("This run", spent(info.totals - screen.session.totals_at_open)),
    ]
    _print(screen, "Session", [pair for pair in pairs if pair[1]])


def attributed(spending: dict[str, Totals], rest: Totals, branch: Sequence[Entry]) -> Totals:
    """Add to `spending` what the oldest answers explain of the `rest`, and return what is left."""
    for entry in branch:
        if isinstance(answer := entry.body, AssistantMessage) and answer.origin:
            share = totals_of(answer.usage)
            left = rest - share
            if min(left.requests, left.input_tokens, left.unreported, left.unpriced) < 0:
                break
            model, rest = answer.origin.model, left
            spending[model] = spending.get(model, Totals()) + share
    return rest


async def usage(screen: Screen, _words: str) -> None:
    view, spending, totals = screen.view, {}, screen.view.info.totals
    if totals.requests:
        saved = await screen.call(LoadBranch(session=view.info.id))
        spending, totals = spending_in(saved.slots), saved.info.totals
    rest = totals - sum(spending.values(), Totals())
    if rest.requests > 0:
        rest = attributed(spending, rest, await screen.branch())
    pairs = [(inert(name) or "model", spent(one)) for name, one in spending.items()]
    if rest.requests > 0:
        pairs.append(("Other", f"{spent(rest)} (their model was not recorded)"))
    pairs.append(("Session", spent(totals)))
    if view.state.context:
        pairs.append(("Context", figures.context_use(view.state.context).removeprefix("ctx ")))
    _print(screen, "Usage", pairs)


COMMANDS = [
    SlashCommand("session", "Show this session's id, folder, model and size", session),
    SlashCommand("usage", "Show the tokens and cost, by model", usage, ("cost",)),
]
