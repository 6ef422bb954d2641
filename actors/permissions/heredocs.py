"""Here-documents whose text is only data.

The parser and bash disagree in too many ways about where one ends. So the plainest kind is cut out
by bash's own rule, and the rest is parsed as any other line."""

import re
import secrets
import sys
from collections.abc import Callable, Iterator, Sequence

from reprise.actors.permissions.shell import MAX_CHARS, NotPlain, ShellLine, Word, parse

_TAG = r"""<<(?P<tabs>-)? ?(?P<quote>['"]?)(?P<tag>\w+)(?P=quote)"""
_OPENING = re.compile(rf"(?<= ){_TAG}(?= |$)", re.A)
# The usual way to pass several lines as one argument: "$(cat <<'EOF' … EOF)".
_AS_ARGUMENT = re.compile(rf'(?<= )(?P<option>--[\w-]+=)?"\$\(cat {_TAG}$', re.A)
_CLOSING = re.compile(r'[ \t]*\)"( .*)?')


def parse_around_documents(command: str, is_data_to: Callable[[Sequence[Word]], bool]) -> ShellLine:
    """The commands of `command`, without their here-documents. Raises `NotPlain`, also if one
    could reach a command for which `is_data_to` is false."""
    if len(command) > MAX_CHARS:
        raise NotPlain("too much text to check")
    whole, rows = ShellLine(), iter(command.split("\n"))
    for first in rows:
        row, arguments = _cut_arguments(first, rows)
        # Each row must stand alone, or its end might not be where a document begins.
        if row.endswith("\\"):
            raise NotPlain("a continued line")
        opening = _OPENING.search(row)
        line = _without_opening(row, opening) if opening else parse(row)
        if not arguments.keys() <= {word for words in line.commands for word in words}:
            raise NotPlain("unusual quoting")
        commands = [[arguments.get(word, word) for word in words] for words in line.commands]
        if opening:
            _document(opening, rows)
            at = max(0, len(parse(row[: opening.start()]).commands) - 1)
            is_piped = "|" in row[opening.end() :]
            if not all(map(is_data_to, commands[at : None if is_piped else at + 1])):
                raise NotPlain("input that the program may run")
        whole.commands += commands
        whole.reads += line.reads
        whole.writes += line.writes
    return whole


def _document(opening: re.Match[str], rows: Iterator[str]) -> list[str]:
    """Take a document's lines, and the one that ends it, from `rows`."""
    lines: list[str] = []
    for row in rows:
        text = row.lstrip("\t") if opening["tabs"] else row
        if text == opening["tag"]:
            return lines
        if not opening["quote"] and re.search(r"[$`\\]", text):
            raise NotPlain("text that the shell fills in")
        if re.search(r"[\x00\x01\x7f\ud800-\udfff]", text):  # bash drops or reinterprets these
            raise NotPlain("a control character")
        lines.append(text)
    raise NotPlain("a block of text with no end")


def _cut_arguments(row: str, rows: Iterator[str]) -> tuple[str, dict[Word, Word]]:
    """Put a random word in place of each document that is passed as an argument. Returns the row,
    and the argument that each such word stands for."""
    arguments = {}
    while opening := _AS_ARGUMENT.search(row):
        lines = _document(opening, rows)
        text, closing = "\n".join(lines).rstrip("\n"), _CLOSING.fullmatch(next(rows, ""))
        # Here `EOF)` also ends a document, and the bash of macOS reads its text as code.
        may_end_early = any(one.startswith(opening["tag"]) for one in lines) or (
            sys.platform != "linux" and re.search(r"""[()'"`\\]""", text)
        )
        if closing is None or may_end_early or _OPENING.search(row[: opening.start()]):
            raise NotPlain("unusual quoting")
        marker = _marker()
        arguments[marker] = Word((opening["option"] or "") + text)
        row = f'{row[: opening.start()]}"{marker.text}"{closing[1] or ""}'
    return row, arguments


def _without_opening(row: str, opening: re.Match[str]) -> ShellLine:
    """Whether it is an operator, and not in quotes or a comment, is found by putting a redirection
    in its place."""
    marker = _marker()
    line = parse(f"{row[: opening.start()]}<{marker.text}{row[opening.end() :]}")
    if marker not in line.reads:
        raise NotPlain("an unusual use of < or >")
    line.reads.remove(marker)
    return line


def _marker() -> Word:
    """It is random, so that no other word can pass for it."""
    return Word(f"x{secrets.token_hex(8)}")
