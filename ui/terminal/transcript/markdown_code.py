"""Highlighted code and coloured diffs."""

from reprise.actors.text.lexers import highlight
from reprise.actors.text.safe_text import inert
from reprise.actors.text.unified import diff_lines
from reprise.ui.terminal.rows import Row, Span, fold

# Long code is highlighted a part at a time, so that a growing block costs only its last part.
PART_MIN_LINES = 30
PART_MAX_LINES = 150
_STYLES = {"": "", "added": "diff.added", "removed": "diff.removed", "hunk": "diff.hunk"}
_DIFF_STYLES = {"add": "diff.added", "del": "diff.removed", "same": ""}


def _highlight(lines: list[str], language: str) -> list[Span]:
    code = "".join(line.expandtabs(4) + "\n" for line in lines)
    return [(_STYLES.get(kind, f"code.{kind}"), text) for kind, text in highlight(code, language)]


def part_ends(lines: list[str]) -> list[int]:
    """Where a lexer can start afresh: before a top-level line that follows a blank one, outside
    long strings. An end depends on no later line than the one it names."""
    ends = []
    start = quotes = 0
    for index, line in enumerate(lines):
        size = index - start
        restful = size >= PART_MIN_LINES and not lines[index - 1] and line[:1].strip()
        if (restful and quotes % 2 == 0) or size >= PART_MAX_LINES:
            ends.append(index)
            start, quotes = index, 0
        quotes += line.count('"""') + line.count("'''") + line.count("`")
    return ends


def render_code(code: str, language: str, width: int) -> list[Row]:
    lines = inert(code).removesuffix("\n").split("\n")
    ends = part_ends(lines)
    rows: list[Row] = []
    for start, end in zip([0, *ends], [*ends, len(lines)], strict=True):
        rows += fold(_highlight(lines[start:end], language), width)[:-1]
    return rows


def render_diff(diff: str, width: int, skip: int = 0) -> list[Row]:
    """A unified diff after its first `skip` lines, with line numbers where there is room."""
    lines = list(diff_lines(inert(diff)))[skip:] if diff else []
    digits = max((len(number or "") for _, number, _ in lines), default=0)
    gutter = digits + 1 if digits and width >= digits + 24 else 0
    rows: list[Row] = []
    for kind, number, text in lines:
        shown = text[:1] + text[1:].expandtabs(4)
        for row in fold([(_DIFF_STYLES.get(kind, "diff.hunk"), shown)], width - gutter):
            rows.append([("diff.gutter", f"{number or '':>{digits}} "), *row] if gutter else row)
            number = None
    return rows
