"""Finding a value that a program has escaped, as shells, addresses, XML, CSV and Python do.

Programs differ in which characters they escape, so each character is matched in any of its forms.
"""

import html
import json
import re
from functools import lru_cache
from urllib.parse import quote, quote_plus

_SPECIAL = re.compile(r"[^\w.-]", re.ASCII)
_CHARACTER = re.compile(r"\\+|.", re.DOTALL)  # a row of backslashes can be divided in many ways
_BACKSLASHES = r"(?:\\|%5C){1,64}+"
_OTHER_FORMS = {"'": ("'\\''", "'\"'\"'", "&apos;", "&#39;"), '"': ('""',)}


def longest_plain_run(value: str) -> str:
    return max(_SPECIAL.split(value), key=len)


@lru_cache(maxsize=1000)
def pattern_of(value: str) -> re.Pattern[str]:
    return re.compile("".join(map(_any_form, _CHARACTER.findall(value))))


def _any_form(character: str) -> str:
    if not _SPECIAL.match(character):
        return re.escape(character)
    if character.startswith("\\"):
        return _BACKSLASHES
    data = character.encode(errors="replace")
    forms = {
        character,
        f"\\{character}",
        quote(data, safe=""),
        quote_plus(data),
        html.escape(character),
        json.dumps(character)[1:-1],
        ascii(character)[1:-1],
        repr(data)[2:-1],
        "".join(f"\\{byte:03o}" for byte in data),
        *_OTHER_FORMS.get(character, ()),
    }
    longest_first = sorted(forms, key=lambda form: (-len(form), form))
    # What is escaped twice has more backslashes. The group is atomic, so no text makes it slow.
    return f"(?>{'|'.join(map(re.escape, longest_first))})".replace(r"\\", r"\\{1,4}")
