"""What a session is, and what it has cost."""

from collections import defaultdict

from reprise.actors.protocol.content import AssistantMessage, totals_of
from reprise.actors.protocol.sessions import Totals
from reprise.actors.text.cleaning import inert
from reprise.actors.text.figures import counted
from reprise.ui.common import figures
from reprise.ui.terminal.painting import Pairs, pair_rows
from reprise.ui.terminal.rows import indented
from reprise.ui.terminal.shell import Shell
from reprise.ui.terminal.table import SlashCommand


def _print(shell: Shell, title: str, pairs: Pairs) -> None:
    shell.rows(lambda look: indented([[("bold", title)], *pair_rows(pairs, look.width - 3)]))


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


async def session(shell: Shell, _words: str) -> None:
    info, startup = shell.view.info, shell.startup
    kept = str(startup.home.database) + ("" if shell.view.tip else ", from the first message on")
    holds = (
        counted(info.messages, "message"),
        counted(info.tool_calls, "tool call"),
    )
    pairs = [
        ("Id", info.id),
        ("Title", info.title),
        ("Tags", ", ".join(info.tags)),
        ("Folder", info.folder),
        ("Model", shell.view.state.model or info.model),
        ("Forked from", info.origin or ""),
        ("Kept in", "memory only" if startup.options.in_memory else kept),
        ("Holds", ", ".join(holds)),
        ("This run", spent(info.totals - shell.conversations.current.totals_at_open)),
    ]
    _print(shell, "Session", [pair for pair in pairs if pair[1]])


async def usage(shell: Shell, _words: str) -> None:
    view = shell.view
    by_model: dict[str, Totals] = defaultdict(Totals)
    for entry in await shell.branch():
        if isinstance(answer := entry.body, AssistantMessage) and answer.origin:
            by_model[answer.origin.model] += totals_of(answer.usage)
    pairs = [(inert(name) or "model", spent(totals)) for name, totals in by_model.items()]
    rest = view.info.totals - sum(by_model.values(), Totals())
    if rest.requests > 0 and min(rest.input_tokens, rest.unreported, rest.unpriced) >= 0:
        pairs.append(("Other", f"{spent(rest)} (titles, summaries, subagents, other branches)"))
    pairs.append(("Session", spent(view.info.totals)))
    if view.state.context:
        pairs.append(("Context", figures.context_use(view.state.context).removeprefix("ctx ")))
    _print(shell, "Usage", pairs)


COMMANDS = [
    SlashCommand("session", "Show this session's id, folder, model and size", session),
    SlashCommand("usage", "Show the tokens and cost, by model", usage, ("cost",)),
]
