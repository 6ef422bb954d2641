"""Columns for listings."""

from collections.abc import Sequence

from reprise.actors.text.cleaning import one_line


def table(rows: Sequence[Sequence[str]]) -> str:
    cells = [[one_line(cell, 200) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    padded = (zip(row, widths, strict=True) for row in cells)
    lines = (
        "  ".join(cell + " " * (width - _width(cell)) for cell, width in row) for row in padded
    )
    return "\n".join(line.rstrip() for line in lines)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from wcwidth import wcswidth

    return max(0, wcswidth(text))
