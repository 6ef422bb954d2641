"""Taking a shell line apart into its simple commands.

Only what is plain is understood: literal words and globs, joined by `&&`, `||`, `;`, `|` and
newlines. The parser is not bash, so nothing rests on it alone: each word is read again here, and
what lies between its tokens must be white space."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

from reprise.actors.text.globs import escape

if TYPE_CHECKING:
    from tree_sitter import Language, Node

MAX_CHARS = 10_000

_JOINERS = frozenset({"program", "list", "pipeline", "redirected_statement", "negated_command"})
_PASSED_OVER = frozenset({"&&", "||", ";", "|", "|&", "!", "comment"})
_WORDS = frozenset({"word", "number", "string", "raw_string", "concatenation", "command_name"})
_WRITES = frozenset({">", ">>", ">|", "&>", "&>>", ">&"})
_CALLED = {
    "&": "a background command",
    "heredoc_redirect": "a block of text as input (<<)",
    "herestring_redirect": "text as input (<<<)",
    "variable_assignment": "a change to a variable",
    "variable_assignments": "a change to a variable",
    "declaration_command": "a change to a variable",
    "unset_command": "a change to a variable",
    "simple_expansion": "a variable",
    "expansion": "a variable",
    "command_substitution": "one command inside another",
    "process_substitution": "one command inside another",
    "arithmetic_expansion": "arithmetic",
    "brace_expression": "a range such as {1..9}",
    "ansi_c_string": "text with escape codes",
    "for_statement": "a loop",
    "c_style_for_statement": "a loop",
    "while_statement": "a loop",
    "if_statement": "a condition",
    "case_statement": "a condition",
    "test_command": "a condition",
    "subshell": "a group of commands",
    "compound_statement": "a group of commands",
    "function_definition": "a function",
}
_RUN_THEIR_ARGUMENTS = frozenset(
    {"env", "exec", "eval", "command", "nohup", "setsid", "nice", "time", "timeout", "stdbuf"}
    | {"xargs", "sh", "bash", "zsh", "dash"}
)
_FILLED_IN = "a part that is only filled in when it runs"
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")
_SPACE = re.compile(rb"[ \t]+(?:\\\n[ \t]*)*")
_GAP = re.compile(rb"(?:[ \t\n]+(?:\\\n)*)*+")
_FILTER_LIST = re.compile(
    r"(--(?:include|exclude|exclude-dir)=[\w.*]*)\{([\w.*-]+(?:,[\w.*-]+)+)\}"
)
_PIECE = re.compile(
    r"""'(?P<single>[^']*)'
    | "(?P<double>(?:[^"\\$`]|\\[^\n]|\$(?=["|)\s]))*)"
    | \\(?P<escaped>[^\n])
    | (?P<bare>[^\s'"\\$`;&|<>()\[]+)""",
    re.VERBOSE,
)


class NotPlain(Exception):
    """A shell line cannot be understood without running it. The text names the construct."""


@dataclass(frozen=True)
class Word:
    text: str  # without its quoting
    glob: str | None = None  # the pattern, if the shell would expand it to file names
    at_home: bool = False  # it begins with an unquoted ~


@dataclass
class ShellLine:
    """The simple commands of a line, and the files that it redirects."""

    commands: list[list[Word]] = field(default_factory=list)  # leading assignments included
    reads: list[Word] = field(default_factory=list)  # by redirection
    writes: list[Word] = field(default_factory=list)


def syntax_tree(command: str) -> "Node":
    from tree_sitter import Parser

    return Parser(_bash()).parse(command.encode(errors="replace")).root_node


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def parse(command: str) -> ShellLine:
    """Raises `NotPlain`."""
    if len(command) > MAX_CHARS:
        raise NotPlain("too much text to check")
    if _CONTROL.search(command):
        raise NotPlain("a control character")
    source, root = command.encode(), syntax_tree(command)
    if root.has_error:
        raise NotPlain("what looks like a syntax error")
    line, at, separated = ShellLine(), 0, True
    for node in _parts(root):
        gap = source[at : node.start_byte]
        if not _GAP.fullmatch(gap) or (node.type == "comment" and at and not gap):
            raise NotPlain("unusual spacing")
        if b"\n" in gap.replace(b"\\\n", b""):
            separated = True
        if node.type in ("command", "file_redirect") and separated != (node.type == "command"):
            raise NotPlain("an unusual use of < or >")  # bash would divide the commands otherwise
        separated = node.type in _PASSED_OVER
        if node.type == "command":
            line.commands.append(_command(node, source, line))
        elif node.type == "file_redirect":
            if at and not gap and source[node.start_byte] not in b"<>&":
                raise NotPlain("an unusual use of < or >")
            _redirect(node, source, line)
        elif node.type not in _PASSED_OVER:
            raise _unknown(node)
        at = node.end_byte
    if not _GAP.fullmatch(source[at:]):
        raise NotPlain("unusual spacing")
    return line


def program_names(command: str, depth: int = 2) -> Iterator[str]:
    """The programs that a line names anywhere in it, and its assignments. This is only a guess,
    so no permission may rest on it."""
    pending = [syntax_tree(command)]
    while pending:
        node = pending.pop()
        pending += node.named_children
        if node.type == "variable_assignment":
            yield _unquoted(node)
        elif node.type == "command" and (name := node.child_by_field_name("name")):
            yield (program := _unquoted(name))
            if depth and program.rpartition("/")[2] in _RUN_THEIR_ARGUMENTS:
                for argument in node.children_by_field_name("argument"):
                    yield from program_names(_unquoted(argument), depth - 1)


def _unquoted(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace").strip("'\"\\")


def _parts(root: "Node") -> Iterator["Node"]:
    pending = [root]
    while pending:
        node = pending.pop()
        if node.type in _JOINERS:
            pending += reversed(node.children)
        else:
            yield node


def _unknown(node: "Node") -> NotPlain:
    return NotPlain(_CALLED.get(node.type, "unusual shell syntax"))


def _command(node: "Node", source: bytes, line: ShellLine) -> list[Word]:
    for left, right in pairwise(node.children):
        if not _SPACE.fullmatch(source[left.end_byte : right.start_byte]):
            raise NotPlain("unusual spacing")
    words: list[Word] = []
    for child in node.children:
        if child.type == "file_redirect":
            _redirect(child, source, line)
        elif child.type in _WORDS or child.type == "variable_assignment":
            words += map(_word, _alternatives(_text(child, source)))
        else:
            raise _unknown(child)
    return words


def _redirect(node: "Node", source: bytes, line: ShellLine) -> None:
    parts = [child for child in node.children if child.type != "file_descriptor"]
    # The parser takes any words after the target for more targets; to bash they are arguments.
    if len(parts) != 2 or source[parts[0].end_byte : parts[1].start_byte].strip(b" \t"):
        raise NotPlain("an unusual use of < or >")
    descriptor = source[node.start_byte : parts[0].start_byte]
    if (descriptor and not descriptor.isdigit()) or source.endswith(b"}", 0, node.start_byte):
        raise NotPlain("an unusual use of < or >")
    operator, target = parts[0].type, _word(_text(parts[1], source))
    if target.text == "/dev/null" or (operator == ">&" and target.text in ("1", "2")):
        return
    if operator != "<" and operator not in _WRITES:
        raise NotPlain("an unusual use of < or >")
    (line.reads if operator == "<" else line.writes).append(target)


def _text(node: "Node", source: bytes) -> str:
    return source[node.start_byte : node.end_byte].decode()


def _alternatives(raw: str) -> list[str]:
    """The words that bash makes of a search's filter, such as `--include=*.{py,js}`."""
    found = _FILTER_LIST.fullmatch(raw)
    return [found[1] + one for one in found[2].split(",")] if found else [raw]


def _word(raw: str) -> Word:
    text, pattern, bare, at = "", "", "", 0
    while at < len(raw):
        found = _PIECE.match(raw, at)
        if found is None or found.lastgroup is None:
            raise NotPlain(_FILLED_IN)
        piece, is_bare = found[found.lastgroup], found.lastgroup == "bare"
        if found.lastgroup == "double":
            piece = re.sub(r'\\([$`"\\])', r"\1", piece)
        text, at = text + piece, found.end()
        pattern += piece if is_bare else escape(piece)
        bare += piece if is_bare else "_"
    if not raw or re.search(r"\{.*(,|\.\.).*\}|^~[^/]|^#|=(.*:)?~", bare):
        raise NotPlain(_FILLED_IN)
    return Word(text, pattern if "*" in bare or "?" in bare else None, bare.startswith("~"))
