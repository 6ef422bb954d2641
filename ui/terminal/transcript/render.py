"""What a piece of the transcript is drawn for, and the shapes that all pieces share."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from reprise.actors.text.figures import counted
from reprise.actors.text.safe_text import as_printed
from reprise.ui.terminal.rows import Row, Span, clip, fold, indented, wrap


class RenderOptions(NamedTuple):
    width: int
    unfolded: bool = False
    thinking: bool = False
    folder: str = ""  # paths in it are shown relative to it


Renderers = dict[type, Callable[[Any, RenderOptions], list[Row]]]


def marked(mark: Span, spans: Sequence[Span], width: int) -> list[Row]:
    """Wrapped text that hangs from a mark in the margin."""
    first, *rest = wrap(list(spans), max(1, width - 2)) or [[]]
    return [[(mark[0], f"{mark[1]} "), *first], *indented(rest)]


def output_rows(output: str, width: int, last: int | None = None, style: str = "dim") -> list[Row]:
    """What a command printed, behind a bar: all of it, or its `last` lines at one row each."""
    text, room = as_printed(output).expandtabs(4).strip("\n").rstrip(), max(1, width - 4)
    lines = text.split("\n") if text else []
    if last is None:
        rows = [row for line in lines for row in fold([(style, line)], room) or [[]]]
    else:
        left_out = len(lines) - last if len(lines) > last + 1 else 0
        rows = [[(style, clip(line, room))] for line in lines[left_out:]]
        if left_out:
            rows.insert(0, [("dim", f"… {counted(left_out, 'earlier line')}")])
    return barred(rows)


def barred(rows: Sequence[Row]) -> list[Row]:
    return [[("border", "  │ "), *row] for row in rows]


def shortened(rows: list[Row], limit: int, left_out: int = 0) -> list[Row]:
    """`left_out` counts lines that were never made into rows."""
    if len(rows) <= limit + 1 and not left_out:
        return rows
    more = counted(len(rows[limit:]) + left_out, "more line")
    return [*rows[:limit], [("dim", f"  … {more} (ctrl+o)")]]
