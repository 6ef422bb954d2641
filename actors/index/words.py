"""The words of code and prose, and the terms under which the index holds them.

A term is a word's checksum. So the index has no copy of a secret that stands in a file, and FTS5
never meets a character that it would take for syntax.
"""

import re
import unicodedata
import zlib
from functools import lru_cache
from typing import Literal

# Where a word stands: anywhere in the text, or in the name of a definition, the file or a parent
# folder. "definition" and "module" hold the whole name of a definition or a file, as it is written.
Field = Literal["text", "name", "file", "parent", "definition", "module"]

_NAME = re.compile(r"\w+")
_PART = re.compile(r"[A-Z]+(?![^\W\d_A-Z])|[A-Z]?[^\W\d_A-Z]+")
_ENDING = re.compile(r"(?<=\w{3})(?:ication|ation|ion|ing|er|or|ed|ly){0,2}(?:es|(?<!s)s)?$")
_LAST_LETTER = re.compile(r"(?<=\w{3})(?:ate?|[eiy]|(?<=(\w))\1)$")
_MAX_NAME_CHARS = 80  # what is longer is a hash or base64


def names(text: str) -> list[str]:
    """The identifiers and plain words, as they are written."""
    return _NAME.findall(unicodedata.normalize("NFC", text))


@lru_cache(maxsize=100_000)
def words(name: str) -> tuple[str, ...]:
    """The stems of a name's parts, and last that of the whole name. Chinese, Japanese and
    Korean need no spaces, so their words are looked for as pairs of characters."""
    if not name.isascii() and any(unicodedata.east_asian_width(one) == "W" for one in name):
        pairs = (name[at : at + 2] for at in range(max(1, len(name) - 1)))
        latin = (word for one in re.findall(r"\w+", name, re.ASCII) for word in words(one))
        return (*(pair for pair in pairs if not pair.isascii()), *latin)
    if len(name) > _MAX_NAME_CHARS:
        return ()
    parts = [part.casefold() for part in _PART.findall(name)]
    forms = dict.fromkeys([*parts, name.replace("_", "").casefold()])
    return tuple(_LAST_LETTER.sub("", _ENDING.sub("", form)) for form in forms if len(form) > 1)


def words_in(text: str) -> set[str]:
    return set().union(*map(words, set(names(text))))


@lru_cache(maxsize=100_000)
def term(word: str, field: Field = "text") -> str:
    return f"{field[0]}{zlib.crc32(word.encode(errors='replace')):x}"
