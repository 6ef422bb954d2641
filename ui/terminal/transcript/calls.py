"""A tool call and its result: one line, which unfolds."""

import json

from reprise.actors.protocol.content import ToolCall, ToolResult
from reprise.actors.settings.tool_table import tool_info
from reprise.actors.text.diff_model import parse
from reprise.actors.text.safe_text import inert
from reprise.actors.transcripts.calls import subject, summarise_call
from reprise.ui.terminal.diff_rows import count_spans, diff_rows
from reprise.ui.terminal.rows import Row, clip_row, fold, indented, width_of, wrap
from reprise.ui.terminal.transcript.blocks import Block
from reprise.ui.terminal.transcript.render import RenderOptions, barred, output_rows, shortened

_MARKS = {
    "ok": ("ok", "●"),
    "error": ("error", "✖"),
    "denied": ("warning", "⊘"),
    "not_run": ("dim", "○"),
    "interrupted": ("error", "✖"),
}
_DIFF_ROWS = 20
_LIVE_LINES = 5
_LAST_LINES = 3


def _diff_rows(diff: str, width: int, limit: int | None) -> list[Row]:
    """Of a long diff, only what is shown is laid out."""
    files = parse(diff)
    rows = indented(diff_rows(files, max(1, width - 3), limit and 2 * limit, named=True))
    lines = sum(len(hunk.lines) for file in files for hunk in file.hunks)
    return rows if limit is None else shortened(rows, limit, max(0, lines - len(rows)))


class CallBlock(Block):
    family = "call"

    def __init__(self, call: ToolCall) -> None:
        super().__init__()
        self.call = call
        self.result: ToolResult | None = None
        self.running = False
        self.tail = ""

    def finish(self, result: ToolResult) -> None:
        self.result, self.tail = result, ""
        self.record = result.record or self.record
        self.changed()

    def build(self, options: RenderOptions) -> list[Row]:
        result, width = self.result, options.width
        display = tool_info(self.call.name).display
        if display == "hidden" and (result is None or result.status == "ok"):
            return []
        rows = [self._heading(width, options.folder)]
        if options.unfolded:
            rows += self._arguments(width)
        if result is None:
            tail = "\n".join(self.tail.rstrip().split("\n")[-_LIVE_LINES:])
            return rows + output_rows(tail, width, _LIVE_LINES)
        if result.diff and result.status == "ok":
            return rows + _diff_rows(result.diff, width, None if options.unfolded else _DIFF_ROWS)
        if options.unfolded or display == "answer":
            return rows + output_rows(result.text, width)
        if display == "output" and result.status in ("ok", "error", "interrupted"):
            return rows + output_rows("" if result.job else result.text, width, _LAST_LINES)
        if result.status in ("error", "denied"):
            why = wrap([("dim", inert(result.text[:2000]).strip())], max(1, width - 5))
            return rows + shortened(barred(why), _LAST_LINES)
        return rows

    def source(self) -> str:
        parts = [str(value) for value in self.call.arguments.values()]
        return "\n".join(
            parts + ([self.result.text, self.result.diff or ""] if self.result else [])
        )

    def _heading(self, width: int, folder: str) -> Row:
        summary = summarise_call(self.call, self.result, folder)
        waiting = ("accent", "◐") if self.running else ("dim", "○")
        style, mark = _MARKS[self.result.status] if self.result else waiting
        head: Row = [(style, f"{mark} "), ("bold", summary.label)]
        if summary.subject:
            head.append(("", f" {summary.subject}"))
        facts: Row = []
        if self.result and summary.status and self.result.status != "error":  # its mark says that
            facts.append(("dim", f" · {summary.status}"))
        if summary.changes:
            facts += count_spans(*summary.changes)
        facts += [("dim", f" · {note}") for note in summary.notes]
        return clip_row(head, max(width // 2, width - 1 - width_of(facts))) + facts

    def _arguments(self, width: int) -> list[Row]:
        """The arguments that neither the heading nor a diff shows whole."""
        if self.result and self.result.diff:
            return []
        rows: list[Row] = []
        for name, value in self.call.arguments.items():
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            if text != subject(self.call) or len(text) > width // 2:
                spans = [("dim", inert(f"{name}: ")), ("", inert(text).expandtabs(4))]
                rows += fold(spans, max(1, width - 3))
        return indented(rows)
