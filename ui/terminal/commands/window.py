"""/window: how full the context window is, and with what."""

from functools import partial
from itertools import accumulate, pairwise

from reprise.actors.protocol.context import MeasureWindow, WindowReport
from reprise.actors.text.cleaning import one_line
from reprise.actors.text.figures import counted
from reprise.actors.text.tokens import rounded
from reprise.ui.terminal.rows import Row, Span, indented, wrap
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.table import SlashCommand
from reprise.ui.terminal.transcript.render import RenderOptions

_BAR_CELLS = 64
# Neighbours differ in pattern as well as in colour, for terminals that have none.
_STYLES: dict[str, Span] = {
    "system prompt": ("code.keyword", "█"),
    "tool definitions": ("code.type", "▓"),
    "instructions": ("code.string", "▒"),
    "notes and skills": ("code.number", "▞"),
    "summary": ("warning", "▚"),
    "messages": ("accent", "█"),
    "tool results": ("ok", "▓"),
    "images": ("code.number", "▒"),
    "free": ("dim", "·"),
    "reserved": ("dim", "░"),
}


async def window(screen: Screen, _: str) -> None:
    screen.rows(partial(rows, await screen.call(MeasureWindow())))


def rows(report: WindowReport, options: RenderOptions) -> list[Row]:
    width, used = max(1, options.width - 2), sum(report.shares.values())
    room = max(0, report.budgeted - used)
    shares = {name: tokens for name, tokens in report.shares.items() if tokens > 0}
    shares |= {"free": max(0, room - report.reserved), "reserved": min(room, report.reserved)}
    size = f"{rounded(report.budgeted)} ({used / report.budgeted:.0%})"
    if report.window is None:
        size = f"N/A: planning for {rounded(report.budgeted)} until context_window is set"
    title: Row = [
        ("bold", f"~{rounded(used)} of {size}"),
        ("dim", f"  {one_line(report.model, 60)}"),
    ]
    lines = [title, _bar(shares, min(_BAR_CELLS, width))]
    for name, tokens in shares.items():
        figures = f" {name:<17}{rounded(tokens):>7}{tokens / report.budgeted:>6.0%}"
        lines.append([_STYLES[name], ("", figures)])
    lines.append([("dim", " · ".join(_notes(report)))])
    return indented([row for line in lines for row in wrap(line, width)])


def _bar(shares: dict[str, int], cells: int) -> Row:
    total = sum(shares.values())
    edges = (round(cells * tokens / total) for tokens in accumulate(shares.values(), initial=0))
    sized = zip(shares, pairwise(edges), strict=True)
    return [(_STYLES[name][0], _STYLES[name][1] * (end - start)) for name, (start, end) in sized]


def _notes(report: WindowReport) -> list[str]:
    at = report.compact_at
    notes = [f"compacts at {rounded(at)}" if at else "automatic compaction is off"]
    notes.append(f"{counted(report.cleared, 'tool result')} cleared")
    if report.pins:
        notes.append(f"{counted(report.pins, 'message')} pinned")
    if report.summary_ready:
        notes.append("a summary is ready")
    return notes


COMMANDS = [SlashCommand("window", "Show what fills the context window", window, ("context",))]
