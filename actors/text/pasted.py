"""Marked text: a draft that remembers which of its `!`, `/` and `@` were pasted.

Only typed ones are syntax. A pasted one is held as a lone surrogate, which no real text contains,
so the mark follows its character through every edit, cut and undo.
"""

import json
import re
from collections.abc import Iterable

from reprise.actors.text.safe_text import clean

STAND_INS = {"!": "\udffd", "/": "\udffe", "@": "\udfff"}

_MARK = str.maketrans(STAND_INS)
_UNMARK = str.maketrans({stand_in: sign for sign, stand_in in STAND_INS.items()})
# In JSON a pasted sign is an escape, so every other reader still gets the plain text.
_ESCAPES = {STAND_INS["!"]: r"\u0021", STAND_INS["/"]: r"\/", STAND_INS["@"]: r"\u0040"}
_ESCAPED = {escape: stand_in for stand_in, escape in _ESCAPES.items()}
_MARKS = re.compile("[\udffd-\udfff]")
_JSON_ESCAPE = re.compile(r"\\(?:u0021|u0040|.)")
_SURROGATES = re.compile(r"\\u[dD][89a-fA-F]|[\ud800-\udfff]")


def as_pasted(text: str) -> str:
    return text.translate(_MARK)


def unmarked(text: str) -> str:
    return text.translate(_UNMARK)


def is_shell_command(marked: str) -> bool:
    """Without bracketed paste one line cannot be told from typing, but a Markdown image is text."""
    return marked.startswith("!") and not re.match(r"!\[[^\]\n]*\][(\[]", marked)


def with_marks_of(before: str, edited: str) -> str:
    """Mark what an outside editor returned. Words that were pasted still are, and since nothing
    shows what was pasted in the editor, it cannot turn a message into a command."""
    pasted = {unmarked(word): word for word in before.split() if _MARKS.search(word)}
    marked = re.sub(r"\S+", lambda word: pasted.get(word[0], word[0]), edited)
    blank = len(marked) - len(marked.lstrip("\n"))
    if marked.startswith(("!", "/"), blank) and marked[blank] != before[:1]:
        return marked_at(marked, [blank])
    return marked


def marked_at(text: str, places: Iterable[int]) -> str:
    """The text with its signs at these places marked. Any other place is ignored."""
    characters = list(text)
    for at in places:
        characters[at : at + 1] = as_pasted(text[at : at + 1])
    return "".join(characters)


def places_of_marks(marked: str) -> list[int]:
    return [found.start() for found in _MARKS.finditer(marked)]


def to_json(marked: str) -> str:
    return json.dumps(marked, ensure_ascii=False).translate(str.maketrans(_ESCAPES))


def from_json(line: str) -> str:
    """Raises `ValueError` unless the line is one JSON string."""
    if not isinstance(text := json.loads(line), str):
        raise ValueError("it is not a string")
    if _SURROGATES.search(line):  # another program wrote it, and its escapes are not marks
        return as_pasted(clean(text))
    marked: str = json.loads(_JSON_ESCAPE.sub(lambda one: _ESCAPED.get(one[0], one[0]), line))
    return marked
