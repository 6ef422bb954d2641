"""The syntax error that a change to a file brought in.

Python, JSON and TOML are judged by Python's own parsers, which say what is wrong. Tree-sitter also
rejects valid code, such as macros and syntax that is newer than its grammar. So of its errors only
those count that no dialect allows: a bracket, string or block without its other end, a line without
its semicolon or comma, and an operator without its value.
"""

import json
import re
import tomllib
from ast import PyCF_ALLOW_TOP_LEVEL_AWAIT
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from reprise.actors.syntax.grammars import Grammar, grammar_for, source_of
from reprise.actors.text.encodings import decode
from reprise.actors.text.lines import plain_lines

if TYPE_CHECKING:
    from tree_sitter import Node

_MAX_CHECKED_BYTES = 1024 * 1024
_MAX_LINE_CHARS = 500  # a minified line would be searched again for each of its errors
# Lines that a later version of the language may accept.
_NEWER_PYTHON = re.compile(
    r"""^\s*(?:type \w|lazy \w|except\b.*,|(?:async +)?(?:def|class) +\w+\[)"""
    r"""|\b(?i:r?[ft]r?)["']|[\[({]\*.* for """
)
_NEWER_TOML = re.compile(r"=\s*\{(?:[^}]*$|.*,\s*\})|\\[ex]|\d\d:\d\d")
# The compiler does not see all of such a file, so its brackets need not match.
_SKIPPED_BRANCH = re.compile(r"^\s*#\s*(?:el(?:se|if)|if\s+(?:0|false))\b", re.MULTILINE)
_ENDED_BY_SEMICOLON = re.compile(r"\s*(?:return\b|[\w\s$.*<>\[\]:-]+ = ).*[\w)\]\"']\s*")
_NO_VALUE = re.compile(r"[\w)](?<!operator) (?::?=|\+|&&|\|\|)\s*[;)]")
_HAVE_MACROS = ("c", "cpp")
_PAIRS = (("(", ")"), ("[", "]"), ("{", "}"))
_SHELL_PAIRS = (("if", "fi"), ("do", "done"), ("case", "esac"), ("{", "}"))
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
        if not is_old and not _may_be_newer(check, line, error):
            return error
    return _new_in_tree(grammar, before, after) if grammar else None


def _check_python(text: str) -> None:
    compile(text, "<edit>", "exec", PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)


_CHECKS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys((".py", ".pyi", ".pyw"), _check_python),
    ".json": json.loads,
    ".toml": tomllib.loads,
}


def _may_be_newer(check: Callable[[str], object], line: str, error: Problem) -> bool:
    if check is _check_python:
        return bool(_NEWER_PYTHON.search(line)) or error.text.startswith("f-string")
    return check is tomllib.loads and bool(_NEWER_TOML.search(line))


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
    known_lines = {before[: node.start_point[0] + 1][-1] for node in old_errors}
    unpaired = _unpaired(grammar, errors, before, after)
    for node in sorted(errors, key=lambda one: unpaired.isdisjoint(_tokens(one))):
        number = min(node.start_point[0] + 1, len(after))
        line = after[number - 1]
        if line not in known_lines and (unpaired or _is_cut(grammar, node, line)):
            why = f"expected {node.type}" if node.is_missing else "it cannot be parsed from here"
            return Problem(number, why)
    if old_errors or not errors or grammar.package in (*_HAVE_MACROS, "bash", "python"):
        return None
    return _missing_ending(grammar, after, errors[0].start_point[0])


def _missing_ending(grammar: Grammar, lines: list[str], row: int) -> Problem | None:
    """What mends the whole file, when it is added to the error's line or the one before."""
    trials = list(product(range(len(lines))[max(0, row - 1) : row + 1], ",;"))
    if grammar.package == "ruby":
        trials.append((len(lines) - 1, "\nend"))
    for at, ending in trials:
        mended = grammar.parse(source_of([*lines[:at], lines[at] + ending, *lines[at + 1 :]]))
        if mended is not None and not mended.has_error:
            return Problem(at + 1, f"expected {ending.strip()}")
    return None


def _unpaired(
    grammar: Grammar, errors: list["Node"], before: list[str], after: list[str]
) -> set[str]:
    """The pairs that the change left uneven. The text and the parser must agree, since the text
    counts what is in strings and comments, and the parser is misled by syntax that it lacks."""
    old, new = "\n".join(before), "\n".join(after)
    if grammar.package in (*_HAVE_MACROS, "c_sharp") and _SKIPPED_BRANCH.search(new):
        return set()
    stray = Counter[str]()
    for node in errors:
        (stray.subtract if node.is_missing else stray.update)(_tokens(node))
    old_words, new_words = (
        Counter(re.findall(r'\w+|[][(){}]|(?<!\\)"', one)) for one in (old, new)
    )
    unpaired: set[str] = set()
    for opening, closing in _SHELL_PAIRS if grammar.package == "bash" else _PAIRS:
        was, now = (words[opening] - words[closing] for words in (old_words, new_words))
        if now != 0 and now - was == stray[opening] - stray[closing] != 0:
            unpaired |= {opening, closing}
    if stray['"'] % 2 and new_words['"'] % 2 and not old_words['"'] % 2:
        unpaired.add('"')
    return unpaired


def _is_cut(grammar: Grammar, node: "Node", line: str) -> bool:
    """Whether a statement stops before its value or its semicolon."""
    if len(line) > _MAX_LINE_CHARS:
        return False
    if node.is_missing and node.type == ";":
        ends_line = node.start_point[1] == len(line.rstrip().encode(errors="replace"))
        return ends_line and bool(_ENDED_BY_SEMICOLON.fullmatch(line))
    if grammar.package == "python":
        return not {"=", "+"}.isdisjoint(_tokens(node)[-1:]) and line.rstrip().endswith(("=", "+"))
    return bool(_NO_VALUE.search(line))


def _tokens(node: "Node") -> list[str]:
    """What is missing, or what the parser could not place. `${` and the like count as `{`."""
    types = [node.type] if node.is_missing else [one.type for one in node.children]
    return [one.lstrip("$#") for one in types]


def _errors(root: "Node") -> Iterator["Node"]:
    pending = [root]
    while pending:
        node = pending.pop()
        if node.is_error or node.is_missing:
            yield node
        pending += (child for child in reversed(node.children) if child.has_error)
