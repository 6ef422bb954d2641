"""Rows of styled text, measured in terminal cells exactly as urwid measures them."""

import re
from collections.abc import Iterable, Sequence

import wcwidth

Span = tuple[str, str]
"""A style of `theme.STYLES` ("" for none) and its text."""
Row = list[Span]

_WORD_OR_GAP = re.compile(r"\n| +|[^ \n]+")
# Chinese and Japanese are written without spaces, and break before any character but
# closing punctuation.
_IDEOGRAPH = re.compile("(?=[\u3041-\u3096\u30a1-\u30fa\u3400-\u9fff])")


def cells(text: str) -> int:
    return len(text) if text.isascii() else wcwidth.width(text, control_codes="ignore")


def graphemes(text: str) -> Iterable[str]:
    return text if text.isascii() else wcwidth.iter_graphemes(text)


def plain(row: Iterable[Span]) -> str:
    return "".join(text for _, text in row)


def head(text: str, width: int) -> str:
    """As much of the start of `text` as fits, without cutting a character in two."""
    if text.isascii():
        return text[: max(width, 0)]
    end = 0
    for grapheme in graphemes(text):
        width -= cells(grapheme)
        if width < 0:
            break
        end += len(grapheme)
    return text[:end]


def clip(text: str, width: int) -> str:
    if len(head(text, width)) == len(text):
        return text
    return head(text, width - 1) + "…" if width > 0 else ""


def pad(text: str, width: int) -> str:
    """Clipped or filled to exactly `width` cells."""
    text = clip(text, width)
    return text + " " * (width - cells(text))


def clip_row(row: Iterable[Span], width: int) -> Row:
    spans = list(row)
    left = clip(plain(spans), width)
    clipped = []
    for style, text in spans:
        if left and text:
            clipped.append((style, left[: len(text)]))
            left = left[len(text) :]
    return clipped


def indented(rows: Sequence[Row], by: int = 2) -> list[Row]:
    return [[("", " " * by), *row] if row else row for row in rows]


def width_of(row: Row) -> int:
    return cells(plain(row))


def filled(row: Row, width: int) -> Row:
    row = clip_row(row, width)
    return [*row, ("", " " * max(width - width_of(row), 0))]


class _RowBuilder:
    def __init__(self, width: int) -> None:
        self.rows: list[Row] = [[]]
        self.width = self.space = max(width, 1)

    def break_row(self) -> None:
        self.rows.append([])
        self.space = self.width

    def put(self, style: str, text: str, size: int) -> None:
        row = self.rows[-1]
        if row and row[-1][0] == style:
            row[-1] = (style, row[-1][1] + text)
        elif text:
            row.append((style, text))
        self.space -= size

    def put_folded(self, style: str, text: str) -> None:
        if (size := cells(text)) <= self.space:
            self.put(style, text, size)
            return
        for grapheme in graphemes(text):
            size = cells(grapheme)
            if size > self.width:
                grapheme, size = "…", 1
            if size > self.space:
                self.break_row()
            self.put(style, grapheme, size)


def fold(spans: Iterable[Span], width: int) -> list[Row]:
    """Broken wherever a row is full, with every space kept: for code and output."""
    out = _RowBuilder(width)
    for style, text in spans:
        for number, line in enumerate(text.expandtabs(4).split("\n")):
            if number:
                out.break_row()
            out.put_folded(style, line)
    return out.rows


def _words(spans: Iterable[Span]) -> list[Row]:
    """Words, gaps and newlines. A word can have several styles, as in "(**this**)"."""
    words: list[Row] = []
    joins = False
    for style, text in spans:
        for piece in _WORD_OR_GAP.findall(text.expandtabs(4)):
            is_word = piece[0] not in " \n"
            first, *rest = [piece] if piece.isascii() else _IDEOGRAPH.split(piece)
            if first and is_word and joins:
                words[-1].append((style, first))
            elif first:
                words.append([(style, first)])
            words.extend([(style, part)] for part in rest)
            joins = is_word
    return words


def wrap(spans: Iterable[Span], width: int) -> list[Row]:
    """Broken between words where possible, and at each newline."""
    out = _RowBuilder(width)
    gap: Row = []
    for word in _words(spans):
        text = plain(word)
        if text == "\n":
            out.break_row()
            gap = []
        elif text[0] == " ":
            gap += word
        else:
            size = cells(text)
            if out.rows[-1] and size + len(plain(gap)) > out.space and size <= out.width:
                out.break_row()
                gap = []
            for style, part in gap:
                part = part[: out.space]
                out.put(style, part, len(part))
            for style, part in word:
                out.put_folded(style, part)
            gap = []
    return out.rows


def window_top(top: int, index: int, count: int, height: int) -> int:
    """The first row to show, moved as little as keeps row `index` in sight."""
    return max(min(top, index, count - height), index - height + 1, 0)
