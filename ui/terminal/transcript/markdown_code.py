"""Highlighted code."""

from reprise.actors.text.lexers import highlight
from reprise.actors.text.safe_text import inert
from reprise.ui.terminal.rows import Row, Span, fold

# Long code is highlighted a part at a time, so that a growing block costs only its last part.
PART_MIN_LINES = 30
PART_MAX_LINES = 150
_STYLES = {"": "", "added": "diff.added", "removed": "diff.removed", "hunk": "diff.hunk"}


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
