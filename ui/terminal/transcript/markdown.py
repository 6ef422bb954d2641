"""Markdown as rows of styled text, whole or while it streams in."""

from copy import copy
from typing import TYPE_CHECKING

from reprise.actors.text.safe_text import inert
from reprise.ui.terminal.rows import Row, wrap
from reprise.ui.terminal.transcript.markdown_code import part_ends

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode as Node

    from reprise.ui.terminal.transcript.markdown_blocks import Blocks


def render_markdown(text: str, width: int) -> list[Row]:
    return MarkdownStream().rows(text, width)


class MarkdownStream:
    """Keeps the rows of what can no longer change, and parses only the text after that."""

    def __init__(self) -> None:
        self._restart(0)

    def _restart(self, width: int) -> None:
        self._width = width
        self._settled_text = ""
        self._settled_rows: list[Row] = []
        self._blocks: Blocks | None = None
        self._fence: list[str] = []
        """The line that opened the code block in which the settled text ends, if it does."""

    def rows(self, text: str, width: int) -> list[Row]:
        """`text` is all of it so far."""
        from reprise.ui.terminal.transcript import markdown_blocks as markdown

        width = max(width, 1)
        if width != self._width or not text.startswith(self._settled_text):
            self._restart(width)
        fence = self._fence
        raw = fence + text[len(self._settled_text) :].split("\n")
        source = [inert(line) for line in raw]
        if (tree := markdown.parse("\n".join(source))) is None:
            return wrap([("", inert(text))], width)
        nodes = markdown.flatten(tree)
        blocks = copy(self._blocks) or markdown.Blocks()
        rows: list[Row] = []
        settled_lines, settled_rows = len(fence), 0
        for index, node in enumerate(nodes):
            continued = bool(fence) and index == 0
            start = markdown.first_line(node)
            # Until two of a block's lines are complete, it may yet turn out to be part of the
            # block before. The line before it is kept, as it decides the gap between them.
            if index and start < len(source) - 2 and self._can_start(node, source):
                settled_lines = start - (not source[start - 1].strip())
                settled_rows, self._blocks, self._fence = len(rows), copy(blocks), []
            drawn = blocks.draw(node, source, width)
            rows += drawn[1:] if continued else drawn
            if node is nodes[-1] and node.type == "fence":
                code = node.content.split("\n")[:-1]
                if ends := part_ends(code[:-1]):
                    rest = "\n".join(node.content.split("\n")[ends[-1] :])
                    settled_lines = start + 1 + ends[-1]
                    settled_rows = len(rows) - len(markdown.code_block(rest, node.info, width))
                    self._blocks, self._fence = copy(blocks), [source[start]]
        result = self._settled_rows + rows
        self._settled_text += "".join(line + "\n" for line in raw[len(fence) : settled_lines])
        self._settled_rows += rows[:settled_rows]
        return result

    @staticmethod
    def _can_start(node: "Node", source: list[str]) -> bool:
        """Whether the block reads the same without what comes before it."""
        return node.map is not None and not source[node.map[0]].startswith((" ", "\t"))
