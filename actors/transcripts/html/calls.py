"""A tool call with its result: one line, which unfolds."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePath
from typing import Protocol

from reprise.actors.protocol.content import Media, ToolCall, ToolResult
from reprise.actors.text.cleaning import inert
from reprise.actors.text.figures import counted, duration
from reprise.actors.text.unified import diff_lines
from reprise.actors.transcripts.calls import COUNTED_TOOLS, as_words, subject, verb_of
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

    def recalled(self, label: str, quotations: str) -> Html: ...


def folded(kind: str, heading: list[str | None], *body: str | None, **attributes: str) -> Html:
    return tag(f"details.fold.{kind}", tag("summary", *heading), tag("div", *body), **attributes)


def finished_call(call: ToolCall, result: ToolResult, around: PageContext) -> Html:
    if call.name == "write_todos" and result.status == "ok":
        return Html()  # the list itself is shown
    if call.name == "question" and result.status == "ok":
        return tag("p.answered", result.text)
    if result.diff and result.status == "ok":
        body = [diff_block(result.diff, named="path" in call.arguments)]
    elif call.name == "task" and result.status == "ok":
        body = [*_arguments(call), prose(result.text)]
    else:
        body = [*_arguments(call), output_block(result.text)]
    body += map(around.media, result.media)
    record = around.record(result.record) if result.record else None
    heading = [*_heading(call, around.folder), tag("span.facts", *_facts(call, result))]
    return folded(f"call.{result.status}", heading, *body, record)


def open_call(
    call: ToolCall,
    around: PageContext,
    running: bool = False,
    tail: str = "",
    record: str | None = None,
) -> Html:
    """One that has no result yet."""
    kind = "call.running" if running else "call.waiting"
    line = folded(kind, _heading(call, around.folder), *_arguments(call))
    last_lines = output_block("\n".join(tail.rstrip().split("\n")[-_LIVE_LINES:]))
    live = joined([last_lines, record and around.record(record)])
    return joined([line, live and tag("div.tail", live)])


def _heading(call: ToolCall, folder: str) -> list[str | None]:
    return [tag("b", verb_of(call.name)), " ", tag("span.subject", subject(call, folder)), " "]


def _facts(call: ToolCall, result: ToolResult) -> Iterator[Html]:
    if result.status != "ok":
        yield tag("span.why", result.status.replace("_", " "))
    elif result.diff:
        kinds = Counter(kind for kind, _, _ in diff_lines(result.diff))
        yield tag("span.add", f"+{kinds['add']}")
        yield tag("span.del", f"−{kinds['del']}")
    elif result.media:
        yield tag("span", result.media[0].mime)
    elif call.name in COUNTED_TOOLS:
        yield tag("span", counted(result.text.rstrip("\n").count("\n") + 1, "line"))
    if result.seconds >= 1:
        yield tag("span", duration(result.seconds))


def _arguments(call: ToolCall) -> Iterator[Html]:
    """Those that the heading does not show whole."""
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
