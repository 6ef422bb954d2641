"""A diff as rows: a heading for each file, tinted changes, marked words and quiet context."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from reprise.actors.text.diff_model import FileDiff, Hunk, Piece
from reprise.actors.text.figures import counted
from reprise.actors.text.safe_text import one_line, visible
from reprise.ui.terminal.canvas import rule
from reprise.ui.terminal.rows import Row, fold, width_of
from reprise.ui.terminal.theme import STYLES

_MOST_MARKED_ROWS = 600  # of a diff that is laid out whole; the rest are only tinted


def count_spans(added: int, removed: int) -> Row:
    return [("diff.added", f" +{added}"), ("diff.removed", f" -{removed}")]


def file_title(file: FileDiff, width: int, note: str = "") -> Row:
    facts: Row = [("dim", f" · {one_line(note, 100)}")] if note else []
    facts = [*count_spans(*file.counts), *facts] if any(file.counts) else facts
    name, room = one_line(visible(file.name), 4096), max(width // 2, width - width_of(facts))
    name = name if len(name) <= room else f"…{name[len(name) - room + 1 :]}"
    return [("bold", name), *facts]


def file_heading(file: FileDiff, width: int, note: str = "") -> Row:
    return rule(width, file_title(file, width - 5, note))


def gap_row(file: FileDiff) -> Row:
    """Stands between two hunks."""
    return [("diff.hunk", "…".rjust(file.digits))]


def line_rows(
    file: FileDiff, hunk: Hunk, index: int, width: int, *, marked: bool = True, most_chars: int = 0
) -> list[Row]:
    """With its number where there is room. `most_chars` cuts a longer line short."""
    kind, number, text = hunk.lines[index]
    sign, style = hunk.lines[index].sign, f"diff.{kind}"
    if most_chars and len(text) > most_chars:
        rest = counted(len(text) - most_chars, "more character")
        pieces = [Piece(visible(text[:most_chars])), Piece(f" … {rest}", "comment")]
    else:
        pieces = hunk.pieces(index) if marked else [Piece(visible(text.removesuffix("\r")))]
    gutter = file.digits + 1 if file.digits and width >= file.digits + 24 else 0
    room, rows = max(1, width - gutter - 1), []
    for row in fold([(_style_of(style, piece), piece.text) for piece in pieces], room):
        margin = [("diff.gutter", f"{number or '':>{file.digits}} ")] if gutter else []
        tint = [(style, " " * (room - width_of(row)))] if kind in ("add", "del") else []
        rows.append([*margin, (_style_of(style, Piece("", "sign")), sign), *row, *tint])
        number, sign = None, " "
    return rows


def _style_of(line_style: str, piece: Piece) -> str:
    name = f"{line_style}.{'word' if piece.is_marked else piece.syntax}"
    return name if name in STYLES else line_style


def _file_rows(file: FileDiff, width: int, marked_rows: int, most_chars: int) -> Iterator[Row]:
    for hunk in file.hunks:
        if hunk is not file.hunks[0]:
            yield gap_row(file)
        for index in range(len(hunk.lines)):
            marked = (marked_rows := marked_rows - 1) >= 0
            yield from line_rows(file, hunk, index, width, marked=marked, most_chars=most_chars)


def diff_rows(
    files: Sequence[FileDiff], width: int, limit: int | None = None, *, named: bool = False
) -> list[Row]:
    """At most `limit` rows. A single file that is `named` above them gets no heading."""
    rows: list[Row] = []
    for file in files:
        heading = [] if named and len(files) == 1 else [file_heading(file, width)]
        body = _file_rows(file, width, _MOST_MARKED_ROWS - len(rows), width * (limit or 0))
        rows += islice(chain(heading, body), limit and limit - len(rows))
    return rows
