"""Here-documents whose text is only data.

The parser and bash disagree in too many ways about where one ends. So the plainest kind is cut out
by bash's own rule, and the rest is parsed as any other line."""

import re
import secrets

from reprise.actors.permissions.shell import MAX_CHARS, NotPlain, ShellLine, Word, parse

_OPENING = re.compile(
    r"""(?<= )<<(?P<tabs>-)? ?(?P<quote>['"]?)(?P<tag>\w+)(?P=quote)(?= |$)""", re.A
)


def parse_around_documents(command: str) -> ShellLine:
    """The commands of `command`, without their here-documents. Raises `NotPlain`."""
    if len(command) > MAX_CHARS:
        raise NotPlain("too much text to check")
    whole, rows = ShellLine(), iter(command.split("\n"))
    for row in rows:
        # Each row must stand alone, or its end might not be where a document begins.
        if row.endswith("\\"):
            raise NotPlain("a continued line")
        if opening := _OPENING.search(row):
            line = _without_opening(row, opening)
            for text in rows:
                if (text.lstrip("\t") if opening["tabs"] else text) == opening["tag"]:
                    break
                if not opening["quote"] and re.search(r"[$`\\]", text):
                    raise NotPlain("an expansion or a substitution")
                if re.search(r"[\x00\x01\x7f]", text):  # bash drops or reinterprets these
                    raise NotPlain("a control character")
            else:
                raise NotPlain("a here-document with no end")
        else:
            line = parse(row)
        whole.commands += line.commands
        whole.reads += line.reads
        whole.writes += line.writes
    return whole


def _without_opening(row: str, opening: re.Match[str]) -> ShellLine:
    """Whether it is an operator, and not in quotes or a comment, is found by putting a redirection
    in its place. Its target is random, so that no other word can pass for it."""
    marker = Word(f"x{secrets.token_hex(8)}")
    line = parse(f"{row[: opening.start()]}<{marker.text}{row[opening.end() :]}")
    if marker not in line.reads:
        raise NotPlain("an unusual redirection")
    line.reads.remove(marker)
    return line
