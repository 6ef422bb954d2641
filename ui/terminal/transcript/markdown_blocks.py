"""Markdown's syntax tree as rows."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import accumulate

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

from reprise.actors.text.safe_text import inert
from reprise.ui.terminal.rows import Row, Span, cells, plain, width_of, wrap
from reprise.ui.terminal.transcript.markdown_code import render_code

# With less room than this left, the text matters more than its indentation.
NARROWEST_TEXT = 8
DEEPEST_NESTING = 60

_STYLES = {"strong": "md.bold", "em": "md.italic", "s": "md.strike"}
_LINE_BREAK = re.compile(r"<br ?/?>")
_TASKS = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}
NARROWEST_COLUMN = 10
_BETWEEN = ("md.border", " │ ")


class _Parser(MarkdownIt):
    """Addresses are only ever shown, so they stay as they were written."""

    def validateLink(self, url: str) -> bool:
        return True

    def normalizeLink(self, url: str) -> str:
        return url


@cache
def _parser() -> MarkdownIt:
    # HTML and link definitions stay text: nothing that the model wrote is hidden, and no block
    # depends on a later one.
    return _Parser("js-default").disable("reference")


def parse(text: str) -> list[Node] | None:
    """None if it nests so deeply that the parser would drop text, or drawing exhaust the stack."""
    tokens = _parser().parse(text)
    for run in (tokens, *(token.children for token in tokens if token.children)):
        if max(accumulate(token.nesting for token in run), default=0) > DEEPEST_NESTING:
            return None
    return Node(tokens).children


def _is_code(emphasis: Node) -> bool:
    """`__init__.py` and `2*3*4` are emphasis by the book, and never meant as that."""
    inside = "".join(child.content for child in emphasis.children)
    if emphasis.markup == "__":
        return inside.isascii() and inside.isidentifier() and inside.islower()
    before, after = emphasis.previous_sibling, emphasis.next_sibling
    around = before.content[-1:] + after.content[:1] if before and after else ""
    return len(around) == 2 and around.isascii() and around.isalnum()


def _inline(nodes: Iterable[Node], style: str = "") -> list[Span]:
    spans: list[Span] = []
    for node in nodes:
        if node.type in ("softbreak", "hardbreak"):
            spans.append(("", "\n"))
        elif node.type == "code_inline":
            spans.append(("md.code", node.content))
        elif node.type in ("link", "image"):
            label = _inline(node.children, "md.link")
            address = inert(str(node.attrs.get("href") or node.attrs.get("src") or ""))
            spans += label
            if address and address.removeprefix("mailto:") != plain(label):
                spans.append(("md.border", f" ({address})" if label else address))
        elif node.type in _STYLES and _is_code(node):
            spans += [(style, node.markup), *_inline(node.children, style), (style, node.markup)]
        elif node.type in _STYLES:
            inner = _STYLES[node.type]
            if {style, inner} == {"md.bold", "md.italic"}:
                inner = "md.bold_italic"
            spans += _inline(node.children, style if style == "md.heading" else inner)
        elif node.children:
            spans += _inline(node.children, style)
        elif node.content:
            # A character reference can spell a control that the source did not contain.
            spans.append((style, inert(node.content)))
    return spans


def _hanging(first: Span, rest: Span, width: int, draw: Callable[[int], list[Row]]) -> list[Row]:
    room = width - cells(first[1])
    if room < NARROWEST_TEXT:
        return draw(width)
    top, *others = draw(room) or [[]]
    return [[first, *top], *([rest, *row] if row or rest[1].strip() else [] for row in others)]


def code_block(code: str, info: str, width: int) -> list[Row]:
    language = re.split(r"[\s,:{]", info.strip(), maxsplit=1)[0]
    if width - 2 < NARROWEST_TEXT:
        return render_code(code, language, width)
    return [row and [("", "  "), *row] for row in render_code(code, language, width - 2)]


def _table(node: Node, width: int) -> list[Row]:
    header, *body = (record for section in node.children for record in section.children)
    table = [
        [
            [
                (style, text if style == "md.code" else _LINE_BREAK.sub("\n", text))
                for style, text in _inline(cell.children, "md.bold" if record is header else "")
            ]
            for cell in record.children
        ]
        for record in (header, *body)
    ]
    aligns = [str(cell.attrs.get("style", "")).partition(":")[2] for cell in header.children]
    return render_table(table, aligns, width)


def first_line(node: Node) -> int:
    return node.map[0] if node.map else 0


def flatten(nodes: Iterable[Node]) -> list[Node]:
    """With each list replaced by its items, so that a long list can be drawn an item at a time."""
    return [
        part
        for node in nodes
        for part in (node.children if node.type.endswith("_list") else [node])
    ]


class Blocks:
    """Draws sibling blocks in order, and knows just enough of the last one to place the next."""

    def __init__(self, style: str = "", *, tight: bool = False) -> None:
        self._style = style
        self._tight = tight
        self._last_type = ""
        self._last_number: tuple[str, int] | None = None

    def draw(self, node: Node, source: list[str], width: int) -> list[Row]:
        """The block's rows, after a blank one if it needs setting apart."""
        before = source[first_line(node) - 1] if first_line(node) else "-"
        close = self._tight or node.type == self._last_type == "list_item"
        apart = self._last_type and not (close and before.strip("> \t"))
        self._last_type = node.type
        if node.type == "list_item":
            rows = self._item(node, source, width)
        else:
            self._last_number = None
            rows = self._block(node, source, width)
        return [[], *rows] if apart else rows

    def draw_all(self, nodes: Iterable[Node], source: list[str], width: int) -> list[Row]:
        return [row for node in flatten(nodes) for row in self.draw(node, source, width)]

    def _block(self, node: Node, source: list[str], width: int) -> list[Row]:
        match node.type:
            case "heading":
                return wrap(_inline(node.children, "md.heading"), width)
            case "fence" | "code_block":
                return code_block(node.content, node.info, width)
            case "hr":
                return [[("md.border", "─" * min(width, 40))]]
            case "table":
                return _table(node, width)
            case "blockquote":
                bar, inner = ("md.border", "│ "), Blocks("md.quote")
                return _hanging(bar, bar, width, lambda n: inner.draw_all(node.children, source, n))
        spans = _inline(node.children, self._style)
        if self._tight and spans and (box := _TASKS.get(spans[0][1][:4])):
            spans[:1] = [("md.marker", box), (spans[0][0], spans[0][1][4:])]
        return wrap(spans, width)

    def _item(self, node: Node, source: list[str], width: int) -> list[Row]:
        if node.info:
            number = int(node.info)
            # "1. 1. 1." counts up, while numbers that the writer chose are kept.
            if number == 1 and self._last_number and self._last_number[0] == node.markup:
                number = self._last_number[1] + 1
            self._last_number = (node.markup, number)
            marker = f"{number}{node.markup} "
        else:
            self._last_number = None
            marker = "• "
        inner = Blocks(self._style, tight=True)
        return _hanging(
            ("md.marker", marker),
            ("", " " * len(marker)),
            width,
            lambda room: inner.draw_all(node.children, source, room),
        )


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
    """A grid with wrapped cells while that can be read, and else one record after another. `table`
    holds the header and then the body, each as styled cells."""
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
