"""The functions, classes, types and constants that a source file defines."""

from collections.abc import Sequence
from dataclasses import dataclass

from tree_sitter import Node, QueryCursor

from reprise.actors.syntax.grammars import grammar_for, source_of

_NAME_FIELDS = ("name", "declarator", "left", "key", "property")


@dataclass(frozen=True)
class Definition:
    """One definition. Lines are counted from 1."""

    name: str
    line: int  # where its name stands
    last: int
    depth: int  # how many definitions it is inside


def definitions(path: str, lines: Sequence[str]) -> list[Definition]:
    """In the order of the file. There are none if its language is not known."""
    if (grammar := grammar_for(path)) is None:
        return []
    source = source_of(lines)
    if (root := grammar.parse(source)) is None:
        return []
    nodes = QueryCursor(grammar.definitions).captures(root).get("definition", [])
    found: list[Definition] = []
    open_ends: list[int] = []
    for node in sorted(set(nodes), key=lambda one: one.start_byte):
        if (name := _name_of(node)) is None:
            continue
        open_ends = [end for end in open_ends if end > node.start_byte]
        text = source[name.start_byte : name.end_byte].decode(errors="replace")
        row, column = node.end_point
        found.append(Definition(text, name.start_point[0] + 1, row + bool(column), len(open_ends)))
        open_ends.append(node.end_byte)
    return found


def _name_of(node: Node) -> Node | None:
    """A name may lie several nodes down, as in C's `char *(*name)(int)`."""
    if node.type == "impl_item":
        return node.child_by_field_name("type")
    name = None
    while True:
        inner = next(filter(None, map(node.child_by_field_name, _NAME_FIELDS)), None)
        if inner is None and node.type.endswith("_declarator") and node.named_children:
            inner = node.named_children[-1]
        if inner is None:
            return name
        name = node = inner
