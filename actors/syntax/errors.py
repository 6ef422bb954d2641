"""The syntax error that a change to a file brought in.

A parser also rejects syntax that is newer than it is, so an error counts only if the old text had
none like it. Python, JSON and TOML are judged by Python's own parsers, which say what is wrong.
"""

import json
import re
import tomllib
from ast import PyCF_ALLOW_TOP_LEVEL_AWAIT
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from reprise.actors.syntax.grammars import Grammar, grammar_for, source_of
from reprise.actors.text.encodings import decode
from reprise.actors.text.lines import plain_lines

if TYPE_CHECKING:
    from tree_sitter import Node

_MAX_CHECKED_BYTES = 1024 * 1024
# Lines that a later Python than this one may accept.
_NEWER_PYTHON = re.compile(
    r"""^\s*(?:type \w|lazy \w|except\b.*,|(?:async +)?(?:def|class) +\w+\[)"""
    r"""|\b(?i:r?[ft]r?)["']|[\[({]\*.* for """
)
# C that is valid only once the preprocessor has run.
_MACRO = re.compile(r"\b(?!NULL)[A-Z_][A-Z\d_]{2,}\b|\b__\w|#\s*(?:if|el|endif|define)")
_JSON_WITH_COMMENTS = re.compile(
    r"(?:[tj]sconfig|\.vscode/|\.zed/|devcontainer|eslintrc)[^/]*\.json$"
)


class Problem(NamedTuple):
    line: int  # counted from 1
    text: str


def new_error(path: Path, old_data: bytes | None, new_data: bytes | None) -> Problem | None:
    """The first one. The data is None where there is no file."""
    if not new_data or max(len(old_data or b""), len(new_data)) > _MAX_CHECKED_BYTES:
        return None
    check, grammar = _CHECKS.get(path.suffix.lower()), grammar_for(path.name)
    if not (check or grammar) or _JSON_WITH_COMMENTS.search(str(path)):
        return None
    before, after = (plain_lines(decode(data or b"") or "") for data in (old_data, new_data))
    if check:
        if (error := _first_error(check, after)) is None:
            return None
        # These parsers stop at the first error, so an old one may hide a new one, or the reverse.
        old, line = _first_error(check, before), after[: error.line][-1]
        is_old = old and (line in before or old.text == error.text)
        is_newer = check is _check_python and (
            _NEWER_PYTHON.search(line) or error.text.startswith("f-string")
        )
        if not is_old and not is_newer:
            return error
    return _new_in_tree(grammar, before, after) if grammar else None


def _check_python(text: str) -> None:
    compile(text, "<edit>", "exec", PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)


_CHECKS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys((".py", ".pyi", ".pyw"), _check_python),
    ".json": json.loads,
    ".toml": tomllib.loads,
}


def _first_error(check: Callable[[str], object], lines: list[str]) -> Problem | None:
    if not (text := "\n".join(lines)).strip():
        return None
    with suppress(ValueError, RecursionError, MemoryError):  # it is past a limit of the parser
        try:
            check(text)
        except SyntaxError as error:
            return Problem(error.lineno or 1, error.msg)
        except json.JSONDecodeError as error:
            return Problem(error.lineno, error.msg.removesuffix(" at"))
        except tomllib.TOMLDecodeError as error:
            why, _, where = str(error).rpartition(" (at ")
            line = re.search(r"\d+", where)
            return Problem(int(line[0]) if line else len(lines), why)
    return None


def _new_in_tree(grammar: Grammar, before: list[str], after: list[str]) -> Problem | None:
    new = grammar.parse(source_of(after))
    if new is None or not new.has_error or (old := grammar.parse(source_of(before))) is None:
        return None
    old_errors, errors = list(_errors(old)), list(_errors(new))
    is_unbalanced = _open_brackets(after) not in ((0, 0, 0), _open_brackets(before))
    if len(errors) <= len(old_errors) and not is_unbalanced:
        return None
    known_shapes = set(map(_shape, old_errors))
    known_lines = {before[: node.start_point[0] + 1][-1] for node in old_errors}
    for node in errors:
        line = min(node.start_point[0] + 1, len(after))
        near = "\n".join(after[max(0, line - 2) : node.end_point[0] + 2])
        is_excused = _shape(node) in known_shapes or (
            grammar.package in ("c", "cpp") and _MACRO.search(near)
        )
        if after[line - 1] not in known_lines and (is_unbalanced or not is_excused):
            why = f"expected {node.type}" if node.is_missing else "it cannot be parsed from here"
            return Problem(line, why)
    return None


def _open_brackets(lines: list[str]) -> tuple[int, ...]:
    text = "".join(lines)
    return tuple(text.count(pair[0]) - text.count(pair[1]) for pair in ("()", "[]", "{}"))


def _errors(root: "Node") -> Iterator["Node"]:
    pending = [root]
    while pending:
        node = pending.pop()
        if node.is_error or node.is_missing:
            yield node
        pending += (child for child in reversed(node.children) if child.has_error)


def _shape(node: "Node") -> tuple[str, ...]:
    """Another use of the same unknown syntax fails in the same way."""
    return (node.type, *(child.type for child in node.children[:2]))
