"""/session, /usage and /window: what a session is, what it has cost, and how full it is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from reprise.actors.protocol.content import AssistantMessage, totals_of
from reprise.actors.protocol.context import MeasureWindow, WindowReport
from reprise.actors.protocol.entries import Entry
from reprise.actors.protocol.sessions import Totals
from reprise.actors.protocol.store import LoadBranch, spending_in
from reprise.actors.text.figures import counted
from reprise.actors.text.safe_text import inert, one_line
from reprise.actors.text.tokens import rounded
from reprise.ui.session import figures
from reprise.ui.session.commands.cache_misses import cache_misses
from reprise.ui.session.commands.results import Result, TableResult, TextResult
from reprise.ui.session.session import Session


@dataclass(frozen=True, kw_only=True)
class WindowResult(TextResult):
    """Its text has a heading, a line for each of the `shares` in order, and a line of notes."""

    shares: dict[str, int]  # tokens


def spent(totals: Totals) -> str:
    if not totals.requests:
        return "no requests"
    parts = [counted(totals.requests, "request")]
    if totals.requests > totals.unreported:
        cached = f" ({totals.cached_tokens:,} cached)" if totals.cached_tokens else ""
        parts += [f"{totals.input_tokens:,} in{cached}", f"{totals.output_tokens:,} out"]
    if totals.requests > totals.unreported + totals.unpriced:
        parts.append(f"${totals.cost_usd:.4f}")
    if totals.unpriced:
        parts.append(f"{totals.unpriced:,} with no known price")
    if totals.unreported:
        parts.append(f"{totals.unreported:,} with usage unreported")
    return " · ".join(parts)


async def facts(session: Session, _words: str) -> Result:
    view, startup = session.view, session.settings.startup
    info = view.info
    kept = str(startup.home.database) + ("" if view.tip else ", from the first message on")
    pairs = [
        ("Id", info.id),
        ("Title", info.title),
        ("Tags", ", ".join(info.tags)),
        ("Folder", info.folder),
        ("Model", view.state.model or info.model),
        ("Forked from", info.origin or ""),
        ("Kept in", "memory only" if startup.options.in_memory else kept),
        ("Holds", f"{counted(info.messages, 'message')}, {counted(info.tool_calls, 'tool call')}"),
        ("This run", spent(info.totals - session.totals_at_open)),
    ]
    return TableResult("Session", [pair for pair in pairs if pair[1]])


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


async def usage(session: Session, _words: str) -> Result:
    view, spending, totals = session.view, {}, session.view.info.totals
    if totals.requests:
        saved = await session.call(LoadBranch(session=session.id))
        spending, totals = spending_in(saved.slots), saved.info.totals
    rest = totals - sum(spending.values(), Totals())
    branch = await session.branch() if rest.requests > 0 or totals.cached_tokens else []
    if rest.requests > 0:
        rest = attributed(spending, rest, branch)
    pairs = [(inert(name) or "model", spent(one)) for name, one in spending.items()]
    if rest.requests > 0:
        pairs.append(("Other", f"{spent(rest)} (their model was not recorded)"))
    pairs.append(("Session", spent(totals)))
    if totals.input_tokens:
        pairs += _cache_rows(totals, branch)
    if view.state.context:
        pairs.append(("Context", figures.context_use(view.state.context, label="")))
    return TableResult("Usage", pairs)


def _cache_rows(totals: Totals, branch: Sequence[Entry]) -> Iterator[tuple[str, str]]:
    rate = f"{totals.cached_tokens / totals.input_tokens:.0%} hit rate"
    yield "Cache", rate if totals.cached_tokens else f"{rate}, as the server has reported none"
    by_cause: dict[str, list[int]] = {}
    for cause, tokens in cache_misses(branch):
        by_cause.setdefault(cause, []).append(tokens)
    for cause, misses in sorted(by_cause.items(), key=lambda pair: -sum(pair[1])):
        again = f"{sum(misses):,} tokens paid for again"
        yield "Broken by", f"{cause} · {counted(len(misses), 'time')} · {again}"


async def window(session: Session, _words: str) -> Result:
    return describe_window(await session.call(MeasureWindow()))


def describe_window(report: WindowReport) -> WindowResult:
    used = sum(report.shares.values())
    left = max(0, report.budgeted - used)
    shares = {name: tokens for name, tokens in report.shares.items() if tokens > 0}
    shares |= {"free": max(0, left - report.reserved), "reserved": min(left, report.reserved)}
    size = f"{rounded(report.budgeted)} ({used / report.budgeted:.0%})"
    if report.window is None:
        size = f"N/A: planning for {rounded(report.budgeted)} until context_window is set"
    lines = [f"~{rounded(used)} of {size}  {one_line(report.model, 60)}"]
    for name, tokens in shares.items():
        lines.append(f" {name:<17}{rounded(tokens):>7}{tokens / report.budgeted:>6.0%}")
    return WindowResult("\n".join((*lines, " · ".join(_notes(report)))), shares=shares)


def _notes(report: WindowReport) -> list[str]:
    at = report.compact_at
    notes = [f"compacts at {rounded(at)}" if at else "automatic compaction is off"]
    if at and report.early_from:
        notes[0] += f", or from {rounded(report.early_from)} if that saves money"
    notes.append(f"{counted(report.cleared, 'tool result')} cleared")
    if report.pins:
        notes.append(f"{counted(report.pins, 'message')} pinned")
    if report.summary_ready:
        notes.append("a summary is ready")
    return notes
