"""A tool call with its result: one line, which unfolds."""

import json
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Protocol

from reprise.actors.protocol.content import Media, ToolCall, ToolResult
from reprise.actors.protocol.excerpts import Excerpt
from reprise.actors.settings.tool_table import tool_info
from reprise.actors.text.safe_text import inert
from reprise.actors.transcripts.calls import CallSummary, as_words, subject, summarise_call
from reprise.actors.transcripts.html.code import code_block, diff_block, output_block
from reprise.actors.transcripts.html.prose import prose
from reprise.actors.transcripts.html.tags import Html, joined, tag

_LIVE_LINES = 6
_SHORT_ARGUMENT = 60  # a longer one may be cut off in the heading


class PageContext(Protocol):
    """Where the exported page and the live one differ."""

    folder: str
    speaker: str  # who wrote the prompts

    def media(self, media: Media) -> Html: ...

    def record(self, session: str) -> Html: ...

    def recalled(self, label: str, quoted: Sequence[Excerpt]) -> Html: ...


def folded(kind: str, heading: list[str | None], *body: str | None, **attributes: str) -> Html:
    return tag(f"details.fold.{kind}", tag("summary", *heading), tag("div", *body), **attributes)


def finished_call(call: ToolCall, result: ToolResult, around: PageContext) -> Html:
    display = tool_info(call.name).display if result.status == "ok" else "heading"
    if display == "hidden":
        return Html()
    if display == "answer":
        return tag("p.answered", result.text)
    if result.diff and result.status == "ok":
        body = [diff_block(result.diff, named="path" in call.arguments)]
    elif display == "report":
        body = [*_arguments(call), prose(result.text)]
    else:
        body = [*_arguments(call), output_block(result.text)]
    body += map(around.media, result.media)
    record = around.record(result.record) if result.record else None
    summary = summarise_call(call, result, around.folder)
    heading = [*_heading(summary), tag("span.facts", *_facts(summary))]
    return folded(f"call.{result.status}", heading, *body, record)


def open_call(
    call: ToolCall,
    around: PageContext,
    running: bool = False,
    tail: str = "",
    record: str | None = None,
) -> Html:
    """A call that has no result yet."""
    kind = "call.running" if running else "call.waiting"
    line = folded(kind, _heading(summarise_call(call, folder=around.folder)), *_arguments(call))
    last_lines = output_block("\n".join(tail.rstrip().split("\n")[-_LIVE_LINES:]))
    live = joined([last_lines, record and around.record(record)])
    return joined([line, live and tag("div.tail", live)])


def _heading(summary: CallSummary) -> list[str | None]:
    return [tag("b", summary.label), " ", tag("span.subject", summary.subject), " "]


def _facts(summary: CallSummary) -> Iterator[Html]:
    if summary.status:
        yield tag("span.why", summary.status)
    if summary.changes:
        yield tag("span.add", f"+{summary.changes[0]}")
        yield tag("span.del", f"−{summary.changes[1]}")
    yield from (tag("span", note) for note in summary.notes)


def _arguments(call: ToolCall) -> Iterator[Html]:
    """The arguments that the heading does not show whole."""
    if call.problem:
        yield tag("p.aside", call.problem)
    for name, value in call.arguments.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
        if name in ("command", "cmd"):
            yield code_block(as_words(value) or text, "bash")
        elif "\n" in text:
            suffix = PurePath(inert(str(call.arguments.get("path", "")))).suffix[1:]
            language = "diff" if name == "patch" else suffix if isinstance(value, str) else "json"
            yield joined([tag("p.argument", tag("span", name)), code_block(text, language)])
        elif text != subject(call) or len(text) > _SHORT_ARGUMENT:
            yield tag("p.argument", tag("span", name), " ", text)
