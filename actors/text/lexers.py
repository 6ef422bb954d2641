"""Highlighting code, for the terminal and for pages. Pygments is loaded with the first lexer."""

import os
from functools import lru_cache
from typing import Any

_LONGEST_LINE = 1000  # some lexers take quadratic time over a minified line
_KINDS = {
    "Comment": "comment",
    "Comment.Preproc": "keyword",
    "Keyword": "keyword",
    "Keyword.Constant": "number",
    "Keyword.Type": "type",
    "Operator.Word": "keyword",
    "Literal.String": "string",
    "Literal.Number": "number",
    "Name.Attribute": "type",
    "Name.Builtin": "type",
    "Name.Class": "type",
    "Name.Exception": "type",
    "Name.Decorator": "function",
    "Name.Function": "function",
    "Name.Tag": "function",
    "Generic.Inserted": "added",
    "Generic.Deleted": "removed",
    "Generic.Subheading": "hunk",
    "Generic.Heading": "hunk",
    "Generic.Prompt": "comment",
}


def highlight(code: str, language: str) -> list[tuple[str, str]]:
    """`code`, which ends in a newline, as pieces that each have a kind such as "keyword", or ""."""
    lexer = _lexer_for(language.lower())
    if lexer is not None and max(map(len, code.split("\n"))) <= _LONGEST_LINE:
        pieces = [(_kind_of(token), text) for token, text in lexer.get_tokens(code)]
        # A lexer that loses or adds text is not worth its colours.
        if "".join(text for _, text in pieces) == code:
            return pieces
    return [("", code)]


def language_of(path: str) -> str:
    """The language that a file's name suggests, or ""."""
    name = os.path.basename(path)
    ending = os.path.splitext(name)[1]
    return _language_named(f"file{ending}" if ending not in ("", ".txt") else name)


@lru_cache(maxsize=256)
def _language_named(name: str) -> str:
    from pygments.lexers import find_lexer_class_for_filename

    lexer: Any = find_lexer_class_for_filename(name)
    return next(iter(lexer.aliases), "") if lexer else ""


@lru_cache(maxsize=256)
def _kind_of(token: tuple[str, ...]) -> str:
    return _KINDS.get(".".join(token[:2])) or _KINDS.get(".".join(token[:1]), "")


@lru_cache(maxsize=64)
def _lexer_for(language: str) -> Any:
    if language in ("", "text", "txt", "plain", "plaintext"):
        return None
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None
