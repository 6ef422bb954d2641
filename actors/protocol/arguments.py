"""Checking the words after a built-in slash command against its usage line."""

import re

from reprise.actors.runtime.errors import Refused

# Placeholders for a sentence, in which only the first word can be meant as a flag.
_PROSE = re.compile(r"question|request|hint|focus|words|note|goal|wishes|…", re.IGNORECASE)
_FLAG = re.compile(r"--?[A-Za-z][\w-]*")
_END_OF_FLAGS = re.compile(r"--(?:\s+|\Z)")


def checked_arguments(name: str, usage: str, words: str) -> str:
    """The words, without a leading `--`, which makes the rest plain text.

    Raises `Refused` for words after a command that takes none, and for a flag that `usage` does
    not name. The words themselves are not repeated, since after /login they may be a key.
    """
    if words and not usage:
        raise Refused("invalid", f"/{name} takes no arguments")
    if escaped := _END_OF_FLAGS.match(words):
        return words[escaped.end() :]
    known = _FLAG.findall(usage)
    given = [word.partition("=")[0] for word in words.split()]
    given = [word for word in given if word not in known]
    for word in given[:1] if _PROSE.search(usage) else given:
        is_removal = "-name" in known and not word.startswith("--")  # as in /tag -old
        if _FLAG.fullmatch(word) and not is_removal:
            advice = f"Use /{name} {usage}, or put -- first if it is text"
            raise Refused("invalid", f"/{name} has no option {word[:60]}. {advice}")
    return words
