"""Drawing rows of styled spans on a canvas. Text is never parsed, and never overflows its row."""

from collections.abc import Hashable, Sequence
from functools import lru_cache

import urwid

from reprise.actors.text.safe_text import inert
from reprise.ui.terminal.rows import Row, Span, cells, clip_row, indented, pad, width_of, wrap

Pairs = Sequence[tuple[str, str]]


def paint(
    rows: Sequence[Row],
    width: int,
    height: int | None = None,
    cursor: tuple[int, int] | None = None,
) -> urwid.Canvas:
    height = len(rows) if height is None else height
    filled = [*rows[:height], *([[]] * (height - len(rows)))]
    lines = [_encoded(tuple(row), width) for row in filled]
    texts, runs = [text for text, _ in lines], [list(run) for _, run in lines]
    cursor = cursor and (min(cursor[0], width - 1), cursor[1])
    return urwid.TextCanvas(texts, runs, cursor=cursor, maxcol=width, check_width=False)


@lru_cache(maxsize=1024)
def _encoded(row: tuple[Span, ...], width: int) -> tuple[bytes, tuple[tuple[Hashable, int], ...]]:
    line, space = b"", width
    runs: list[tuple[Hashable, int]] = []
    for style, text in row:
        text = inert(text).replace("\n", " ").replace("\t", " ")
        end, used = urwid.calc_text_pos(text, 0, len(text), space)
        if piece := text[:end].encode():
            runs.append((style or None, len(piece)))
            line, space = line + piece, space - used
        if end < len(text):
            break
    return line + b" " * space, tuple(runs)


def key_label(key: str) -> str:
    """A key's name as people write it, from urwid's name for it."""
    return key.replace("meta ", "alt+").replace("ctrl ", "ctrl+").replace("shift ", "shift+")


def hints(text: str, width: int) -> str:
    """As many of the parts, which " · " separates, as fit whole."""
    while cells(text) > width and " · " in text:
        text = text.rpartition(" · ")[0]
    return text


def spread(left: Row, right: Row, width: int, filler: Span = ("", " ")) -> Row:
    """One row with `right` against the right edge. If both do not fit, `left` is clipped."""
    right = clip_row(right, width)
    left = clip_row(left, width - width_of(right) - bool(right))
    return [*left, (filler[0], filler[1] * (width - width_of(left) - width_of(right))), *right]


def rule(
    width: int, left: Row | None = None, right: Row | None = None, style: str = "border"
) -> Row:
    before: Row = [(style, "─ "), *left, ("", " ")] if left else []
    after: Row = [("", " "), *right, (style, " ─")] if right else []
    return spread(before, after, width, (style, "─"))


def restyled(row: Row, start: int, end: int, style: str) -> Row:
    """The row, with the characters from `start` to `end` in another style."""
    changed: Row = []
    for own, text in row:
        low, high = max(start, 0), max(end, 0)
        parts = ((own, text[:low]), (style, text[low:high]), (own, text[high:]))
        changed += [part for part in parts if part[1]]
        start, end = start - len(text), end - len(text)
    return changed


def pair_rows(pairs: Pairs, width: int, style: str = "dim") -> list[Row]:
    """Two columns, or one where two would not fit."""
    left = max(cells(name) for name, _ in pairs) + 2
    rows: list[Row] = []
    for name, text in pairs:
        if left > width // 2:
            rows += [*wrap([(style, name)], width), *indented(wrap([("", inert(text))], width - 2))]
        else:
            first, *rest = wrap([("", inert(text))], width - left)
            rows += [[(style, pad(name, left)), *first], *indented(rest, left)]
    return rows
