"""Tables: a grid with wrapped cells while that can be read, then one record after another."""

from collections.abc import Sequence

from reprise.ui.terminal.rows import Row, cells, plain, width_of, wrap

NARROWEST_COLUMN = 10
_BETWEEN = ("md.border", " │ ")


def _column_widths(wanted: list[int], room: int) -> list[int] | None:
    """Narrow columns get what they want and wide ones share the rest, if that is enough."""
    widths = list(wanted)
    for done, column in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        widths[column] = min(wanted[column], room // (len(wanted) - done))
        if widths[column] < min(wanted[column], NARROWEST_COLUMN):
            return None
        room -= widths[column]
    return widths


def _aligned(row: Row, width: int, align: str) -> Row:
    spare = width - width_of(row)
    left = {"right": spare, "center": spare // 2}.get(align, 0)
    return [span for span in [("", " " * left), *row, ("", " " * (spare - left))] if span[1]]


def _grid_rows(record: Sequence[Row], widths: list[int], aligns: Sequence[str]) -> list[Row]:
    columns = [wrap(cell, width) for cell, width in zip(record, widths, strict=True)]
    rows = []
    for line in range(max(map(len, columns))):
        row: Row = []
        for column, width, align in zip(columns, widths, aligns, strict=True):
            row += [_BETWEEN, *_aligned(column[line] if line < len(column) else [], width, align)]
        rows.append(row[1:])
    return rows


def _records(header: Sequence[Row], body: Sequence[Sequence[Row]], width: int) -> list[Row]:
    if not body:
        return [row for name in header for row in wrap(name, width)]
    rows: list[Row] = []
    for record in body:
        rows.append([])
        for name, cell in zip(header, record, strict=True):
            rows += wrap([*name, ("md.border", ": "), *cell] if name else cell, width)
    return rows[1:]


def render_table(table: Sequence[Sequence[Row]], aligns: Sequence[str], width: int) -> list[Row]:
    """`table` holds the header and then the body, each as styled cells."""
    wanted = [
        max(1, *(cells(line) for cell in column for line in plain(cell).split("\n")))
        for column in zip(*table, strict=True)
    ]
    widths = _column_widths(wanted, width - len(_BETWEEN[1]) * (len(wanted) - 1))
    if widths is None:
        return _records(table[0], table[1:], width)
    rule: Row = [("md.border", "─┼─".join("─" * size for size in widths))]
    header, *body = (_grid_rows(record, widths, aligns) for record in table)
    ruled = any(len(record) > 1 for record in body)
    rows = [*header, rule]
    for index, record in enumerate(body):
        rows += [rule, *record] if ruled and index else record
    return rows
