"""What a session is, what it has cost, and what can be typed."""

from collections import defaultdict
from collections.abc import Sequence

from reprise.actors.protocol.content import AssistantMessage, totals_of
from reprise.actors.protocol.sessions import Totals
from reprise.actors.text.cleaning import inert
from reprise.actors.text.figures import counted
from reprise.ui.common import figures
from reprise.ui.terminal.painting import key_label
from reprise.ui.terminal.rows import Row, cells, indented, pad, wrap
from reprise.ui.terminal.shell import Shell
from reprise.ui.terminal.table import SlashCommand, Table

Pairs = Sequence[tuple[str, str]]

# These belong to the input box and the mouse, which the table of keys does not reach.
TYPING: Pairs = (
    ("enter", "Send; during a turn, steer it after the current step"),
    ("ctrl+q, tab", "Queue the message as a turn of its own"),
    ("ctrl+j, alt+enter", "A new line"),
    ("↑ ↓, ctrl+r", "Walk through earlier messages, or search them"),
    ("↓", "In an empty box, select a running subagent or job"),
    ("ctrl+a e k u w y", "Edit as in a shell, and so do alt+b f d; ctrl+_ undoes"),
    ("ctrl+g", "Edit the draft in $EDITOR"),
    ("@file", "Attach a file or an image"),
    ("!command", "Run it, and share its output with the model"),
    ("!!command", "Run it, and keep its output from the model"),
    ("mouse", "The wheel scrolls, a click unfolds a call or opens a record, a drag copies"),
)


def pair_rows(pairs: Pairs, width: int, ink: str = "dim") -> list[Row]:
    """Two columns, or one where two would not fit."""
    left = max(cells(name) for name, _ in pairs) + 2
    rows: list[Row] = []
    for name, text in pairs:
        if left > width // 2:
            rows += [*wrap([(ink, name)], width), *indented(wrap([("", inert(text))], width - 2))]
        else:
            first, *rest = wrap([("", inert(text))], width - left)
            rows += [[(ink, pad(name, left)), *first], *indented(rest, left)]
    return rows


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


def command_pairs(table: Table) -> Pairs:
    return [
        (
            inert(f"/{name} {usage}".rstrip()),
            about + (f" (also /{', /'.join(aliases)})" if aliases else ""),
        )
        for name, usage, about, aliases in table.listed()
    ]


def key_pairs(table: Table) -> Pairs:
    return [*TYPING, *sorted((key_label(key.key), key.help) for key in table.keys.values())]


async def help_page(shell: Shell, _words: str) -> None:
    def rows(width: int) -> list[Row]:
        commands = pair_rows(command_pairs(shell.table), width, "accent")
        keys = pair_rows(key_pairs(shell.table), width, "accent")
        return [[("bold", "Keys")], *keys, [], [("bold", "Commands")], *commands]

    await shell.review_commands()
    await shell.overlays.page("Help", rows)


COMMANDS = [
    SlashCommand("session", "Show this session's id, folder, model and size", session),
    SlashCommand("usage", "Show the tokens and cost, by model", usage, ("cost",)),
    SlashCommand("help", "List the keys and commands", help_page),
]
